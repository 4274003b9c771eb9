// usage: profiled STAND_IN. Starts and stops a profiler as `torch.profiler` does, without waiting for
// the GPU. There are six rounds of 50 kernels and one copy, and every second round is profiled.
#include <dlfcn.h>

#include "kernels.h"

constexpr size_t COPY_BYTES = 4 << 20;

static void call(void* library, const char* name) { reinterpret_cast<void (*)()>(dlsym(library, name))(); }

int main(int, char** argv) {
    hipStream_t stream;
    hipEvent_t event;
    float* device;
    float* host;
    HIP(hipStreamCreate(&stream));
    HIP(hipEventCreate(&event));
    HIP(hipMalloc(&device, COPY_BYTES));
    HIP(hipHostMalloc(&host, COPY_BYTES));
    void* profiler = dlopen(argv[1], RTLD_LAZY | RTLD_NOLOAD);

    for (int round = 0; round < 6; round++) {
        bool is_profiled = round % 2 == 1;
        if (is_profiled) call(profiler, "stand_in_start");
        HIP(hipMemcpyAsync(device, host, COPY_BYTES, hipMemcpyHostToDevice, stream));
        for (int kernel = 1; kernel < 50; kernel++) launch_empty(stream);
        // With an event to stop, HIP gives the packet a signal of its own.
        HIP(hipExtLaunchKernel(empty_function(), dim3(1), dim3(64), nullptr, 0, stream, nullptr, event, 0));
        if (is_profiled) call(profiler, "stand_in_stop");
    }
    HIP(hipStreamSynchronize(stream));
    call(profiler, "stand_in_flush");
}
