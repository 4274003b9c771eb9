// For each number on standard input: launches that many kernels, synchronises, and says so.
#include "kernels.h"

int main() {
    int count;
    while (std::scanf("%d", &count) == 1) {
        for (int launch = 0; launch < count; launch++) launch_empty(nullptr);
        HIP(hipDeviceSynchronize());
        std::puts("done");
        std::fflush(stdout);
    }
}
