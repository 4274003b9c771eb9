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
// It is started only inside `hipEventCreate`, which makes no other HIP call.
hsatap_context_t* window;
hsatap_buffer_t* work_buffer;
hsatap_buffer_t* tiny_buffer;

std::atomic<long> faults;
std::atomic<long> entries;
std::atomic<long> exits;
std::atomic<long> threads;
std::atomic<long> calls_in_window;
std::atomic<long> dispatches;
std::atomic<long> accounted_for_by_tiny_buffer;
thread_local long own_entries;
thread_local long own_exits;
thread_local bool is_calling_back_in;

void expect(bool condition) {
    if (!condition) faults++;
}

// One `write` makes a line, so that threads do not mix theirs.
template <class... Parts>
void say(const Parts&... parts) {
    std::ostringstream stream;
    ((stream << parts << ' '), ...);
    std::string line = stream.str() + "\n";
    expect(write(STDOUT_FILENO, line.data(), line.size()) > 0);
}

// Calls both runtimes from a callback, and spoils `errno`. Returns HIP's status.
int call_back_in() {
    expect(!is_calling_back_in);
    is_calling_back_in = true;
    uint16_t version;
    hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version);
    int count;
    int status = hipGetDeviceCount(&count);
    is_calling_back_in = false;
    errno = EDOM;
    return status;
}

void on_any_call(const hsatap_call_t* call, void*) {
    if (call->phase == HSATAP_PHASE_ENTER) {
        if (own_entries == 0) threads++;
        entries++;
        own_entries++;
        expect(*call->word == 0);
        *call->word = call->correlation_id;
    } else {
        exits++;
        own_exits++;
        expect(*call->word == call->correlation_id);
    }
    if (call->function == HSA_API_ID_hsa_queue_create || call->function == HSA_API_ID_hsa_iterate_agents) {
        say("nested", call_back_in());
    }
}

void on_queue_create(const hsatap_call_t* call, void*) {
    auto* data = static_cast<const hsa_api_data_t*>(call->data);
    expect(data->phase == call->phase);
    expect(data->correlation_id == call->correlation_id);
    expect(data->phase_data == call->word);
    if (data->phase != HSATAP_PHASE_EXIT || data->hsa_status_t_retval != HSA_STATUS_SUCCESS) return;

    const auto& args = data->args.hsa_queue_create;
    if ((*args.queue)->size == args.size) say("streamed", std::make_pair(call->function, *data));
}

void on_launch(const hsatap_call_t* call, void*) {
    if (call->phase == HSATAP_PHASE_ENTER) {
        const auto& args = static_cast<const hip_api_data_t*>(call->data)->args.hipLaunchKernel;
        api->push_external_id(args.dimBlocks.x);
        say("launch", call->correlation_id, args.dimBlocks.x, args.stream, call_back_in());
    } else {
        expect(api->pop_external_id(nullptr) == HSATAP_OK);
        expect(api->pop_external_id(nullptr) == HSATAP_ERROR_STATE);
    }
}

void on_event_create(const hsatap_call_t* call, void*) {
    if (call->phase == HSATAP_PHASE_ENTER) {
        api->start_context(window);
    } else {
        api->stop_context(window);
    }
}

void on_call_in_window(const hsatap_call_t*, void*) { calls_in_window++; }

int on_argument(const hsatap_argument_t* argument, void*) {
    say("argument", argument->name, argument->type, argument->value_size);
    return 0;
}

void on_event_synchronize(const hsatap_call_t* call, void*) {
    if (call->phase == HSATAP_PHASE_ENTER) return;
    int status = api->flush_buffer(work_buffer);
    say("flushed", status, dispatches.load());
    api->iterate_arguments(call, on_argument, nullptr);
}

void on_work(const hsatap_record_t* const* records, size_t count, uint64_t dropped, void*) {
    expect(dropped == 0);
    expect(gettid() != getpid());
    expect(api->flush_buffer(work_buffer) == HSATAP_ERROR_STATE);
    for (size_t index = 0; index < count; index++) {
        const hsatap_record_t& record = *records[index];
        expect(record.size >= sizeof record);
        expect(record.start_ns <= record.end_ns && record.end_ns <= api->now_ns());
        if (record.domain == HSATAP_DOMAIN_DISPATCH) {
            dispatches++;
            say("dispatch", record.correlation_id, record.external_id, reinterpret_cast<void*>(record.stream),
                api->kernel_name(record.kernel_id), record.start_ns);
        } else if (record.domain == HSATAP_DOMAIN_COPY) {
            say("copy", record.bytes);
        } else {
            bool is_from_main_thread = record.thread_id == unsigned(getpid());
            say("completed", api->function_name(record.function), record.result, is_from_main_thread);
        }
    }
}

