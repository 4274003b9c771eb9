// usage: queues CASE CODE_OBJECT [OTHER_CODE_OBJECT]. What a plain HSA program can do to a queue.
#include <string>
#include <thread>
#include <vector>

#include "../../examples/hsa_session.h"

using Packet = hsa_kernel_dispatch_packet_t;

struct Case : Session {
    hsa_executable_t executable;
    Packet nothing;

    explicit Case(const char* path) {
        executable = load(path);
        char* arguments = allocate<char>(512);
        nothing = packet(executable, "nothing.kd", arguments, 64);
    }

    // Bursts of 700 on a queue of 1,024 cross its end.
    void bursts() {
        std::vector<Packet> packets(700, nothing);
        for (uint32_t burst = 0; burst < 4; burst++) {
            for (uint32_t i = 0; i < 700; i++) packets[i].grid_size_x = 64 * (1 + i + burst);
            submit(packets.data(), packets.size());
        }
    }

    void producers() {
        std::vector<std::thread> threads;
        for (uint32_t number = 1; number <= 4; number++) {
            threads.emplace_back([this, number] {
                Packet own = nothing;
                own.grid_size_x = 64 * number;
                for (int i = 0; i < 2000; i++) submit(&own, 1);
            });
        }
        for (auto& thread : threads) thread.join();
    }

    void overlapping() {
        std::vector<Packet> packets(50, nothing);
        for (Packet& packet : packets) packet.header &= ~(1 << HSA_PACKET_HEADER_BARRIER);
        submit(packets.data(), packets.size());
    }

    // One signal, used again and again and then as a counter. Prints the times that HSA gives.
    void signals() {
        Packet own = nothing;
        own.completion_signal = signal(1);
        HSA(hsa_amd_profiling_set_profiler_enabled(queue, 1));
        for (int i = 0; i < 20; i++) {
            hsa_amd_profiling_dispatch_time_t times;
            hsa_signal_store_relaxed(own.completion_signal, 1);
            submit(&own, 1);
            wait(own.completion_signal);
            HSA(hsa_amd_profiling_get_dispatch_time(gpu, own.completion_signal, &times));
            std::printf("%lu %lu\n", times.start, times.end);
        }
        hsa_signal_store_relaxed(own.completion_signal, 10);
        for (int i = 0; i < 10; i++) submit(&own, 1);
        wait(own.completion_signal);
        if (hsa_signal_load_relaxed(own.completion_signal) != 0) std::exit(3);
        HSA(hsa_signal_destroy(own.completion_signal));
    }

    // Vendor packets of no known format.
    void strangers() {
        Packet packets[4] = {nothing, {}, nothing, {}};
        packets[1].header = HSA_PACKET_TYPE_VENDOR_SPECIFIC;
        packets[1].setup = 77;
        packets[1].grid_size_x = 0xabcd;
        packets[3].header = HSA_PACKET_TYPE_VENDOR_SPECIFIC;
        packets[3].setup = 200;
        packets[3].grid_size_y = 0x1234;
        submit(packets, 4);
    }

    // The second object takes the addresses of the first.
    void reload(const char* first, const char* second) {
        for (int i = 0; i < 6; i++) {
            hsa_executable_t loaded = load(i % 2 ? second : first);
            Packet own = packet(loaded, i % 2 ? "another.kd" : "nothing.kd", nothing.kernarg_address, 64);
            std::printf("%lx\n", own.kernel_object);
            run(own);
            HSA(hsa_executable_destroy(loaded));
        }
    }
};

int main(int, char** argv) {
    std::string name = argv[1];
    // Each session starts HSA and shuts it down.
    int sessions = name == "cycles" ? 3 : 1;
    for (int number = 0; number < sessions; number++) {
        Case session(argv[2]);
        if (name == "bursts") session.bursts();
        if (name == "producers") session.producers();
        if (name == "overlapping") session.overlapping();
        if (name == "signals") session.signals();
        if (name == "strangers") session.strangers();
        if (name == "reload") session.reload(argv[2], argv[3]);
        session.run(session.nothing);
    }
}
