// usage: endings LAUNCHES return|int|term|kill|group|_exit|abort|exec|child|reraise
//
// Launches kernels, synchronises, and ends in one of many ways.
#include <csignal>

#include "kernels.h"

// The child outlives us, and must not make us look alive.
static void leave_a_child() {
    if (fork() != 0) return;
    signal(SIGINT, SIG_IGN);
    for (int stream : {0, 1, 2}) close(stream);
    sleep(20);
    _exit(0);
}

// Does what a crash reporter does: handles a signal, puts the earlier action back, and raises it again.
static void handle_and_raise_again() {
    static struct sigaction earlier;
    struct sigaction action = {};
    action.sa_handler = [](int number) {
        sigaction(number, &earlier, nullptr);
        raise(number);
    };
    sigaction(SIGTERM, &action, &earlier);
    // The tracer must have no handler of its own.
    if (earlier.sa_handler != SIG_DFL) std::exit(98);
    raise(SIGTERM);
}

int main(int, char** argv) {
    int launches = std::atoi(argv[1]);
    std::string how = argv[2];
    // A shell ignores it in the jobs that it puts in the background.
    signal(SIGINT, SIG_DFL);

    for (int launch = 0; launch < launches; launch++) launch_empty(nullptr);
    if (how == "child") leave_a_child();
    HIP(hipDeviceSynchronize());

    if (how == "int" || how == "child") raise(SIGINT);
    if (how == "term") raise(SIGTERM);
    if (how == "kill") raise(SIGKILL);
    if (how == "group") kill(0, SIGKILL);
    if (how == "_exit") _exit(3);
    if (how == "abort") abort();
    if (how == "exec") execlp("sh", "sh", "-c", "exit 4", nullptr);
    if (how == "reraise") handle_and_raise_again();
}
