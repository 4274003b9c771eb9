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

static void ring_doorbell() { hsa_signal_store_screlease(queue->doorbell_signal, written - 1); }

static void submit_barrier(hsa_signal_t signal) {
    constexpr uint16_t HEADER = HSA_PACKET_TYPE_BARRIER_AND << HSA_PACKET_HEADER_TYPE;
    while (written - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}
    auto* packet = static_cast<hsa_barrier_and_packet_t*>(queue->base_address) + written % queue->size;
    packet->completion_signal = signal;
    __atomic_store_n(&packet->header, HEADER, __ATOMIC_SEQ_CST);
    written++;
    hsa_queue_store_write_index_screlease(queue, written);
    ring_doorbell();
}

static void run_last_packet() {
    submit_barrier(done);
    hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_ACTIVE);
    hsa_queue_destroy(queue);
}

// The GPU is the last agent.
static hsa_status_t keep_agent(hsa_agent_t agent, void* last) {
    *static_cast<hsa_agent_t*>(last) = agent;
    return HSA_STATUS_SUCCESS;
}

int main(int, char** argv) {
    hsa_agent_t gpu;
    hsa_init();
    hsa_iterate_agents(keep_agent, &gpu);
    if (hsa_queue_create(gpu, 1024, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue)) return 2;
    if (hsa_signal_create(1, 0, nullptr, &done)) return 2;
    submit_barrier({});

    std::atexit(run_last_packet);
    std::signal(SIGALRM, [](int) { std::exit(5); });
    itimerval timer = {};
    timer.it_value.tv_usec = std::atol(argv[1]);
    setitimer(ITIMER_REAL, &timer, nullptr);
    while (true) ring_doorbell();
}
