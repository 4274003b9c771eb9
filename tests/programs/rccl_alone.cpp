// flags: -lrccl
// One process that drives two GPUs: in groups on their null streams, and then from two threads
// with communicators that do not block.
#include <thread>

#include "rccl.h"

constexpr int GPUS = 2;
static float* data[GPUS];

static void in_groups() {
    ncclComm_t comms[GPUS];
    const int devices[GPUS] = {1, 0};
    RCCL(ncclCommInitAll(comms, GPUS, devices));
    for (int step = 0; step < 3; step++) {
        RCCL(ncclGroupStart());
        for (int rank = 0; rank < GPUS; rank++) {
            float* own = data[devices[rank]];
            RCCL(ncclAllReduce(own, own, 1000, ncclFloat, ncclSum, comms[rank], nullptr));
        }
        RCCL(ncclGroupEnd());
    }
    for (int rank = 0; rank < GPUS; rank++) {
        HIP(hipSetDevice(devices[rank]));
        HIP(hipDeviceSynchronize());
    }
    for (ncclComm_t comm : comms) RCCL(ncclCommDestroy(comm));
}

static void wait_for(ncclComm_t comm) {
    ncclResult_t state = ncclInProgress;
    while (state == ncclInProgress) {
        usleep(1000);
        RCCL(ncclCommGetAsyncError(comm, &state));
    }
    RCCL(state);
}

static void without_blocking(int rank, ncclUniqueId id) {
    hipStream_t stream;
    HIP(hipSetDevice(rank));
    HIP(hipStreamCreate(&stream));
    ncclComm_t comm, child = nullptr;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    RCCL(ncclCommInitRankConfig(&comm, GPUS, id, rank, &config));
    wait_for(comm);
    RCCL(ncclCommSplit(comm, 0, rank, &child, &config));
    wait_for(comm);
    wait_for(child);
    for (ncclComm_t each : {comm, child}) {
        RCCL(ncclAllReduce(data[rank], data[rank], 2000, ncclFloat, ncclSum, each, stream));
        wait_for(each);
        HIP(hipStreamSynchronize(stream));
    }
    RCCL(ncclCommAbort(child));
    RCCL(ncclCommAbort(comm));
}

int main() {
    for (int gpu = 0; gpu < GPUS; gpu++) {
        HIP(hipSetDevice(gpu));
        HIP(hipMalloc(&data[gpu], 1 << 20));
    }
    in_groups();

    ncclUniqueId id;
    RCCL(ncclGetUniqueId(&id));
    std::thread other(without_blocking, 1, id);
    without_blocking(0, id);
    other.join();
}
