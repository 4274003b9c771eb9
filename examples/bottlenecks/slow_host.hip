// The host takes ten times as long to prepare a step as the GPU takes to run it.
#include "work.h"

int main() {
    for (int step = 0; step < 40; step++) {
        host_work(10000);
        launch_work(1000);
    }
    CHECK(hipDeviceSynchronize());
}
