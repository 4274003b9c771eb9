"""usage: two_layers.py KERNELS

Launches kernels through `framework`, which the test installs: 6 from `attention`, 3 from `mlp`.
"""

import ctypes
import sys

import framework

kernels = ctypes.CDLL(sys.argv[1])
hip = ctypes.CDLL("libamdhip64.so")
roctx = ctypes.CDLL("libroctx64.so")


def attention():
    framework.launch(kernels)  # queries
    framework.launch(kernels)  # keys


def mlp():
    roctx.roctxRangePushA(b"mlp")
    framework.launch(kernels)  # up
    roctx.roctxRangePop()


for _ in range(3):
    attention()
    mlp()

size = ctypes.c_size_t(1 << 20)
memory = ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(memory), size) == 0  # allocation
assert hip.hipMemset(memory, 0, size) == 0  # fill
assert hip.hipDeviceSynchronize() == 0  # wait
