// usage: endings LAUNCHES HOW. Launches, synchronises, and ends in one of many ways.
#include <csignal>

#include "kernels.h"

static struct sigaction before;

int main(int, char** argv) {
    std::string how = argv[2];
    // A shell ignores it in the jobs that it puts in the background.
    signal(SIGINT, SIG_DFL);
    for (int i = std::atoi(argv[1]); i > 0; i--) launch_empty(nullptr);
    if (how == "child" && fork() == 0) {
        signal(SIGINT, SIG_IGN);
        for (int stream : {0, 1, 2}) close(stream);
        sleep(20);
        _exit(0);
    }
    HIP(hipDeviceSynchronize());
    if (how == "reraise") {
        struct sigaction action = {};
        action.sa_handler = [](int number) { sigaction(number, &before, nullptr), raise(number); };
        sigaction(SIGTERM, &action, &before);
        if (before.sa_handler != SIG_DFL) return 98;
        raise(SIGTERM);
    }
    if (how == "int" || how == "child") raise(SIGINT);
    if (how == "term") raise(SIGTERM);
    if (how == "kill") raise(SIGKILL);
    if (how == "group") kill(0, SIGKILL);
    if (how == "_exit") _exit(3);
    if (how == "abort") abort();
    if (how == "exec") execlp("sh", "sh", "-c", "exit 4", nullptr);
}
