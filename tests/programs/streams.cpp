// Launches on a stream of each GPU, with events and a symbol. For each GPU it prints the stream, the
// allocation, and the nanoseconds between the events.
#include "kernels.h"

int main() {
    int gpus;
    int values[16384] = {};
    HIP(hipGetDeviceCount(&gpus));
    for (int gpu = 0; gpu < gpus; gpu++) {
        float* data;
        float elapsed;
        hipStream_t stream;
        hipEvent_t start;
        hipEvent_t stop;
        HIP(hipSetDevice(gpu));
        HIP(hipMalloc(&data, 8192));
        HIP(hipStreamCreate(&stream));
        HIP(hipEventCreate(&start));
        HIP(hipEventCreate(&stop));
        HIP(hipMemcpyToSymbol(table_symbol(), values, sizeof values, 0, hipMemcpyHostToDevice));
        launch_empty(nullptr);
        HIP(hipDeviceSynchronize());
        launch_scale(data + 16, 0.1f, 1000, stream);
        HIP(hipExtLaunchKernel(empty_function(), dim3(2), dim3(64), nullptr, 0, stream, start, stop, 0));
        HIP(hipEventSynchronize(stop));
        HIP(hipEventElapsedTime(&elapsed, start, stop));
        std::printf("%p %p %.0f\n", static_cast<void*>(stream), static_cast<void*>(data), elapsed * 1e6);
        HIP(hipFree(data));
    }
}
