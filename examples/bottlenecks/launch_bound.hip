// Each kernel is over before the next has been launched.
#include "work.h"

int main() {
    for (int step = 0; step < 50000; step++) launch_work(0);
    CHECK(hipDeviceSynchronize());
}
