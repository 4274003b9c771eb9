"""Opens RCCL late and calls it through ctypes, as vLLM does."""

import ctypes

FLOAT32 = 7
SUM = 0


class UniqueId(ctypes.Structure):
    """RCCL takes it by value."""

    _fields_ = (("internal", ctypes.c_byte * 128),)


hip = ctypes.CDLL("libamdhip64.so")
rccl = ctypes.CDLL("librccl.so.1")
data = ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(data), ctypes.c_size_t(4096)) == 0

unique_id = UniqueId()
comm = ctypes.c_void_p()
assert rccl.ncclGetUniqueId(ctypes.byref(unique_id)) == 0
assert rccl.ncclCommInitRank(ctypes.byref(comm), 1, unique_id, 0) == 0
assert rccl.ncclAllReduce(data, data, ctypes.c_size_t(321), FLOAT32, SUM, comm, None) == 0
assert rccl.ncclCommDestroy(comm) == 0
print(bytes(unique_id).rstrip(b"\0").hex())
