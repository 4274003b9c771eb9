// Adds two vectors with HIP, and checks the sum.
//   hipcc --offload-arch=gfx900 vector_add.hip -o vector_add
//   hsatap record -o t --virtual-gpu=gfx900 --kernel-args all -- ./vector_add
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

static void check(hipError_t status) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "vector_add: %s\n", hipGetErrorName(status));
        std::exit(2);
    }
}

__global__ void add(const float* a, const float* b, float* sum, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) sum[i] = a[i] + b[i];
}

int main() {
    const int count = 100000;
    const size_t bytes = count * sizeof(float);
    std::vector<float> a(count), b(count), sum(count);
    for (int i = 0; i < count; i++) {
        a[i] = i;
        b[i] = 2 * i + 1;
    }

    float *device_a, *device_b, *device_sum;
    for (float** buffer : {&device_a, &device_b, &device_sum}) check(hipMalloc(buffer, bytes));
    check(hipMemcpy(device_a, a.data(), bytes, hipMemcpyHostToDevice));
    check(hipMemcpy(device_b, b.data(), bytes, hipMemcpyHostToDevice));
    add<<<(count + 255) / 256, 256>>>(device_a, device_b, device_sum, count);
    check(hipGetLastError());
    check(hipMemcpy(sum.data(), device_sum, bytes, hipMemcpyDeviceToHost));
    for (float* buffer : {device_a, device_b, device_sum}) check(hipFree(buffer));

    int wrong = 0;
    for (int i = 0; i < count; i++) wrong += sum[i] != a[i] + b[i];
    std::printf("%d of %d sums are wrong\n", wrong, count);
    if (wrong) std::puts("(the virtual GPU computes only as gfx900)");
    return wrong != 0;
}
