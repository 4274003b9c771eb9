// The kernels that the test programs share, so that only one file needs hipcc.
#pragma once
#include <hip/hip_runtime_api.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#define HIP(call)                                                               \
    do {                                                                        \
        hipError_t status = (call);                                             \
        if (status != hipSuccess) {                                             \
            std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(status));   \
            _exit(99);                                                          \
        }                                                                       \
    } while (0)

extern "C" {
void launch_empty(hipStream_t stream);
void launch_scale(float* data, float factor, int count, hipStream_t stream);
void launch_spill(int* data, int place);
const void* empty_function();
const void* scale_function();
const void* table_symbol();
}

// A graph of `nodes` empty kernels in a row.
inline hipGraphExec_t chain(hipStream_t stream, int nodes) {
    hipGraph_t graph;
    hipGraphExec_t replay;
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 0; i < nodes; i++) launch_empty(stream);
    HIP(hipStreamEndCapture(stream, &graph));
    HIP(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    return replay;
}
