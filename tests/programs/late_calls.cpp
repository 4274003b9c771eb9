// Calls HIP from everywhere that runs after `main`. Each call has its own argument.
#include <atomic>
#include <thread>

#include "kernels.h"

static std::atomic<bool> is_exiting;
static std::atomic<bool> has_other_thread_called;

static void mark(int place) { (void)hipGetErrorName(static_cast<hipError_t>(place)); }

struct Marker {
    int place;
    ~Marker() { mark(place); }
};

static Marker static_marker{1};

static void on_exit_of_process() {
    mark(2);
    is_exiting = true;
    while (!has_other_thread_called) usleep(100);
}

static void call_during_exit() {
    while (!is_exiting) usleep(100);
    mark(4);
    has_other_thread_called = true;
    pause();
}

int main() {
    launch_empty(nullptr);
    HIP(hipDeviceSynchronize());
    std::atexit(on_exit_of_process);
    std::thread([] { thread_local Marker marker{3}; }).join();
    std::thread(call_during_exit).detach();
    return 7;
}
