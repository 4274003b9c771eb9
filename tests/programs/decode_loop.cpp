// A decode loop that leaves the GPU idle: it thinks on the host after each token, and once
// allocates many buffers. Rank 2 starts late.
#include <ctime>

#include "kernels.h"

// This takes a twentieth of a second of CPU time.
static void allocate_many_buffers() {
    clock_t end = clock() + CLOCKS_PER_SEC / 20;
    while (clock() < end) {
        void* buffer;
        HIP(hipMalloc(&buffer, 64));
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
