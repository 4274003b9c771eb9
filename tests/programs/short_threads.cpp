// usage: short_threads COUNT
//
// Runs threads one after another, each of which makes one call.
#include <hip/hip_runtime_api.h>

#include <cstdlib>
#include <thread>

int main(int, char** argv) {
    int count = std::atoi(argv[1]);
    for (int thread = 0; thread < count; thread++) {
        std::thread(hipGetErrorName, hipSuccess).join();
    }
}
