// The host waits for a large copy before each short kernel.
#include "work.h"

int main() {
    const size_t bytes = 64 << 20;
    void* input;
    void* on_gpu;
    CHECK(hipHostMalloc(&input, bytes));
    CHECK(hipMalloc(&on_gpu, bytes));
    for (int step = 0; step < 30; step++) {
        CHECK(hipMemcpy(on_gpu, input, bytes, hipMemcpyHostToDevice));
        launch_work(100);
    }
    CHECK(hipDeviceSynchronize());
    CHECK(hipFree(on_gpu));
    CHECK(hipHostFree(input));
}
