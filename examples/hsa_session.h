// What any plain HSA program needs before it can dispatch a kernel.
#pragma once
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

// Makes a call, and ends the program if it fails.
#define HSA(call)                                                    \
    do {                                                             \
        hsa_status_t status = (call);                                \
        if (status != HSA_STATUS_SUCCESS) {                          \
            std::fprintf(stderr, "%s: status %#x\n", #call, status); \
            std::exit(2);                                            \
        }                                                            \
    } while (0)

// The runtime, the first GPU, and one queue on it.
struct Session {
    hsa_agent_t gpu{};
    hsa_region_t shared{};  // Host memory that the GPU can reach.
    hsa_queue_t* queue = nullptr;

    explicit Session(uint32_t queue_size = 1024) {
        HSA(hsa_init());
        HSA(hsa_iterate_agents(keep_first_gpu, &gpu));
        HSA(hsa_agent_iterate_regions(gpu, keep_kernarg_region, &shared));
        HSA(hsa_queue_create(gpu, queue_size, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0,
                             &queue));
    }

    ~Session() {
        HSA(hsa_queue_destroy(queue));
        HSA(hsa_shut_down());
    }

    template <class T>
    T* allocate(size_t count) {
        void* memory;
        HSA(hsa_memory_allocate(shared, count * sizeof(T), &memory));
        return static_cast<T*>(std::memset(memory, 0, count * sizeof(T)));
    }

    hsa_executable_t load(const char* path) {
        int file = open(path, O_RDONLY);
        hsa_code_object_reader_t reader;
        hsa_executable_t executable;
        HSA(hsa_code_object_reader_create_from_file(file, &reader));
        HSA(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                      nullptr, &executable));
        HSA(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
        HSA(hsa_executable_freeze(executable, nullptr));
        HSA(hsa_code_object_reader_destroy(reader));
        close(file);
        return executable;
    }

    // A packet for a kernel, with workgroups of 64.
    hsa_kernel_dispatch_packet_t packet(hsa_executable_t executable, const char* symbol,
                                        void* arguments, uint32_t grid) {
        hsa_executable_symbol_t found;
        hsa_kernel_dispatch_packet_t packet{};
        HSA(hsa_executable_get_symbol_by_name(executable, symbol, &gpu, &found));
        HSA(hsa_executable_symbol_get_info(found, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                           &packet.kernel_object));
        packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER |
                        HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                        HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
        packet.setup = 1;  // The grid has one dimension.
        packet.workgroup_size_x = 64;
        packet.workgroup_size_y = 1;
        packet.workgroup_size_z = 1;
        packet.grid_size_x = grid;
        packet.grid_size_y = 1;
        packet.grid_size_z = 1;
        packet.kernarg_address = arguments;
        return packet;
    }

    // Puts packets on the queue, behind one ring of the doorbell.
    void submit(const hsa_kernel_dispatch_packet_t* packets, uint64_t count) {
        uint64_t first = hsa_queue_add_write_index_screlease(queue, count);
        while (first + count - hsa_queue_load_read_index_scacquire(queue) > queue->size) usleep(50);
        for (uint64_t i = 0; i < count; i++) {
            // A packet has 16 words. Its first hands it to the GPU, and so is written last.
            auto* slot =
                static_cast<uint32_t*>(queue->base_address) + (first + i) % queue->size * 16;
            std::memcpy(slot + 1, &packets[i].workgroup_size_x, 60);
            __atomic_store_n(slot, packets[i].header | packets[i].setup << 16, __ATOMIC_RELEASE);
        }
        hsa_signal_store_screlease(queue->doorbell_signal, first + count - 1);
    }

    static hsa_signal_t signal(hsa_signal_value_t value) {
        hsa_signal_t signal;
        HSA(hsa_signal_create(value, 0, nullptr, &signal));
        return signal;
    }

    static void wait(hsa_signal_t signal) {
        while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                         HSA_WAIT_STATE_BLOCKED) > 0) {
        }
    }

    // Submits one packet, and waits for it.
    void run(hsa_kernel_dispatch_packet_t packet) {
        packet.completion_signal = signal(1);
        submit(&packet, 1);
        wait(packet.completion_signal);
        HSA(hsa_signal_destroy(packet.completion_signal));
    }

private:
    static hsa_status_t keep_first_gpu(hsa_agent_t agent, void* data) {
        auto* gpu = static_cast<hsa_agent_t*>(data);
        hsa_device_type_t type;
        hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
        if (type == HSA_DEVICE_TYPE_GPU && !gpu->handle) *gpu = agent;
        return HSA_STATUS_SUCCESS;
    }

    static hsa_status_t keep_kernarg_region(hsa_region_t region, void* data) {
        uint32_t flags = 0;
        hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
        if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) *static_cast<hsa_region_t*>(data) = region;
        return HSA_STATUS_SUCCESS;
    }
};
