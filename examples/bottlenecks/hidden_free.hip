// The host's work would fit beside the kernel, but hipFree waits for the GPU first.
#include "work.h"

int main() {
    for (int step = 0; step < 30; step++) {
        void* temporary;
        CHECK(hipMalloc(&temporary, 1 << 20));
        launch_work(10000);
        CHECK(hipFree(temporary));
        host_work(6000);
    }
}
