// Each kernel waits for a slow function that the stream runs on the host.
#include "work.h"

static void log_step(void*) { host_work(10000); }

int main() {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    for (int step = 0; step < 40; step++) {
        launch_work(1000, stream);
        CHECK(hipLaunchHostFunc(stream, log_step, nullptr));
    }
    CHECK(hipStreamSynchronize(stream));
}
