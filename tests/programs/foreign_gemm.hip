// Launches a kernel whose name looks like a GEMM's once, and another kernel three times.
#include <hip/hip_runtime.h>

extern "C" __global__ void matmul_kernel() {}
extern "C" __global__ void softmax_kernel() {}

int main() {
    matmul_kernel<<<1, 1>>>();
    for (int round = 0; round < 3; round++) softmax_kernel<<<1, 1>>>();
    return hipDeviceSynchronize();
}
