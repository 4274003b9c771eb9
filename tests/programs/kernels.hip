// flags: -shared -fPIC
#include <hip/hip_runtime.h>

#include "kernels.h"

__device__ int table[16384];

__global__ void empty() {}

__global__ void scale(float* data, float factor, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) data[i] *= factor;
}

// An array that is indexed at run time lives in scratch.
__global__ void spill(int* data, int place) {
    volatile int local[300];
    for (int i = 0; i < 300; i++) local[i] = data[threadIdx.x] + i + table[i];
    data[threadIdx.x] = local[place + threadIdx.x];
}

void launch_empty(hipStream_t stream) { empty<<<1, 64, 0, stream>>>(); }
void launch_scale(float* data, float factor, int count, hipStream_t stream) {
    scale<<<dim3((count + 127) / 128, 2, 3), 128, 512, stream>>>(data, factor, count);
}
void launch_spill(int* data, int place) { spill<<<1, 64>>>(data, place); }
const void* empty_function() { return reinterpret_cast<const void*>(empty); }
const void* scale_function() { return reinterpret_cast<const void*>(scale); }
const void* table_symbol() { return &table; }
