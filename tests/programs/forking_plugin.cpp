// A plugin that forks 200 times while another of its threads keeps using the plugin API. Each child
// then uses the same functions, and would hang on any lock that the other thread held.
// flags: -shared -fPIC
#include <hsatap.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

namespace {

constexpr int CHILDREN = 200;
constexpr unsigned SECONDS_FOR_A_CHILD = 20;

const hsatap_api_t* api;
hsatap_context_t* context;
std::atomic<uint32_t> kernel_id;

void ignore(const hsatap_event_t*, void*) {}

void on_event(const hsatap_event_t* event, void*) {
    if (event->kind == HSATAP_EVENT_KERNEL) kernel_id = event->id;
}

// Returns whether every function worked.
bool use_api() {
    return api->start_context(context) == HSATAP_OK && api->stop_context(context) == HSATAP_OK &&
           api->add_event_callback(context, ignore, nullptr) == HSATAP_OK && api->kernel_name(kernel_id);
}

void on_synchronize(const hsatap_call_t* call, void*) {
    if (call->phase != HSATAP_PHASE_EXIT) return;
    std::atomic<bool> is_over = false;
    std::thread other([&] {
        while (!is_over) use_api();
    });

    int successes = 0;
    for (; successes < CHILDREN; successes++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(SECONDS_FOR_A_CHILD);
            _exit(use_api() ? 0 : 1);
        }
        int status;
        waitpid(child, &status, 0);
        if (status != 0) break;
    }
    is_over = true;
    other.join();
    std::printf("%d children used the API\n", successes);
}

int initialize(const hsatap_api_t* given, void*) {
    api = given;
    context = api->create_context();
    hsatap_context_t* watching = api->create_context();
    uint32_t function = api->function_id("hipDeviceSynchronize");
    return api->add_event_callback(watching, on_event, nullptr) ||
           api->add_call_callback(watching, HSATAP_DOMAIN_HIP, &function, 1, on_synchronize, nullptr) ||
           api->start_context(watching);
}

}  // namespace

const hsatap_plugin_t* hsatap_configure(uint32_t) {
    static hsatap_plugin_t plugin = {sizeof plugin, HSATAP_API_VERSION, initialize, nullptr, nullptr};
    return &plugin;
}
