// usage: hundred old|new|counted plain|extended CODE_OBJECT
//
// Makes 100 dispatches, of 128, 256, ... work-items, on one kind of queue with one kind of packet.
// Only the last has a signal.
#include <string>

#include "../../examples/hsa_session.h"
#include "rocm10.h"

int main(int, char** argv) {
    std::string queue_kind = argv[1];
    bool is_extended = argv[2] == std::string("extended");
    Session session;
    hsa_queue_t* old_queue = session.queue;
    if (queue_kind == "new") {
        rocm10::QueueDescriptor descriptor;
        HSA(rocm10::create_queues(session.gpu, &descriptor, 1));
        session.queue = descriptor.queue;
    } else if (queue_kind == "counted") {
        HSA(rocm10::acquire_counted_queue(session.gpu, &session.queue));
    }

    hsa_executable_t executable = session.load(argv[3]);
    void* arguments = session.allocate<char>(512);
    for (uint32_t number = 1; number <= 100; number++) {
        hsa_kernel_dispatch_packet_t packet = session.packet(executable, "nothing.kd", arguments, 128 * number);
        if (is_extended) packet = rocm10::extended(packet, {2, 1, 1}).as_packet();
        if (number < 100) {
            session.submit(&packet, 1);
        } else {
            session.run(packet);
        }
    }

    if (queue_kind == "new") HSA(hsa_queue_destroy(session.queue));
    if (queue_kind == "counted") HSA(rocm10::release_counted_queue(session.queue));
    session.queue = old_queue;
}
