// For each number on standard input: launches that many kernels, synchronises, and says so.
#include "kernels.h"

int main() {
    for (int count; std::scanf("%d", &count) == 1; std::puts("done"), std::fflush(stdout)) {
        while (count--) launch_empty(nullptr);
        HIP(hipDeviceSynchronize());
    }
}
