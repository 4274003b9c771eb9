// Prints a line when it is ready, and one for each SIGINT. At SIGTERM, it exits with their number.
#include <csignal>

#include "kernels.h"

static void say(const char* line) {
    std::puts(line);
    std::fflush(stdout);
}

int main() {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, nullptr);
    HIP(hipFree(nullptr));
    say("ready");

    int interrupts = 0;
    int number;
    while (sigwait(&awaited, &number) == 0 && number == SIGINT) {
        interrupts++;
        say("interrupted");
    }
    return interrupts;
}
