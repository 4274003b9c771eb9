// Holds each kind of memory, runs out of it, and frees most of it.
// flags: -O0
#include "kernels.h"

extern "C" {
__attribute__((weak)) int roctxRangePushA(const char*);
__attribute__((weak)) int roctxRangePop();
}

constexpr size_t kMiB = 1 << 20;

static void* load_layer() {
    void* weights;
    HIP(hipMalloc(&weights, 64 * kMiB));  // weights
    return weights;
}

int main() {
    void* layers[3];
    roctxRangePushA("load");
    for (void*& layer : layers) layer = load_layer();
    roctxRangePop();

    void *pinned, *managed, *pooled, *second, *huge;
    HIP(hipHostMalloc(&pinned, 3 * kMiB));
    HIP(hipMallocManaged(&managed, 2 * kMiB));
    HIP(hipMallocAsync(&pooled, 5 * kMiB, nullptr));
    HIP(hipSetDevice(1));
    HIP(hipMalloc(&second, 100 * kMiB));
    HIP(hipFree(second));
    HIP(hipSetDevice(0));

    if (hipMalloc(&huge, 40960 * kMiB) != hipErrorOutOfMemory) return 1;  // refused
    (void)hipGetLastError();
    for (void* layer : layers) HIP(hipFree(layer));
    HIP(hipFreeAsync(pooled, nullptr));
    HIP(hipFree(managed));
    HIP(hipDeviceSynchronize());
}
