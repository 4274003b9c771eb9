// Counts values in LDS with atomics, replays the kernel from a graph, and checks the counts.
//   hipcc --offload-arch=gfx900 histogram.hip -o histogram
//   hsatap record -o t --virtual-gpu=gfx900 -- ./histogram
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kBins = 64;
constexpr int kCount = 20000;
constexpr int kReplays = 3;

static void check(hipError_t status) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "histogram: %s\n", hipGetErrorName(status));
        std::exit(2);
    }
}

// Each workgroup counts in LDS, and then adds its counts to the total.
__global__ void count_values(const unsigned* values, unsigned* bins) {
    __shared__ unsigned local[kBins];
    if (threadIdx.x < kBins) local[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kCount; i += gridDim.x * blockDim.x)
        atomicAdd(&local[values[i] % kBins], 1);
    __syncthreads();
    if (threadIdx.x < kBins) atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

int main() {
    std::vector<unsigned> values(kCount), expected(kBins), found(kBins);
    for (unsigned i = 0; i < kCount; i++) {
        values[i] = i * i / 7;
        expected[values[i] % kBins] += kReplays;
    }

    unsigned *device_values, *bins;
    check(hipMalloc(&device_values, kCount * sizeof(unsigned)));
    check(hipMalloc(&bins, kBins * sizeof(unsigned)));
    check(
        hipMemcpy(device_values, values.data(), kCount * sizeof(unsigned), hipMemcpyHostToDevice));
    check(hipMemset(bins, 0, kBins * sizeof(unsigned)));
    check(hipDeviceSynchronize());

    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t replay;
    check(hipStreamCreate(&stream));
    check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    count_values<<<8, 256, 0, stream>>>(device_values, bins);
    check(hipStreamEndCapture(stream, &graph));
    check(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    for (int i = 0; i < kReplays; i++) check(hipGraphLaunch(replay, stream));
    check(hipStreamSynchronize(stream));
    check(hipMemcpy(found.data(), bins, kBins * sizeof(unsigned), hipMemcpyDeviceToHost));
    check(hipFree(device_values));
    check(hipFree(bins));

    std::puts(found == expected ? "the counts are right"
                                : "the counts are wrong (the virtual GPU computes only as gfx900)");
    return found != expected;
}
