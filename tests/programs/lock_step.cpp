// One rank of a job whose ranks meet after each step in a file of their own, as they might in MPI.
// With SLOW_HOST set, it also sleeps in each step.
#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>

#include "kernels.h"

constexpr int STEPS = 30;

static std::atomic<int>* shared_counter() {
    int file = open("arrivals", O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, 4096) != 0) _exit(97);
    return static_cast<std::atomic<int>*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

int main() {
    int size = std::atoi(std::getenv("WORLD_SIZE"));
    bool is_slow = std::getenv("SLOW_HOST");
    std::atomic<int>* arrivals = shared_counter();
    int meetings = 0;
    auto meet = [&] {
        meetings++;
        arrivals->fetch_add(1);
        while (*arrivals < meetings * size) usleep(100);
    };

    // Start-up takes each rank another time on a busy machine, so all of it comes before they meet.
    hipStream_t stream;
    hipFuncAttributes attributes;
    HIP(hipStreamCreate(&stream));
    HIP(hipFuncGetAttributes(&attributes, empty_function()));
    meet();
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < 4; i++) launch_empty(stream);
        HIP(hipStreamSynchronize(stream));
        if (is_slow) usleep(50'000);
        meet();
    }
}