// It stalls until the buffer has overflowed, because a thread that is woken at each record can keep up.
void on_tiny_buffer(const hsatap_record_t* const*, size_t count, uint64_t dropped, void*) {
    while (api->dropped_records(tiny_buffer) == 0) usleep(100);
    accounted_for_by_tiny_buffer += count + dropped;
}

void on_event(const hsatap_event_t* event, void*) {
    const char* kinds[] = {"agent", "load", "unload", "kernel", "host"};
    expect(call_back_in() == hipErrorIllegalState);
    say(kinds[event->kind], event->name);
}

void expect_ok(int status) { expect(status == HSATAP_OK); }

void watch(hsatap_context_t* context, uint32_t domain, uint32_t function, void (*callback)(const hsatap_call_t*, void*)) {
    expect_ok(api->add_call_callback(context, domain, &function, 1, callback, nullptr));
}

int initialize(const hsatap_api_t* given, void*) {
    api = given;
    hsatap_context_t* context = api->create_context();
    window = api->create_context();
    expect(api->size >= sizeof *api);

    const uint32_t no_function = 999;
    expect(api->add_call_callback(context, HSATAP_DOMAIN_HSA, &no_function, 1, on_any_call, nullptr) ==
           HSATAP_ERROR_ARGUMENT);
    expect(api->function_name(no_function) == nullptr);
    expect(api->function_id("cudaMalloc") == HSATAP_NO_FUNCTION);

    const uint32_t both_runtimes = HSATAP_DOMAIN_HSA | HSATAP_DOMAIN_HIP;
    expect_ok(api->add_call_callback(context, both_runtimes, nullptr, 0, on_any_call, nullptr));
    watch(context, HSATAP_DOMAIN_HSA, api->function_id("hsa_queue_create"), on_queue_create);
    watch(context, HSATAP_DOMAIN_HIP, HIP_API_ID_hipLaunchKernel, on_launch);
    watch(context, HSATAP_DOMAIN_HIP, HIP_API_ID_hipEventCreate, on_event_create);
    watch(context, HSATAP_DOMAIN_HIP, HIP_API_ID_hipEventSynchronize, on_event_synchronize);
    expect_ok(api->add_call_callback(window, HSATAP_DOMAIN_HIP, nullptr, 0, on_call_in_window, nullptr));

    const uint32_t work = HSATAP_DOMAIN_HIP | HSATAP_DOMAIN_DISPATCH | HSATAP_DOMAIN_COPY;
    const uint32_t allocation = HIP_API_ID_hipMalloc;
    expect_ok(api->add_buffer(context, work, &allocation, 1, 1024, on_work, nullptr, &work_buffer));
    expect_ok(api->add_buffer(context, both_runtimes, nullptr, 0, 1, on_tiny_buffer, nullptr, &tiny_buffer));
    expect_ok(api->add_event_callback(context, on_event, nullptr));
    return api->start_context(context);
}

void finalize(void*) {
    // Each of the runtime's own threads may be in a call as the process exits.
    const long other_threads = threads - 1;
    const long open_calls = entries - exits;
    bool is_balanced = own_entries == own_exits && own_entries > 100 && std::abs(open_calls) <= other_threads;
    bool is_accounted = std::abs(accounted_for_by_tiny_buffer - exits) <= other_threads;
    say("open", open_calls, "others", other_threads);
    say("faults", faults.load(), "balanced", is_balanced, "window", calls_in_window.load());
    say("accounted", is_accounted, "dropped", api->dropped_records(tiny_buffer) > 0);
}

}  // namespace

const hsatap_plugin_t* hsatap_configure(uint32_t) {
    static hsatap_plugin_t plugin = {sizeof plugin, HSATAP_API_VERSION, initialize, finalize, nullptr};
    if (std::getenv("FROM_THE_FUTURE")) plugin.api_version = 42;
    return &plugin;
}
