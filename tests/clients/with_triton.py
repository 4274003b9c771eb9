"""Launches two kernels of one name, through Triton's own loader of HIP."""

import triton
import triton.language as tl
import workers
from hip import hip
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils


class DriverWithoutTorch(HIPDriver):
    """Triton's own driver asks PyTorch for the current device and stream."""

    def __init__(self):
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


class Buffer:
    dtype = tl.float32

    def __init__(self, size):
        status, self.memory = hip.hipMalloc(size)
        assert int(status) == 0

    def data_ptr(self):
        return int(self.memory)


@triton.jit
def double_it(data, BLOCK: tl.constexpr):
    places = data + tl.arange(0, BLOCK)
    tl.store(places, tl.load(places) * 2)


def work():
    triton.runtime.driver.set_active(DriverWithoutTorch())
    data = Buffer(4096)
    double_it[(1,)](data, BLOCK=64)
    double_it[(1,)](data, BLOCK=1024)
    hip.hipDeviceSynchronize()


if __name__ == "__main__":
    workers.run(work)
