// Memory from pools, and memory that is mapped by hand. Each kind is written and read back.
// Usage: pools async|mapped. At its peak the program holds 3 MiB or 2 MiB.
#include <vector>

#include "kernels.h"

constexpr size_t kMiB = 1 << 20;

static void check_copy(void* written, void* read) {
    std::vector<char> sent(kMiB, 7);
    std::vector<char> received(kMiB);
    HIP(hipMemcpy(written, sent.data(), kMiB, hipMemcpyHostToDevice));
    HIP(hipMemcpy(received.data(), read, kMiB, hipMemcpyDeviceToHost));
    if (received != sent) std::abort();
}

static void use_pools() {
    hipStream_t stream;
    HIP(hipStreamCreate(&stream));
    hipMemPoolProps properties{};
    properties.allocType = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemPool_t pool;
    HIP(hipMemPoolCreate(&pool, &properties));

    void* kept;
    void* freed;
    HIP(hipMallocAsync(&kept, kMiB, stream));
    HIP(hipMallocFromPoolAsync(&freed, 2 * kMiB, pool, stream));
    HIP(hipStreamSynchronize(stream));
    check_copy(kept, kept);
    check_copy(freed, freed);
    HIP(hipFreeAsync(freed, stream));
    HIP(hipStreamSynchronize(stream));
    HIP(hipMemPoolDestroy(pool));
}

// One piece of memory at two addresses.
static void map_twice() {
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t memory;
    HIP(hipMemCreate(&memory, 2 * kMiB, &properties, 0));

    void* views[2];
    for (void*& view : views) {
        HIP(hipMemAddressReserve(&view, 2 * kMiB, 0, nullptr, 0));
        HIP(hipMemMap(view, 2 * kMiB, 0, memory, 0));
        HIP(hipMemSetAccess(view, 2 * kMiB, &access, 1));
    }
    check_copy(views[0], views[1]);
    for (void* view : views) {
        HIP(hipMemUnmap(view, 2 * kMiB));
        HIP(hipMemAddressFree(view, 2 * kMiB));
    }
    HIP(hipMemRelease(memory));
}

int main(int, char** argv) {
    if (std::string(argv[1]) == "async") {
        use_pools();
    } else {
        map_twice();
    }
}
