// usage: forks first|_exit|kill|exit. Forks before HIP starts, or while four threads use it.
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

int main(int, char** argv) {
    std::string how = argv[1];
    if (how == "first") {
        for (int launches = 1; launches <= 3; launches++) {
            pid_t child = fork();
            if (child) {
                reap(child);
                continue;
            }
            for (int i = 0; i < launches; i++) launch_empty(nullptr);
            HIP(hipDeviceSynchronize());
            return 0;
        }
        return 0;
    }
    HIP(hipFree(nullptr));
    std::atomic<bool> stop{false};
    std::atomic<long> calls{0};
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([&] {
            for (int device; !stop; calls++) HIP(hipGetDevice(&device));
        });
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(2);
            for (int n = 0; n < 100; n++) (void)hipGetErrorName(hipSuccess);
            if (how == "kill") raise(SIGKILL);
            if (how == "exit") std::exit(0);
            _exit(0);
        }
        reap(child);
    }
    stop = true;
    for (auto& thread : threads) thread.join();
    std::fprintf(stderr, "calls %ld\n", calls.load());
}
