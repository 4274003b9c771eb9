// flags: -shared -fPIC
// Calls that get a stack, from threads that never come back to Python.
#include <hip/hip_runtime_api.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

static std::atomic<int> running;

extern "C" void free_for_ever() {
    (void)hipFree(nullptr);
    running++;
    for (;;) (void)hipFree(nullptr);
}

extern "C" void wait_for_threads(int count) {
    while (running < count) sched_yield();
    // Python has shut down by then. HIP itself would not survive its destructors with these threads.
    std::atexit([] { _exit(0); });
}
