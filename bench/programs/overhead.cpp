// usage: overhead [steps] hsa|poll|hip|hipfree|rccl|allreduce THREADS CALLS
//        overhead steps behind QUEUES COPIES hsa|poll THREADS CALLS
//        overhead launch|graph BURSTS
//        overhead steps [held] launch|graph|gemm|gemmgraph
//        overhead toggle launch|graph BURSTS
//        overhead idle
//
// Prints `name value` lines, in nanoseconds for each call, launch or node. With `steps`, it measures
// once for each byte of input.
// flags: -O2 -lhsa-runtime64
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <x86intrin.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "../../tests/programs/kernels.h"

// The tracer has these, when it is there.
extern "C" __attribute__((weak)) int roctxProfilerPause(unsigned long), roctxProfilerResume(unsigned long);

constexpr int kBurst = 256;
constexpr int kGemmBurst = 32;
// The bursts that warm the caches at the start of a step, and those that are measured.
constexpr int kWarmUps = 2;
constexpr int kBurstsInAStep = 7;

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

// RCCL is opened late, since only one stack has it. The communicator has one rank.
struct Rccl {
    void* comm = nullptr;
    int (*get_error)(void* comm, int* error);
    int (*all_reduce)(void* from, void* to, size_t count, int type, int op, void* comm, void* stream);

    Rccl() {
        setenv("NCCL_SOCKET_IFNAME", "lo", 1);
        setenv("NCCL_IB_DISABLE", "1", 1);
        void* library = dlopen("librccl.so.1", RTLD_NOW);
        auto join = reinterpret_cast<int (*)(void**, int, int*)>(dlsym(library, "ncclCommInitAll"));
        get_error = reinterpret_cast<decltype(get_error)>(dlsym(library, "ncclCommGetAsyncError"));
        all_reduce = reinterpret_cast<decltype(all_reduce)>(dlsym(library, "ncclAllReduce"));
        if (join(&comm, 1, nullptr) != 0) _exit(98);
    }
};

// Threads that share the calls of each step.
struct Callers {
    pthread_barrier_t gate;
    std::vector<double> spent;
    std::vector<std::thread> threads;
    std::optional<Rccl> rccl;
    long each;  // The calls of each thread in a step. 0 ends the threads.

    Callers(const std::string& api, int count, long total) : spent(count), each((total + count - 1) / count) {
        if (api == "rccl" || api == "allreduce") rccl.emplace();
        // An operation takes a hundred times as long as the other calls.
        if (api == "allreduce") each /= 50;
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
        hsa_signal_create(api == "poll" ? 1 : 0, 0, nullptr, &signal);
        // Each step passes the gate twice: at its start and at its end.
        while (true) {
            pthread_barrier_wait(&gate);
            long count = each;
            if (count == 0) break;
            double start = now(CLOCK_THREAD_CPUTIME_ID);
            if (api == "hipfree")
                for (long i = 0; i < count; i++) (void)hipFree(nullptr);
            else if (api == "hip")
                for (long i = 0; i < count; i++) (void)hipGetDevice(&device);
            else if (api == "rccl")
                for (long i = 0; i < count; i++) rccl->get_error(rccl->comm, &device);
            else if (api == "allreduce")
                for (long i = 0; i < count; i++) rccl->all_reduce(nullptr, nullptr, 0, 0, 0, rccl->comm, nullptr);
            else
                for (long i = 0; i < count; i++) hsa_signal_load_relaxed(signal);
            own = now(CLOCK_THREAD_CPUTIME_ID) - start;
            pthread_barrier_wait(&gate);
        }
        hsa_signal_destroy(signal);
    }

    void step() {
        auto not_main = [] { return now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID); };
        double calls = each * spent.size();
        double cpu_before = not_main();
        double start = now();
        pthread_barrier_wait(&gate);
        pthread_barrier_wait(&gate);
        double wall = now() - start;
        double floor = floor_ns();

        double callers_cpu = std::accumulate(spent.begin(), spent.end(), 0.0);
        double other_cpu = not_main() - cpu_before - callers_cpu;
        std::printf("floor %f\ncpu %f\n", floor, callers_cpu / calls);
        std::printf("other_cpu %f\nwall %f\n", other_cpu / calls, wall / calls);
    }
};

static bool makes_calls(const std::string& mode) {
    return mode == "hsa" || mode == "poll" || mode == "hip" ||
           mode == "hipfree" || mode == "rccl" || mode == "allreduce";
}

// Each byte of input asks for one step.
template <typename Step>
static void on_request(Step step) {
    std::printf("pid %d\n", getpid());
    while (std::fflush(stdout) == 0 && std::getchar() != EOF) step();
}

// rocBLAS is opened late, since only the GEMMs' suite needs it. No kernel runs, so one small buffer serves.
struct Gemm {
    void* handle;
    void* data;
    int (*sgemm)(void* handle, int trans_a, int trans_b, int m, int n, int k, const float* alpha, void* a, int lda,
                 void* b, int ldb, const float* beta, void* c, int ldc);

