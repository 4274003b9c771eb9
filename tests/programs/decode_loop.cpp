// A decode loop that leaves the GPU idle: it thinks on the host after each token, and once
// allocates many buffers. Rank 2 starts late.
#include <ctime>

#include "kernels.h"

int main() {
    const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
    float *state, token;
    HIP(hipMalloc(&state, 1 << 20));
    if (rank && std::string(rank) == "2") sleep(3);
    for (int step = 0; step < 20; step++) {
        for (int layer = 0; layer < 8; layer++) launch_scale(state, 0.5f, 1024, nullptr);
        HIP(hipMemcpy(&token, state, sizeof token, hipMemcpyDeviceToHost));
        for (auto end = clock() + CLOCKS_PER_SEC / 20; step == 5 && clock() < end;) {
            void* buffer;
            HIP(hipMalloc(&buffer, 64));
        }
        usleep(step == 10 ? 200000 : 1000);
    }
    HIP(hipFree(state));
}
