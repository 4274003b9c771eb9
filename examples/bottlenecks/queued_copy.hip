// Each short kernel is submitted early, and waits for the large copy before it in its stream.
#include "work.h"

int main() {
    const size_t bytes = 64 << 20;
    void* input;
    void* on_gpu;
    CHECK(hipHostMalloc(&input, bytes));
    CHECK(hipMalloc(&on_gpu, bytes));
    for (int step = 0; step < 30; step++) {
        CHECK(hipMemcpyAsync(on_gpu, input, bytes, hipMemcpyHostToDevice, nullptr));
        launch_work(100);
    }
    CHECK(hipDeviceSynchronize());
    CHECK(hipFree(on_gpu));
    CHECK(hipHostFree(input));
}
