// The parts of ROCm 10's HSA interface that the test programs use.
//
// The programs are built with the headers and the library of ROCm 7.2, which have none of this. So
// the structs are declared here by their layout, and the functions are looked up at run time.
#pragma once
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace rocm10 {

// Calls a function of the runtime by name. The program ends if the runtime is too old to have it.
template <class... Arguments>
hsa_status_t call(const char* name, Arguments... arguments) {
    void* function = dlsym(RTLD_DEFAULT, name);
    if (!function) {
        std::fprintf(stderr, "this runtime has no %s\n", name);
        std::exit(2);
    }
    return reinterpret_cast<hsa_status_t (*)(Arguments...)>(function)(arguments...);
}

// Queues

using QueueErrorHandler = void (*)(hsa_status_t, hsa_queue_t*, void*);

constexpr uint16_t RING_IN_DEVICE_MEMORY = 1;
constexpr uint32_t PACKET_BYTES = 64;

// One compute queue to make. The runtime fills in `queue`.
struct QueueDescriptor {
    uint16_t version = 1;
    uint16_t flags = 0;
    uint8_t engine = 0;  // 0 is compute, and 1 is DMA.
    uint8_t unused_after_engine[3] = {};
    uint32_t ring_bytes = 1024 * PACKET_BYTES;
    uint32_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL;
    QueueErrorHandler on_error = nullptr;
    void* on_error_data = nullptr;
    hsa_queue_t* queue = nullptr;
    const uint32_t* cu_mask = nullptr;
    uint32_t type = HSA_QUEUE_TYPE_MULTI;
    uint32_t scratch_bytes = 0;
    uint32_t cu_mask_bits = 0;
    uint32_t unused[9] = {};
};
static_assert(sizeof(QueueDescriptor) == 96 && offsetof(QueueDescriptor, queue) == 32);

inline hsa_status_t create_queues(hsa_agent_t gpu, QueueDescriptor* descriptors, uint32_t count) {
    return call("hsa_amd_queue_create", gpu, descriptors, count);
}

// The runtime shares a few hardware queues among all the queues that are acquired. The variable
// GPU_MAX_HW_QUEUES says how many.
inline hsa_status_t acquire_counted_queue(hsa_agent_t gpu, hsa_queue_t** queue) {
    QueueErrorHandler on_error = nullptr;
    void* on_error_data = nullptr;
    uint64_t flags = 0;
    return call("hsa_amd_counted_queue_acquire", gpu, HSA_QUEUE_TYPE_MULTI, HSA_AMD_QUEUE_PRIORITY_NORMAL,
                on_error, on_error_data, flags, queue);
}

inline hsa_status_t release_counted_queue(hsa_queue_t* queue) {
    return call("hsa_amd_counted_queue_release", queue);
}

// The extended dispatch packet

// Its grid, in work-items, is clusters x cluster size x workgroup size on each axis.
struct ExtendedDispatch {
    uint16_t header;
    uint8_t format = 3;
    uint8_t dimensions;
    uint16_t workgroup_size[3];
    uint16_t unused = 0;
    uint32_t clusters_x;
    uint16_t clusters_y;
    uint16_t clusters_z;
    uint8_t cluster_size[3];  // In workgroups.
    uint8_t hints = 0;
    uint32_t scratch_bytes;
    uint32_t lds_bytes;
    uint64_t kernel_object;
    void* arguments;
    hsa_signal_t dependency{};  // The kernel starts once this is 0.
    hsa_signal_t completion_signal;

    // The same 64 bytes, for code that submits ordinary packets.
    hsa_kernel_dispatch_packet_t as_packet() const {
        hsa_kernel_dispatch_packet_t packet;
        std::memcpy(&packet, this, sizeof packet);
        return packet;
    }
};
static_assert(sizeof(ExtendedDispatch) == PACKET_BYTES && offsetof(ExtendedDispatch, kernel_object) == 32);

// The extended packet that does what an ordinary one does. The grid must be whole clusters.
inline ExtendedDispatch extended(const hsa_kernel_dispatch_packet_t& plain,
                                 std::array<uint8_t, 3> cluster_size = {1, 1, 1}) {
    constexpr uint16_t type_bits = 0xff;
    ExtendedDispatch packet{};
    packet.header = (plain.header & ~type_bits) | HSA_PACKET_TYPE_VENDOR_SPECIFIC;
    packet.dimensions = plain.setup;
    packet.workgroup_size[0] = plain.workgroup_size_x;
    packet.workgroup_size[1] = plain.workgroup_size_y;
    packet.workgroup_size[2] = plain.workgroup_size_z;
    packet.clusters_x = plain.grid_size_x / plain.workgroup_size_x / cluster_size[0];
    packet.clusters_y = plain.grid_size_y / plain.workgroup_size_y / cluster_size[1];
    packet.clusters_z = plain.grid_size_z / plain.workgroup_size_z / cluster_size[2];
    std::memcpy(packet.cluster_size, cluster_size.data(), sizeof packet.cluster_size);
    packet.scratch_bytes = plain.private_segment_size;
    packet.lds_bytes = plain.group_segment_size;
    packet.kernel_object = plain.kernel_object;
    packet.arguments = plain.kernarg_address;
    packet.completion_signal = plain.completion_signal;
    return packet;
}

// Metadata packets

// What goes with one packet in the second ring that a queue has on gfx1250.
struct MetadataPacket {
    struct Part {
        uint32_t header;
        uint32_t words[15];
    } parts[4];

    // Each part has the header, and the first part's is written last.
    void publish(uint32_t packet_type, uint32_t event_id) {
        parts[0].words[0] = event_id;
        for (int index = 3; index >= 0; index--) {
            __atomic_store_n(&parts[index].header, packet_type, __ATOMIC_RELEASE);
        }
    }
};
static_assert(sizeof(MetadataPacket) == 4 * PACKET_BYTES);

// It is null if the queue has none.
inline MetadataPacket* metadata_ring(hsa_queue_t* queue) {
    constexpr int RING_ATTRIBUTE = 8;
    MetadataPacket* ring = nullptr;
    call("hsa_amd_queue_get_info", queue, RING_ATTRIBUTE, &ring);
    return ring;
}

// Batched copies

enum CopyKind : uint16_t {
    COPY_LINEAR,
    COPY_BROADCAST,  // One source, and lists of destinations and of their agents.
    COPY_SWAP,
    // With these, the side that is named is the address of a pointer, which the GPU follows.
    COPY_INDIRECT_SOURCE,
    COPY_INDIRECT_DESTINATION,
    COPY_INDIRECT_BOTH,
};

// One operation of a batch. With `entries` above 0, the list in each union is used.
struct CopyOperation {
    uint16_t version = 1;
    CopyKind kind = COPY_LINEAR;
    uint16_t entries = 0;
    uint16_t traffic_class = 0;
    hsa_signal_t completion_signal{};  // It drops by one for each operation.
    union {
        void* source = nullptr;
        void** sources;
    };
    hsa_agent_t source_agent{};
    union {
        hsa_agent_t destination_agent{};
        hsa_agent_t* destination_agents;
    };
    union {
        void* destination = nullptr;
        void** destinations;
    };
    union {
        size_t size = 0;
        size_t* sizes;
    };
    size_t swap_destination_size = 0;
    uint64_t unused[8] = {};  // A wait before the copy, and a store after it.
};
static_assert(sizeof(CopyOperation) == 128 && offsetof(CopyOperation, size) == 48);

inline hsa_status_t batch_copy(const CopyOperation* operations, uint32_t count, uint32_t dependency_count = 0,
                               const hsa_signal_t* dependencies = nullptr) {
    return call("hsa_amd_memory_async_batch_copy", operations, count, dependency_count, dependencies);
}

}  // namespace rocm10
