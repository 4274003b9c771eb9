// Launches on several streams and GPUs, with events, a symbol and a cooperative launch.
#include "kernels.h"

int main() {
    int gpus, values[16384] = {};
    HIP(hipGetDeviceCount(&gpus));
    for (int gpu = 0; gpu < gpus; gpu++) {
        float *data, elapsed;
        hipStream_t stream;
        hipEvent_t start, stop;
        HIP(hipSetDevice(gpu));
        HIP(hipMalloc(&data, 8192));
        HIP(hipStreamCreate(&stream));
        HIP(hipEventCreate(&start));
        HIP(hipEventCreate(&stop));
        HIP(hipMemcpyToSymbol(table_symbol(), values, sizeof values, 0, hipMemcpyHostToDevice));
        launch_empty(nullptr);
        HIP(hipDeviceSynchronize());
        launch_scale(data + 16, 0.1f, -5 + 1005, stream);
        HIP(hipExtLaunchKernel(empty_function(), dim3(2), dim3(64), nullptr, 0, stream, start, stop, 0));
        HIP(hipEventSynchronize(stop));
        HIP(hipEventElapsedTime(&elapsed, start, stop));
        std::printf("%p %p %.0f\n", static_cast<void*>(stream), static_cast<void*>(data), elapsed * 1e6);
        HIP(hipFree(data));
    }
}
