"""Calls HIP as Python programs do."""

import ctypes

hip = ctypes.CDLL("libamdhip64.so")
memory = ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(4321)) == 0
assert hip.hipFree(memory) == 0
assert not hasattr(hip, "hipNoSuchFunction")
