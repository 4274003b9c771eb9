// flags: -lrccl
// usage: rccl_rank SCENE
// One rank of a job, on the GPU of its number. It is the culprit if CULPRIT is its rank.
#include <csignal>
#include <fstream>
#include <thread>

#include "rccl.h"

constexpr int STEPS = 20;
constexpr int FATAL_STEP = 7;

static int rank, size;
static bool is_culprit;
static ncclComm_t world;
static hipStream_t stream;
static float* data;

static int variable(const char* name, int otherwise) {
    const char* text = std::getenv(name);
    return text ? std::atoi(text) : otherwise;
}

// Rank 0 hands the ID to the others in a file.
static ncclUniqueId shared_id() {
    ncclUniqueId id;
    if (rank == 0) {
        RCCL(ncclGetUniqueId(&id));
        std::ofstream("unique-id.draft").write(id.internal, sizeof id);
        std::rename("unique-id.draft", "unique-id");
    }
    while (!std::ifstream("unique-id").read(id.internal, sizeof id)) usleep(1000);
    return id;
}

static void all_reduce(size_t count, ncclComm_t comm = world) {
    RCCL(ncclAllReduce(data, data, count, ncclFloat, ncclSum, comm, stream));
}

static void one_of_each() {
    all_reduce(1000);
    RCCL(ncclAllGather(data, data + 4096, 100, ncclHalf, world, stream));
    RCCL(ncclReduceScatter(data, data + 4096, 200, ncclDouble, ncclMax, world, stream));
    RCCL(ncclBroadcast(data, data, 300, ncclInt8, 1, world, stream));
    RCCL(ncclAllToAll(data, data + 4096, 400, ncclInt32, world, stream));
    // RCCL refuses this one, so it gets no number.
    ncclBroadcast(data, data, 1, ncclInt8, size, world, stream);

    RCCL(ncclGroupStart());
    all_reduce(500);
    all_reduce(600);
    RCCL(ncclGroupEnd());

    RCCL(ncclGroupStart());
    RCCL(ncclSend(data, 700, ncclFloat, (rank + 1) % size, world, stream));
    RCCL(ncclRecv(data + 4096, 700, ncclFloat, (rank + size - 1) % size, world, stream));
    RCCL(ncclGroupEnd());

    ncclComm_t half;
    RCCL(ncclCommSplit(world, rank % 2, -rank, &half, nullptr));
    all_reduce(800, half);

    HIP(hipStreamSynchronize(stream));
    if (is_culprit) roctxProfilerPause(0);
    all_reduce(900);
    HIP(hipStreamSynchronize(stream));
    if (is_culprit) roctxProfilerResume(0);
    all_reduce(950);
    HIP(hipStreamSynchronize(stream));
    RCCL(ncclCommDestroy(half));
}

static void replayed_steps() {
    hipGraph_t graph;
    hipGraphExec_t executable;
    all_reduce(1);
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
    launch_empty(stream);
    all_reduce(1000);
    launch_empty(stream);
    RCCL(ncclAllGather(data, data + 4096, 100, ncclFloat, world, stream));
    HIP(hipStreamEndCapture(stream, &graph));
    HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int step = 0; step < STEPS; step++) {
        if (is_culprit) usleep(150'000);
        HIP(hipGraphLaunch(executable, stream));
        HIP(hipStreamSynchronize(stream));
    }
    HIP(hipGraphExecDestroy(executable));
    HIP(hipGraphDestroy(graph));
}

static void copy_for_ever() {
    HIP(hipLaunchHostFunc(nullptr, [](void*) { pause(); }, nullptr));
    float value;
    HIP(hipMemcpy(&value, data, sizeof value, hipMemcpyDeviceToHost));  // stuck
}

// As PyTorch's watchdog does, it aborts the communicator once an operation has taken too long.
static void start_watchdog() {
    std::thread([] {
        sleep(4);
        RCCL(ncclCommAbort(world));
        HIP(hipStreamSynchronize(stream));
        std::ofstream("aborted") << rank;
        _exit(3);
    }).detach();
}

static void go_wrong(const std::string& scene) {
    if (scene == "stuck" || scene == "watchdog") copy_for_ever();
    if (scene == "asleep") pause();
    if (scene == "crash") std::raise(SIGSEGV);
    if (scene == "endless" || scene == "fault") launch_scale(data, 2, 64, stream);
    if (scene == "mismatch") RCCL(ncclAllGather(data, data + 4096, 64, ncclFloat, world, stream));
}

static void steps(const std::string& scene) {
    int count = variable("STEPS", STEPS);
    for (int step = 0; step < count; step++) {
        if (is_culprit && scene == "slow_host") usleep(150'000);
        if (step == FATAL_STEP && is_culprit) go_wrong(scene);
        if (step == FATAL_STEP && !is_culprit && scene == "watchdog") {
            all_reduce(1000);
            start_watchdog();
            pause();
        }
        launch_empty(stream);
        all_reduce(1000);
        HIP(hipStreamSynchronize(stream));
    }
}

int main(int, char** argv) {
    std::string scene = argv[1];
    rank = variable("RANK", variable("OMPI_COMM_WORLD_RANK", 0));
    size = variable("WORLD_SIZE", variable("OMPI_COMM_WORLD_SIZE", 1));
    is_culprit = rank == variable("CULPRIT", -1);
    HIP(hipSetDevice(rank));
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    HIP(hipMalloc(&data, 1 << 20));
    ncclUniqueId id = shared_id();
    if (is_culprit && scene == "late") sleep(20);
    if (is_culprit && scene == "absent") copy_for_ever();
    RCCL(ncclCommInitRank(&world, size, id, rank));

    if (scene == "one_of_each") {
        one_of_each();
    } else if (scene == "graph") {
        replayed_steps();
    } else {
        steps(scene);
    }
    RCCL(ncclCommDestroy(world));
    HIP(hipFree(data));
}
