// usage: overhead hsa|hip|hipfree THREADS CALLS | launch BURSTS | steps launch|graph | toggle launch|graph BURSTS | idle
// Prints `name value` lines, in nanoseconds for each call, launch or node.
// flags: -O2 -lhsa-runtime64
#include <hsa/hsa.h>
#include <sys/resource.h>
#include <x86intrin.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "../../tests/programs/kernels.h"

// The tracer has these, when it is there.
extern "C" __attribute__((weak)) int roctxProfilerPause(unsigned long), roctxProfilerResume(unsigned long);

constexpr int kBurst = 256;

static double now(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// Two reads of the TSC and one 48-byte record, in a reused ring of 2 MB.
static double floor_ns() {
    struct Record {
        unsigned long start, end, words[4];
    };
    static std::vector<Record> ring((2 << 20) / sizeof(Record));
    const unsigned long rounds = 50;
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned long round = 0; round < rounds; round++)
        for (Record& record : ring) {
            unsigned long before = __rdtsc();
            asm volatile("" ::: "memory");
            record = {before, __rdtsc(), {round, round, round, round}};
        }
    return (now(CLOCK_THREAD_CPUTIME_ID) - start) / (rounds * ring.size());
}

static void calls(const std::string& api, int count, long total) {
    std::vector<double> own(count);
    std::vector<std::thread> threads;
    double wall = now(), all = now(CLOCK_PROCESS_CPUTIME_ID), sum = 0;
    for (double& spent : own)
        threads.emplace_back([&spent, &api, each = total / count] {
            hsa_signal_t signal;
            int device;
            hsa_signal_create(0, 0, nullptr, &signal);
            double start = now(CLOCK_THREAD_CPUTIME_ID);
            if (api == "hipfree")
                for (long i = 0; i < each; i++) (void)hipFree(nullptr);
            else if (api == "hip")
                for (long i = 0; i < each; i++) (void)hipGetDevice(&device);
            else
                for (long i = 0; i < each; i++) hsa_signal_load_relaxed(signal);
            spent = now(CLOCK_THREAD_CPUTIME_ID) - start;
            hsa_signal_destroy(signal);
        });
    for (auto& thread : threads) thread.join();
    for (double spent : own) sum += spent;
    std::printf("wall %f\ncpu %f\nother_cpu %f\n", (now() - wall) / total, sum / total, (now(CLOCK_PROCESS_CPUTIME_ID) - all - sum) / total);
}

struct Bursts {
    hipStream_t stream;
    hipGraphExec_t graph = nullptr;

    explicit Bursts(const std::string& kind) {
        HIP(hipStreamCreate(&stream));
        if (kind == "graph") graph = chain(stream, kBurst);
        for (int i = 0; i < 20; i++) one();
    }

    // The time to submit. The wait that follows is the GPU's.
    double one() {
        double start = now();
        if (graph) HIP(hipGraphLaunch(graph, stream));
        else for (int i = 0; i < kBurst; i++) (void)hipLaunchKernel(empty_function(), dim3(1), dim3(64), nullptr, 0, stream);
        double took = (now() - start) / kBurst;
        HIP(hipStreamSynchronize(stream));
        return took;
    }
};

int main(int, char** argv) {
    std::string mode = argv[1];
    HIP(hipFree(nullptr));
    std::vector<double> times;
    if (mode == "hsa" || mode == "hip" || mode == "hipfree") {
        std::printf("floor %f\n", floor_ns());
        calls(mode, std::atoi(argv[2]), std::atol(argv[3]));
    } else if (mode == "idle") {
        Bursts bursts("launch");
        sleep(2);
        std::system("cat /proc/$PPID/task/*/comm /proc/$PPID/task/*/schedstat > before; sleep 5; cat /proc/$PPID/task/*/schedstat > after");
    } else if (mode == "steps") {
        // Each byte of input asks for one step. The first bursts of a step warm the caches.
        Bursts bursts(argv[2]);
        std::printf("pid %d\n", getpid());
        while (std::fflush(stdout) == 0 && std::getchar() != EOF) {
            times.clear();
            for (int i = 0; i < 9; i++) times.push_back(bursts.one());
            std::printf("wall %f\n", median({times.begin() + 2, times.end()}));
        }
    } else if (mode == "toggle") {
        Bursts bursts(argv[2]);
        for (int i = std::atoi(argv[3]); i > 0; i--) {
            roctxProfilerPause(0);
            double paused = bursts.one();
            roctxProfilerResume(0);
            times.push_back(bursts.one() - paused);
        }
        std::printf("wall %f\n", median(times));
    } else {
        Bursts bursts(mode);
        for (int i = std::atoi(argv[2]); i > 0; i--) times.push_back(bursts.one());
        std::printf("wall %f\n", median(times));
    }
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    std::printf("memory %f\n", usage.ru_maxrss * 1024 / 1e6);
}
