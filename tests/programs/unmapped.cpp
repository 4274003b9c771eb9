// usage: unmapped CODE_OBJECT. Has the tracer read a page, takes the page away, and passes the same
// address again where the runtime does not read it.
#include <sys/mman.h>

#include "../../examples/hsa_session.h"

static void* new_page() { return mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

// Unlike `munmap`, this keeps the address from being given to something else.
static void take_away(void* page) { mprotect(page, 4096, PROT_NONE); }

int main(int, char** argv) {
    Session session;

    // The tracer copies a kernel's arguments at its launch. The virtual GPU only times it.
    void* arguments = new_page();
    hsa_kernel_dispatch_packet_t packet = session.packet(session.load(argv[1]), "squares.kd", arguments, 64);
    session.run(packet);
    take_away(arguments);
    session.run(packet);

    // The tracer copies the list of consumers. With these attributes, the runtime ignores it.
    auto* consumers = static_cast<hsa_agent_t*>(new_page());
    consumers[0] = session.gpu;
    hsa_signal_t signal;
    HSA(hsa_amd_signal_create(0, 1, consumers, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
    take_away(consumers);
    HSA(hsa_amd_signal_create(0, 1, consumers, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
}
