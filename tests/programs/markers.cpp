// usage: markers ROCTX_LIBRARY ranges|toggles
#include <dlfcn.h>

#include <atomic>
#include <thread>

#include "kernels.h"

static void* library;

template <class Result, class... Arguments>
static Result roctx(const char* name, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

static void ranges() {
    auto whole = roctx<unsigned long>("roctxRangeStartA", "whole run");
    launch_empty(nullptr);
    for (int step = 0; step < 3; step++) {
        roctx<int>("roctxRangePushA", "step");
        launch_empty(nullptr);
        roctx<int>("roctxRangePushA", "=cmd|'</script>\x1b[2J\"\n;--");
        launch_empty(nullptr);
        launch_empty(nullptr);
        roctx<int>("roctxRangePop");
        HIP(hipDeviceSynchronize());
        roctx<int>("roctxRangePop");
    }
    roctx<void>("roctxMarkA", "</script>");
    roctx<void>("roctxRangeStop", whole);
}

// Starts paused. One kernel is launched in each window, and one between them, under load.
static void toggles() {
    std::atomic<bool> stop{false};
    launch_scale(nullptr, 1, 1, nullptr);
    std::thread load([&] {
        hipStream_t stream;
        HIP(hipStreamCreate(&stream));
        while (!stop) {
            launch_empty(stream);
            (void)hipStreamSynchronize(stream);
        }
    });
    for (int i = 0; i < 100; i++) {
        roctx<int>("roctxProfilerResume", 0ul);
        launch_scale(nullptr, 1, 1, nullptr);
        roctx<int>("roctxProfilerPause", 0ul);
        launch_scale(nullptr, 1, 1000, nullptr);
    }
    stop = true;
    load.join();
    HIP(hipDeviceSynchronize());
}

int main(int, char** argv) {
    library = dlopen(argv[1], RTLD_NOW);
    if (argv[2] == std::string("ranges")) {
        ranges();
    } else {
        toggles();
    }
}
