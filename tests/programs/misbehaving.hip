// Runs a kernel with an instruction that does not exist, or one that stores to freed memory.
#include <hip/hip_runtime.h>

__global__ void unknown_instruction() { asm volatile(".long 0xffffffff"); }

__global__ void warm_up() {}

__global__ void stray_store(int* place) { *place = 1; }

int main(int, char** argv) {
    int* place;
    if (hipMalloc(&place, 64 << 20)) return 2;
    if (argv[1][0] == 'u') unknown_instruction<<<1, 1>>>();
    // A first launch maps memory, which could land on the freed address.
    warm_up<<<1, 1>>>();
    if (hipDeviceSynchronize() || hipFree(place)) return 2;
    stray_store<<<1, 1>>>(place);
    return hipDeviceSynchronize();
}
