// Two threads start HSA at once and one shuts it down again, which must leave it running, and traced.
#include <hsa/hsa.h>

#include <thread>

#include "kernels.h"

int main() {
    std::thread other([] { hsa_init(); });
    HIP(hipFree(nullptr));
    other.join();
    launch_empty(nullptr);
    HIP(hipDeviceSynchronize());
    hsa_shut_down();
    launch_empty(nullptr);
    HIP(hipDeviceSynchronize());
}
