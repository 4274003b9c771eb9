// What the programs that use RCCL share.
#pragma once
#include <rccl/rccl.h>

#include "kernels.h"

#define RCCL(call)                                                              \
    do {                                                                        \
        ncclResult_t status = (call);                                           \
        if (status != ncclSuccess && status != ncclInProgress) {                \
            std::fprintf(stderr, "%s: %s\n", #call, ncclGetErrorString(status)); \
            _exit(98);                                                          \
        }                                                                       \
    } while (0)

extern "C" {
// The tracer has these, whether or not ROCTx is installed.
__attribute__((weak)) int roctxProfilerPause(unsigned long);
__attribute__((weak)) int roctxProfilerResume(unsigned long);
}
