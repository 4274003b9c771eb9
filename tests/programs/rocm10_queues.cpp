// usage: rocm10_queues CASE CODE_OBJECT
//
// Uses the queues and packets that are new in ROCm 10. The virtual GPU's log shows what arrived.
#include <string>

#include "../../examples/hsa_session.h"
#include "rocm10.h"

static void require(bool condition, const char* complaint) {
    if (!condition) {
        std::fprintf(stderr, "%s\n", complaint);
        std::exit(1);
    }
}

struct Case : Session {
    static constexpr uint32_t WORK_ITEMS = 1024;

    hsa_queue_t* first_queue = queue;
    uint32_t* squares = allocate<uint32_t>(WORK_ITEMS);
    uint32_t** arguments = allocate<uint32_t*>(64);
    hsa_executable_t executable;
    hsa_kernel_dispatch_packet_t nothing;

    explicit Case(const char* path) : executable(load(path)) {
        arguments[0] = squares;
        nothing = packet(executable, "nothing.kd", arguments, 64);
    }

    // The kernels' grids are 64, 128, 192 and so on.
    void launch_on(hsa_queue_t* other_queue, uint32_t count) {
        queue = other_queue;
        for (uint32_t number = 1; number <= count; number++) {
            hsa_kernel_dispatch_packet_t launch = nothing;
            launch.grid_size_x = 64 * number;
            run(launch);
        }
        queue = first_queue;
    }

    // Two queues from one call. Their rings are small, so that the packets go round them.
    void described_queues() {
        rocm10::QueueDescriptor descriptors[2];
        descriptors[0].ring_bytes = 64 * rocm10::PACKET_BYTES;
        descriptors[1].ring_bytes = 64 * rocm10::PACKET_BYTES;
        descriptors[1].flags = rocm10::RING_IN_DEVICE_MEMORY;
        HSA(rocm10::create_queues(gpu, descriptors, 2));
        require(descriptors[1].flags == rocm10::RING_IN_DEVICE_MEMORY, "the flags have changed");

        for (const rocm10::QueueDescriptor& descriptor : descriptors) {
            launch_on(descriptor.queue, 100);
            HSA(hsa_queue_destroy(descriptor.queue));
        }
    }

    void counted_queues() {
        hsa_queue_t* acquired[3];
        for (hsa_queue_t*& one : acquired) {
            HSA(rocm10::acquire_counted_queue(gpu, &one));
        }
        for (hsa_queue_t* one : acquired) {
            launch_on(one, 10);
            HSA(rocm10::release_counted_queue(one));
        }
    }

    // Prints the times that the runtime gives for the kernel.
    void clusters() {
        HSA(hsa_amd_profiling_set_profiler_enabled(queue, 1));
        rocm10::ExtendedDispatch launch = rocm10::extended(nothing);
        launch.dimensions = 3;
        launch.workgroup_size[1] = 2;
        launch.cluster_size[0] = 4;
        launch.cluster_size[2] = 2;
        launch.clusters_x = 3;
        launch.clusters_y = 5;
        launch.clusters_z = 7;
        launch.lds_bytes = 512;
        launch.completion_signal = signal(1);

        hsa_kernel_dispatch_packet_t bytes = launch.as_packet();
        submit(&bytes, 1);
        wait(launch.completion_signal);

        hsa_amd_profiling_dispatch_time_t times;
        HSA(hsa_amd_profiling_get_dispatch_time(gpu, launch.completion_signal, &times));
        std::printf("%lu %lu\n", times.start, times.end);
        HSA(hsa_signal_destroy(launch.completion_signal));
    }

    // The kernel that is submitted first depends on the last of three on another queue.
    void dependency() {
        rocm10::QueueDescriptor other;
        HSA(rocm10::create_queues(gpu, &other, 1));
        rocm10::ExtendedDispatch launch = rocm10::extended(nothing);
        launch.dependency = signal(1);
        launch.completion_signal = signal(1);
        hsa_kernel_dispatch_packet_t bytes = launch.as_packet();
        submit(&bytes, 1);

        launch_on(other.queue, 3);
        hsa_signal_store_screlease(launch.dependency, 0);
        wait(launch.completion_signal);

        HSA(hsa_signal_destroy(launch.dependency));
        HSA(hsa_signal_destroy(launch.completion_signal));
        HSA(hsa_queue_destroy(other.queue));
    }

    void computed_clusters() {
        hsa_kernel_dispatch_packet_t plain = packet(executable, "squares.kd", arguments, WORK_ITEMS);
        run(rocm10::extended(plain, {4, 1, 1}).as_packet());
        for (uint32_t index = 0; index < WORK_ITEMS; index++) {
            require(squares[index] == index * index, "a square is wrong");
        }
    }

    // Of two kernels, only the first has a metadata packet.
    void metadata() {
        constexpr uint32_t EVENT_ID = 77;
        rocm10::QueueDescriptor descriptor;
        HSA(rocm10::create_queues(gpu, &descriptor, 1));
        rocm10::MetadataPacket* ring = rocm10::metadata_ring(descriptor.queue);
        require(ring, "the queue has no metadata ring");

        ring[0].publish(HSA_PACKET_TYPE_KERNEL_DISPATCH, EVENT_ID);
        launch_on(descriptor.queue, 2);
        require(ring[0].parts[0].header == HSA_PACKET_TYPE_INVALID, "the metadata was not used");
        HSA(hsa_queue_destroy(descriptor.queue));
    }
};

int main(int, char** argv) {
    std::string name = argv[1];
    Case session(argv[2]);
    if (name == "plain") session.launch_on(session.queue, 1);
    if (name == "described") session.described_queues();
    if (name == "counted") session.counted_queues();
    if (name == "clusters") session.clusters();
    if (name == "dependency") session.dependency();
    if (name == "computed") session.computed_clusters();
    if (name == "metadata") session.metadata();
}
