// usage: polls CODE_OBJECT
//
// Polls a queue's read index 100,000 times in each of three ways: until a kernel has moved it, in a
// thread that then ends, and as the last thing before the process ends.
#include <thread>

#include "../../examples/hsa_session.h"

static void poll(hsa_queue_t* queue) {
    for (int i = 0; i < 100000; i++) hsa_queue_load_read_index_relaxed(queue);
}

int main(int, char** argv) {
    Session session;
    hsa_executable_t executable = session.load(argv[1]);
    poll(session.queue);
    session.run(session.packet(executable, "nothing.kd", session.allocate<char>(512), 64));
    std::thread(poll, session.queue).join();
    poll(session.queue);
    std::exit(0);
}
