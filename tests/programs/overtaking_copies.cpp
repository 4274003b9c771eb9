// usage: overtaking_copies kill|exit
//
// Forty copies to the GPU wait for ever. Three copies from it finish, and then the program ends at once.
// Before a kill it waits for the last of them. Before an exit it watches that signal without HSA's functions.
#include <csignal>
#include <string>

#include "../../examples/hsa_session.h"

static hsa_status_t keep_cpu(hsa_agent_t agent, void* cpu) {
    hsa_device_type_t type;
    HSA(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_CPU) *static_cast<hsa_agent_t*>(cpu) = agent;
    return HSA_STATUS_SUCCESS;
}

int main(int, char** argv) {
    Session session;
    hsa_agent_t cpu;
    HSA(hsa_iterate_agents(keep_cpu, &cpu));
    char* source = session.allocate<char>(4096);
    char* destination = session.allocate<char>(4096);

    hsa_signal_t never = session.signal(1);
    for (int i = 0; i < 40; i++) {
        HSA(hsa_amd_memory_async_copy(destination, session.gpu, source, cpu, 1000, 1, &never,
                                      session.signal(1)));
    }
    hsa_signal_t last;
    for (int i = 0; i < 3; i++) {
        last = session.signal(1);
        HSA(hsa_amd_memory_async_copy(destination, cpu, source, session.gpu, 2000, 0, nullptr, last));
    }

    if (argv[1] == std::string("kill")) {
        session.wait(last);
        std::raise(SIGKILL);
    }
    // A signal's value is its second word.
    while (reinterpret_cast<volatile int64_t*>(last.handle)[1] != 0) {}
    std::exit(0);
}
