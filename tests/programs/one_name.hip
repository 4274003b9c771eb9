// A kernel for modules of one name. LDS_BYTES sets its resources, and VALUE nothing but its code.
#include <hip/hip_runtime.h>

extern "C" __global__ void work(char* out) {
    __shared__ volatile char tile[LDS_BYTES];
    tile[threadIdx.x] = VALUE;
    *out = tile[blockIdx.x];
}
