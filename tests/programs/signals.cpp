// Says when it is ready, and exits with the number of SIGINTs that it got.
#include <csignal>

#include "kernels.h"

static volatile sig_atomic_t count;

int main() {
    signal(SIGINT, [](int) { count = count + 1; });
    HIP(hipFree(nullptr));
    std::puts("ready");
    std::fflush(stdout);
    while (!count) usleep(1000);
    for (int i = 0; i < 200; i++) usleep(1000);
    return count;
}
