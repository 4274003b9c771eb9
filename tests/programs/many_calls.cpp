// usage: many_calls THREADS CALLS [WITNESS]. Each call carries its number. In the mapped file
// WITNESS, each thread stores how many of its calls have returned, which outlives any kill.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
    const long count = std::atol(argv[1]), calls = std::atol(argv[2]);
    int file = argc > 3 ? open(argv[3], O_RDWR | O_CREAT, 0600) : -1;
    if (file >= 0 && ftruncate(file, 64 * count) != 0) return 2;
    auto* witness = static_cast<volatile long*>(mmap(nullptr, 64 * count, PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0));
    if (hsa_init() != HSA_STATUS_SUCCESS) return 2;
    std::puts("ready");
    std::fflush(stdout);
    std::vector<std::thread> threads;
    for (long number = 0; number < count; number++)
        threads.emplace_back([=] {
            hsa_signal_t signal;
            hsa_signal_create(0, 0, nullptr, &signal);
            witness[8 * number] = syscall(SYS_gettid);
            for (long i = 1; i <= calls; i++) {
                hsa_signal_silent_store_relaxed(signal, i);
                witness[8 * number + 1] = i;
            }
            hsa_signal_destroy(signal);
        });
    for (auto& thread : threads) thread.join();
    return hsa_shut_down();
}
