// A kernel that sums in accumulation registers. It builds only for GPUs that have them.
#include <hip/hip_runtime.h>

typedef float Sums __attribute__((ext_vector_type(32)));

__global__ void multiply(Sums* sums, float a, float b) {
    sums[threadIdx.x] = __builtin_amdgcn_mfma_f32_32x32x1f32(a, b, sums[threadIdx.x], 0, 0, 0);
}

int main() {
    multiply<<<1, 64>>>(nullptr, 1, 2);
    return hipDeviceSynchronize();
}
