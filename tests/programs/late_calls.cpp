// Calls HIP from everywhere that runs after `main`. Each call has its own argument.
#include <atomic>
#include <thread>

#include "kernels.h"

static std::atomic<int> stage;

static void mark(int place) { (void)hipGetErrorName(static_cast<hipError_t>(place)); }

struct Marker {
    int place;
    ~Marker() { mark(place); }
};

static Marker static_marker{1};

int main() {
    launch_empty(nullptr);
    HIP(hipDeviceSynchronize());
    std::atexit([] {
        mark(2);
        for (stage = 1; stage != 2;) usleep(100);
    });
    std::thread([] { thread_local Marker marker{3}; }).join();
    std::thread([] {
        while (stage != 1) usleep(100);
        mark(4);
        stage = 2;
        pause();
    }).detach();
    return 7;
}
