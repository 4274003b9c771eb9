// What the programs in this folder share.
#pragma once
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                           \
    do {                                                                      \
        hipError_t status = (call);                                           \
        if (status != hipSuccess) {                                           \
            std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(status)); \
            std::exit(1);                                                     \
        }                                                                     \
    } while (0)

// Keeps one wave busy for about this long. The wall clock of most AMD GPUs runs at 100 MHz.
__global__ void work(int microseconds) {
    long long end = wall_clock64() + 100LL * microseconds;
    while (wall_clock64() < end) {}
}

inline void launch_work(int microseconds, hipStream_t stream = nullptr) {
    work<<<1, 64, 0, stream>>>(microseconds);
}

// It stands for sampling, tokenising or reading a file.
inline void host_work(int microseconds) { usleep(microseconds); }
