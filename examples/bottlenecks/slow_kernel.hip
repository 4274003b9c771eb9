// The host is far ahead, so only a faster kernel would help.
#include "work.h"

int main() {
    for (int step = 0; step < 100; step++) launch_work(10000);
    CHECK(hipDeviceSynchronize());
}