    explicit Gemm(hipStream_t stream) {
        void* library = dlopen("librocblas.so", RTLD_NOW);
        auto create = reinterpret_cast<int (*)(void**)>(dlsym(library, "rocblas_create_handle"));
        auto set_stream = reinterpret_cast<int (*)(void*, hipStream_t)>(dlsym(library, "rocblas_set_stream"));
        sgemm = reinterpret_cast<decltype(sgemm)>(dlsym(library, "rocblas_sgemm"));
        HIP(hipMalloc(&data, 4096));
        if (create(&handle) != 0 || set_stream(handle, stream) != 0) _exit(98);
        launch();
    }

    void launch() {
        const int as_stored = 111;
        const int size = 128;
        const float one = 1;
        if (sgemm(handle, as_stored, as_stored, size, size, size, &one, data, size, data, size, &one, data, size) != 0) {
            _exit(98);
        }
    }

    hipGraphExec_t capture(hipStream_t stream) {
        hipGraph_t graph;
        hipGraphExec_t replay;
        HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
        for (int i = 0; i < kGemmBurst; i++) launch();
        HIP(hipStreamEndCapture(stream, &graph));
        HIP(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
        return replay;
    }
};

struct Bursts {
    hipStream_t stream;
    std::optional<Gemm> gemm;
    hipGraphExec_t graph = nullptr;

    explicit Bursts(const std::string& kind) {
        HIP(hipStreamCreate(&stream));
        if (kind == "graph") graph = chain(stream, kBurst);
        if (kind == "gemm" || kind == "gemmgraph") gemm.emplace(stream);
        if (kind == "gemmgraph") graph = gemm->capture(stream);
        for (int i = 0; i < 20; i++) one();
    }

    int length() const { return gemm ? kGemmBurst : kBurst; }

    int kernels_in_a_step() const { return (kWarmUps + kBurstsInAStep) * length(); }

    double submit() {
        double start = now();
        if (graph) {
            HIP(hipGraphLaunch(graph, stream));
        } else if (gemm) {
            for (int i = 0; i < kGemmBurst; i++) gemm->launch();
        } else {
            for (int i = 0; i < kBurst; i++) {
                (void)hipLaunchKernel(empty_function(), dim3(1), dim3(64), nullptr, 0, stream);
            }
        }
        return (now() - start) / length();
    }

    // The time to submit. The wait that follows is the GPU's.
    double one() {
        double took = submit();
        HIP(hipStreamSynchronize(stream));
        return took;
    }
};

// The CPU clock of the thread with this name, if there is one.
static std::optional<clockid_t> thread_clock(const std::string& wanted) {
    for (auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        std::ifstream(task.path() / "comm") >> name;
        // This is how Linux numbers the clock of a thread.
        if (name == wanted) return ~std::stoul(task.path().filename()) << 3 | 6;
    }
    return std::nullopt;
}

static clockid_t gpu_thread_clock() { return thread_clock("virtual-gpu").value(); }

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

    struct Cost {
        double wall;  // The time to submit.
        double cpu;   // That of all threads but the GPU's, until the burst has run.
    };

    Cost one() {
        auto host_cpu = [this] { return now(CLOCK_PROCESS_CPUTIME_ID) - now(gpu); };
        HIP(hipLaunchHostFunc(stream, hold, this));
        while (sem_wait(&holding) != 0) {}
        // The virtual GPU stops polling meanwhile.
        usleep(200);
        double before = host_cpu();
        double took = submit();
        HIP(hipEventRecord(end, stream));
        sem_post(&released);
        // A synchronise would spin.
        do usleep(1000);
        while (hipEventQuery(end) == hipErrorNotReady);
        double cpu = (host_cpu() - before) / length();
        HIP(hipStreamSynchronize(stream));
        return {took, cpu};
    }
};

// A kernel on each of some queues, and some copies, all of which wait for a host function.
struct Backlog {
    sem_t released;

    Backlog(int queue_count, int copy_count) {
        const size_t copy_bytes = 1 << 20;
        void* on_host;
        void* on_device;
        HIP(hipHostMalloc(&on_host, copy_bytes));
        HIP(hipMalloc(&on_device, copy_bytes));
        std::vector<hipStream_t> streams(queue_count);
        for (hipStream_t& stream : streams) {
            HIP(hipStreamCreate(&stream));
            launch_empty(stream);
        }
        HIP(hipDeviceSynchronize());

        hipEvent_t event;
        sem_init(&released, 0, 0);
        HIP(hipEventCreateWithFlags(&event, hipEventDisableTiming));
        HIP(hipLaunchHostFunc(streams[0], hold, this));
        HIP(hipEventRecord(event, streams[0]));
        for (hipStream_t stream : streams) {
            HIP(hipStreamWaitEvent(stream, event, 0));
            launch_empty(stream);
        }
        for (int i = 0; i < copy_count; i++) {
            HIP(hipMemcpyAsync(on_device, on_host, copy_bytes, hipMemcpyHostToDevice, streams[0]));
        }
    }

