// An asynchronous copy into ordinary memory is not asynchronous: it waits for the kernel.
#include "work.h"

static char result[1 << 20];

int main() {
    hipStream_t stream;
    void* on_gpu;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipMalloc(&on_gpu, sizeof result));
    for (int step = 0; step < 30; step++) {
        launch_work(10000, stream);
        CHECK(hipMemcpyAsync(result, on_gpu, sizeof result, hipMemcpyDeviceToHost, stream));
        host_work(6000);
    }
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipFree(on_gpu));
}
