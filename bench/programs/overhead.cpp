// usage: overhead [steps] hsa|hip|hipfree THREADS CALLS | launch BURSTS | steps [held] launch|graph | toggle launch|graph BURSTS | idle
// Prints `name value` lines, in nanoseconds for each call, launch or node.
// flags: -O2 -lhsa-runtime64
#include <hsa/hsa.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <x86intrin.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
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
    const unsigned long rounds = 8;
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned long round = 0; round < rounds; round++)
        for (Record& record : ring) {
            unsigned long before = __rdtsc();
            asm volatile("" ::: "memory");
            record = {before, __rdtsc(), {round, round, round, round}};
        }
    return (now(CLOCK_THREAD_CPUTIME_ID) - start) / (rounds * ring.size());
}

// Threads that share the calls of each step.
struct Callers {
    pthread_barrier_t gate;
    std::vector<double> spent;
    std::vector<std::thread> threads;
    long each;

    Callers(const std::string& api, int count, long total) : spent(count), each((total + count - 1) / count) {
        pthread_barrier_init(&gate, nullptr, count + 1);
        for (double& own : spent) threads.emplace_back([this, api, &own] { serve(api, own); });
    }

    ~Callers() {
        each = 0;
        pthread_barrier_wait(&gate);
        for (auto& thread : threads) thread.join();
    }

    void serve(const std::string& api, double& own) {
        hsa_signal_t signal;
        int device;
        hsa_signal_create(0, 0, nullptr, &signal);
        for (long count; pthread_barrier_wait(&gate), (count = each) > 0; pthread_barrier_wait(&gate)) {
            double start = now(CLOCK_THREAD_CPUTIME_ID);
            if (api == "hipfree")
                for (long i = 0; i < count; i++) (void)hipFree(nullptr);
            else if (api == "hip")
                for (long i = 0; i < count; i++) (void)hipGetDevice(&device);
            else
                for (long i = 0; i < count; i++) hsa_signal_load_relaxed(signal);
            own = now(CLOCK_THREAD_CPUTIME_ID) - start;
        }
        hsa_signal_destroy(signal);
    }

    void step() {
        auto not_main = [] { return now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID); };
        double total = each * spent.size(), all = not_main(), start = now(), sum = 0;
        pthread_barrier_wait(&gate);
        pthread_barrier_wait(&gate);
        double wall = now() - start, floor = floor_ns();
        for (double own : spent) sum += own;
        std::printf("floor %f\ncpu %f\nother_cpu %f\nwall %f\n", floor, sum / total, (not_main() - all - sum) / total, wall / total);
    }
};

static bool makes_calls(const std::string& mode) { return mode == "hsa" || mode == "hip" || mode == "hipfree"; }

// Each byte of input asks for one step.
template <typename Step>
static void on_request(Step step) {
    std::printf("pid %d\n", getpid());
    while (std::fflush(stdout) == 0 && std::getchar() != EOF) step();
}

struct Bursts {
    hipStream_t stream;
    hipGraphExec_t graph = nullptr;

    explicit Bursts(const std::string& kind) {
        HIP(hipStreamCreate(&stream));
        if (kind == "graph") graph = chain(stream, kBurst);
        for (int i = 0; i < 20; i++) one();
    }

    double submit() {
        double start = now();
        if (graph) HIP(hipGraphLaunch(graph, stream));
        else for (int i = 0; i < kBurst; i++) (void)hipLaunchKernel(empty_function(), dim3(1), dim3(64), nullptr, 0, stream);
        return (now() - start) / kBurst;
    }

    // The time to submit. The wait that follows is the GPU's.
    double one() {
        double took = submit();
        HIP(hipStreamSynchronize(stream));
        return took;
    }
};

// The CPU clock of the thread that stands in for the GPU.
static clockid_t gpu_thread_clock() {
    for (auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        std::ifstream(task.path() / "comm") >> name;
        // This is how Linux numbers the clock of a thread.
        if (name == "virtual-gpu") return ~std::stoul(task.path().filename()) << 3 | 6;
    }
    std::abort();
}

// Bursts behind a host function, which holds the stream up as an earlier long kernel would.
struct HeldBursts : Bursts {
    sem_t holding, released;
    hipEvent_t end;
    clockid_t gpu = gpu_thread_clock();

    explicit HeldBursts(const std::string& kind) : Bursts(kind) {
        sem_init(&holding, 0, 0);
        sem_init(&released, 0, 0);
        HIP(hipEventCreateWithFlags(&end, hipEventDisableTiming));
        // The queue's pages are all touched after this many.
        for (int i = 0; i < 50; i++) one();
    }

    static void hold(void* self) {
        sem_post(&static_cast<HeldBursts*>(self)->holding);
        while (sem_wait(&static_cast<HeldBursts*>(self)->released) != 0) {}
    }

    // The time to submit, and the CPU time of all threads but the GPU's until the burst has run.
    std::pair<double, double> one() {
        auto host_cpu = [this] { return now(CLOCK_PROCESS_CPUTIME_ID) - now(gpu); };
        HIP(hipLaunchHostFunc(stream, hold, this));
        while (sem_wait(&holding) != 0) {}
        // The virtual GPU stops polling meanwhile.
        usleep(200);
        double before = host_cpu(), took = submit();
        HIP(hipEventRecord(end, stream));
        sem_post(&released);
        // A synchronise would spin.
        do usleep(1000);
        while (hipEventQuery(end) == hipErrorNotReady);
        double cpu = (host_cpu() - before) / kBurst;
        HIP(hipStreamSynchronize(stream));
        return {took, cpu};
    }
};

int main(int, char** argv) {
    std::string mode = argv[1];
    HIP(hipFree(nullptr));
    std::vector<double> times;
    if (makes_calls(mode)) {
        Callers(mode, std::atoi(argv[2]), std::atol(argv[3])).step();
    } else if (mode == "idle") {
        Bursts bursts("launch");
        sleep(2);
        std::string tasks = "/proc/$PPID/task/* /proc/" + std::to_string(getppid()) + "/task/*";
        std::system(("show() { for task in " + tasks + "; do cat $task/$1; done; }; { show comm; show schedstat; } > before; sleep 5; show schedstat > after").c_str());
    } else if (mode == "steps" && makes_calls(argv[2])) {
        Callers callers(argv[2], std::atoi(argv[3]), std::atol(argv[4]));
        on_request([&] { callers.step(); });
    } else if (mode == "steps" && argv[2] == std::string("held")) {
        HeldBursts bursts(argv[3]);
        on_request([&] {
            std::vector<double> walls(7), cpus(7);
            for (int i = 0; i < 2; i++) bursts.one();
            for (size_t i = 0; i < walls.size(); i++) std::tie(walls[i], cpus[i]) = bursts.one();
            std::printf("cpu %f\nwall %f\n", median(cpus), median(walls));
        });
    } else if (mode == "steps") {
        Bursts bursts(argv[2]);
        on_request([&] {
            times.clear();
            for (int i = 0; i < 9; i++) times.push_back(bursts.one());
            // The first bursts warm the caches.
            std::printf("wall %f\n", median({times.begin() + 2, times.end()}));
        });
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
