// A decode loop that leaves the GPU idle: it thinks on the host after each token, and once
// allocates many buffers. Rank 2 starts late.
#include <ctime>

#include "kernels.h"

static double thread_seconds() {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// This takes a twentieth of a second of CPU time, nearly all of it in hipMalloc.
static void allocate_many_buffers() {
    double end = thread_seconds() + 0.05;
    while (thread_seconds() < end) {
        // Reading that clock costs as much as an allocation.
        for (int i = 0; i < 100; i++) {
            void* buffer;
            HIP(hipMalloc(&buffer, 64));
        }
    }
}

int main() {
    float* state;
    HIP(hipMalloc(&state, 1 << 20));
    const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
    if (rank && std::string(rank) == "2") sleep(3);

    for (int step = 0; step < 20; step++) {
        for (int layer = 0; layer < 8; layer++) launch_scale(state, 0.5f, 1024, nullptr);
        float token;
        HIP(hipMemcpy(&token, state, sizeof token, hipMemcpyDeviceToHost));
        if (step == 5) allocate_many_buffers();
        usleep(step == 10 ? 200000 : 1000);
    }
    HIP(hipFree(state));
}
