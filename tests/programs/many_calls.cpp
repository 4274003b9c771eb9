// usage: many_calls THREADS CALLS [WITNESS]
//
// Says when it is ready, waits for input or its end, and then makes calls that each carry their
// number. In the mapped file WITNESS, each thread stores how many of its calls have returned, which
// outlives any kill.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

struct alignas(64) Witness {
    volatile long tid;
    volatile long returned;
};

static Witness* map_witnesses(const char* path, long count) {
    size_t len = count * sizeof(Witness);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, len) != 0) std::exit(2);
    return static_cast<Witness*>(mmap(nullptr, len, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

static void make_calls(long calls, Witness* witness) {
    hsa_signal_t signal;
    hsa_signal_create(0, 0, nullptr, &signal);
    witness->tid = syscall(SYS_gettid);
    for (long number = 1; number <= calls; number++) {
        hsa_signal_silent_store_relaxed(signal, number);
        witness->returned = number;
    }
    hsa_signal_destroy(signal);
}

int main(int argc, char** argv) {
    long thread_count = std::atol(argv[1]);
    long calls = std::atol(argv[2]);
    Witness* witnesses = argc > 3 ? map_witnesses(argv[3], thread_count) : new Witness[thread_count];
    if (hsa_init() != HSA_STATUS_SUCCESS) return 2;
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();

    std::vector<std::thread> threads;
    for (long index = 0; index < thread_count; index++) {
        threads.emplace_back(make_calls, calls, &witnesses[index]);
    }
    for (std::thread& thread : threads) thread.join();
    return hsa_shut_down();
}
