// usage: rocm10_copies CASE...
//
// Makes batched copies, and checks every byte. The case `timed` turns profiling on for those that
// follow it, which makes the runtime send other packets.
#include <string>
#include <vector>

#include "../../examples/hsa_session.h"
#include "rocm10.h"

using rocm10::CopyOperation;

constexpr size_t BUFFER_BYTES = 4096;

static void require(bool condition, const char* complaint) {
    if (!condition) {
        std::fprintf(stderr, "%s\n", complaint);
        std::exit(1);
    }
}

// Checks that a buffer has `count` bytes of one value, and then only another.
static void check(const void* buffer, size_t count, char start, char rest) {
    std::string expected = std::string(count, start) + std::string(BUFFER_BYTES - count, rest);
    require(std::memcmp(buffer, expected.data(), BUFFER_BYTES) == 0, "a buffer is wrong");
}

struct Case : Session {
    hsa_agent_t cpu{};
    hsa_region_t vram{};

    Case() {
        auto find_cpu = [](hsa_agent_t agent, void* found) {
            hsa_device_type_t type;
            hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
            if (type == HSA_DEVICE_TYPE_CPU) *static_cast<hsa_agent_t*>(found) = agent;
            return HSA_STATUS_SUCCESS;
        };
        auto find_vram = [](hsa_region_t region, void* found) {
            uint32_t flags = 0;
            hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
            if (!(flags & HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED)) return HSA_STATUS_SUCCESS;
            *static_cast<hsa_region_t*>(found) = region;
            return HSA_STATUS_INFO_BREAK;
        };
        HSA(hsa_iterate_agents(find_cpu, &cpu));
        hsa_agent_iterate_regions(gpu, find_vram, &vram);
    }

    void* on_host(char value) { return std::memset(allocate<char>(BUFFER_BYTES), value, BUFFER_BYTES); }

    // The virtual GPU's own memory can be read and written by the CPU.
    void* on_device(char value) {
        void* buffer;
        HSA(hsa_memory_allocate(vram, BUFFER_BYTES, &buffer));
        return std::memset(buffer, value, BUFFER_BYTES);
    }

    CopyOperation download(void* source, void* destination, size_t size) {
        CopyOperation operation;
        operation.source = source;
        operation.source_agent = gpu;
        operation.destination = destination;
        operation.destination_agent = cpu;
        operation.size = size;
        return operation;
    }

    // The batch is submitted behind a dependency, which is met afterwards.
    void run_batch(std::vector<CopyOperation> operations) {
        hsa_signal_t dependency = signal(1);
        std::vector<hsa_signal_t> signals;
        for (CopyOperation& operation : operations) {
            operation.completion_signal = signal(1);
            signals.push_back(operation.completion_signal);
        }

        HSA(rocm10::batch_copy(operations.data(), operations.size(), 1, &dependency));
        for (hsa_signal_t done : signals) {
            require(hsa_signal_load_scacquire(done) > 0, "a copy did not wait for its dependency");
        }
        hsa_signal_store_screlease(dependency, 0);
        for (hsa_signal_t done : signals) {
            wait(done);
        }
    }

    void linear() {
        void* downloaded = on_host('.');
        void* uploaded = on_device('.');
        CopyOperation upload = download(on_host('u'), uploaded, 1002);
        std::swap(upload.source_agent, upload.destination_agent);

        run_batch({download(on_device('d'), downloaded, 1001), upload});
        check(downloaded, 1001, 'd', '.');
        check(uploaded, 1002, 'u', '.');
    }

    void list() {
        void* sources[] = {on_device('a'), on_device('b'), on_device('c')};
        void* destinations[] = {on_host('.'), on_host('.'), on_host('.')};
        hsa_agent_t agents[] = {cpu, cpu, cpu};
        size_t sizes[] = {2001, 2002, 2003};
        CopyOperation operation;
        operation.entries = 3;
        operation.sources = sources;
        operation.source_agent = gpu;
        operation.destinations = destinations;
        operation.destination_agents = agents;
        operation.sizes = sizes;

        run_batch({operation});
        for (int index = 0; index < 3; index++) {
            check(destinations[index], sizes[index], 'a' + index, '.');
        }
    }

    void broadcast() {
        void* destinations[] = {on_device('.'), on_device('.'), on_device('.')};
        hsa_agent_t agents[] = {gpu, gpu, gpu};
        CopyOperation operation = download(on_device('b'), nullptr, 3000);
        operation.kind = rocm10::COPY_BROADCAST;
        operation.entries = 3;
        operation.destinations = destinations;
        operation.destination_agents = agents;

        run_batch({operation});
        for (void* destination : destinations) {
            check(destination, 3000, 'b', '.');
        }
    }

    void swap() {
        CopyOperation operation = download(on_device('d'), on_host('h'), 512);
        operation.kind = rocm10::COPY_SWAP;
        operation.swap_destination_size = 512;

        run_batch({operation});
        check(operation.source, 512, 'h', 'd');
        check(operation.destination, 512, 'd', 'h');
    }

    void indirect() {
        void** pointers = allocate<void*>(2);
        pointers[0] = on_device('i');
        pointers[1] = on_host('.');
        CopyOperation operation = download(&pointers[0], &pointers[1], 700);
        operation.kind = rocm10::COPY_INDIRECT_BOTH;

        run_batch({operation});
        check(pointers[1], 700, 'i', '.');
    }
};

int main(int argc, char** argv) {
    Case session;
    for (std::string name : std::vector<std::string>(argv + 1, argv + argc)) {
        if (name == "timed") HSA(hsa_amd_profiling_async_copy_enable(true));
        if (name == "linear") session.linear();
        if (name == "list") session.list();
        if (name == "broadcast") session.broadcast();
        if (name == "swap") session.swap();
        if (name == "indirect") session.indirect();
    }
}
