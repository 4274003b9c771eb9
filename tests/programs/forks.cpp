// usage: forks first|_exit|kill|exit
//
// With `first`, forks before HIP starts. Otherwise forks while four threads use it, and the word
// says how each child ends. Prints each child's wait status.
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

#include "kernels.h"

static void reap(pid_t child) {
    int status;
    waitpid(child, &status, 0);
    std::printf("child %d\n", status);
    std::fflush(stdout);
}

static void fork_before_starting() {
    for (int launches = 1; launches <= 3; launches++) {
        pid_t child = fork();
        if (child == 0) {
            for (int launch = 0; launch < launches; launch++) launch_empty(nullptr);
            HIP(hipDeviceSynchronize());
            std::exit(0);
        }
        reap(child);
    }
}

[[noreturn]] static void run_child(const std::string& how) {
    // This only keeps a deadlock from hanging the test.
    alarm(100);
    for (int call = 0; call < 100; call++) (void)hipGetErrorName(hipSuccess);
    if (how == "kill") raise(SIGKILL);
    if (how == "exit") {
        // HIP's destructors may wait for ever for threads that a child does not have.
        alarm(2);
        std::exit(0);
    }
    _exit(0);
}

static void fork_while_busy(const std::string& how) {
    HIP(hipFree(nullptr));
    std::atomic<bool> is_over{false};
    std::atomic<long> calls{0};
    auto keep_calling = [&] {
        while (!is_over) {
            int device;
            HIP(hipGetDevice(&device));
            calls++;
        }
    };
    std::vector<std::thread> threads;
    for (int count = 0; count < 4; count++) threads.emplace_back(keep_calling);

    for (int count = 0; count < 10; count++) {
        pid_t child = fork();
        if (child == 0) run_child(how);
        reap(child);
    }

    is_over = true;
    for (std::thread& thread : threads) thread.join();
    std::fprintf(stderr, "calls %ld\n", calls.load());
}

int main(int, char** argv) {
    std::string how = argv[1];
    if (how == "first") {
        fork_before_starting();
    } else {
        fork_while_busy(how);
    }
}
