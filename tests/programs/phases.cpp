// Three phases of 100 launches. Recording is paused for the second, and for a sleep on either side.
#include "kernels.h"

// The tracer has these.
extern "C" __attribute__((weak)) int roctxProfilerPause(unsigned long), roctxProfilerResume(unsigned long);

static void phase() {
    for (int i = 0; i < 100; i++) launch_empty(nullptr);
    HIP(hipDeviceSynchronize());
}

int main() {
    phase();
    roctxProfilerPause(0);
    usleep(500000);
    phase();
    usleep(500000);
    roctxProfilerResume(0);
    phase();
}
