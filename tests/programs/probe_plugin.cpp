// Uses every part of the plugin API, with the typed arguments, and prints what it sees.
// flags: -shared -fPIC
#include <hsatap.h>
#include <hsatap/hip_api.h>
#include <hsatap/hsa_api.h>
#include <hip/hip_runtime_api.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <map>
#include <sstream>

namespace {

const hsatap_api_t* api;
hsatap_context_t* window;
hsatap_buffer_t *work, *tiny;
std::atomic<long> entries, exits, faults, in_window, delivered, dispatches, threads;
thread_local bool is_inside;
thread_local long own_entries, own_exits;

void say(const std::string& line) { (void)!write(1, (line + "\n").data(), line.size() + 1); }

template <class... Parts>
void say(const Parts&... parts) {
    std::ostringstream line;
    ((line << parts << ' '), ...);
    say(line.str());
}

// Every callback calls back into both runtimes, and spoils `errno`.
int call_back_in() {
    faults += is_inside;
    is_inside = true;
    int count;
    uint16_t version;
    hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version);
    int status = hipGetDeviceCount(&count);
    errno = EDOM, is_inside = false;
    return status;
}

void on_any(const hsatap_call_t* call, void*) {
    if (call->phase == HSATAP_PHASE_ENTER) {
        threads += own_entries == 0;
        entries++, own_entries++;
        faults += *call->word != 0;
        *call->word = call->correlation_id;
    } else {
        exits++, own_exits++;
        faults += *call->word != call->correlation_id;
    }
    if (call->function == HSA_API_ID_hsa_queue_create || call->function == HSA_API_ID_hsa_iterate_agents) say("nested", call_back_in());
}

void on_queue(const hsatap_call_t* call, void*) {
    auto* data = static_cast<const hsa_api_data_t*>(call->data);
    faults += data->phase != call->phase || data->correlation_id != call->correlation_id || data->phase_data != call->word;
    if (data->phase == 1 && data->hsa_status_t_retval == HSA_STATUS_SUCCESS && (*data->args.hsa_queue_create.queue)->size == data->args.hsa_queue_create.size)
        say("streamed", std::make_pair(call->function, *data));
}

void on_hip(const hsatap_call_t* call, void*) {
    auto* data = static_cast<const hip_api_data_t*>(call->data);
    bool entering = call->phase == HSATAP_PHASE_ENTER;
    if (call->function == HIP_API_ID_hipLaunchKernel && entering) {
        api->push_external_id(data->args.hipLaunchKernel.dimBlocks.x);
        say("launch", call->correlation_id, data->args.hipLaunchKernel.dimBlocks.x, data->args.hipLaunchKernel.stream, call_back_in());
    } else if (call->function == HIP_API_ID_hipLaunchKernel) {
        faults += api->pop_external_id(nullptr) != HSATAP_OK || api->pop_external_id(nullptr) != HSATAP_ERROR_STATE;
    } else if (call->function == HIP_API_ID_hipEventCreate) {
        entering ? api->start_context(window) : api->stop_context(window);
    } else if (!entering) {
        int status = api->flush_buffer(work);
        say("flushed", status, dispatches.load());
        api->iterate_arguments(call, [](const hsatap_argument_t* a, void*) { return say("argument", a->name, a->type, a->value_size), 0; }, nullptr);
    }
}

void on_work(const hsatap_record_t* const* records, size_t count, uint64_t dropped, void*) {
    faults += dropped + (gettid() == getpid()) + (api->flush_buffer(work) != HSATAP_ERROR_STATE);
    for (size_t i = 0; i < count; i++) {
        const hsatap_record_t& r = *records[i];
        faults += r.size < sizeof r || r.end_ns < r.start_ns || r.end_ns > api->now_ns();
        if (r.domain == HSATAP_DOMAIN_DISPATCH)
            dispatches++, say("dispatch", r.correlation_id, r.external_id, reinterpret_cast<void*>(r.stream), api->kernel_name(r.kernel_id), r.start_ns);
        if (r.domain == HSATAP_DOMAIN_COPY) say("copy", r.bytes);
        if (r.domain == HSATAP_DOMAIN_HIP) say("completed", api->function_name(r.function), r.result, r.thread_id == unsigned(getpid()));
    }
}

// Stalls until the buffer has overflowed, for a thread that is woken at each record can keep up.
void on_tiny(const hsatap_record_t* const*, size_t count, uint64_t dropped, void*) {
    while (api->dropped_records(tiny) == 0) usleep(100);
    delivered += count + dropped;
}

void on_event(const hsatap_event_t* event, void*) {
    const char* kinds[] = {"agent", "load", "unload", "kernel", "host"};
    faults += call_back_in() != hipErrorIllegalState;
    say(kinds[event->kind], event->name);
}

int initialize(const hsatap_api_t* given, void*) {
    api = given;
    hsatap_context_t* context = api->create_context();
    window = api->create_context();
    const uint32_t queue = api->function_id("hsa_queue_create"), allocate = HIP_API_ID_hipMalloc, nonsense = 999;
    const uint32_t some[] = {HIP_API_ID_hipLaunchKernel, HIP_API_ID_hipEventCreate, HIP_API_ID_hipEventSynchronize};
    faults += api->add_call_callback(context, HSATAP_DOMAIN_HSA, &nonsense, 1, on_any, nullptr) != HSATAP_ERROR_ARGUMENT;
    faults += api->function_id("cudaMalloc") != HSATAP_NO_FUNCTION || api->function_name(nonsense) || api->size < sizeof *api;
    return api->add_call_callback(context, HSATAP_DOMAIN_HSA | HSATAP_DOMAIN_HIP, nullptr, 0, on_any, nullptr) ||
           api->add_call_callback(context, HSATAP_DOMAIN_HSA, &queue, 1, on_queue, nullptr) ||
           api->add_call_callback(context, HSATAP_DOMAIN_HIP, some, 3, on_hip, nullptr) ||
           api->add_call_callback(window, HSATAP_DOMAIN_HIP, nullptr, 0, [](const hsatap_call_t*, void*) { in_window++; }, nullptr) ||
           api->add_buffer(context, HSATAP_DOMAIN_HIP | HSATAP_DOMAIN_DISPATCH | HSATAP_DOMAIN_COPY, &allocate, 1, 1024, on_work, nullptr, &work) ||
           api->add_buffer(context, HSATAP_DOMAIN_HSA | HSATAP_DOMAIN_HIP, nullptr, 0, 1, on_tiny, nullptr, &tiny) ||
           api->add_event_callback(context, on_event, nullptr) || api->start_context(context);
}

void finalize(void*) {
    // Each of the runtime's own threads may be in a call as the process exits.
    const long others = threads - 1, open = entries - exits;
    say("open", open, "others", others);
    say("faults", faults.load(), "balanced", own_entries == own_exits && own_entries > 100 && std::abs(open) <= others, "window", in_window.load());
    say("accounted", std::abs(delivered - exits) <= others, "dropped", api->dropped_records(tiny) > 0);
}

}  // namespace

const hsatap_plugin_t* hsatap_configure(uint32_t) {
    static hsatap_plugin_t plugin = {sizeof plugin, HSATAP_API_VERSION, initialize, finalize, nullptr};
    plugin.api_version += std::getenv("FROM_THE_FUTURE") ? 41 : 0;
    return &plugin;
}