    ~Backlog() {
        sem_post(&released);
        HIP(hipDeviceSynchronize());
    }

    static void hold(void* self) {
        while (sem_wait(&static_cast<Backlog*>(self)->released) != 0) {}
    }
};

// Writes the names and CPU times of our threads and of `record`'s, and the times again 5 s later.
static void watch_idle_threads() {
    Bursts bursts("launch");
    sleep(2);
    std::string tasks = "/proc/$PPID/task/* /proc/" + std::to_string(getppid()) + "/task/*";
    std::string script = "show() { for task in " + tasks + "; do cat $task/$1; done; }; ";
    script += "{ show comm; show schedstat; } > before; sleep 5; show schedstat > after";
    if (std::system(script.c_str()) == -1) std::abort();
}

static void step_held_bursts(const std::string& kind) {
    HeldBursts bursts(kind);
    // The drain wakes only for one burst of many, so the median burst leaves it out.
    const std::optional<clockid_t> drain = thread_clock("hsatap-drain");
    auto drain_cpu = [&] { return drain ? now(*drain) : 0; };
    double counted = drain_cpu();
    on_request([&] {
        for (int i = 0; i < kWarmUps; i++) bursts.one();
        std::vector<double> walls(kBurstsInAStep);
        std::vector<double> cpus(kBurstsInAStep);
        for (int i = 0; i < kBurstsInAStep; i++) {
            HeldBursts::Cost cost = bursts.one();
            walls[i] = cost.wall;
            cpus[i] = cost.cpu;
        }
        double before = std::exchange(counted, drain_cpu());
        std::printf("drain %f\n", (counted - before) / bursts.kernels_in_a_step());
        std::printf("cpu %f\nwall %f\n", median(cpus), median(walls));
    });
}

static double median_burst(Bursts& bursts, int count) {
    std::vector<double> times(count);
    for (double& time : times) time = bursts.one();
    return median(times);
}

// The CPU time so far of all threads but the caller and the GPU's.
static double other_threads_cpu(clockid_t gpu) {
    // Reading a running thread's clock also brings its share of the process's up to date.
    double gpu_cpu = now(gpu);
    double process_cpu = now(CLOCK_PROCESS_CPUTIME_ID);
    return process_cpu - gpu_cpu - now(CLOCK_THREAD_CPUTIME_ID);
}

static void step_bursts(const std::string& kind) {
    Bursts bursts(kind);
    const clockid_t gpu = gpu_thread_clock();
    // One reading ends a span and starts the next, so that work which a tracer puts off is counted.
    double counted = other_threads_cpu(gpu);
    on_request([&] {
        for (int i = 0; i < kWarmUps; i++) bursts.one();
        double wall = median_burst(bursts, kBurstsInAStep);
        double before = std::exchange(counted, other_threads_cpu(gpu));
        std::printf("other_cpu %f\nwall %f\n", (counted - before) / bursts.kernels_in_a_step(), wall);
    });
}

// What a burst takes while recording, over one just before it while paused.
static void toggle_bursts(const std::string& kind, int count) {
    Bursts bursts(kind);
    std::vector<double> added(count);
    for (double& time : added) {
        roctxProfilerPause(0);
        double paused = bursts.one();
        roctxProfilerResume(0);
        time = bursts.one() - paused;
    }
    std::printf("wall %f\n", median(added));
}

int main(int, char** argv) {
    std::string mode = argv[1];
    HIP(hipFree(nullptr));
    if (makes_calls(mode)) {
        Callers(mode, std::atoi(argv[2]), std::atol(argv[3])).step();
    } else if (mode == "idle") {
        watch_idle_threads();
    } else if (mode == "steps" && makes_calls(argv[2])) {
        Callers callers(argv[2], std::atoi(argv[3]), std::atol(argv[4]));
        on_request([&] { callers.step(); });
    } else if (mode == "steps" && argv[2] == std::string("behind")) {
        Backlog backlog(std::atoi(argv[3]), std::atoi(argv[4]));
        Callers callers(argv[5], std::atoi(argv[6]), std::atol(argv[7]));
        on_request([&] { callers.step(); });
    } else if (mode == "steps" && argv[2] == std::string("held")) {
        step_held_bursts(argv[3]);
    } else if (mode == "steps") {
        step_bursts(argv[2]);
    } else if (mode == "toggle") {
        toggle_bursts(argv[2], std::atoi(argv[3]));
    } else {
        Bursts bursts(mode);
        std::printf("wall %f\n", median_burst(bursts, std::atoi(argv[2])));
    }

    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    std::printf("memory %f\n", usage.ru_maxrss * 1024 / 1e6);
}
