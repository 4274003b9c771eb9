// Two streams are meant to overlap, but one is the null stream, which waits for all others.
#include "work.h"

int main() {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    for (int step = 0; step < 30; step++) {
        launch_work(10000, stream);
        launch_work(10000);
    }
    CHECK(hipDeviceSynchronize());
}
