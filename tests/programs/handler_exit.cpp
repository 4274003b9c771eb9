// usage: handler_exit MICROSECONDS. Calls exit from a signal handler, most likely in the middle of
// the tracer's work on a queue. An exit handler then runs one more packet.
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include <hsa/hsa.h>

static hsa_queue_t* queue;
static hsa_signal_t done;
static uint64_t written;

static void submit(hsa_signal_t signal) {
    while (written - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}
    auto* packet = static_cast<hsa_barrier_and_packet_t*>(queue->base_address) + written % queue->size;
    packet->completion_signal = signal;
    __atomic_store_n(&packet->header, HSA_PACKET_TYPE_BARRIER_AND << HSA_PACKET_HEADER_TYPE, __ATOMIC_SEQ_CST);
    hsa_queue_store_write_index_screlease(queue, ++written);
    hsa_signal_store_screlease(queue->doorbell_signal, written - 1);
}

int main(int, char** argv) {
    hsa_agent_t gpu;
    hsa_init();
    hsa_iterate_agents([](hsa_agent_t agent, void* last) { return *static_cast<hsa_agent_t*>(last) = agent, HSA_STATUS_SUCCESS; }, &gpu);
    if (hsa_queue_create(gpu, 1024, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue) || hsa_signal_create(1, 0, nullptr, &done)) return 2;
    submit({});
    std::atexit([] {
        submit(done);
        hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_ACTIVE);
        hsa_queue_destroy(queue);
    });
    std::signal(SIGALRM, [](int) { std::exit(5); });
    itimerval timer = {{}, {0, std::atol(argv[1])}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    for (;;) hsa_signal_store_screlease(queue->doorbell_signal, written - 1);
}
