// Seven streams with one launch each: three that live in turn and so may share a handle, the null
// streams of two GPUs, and the streams of two threads.
#include <thread>

#include "kernels.h"

static void launch_on(hipStream_t stream) {
    launch_empty(stream);
    HIP(hipStreamSynchronize(stream));
}

int main() {
    for (int i = 0; i < 3; i++) {
        hipStream_t stream;
        HIP(hipStreamCreate(&stream));
        launch_on(stream);
        HIP(hipStreamDestroy(stream));
    }
    for (int device = 0; device < 2; device++) {
        HIP(hipSetDevice(device));
        launch_on(nullptr);
    }
    for (int i = 0; i < 2; i++) std::thread(launch_on, hipStreamPerThread).join();
}
