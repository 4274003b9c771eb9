// A stand-in for rocprofiler-sdk that does to HSA's tables what the SDK's source does.
//
// It gets the tables from the real rocprofiler-register, or as an `OnLoad` tool. While profiling is
// on, it appends the start and end of each kernel and copy to the file `sdk-log`.
//
//   STAND_IN_STYLE=shadow     As the SDK since 2026: it keeps a shadow of the write index.
//   STAND_IN_STYLE=intercept  As the SDK before that: it has ROCr make an intercept queue.
//   STAND_IN_LATE=1           It leaves the tables alone until profiling first starts.
//
// flags: -shared -fPIC -DAMD_INTERNAL_BUILD -I/usr/include/hsa
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_api_trace.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace {

using Packet = hsa_kernel_dispatch_packet_t;

HsaApiTable* live_tables;
// The functions under the stand-in.
CoreApiTable core;
AmdExtTable amd;
std::atomic<bool> is_profiling;

bool is_kernel(const Packet& packet) { return (packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH; }

hsa_signal_t new_signal(hsa_signal_value_t value) {
    hsa_signal_t signal;
    amd.hsa_amd_signal_create_fn(value, 0, nullptr, 0, &signal);
    return signal;
}

void log_times(const char* kind, uint64_t start, uint64_t end) {
    FILE* log = std::fopen("sdk-log", "a");
    std::fprintf(log, "%s %lu %lu\n", kind, start, end);
    std::fclose(log);
}

void log_kernel(hsa_agent_t agent, hsa_signal_t signal) {
    hsa_amd_profiling_dispatch_time_t times;
    amd.hsa_amd_profiling_get_dispatch_time_fn(agent, signal, &times);
    log_times("kernel", times.start, times.end);
}

// The thread that waits for signals, in the order in which they were given out.
class Waiter {
  public:
    Waiter() { std::thread(&Waiter::run, this).detach(); }

    // Calls `then` once the signal has dropped below a value.
    void add(hsa_signal_t signal, hsa_signal_value_t value, std::function<void()> then) {
        std::lock_guard lock(mutex);
        jobs.push_back([=] {
            while (core.hsa_signal_wait_scacquire_fn(signal, HSA_SIGNAL_CONDITION_LT, value, UINT64_MAX,
                                                     HSA_WAIT_STATE_BLOCKED) >= value) {
            }
            then();
        });
        changed.notify_all();
    }

    void wait_until_idle() {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return jobs.empty(); });
    }

  private:
    void run() {
        std::unique_lock lock(mutex);
        for (;;) {
            changed.wait(lock, [&] { return !jobs.empty(); });
            std::function<void()> job = jobs.front();
            lock.unlock();
            job();
            lock.lock();
            jobs.pop_front();
            changed.notify_all();
        }
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> jobs;
};

// Like everything here it is leaked, because HIP's destructors still use the tables.
Waiter& waiter() {
    static Waiter* waiter = new Waiter;
    return *waiter;
}

// The shadow style

struct Shadow {
    amd_queue_t* queue;
    std::atomic<uint64_t> write_index;
    std::mutex gate;
    uint64_t submitted;

    void start_from_real_index() {
        submitted = __atomic_load_n(&queue->write_dispatch_id, __ATOMIC_ACQUIRE);
        write_index = submitted;
    }
};

std::mutex shadows_mutex;
auto& shadows_by_doorbell = *new std::map<uint64_t, Shadow>;
hsa_agent_t gpu;

// It is null while profiling is off, and then every call passes through.
Shadow* shadow_of(const hsa_queue_t* queue) {
    if (!is_profiling) return nullptr;
    std::lock_guard lock(shadows_mutex);
    Shadow& shadow = shadows_by_doorbell[queue->doorbell_signal.handle];
    if (!shadow.queue) {
        shadow.queue = reinterpret_cast<amd_queue_t*>(const_cast<hsa_queue_t*>(queue));
        amd.hsa_amd_profiling_set_profiler_enabled_fn(&shadow.queue->hsa_queue, 1);
        shadow.start_from_real_index();
    }
    return &shadow;
}

// The packet's signal is raised by one, and lowered again when its times have been read.
void time_in_place(Packet& packet) {
    bool is_pooled = packet.completion_signal.handle == 0;
    if (is_pooled) packet.completion_signal = new_signal(0);
    hsa_signal_t signal = packet.completion_signal;
    core.hsa_signal_add_screlease_fn(signal, 1);
    waiter().add(signal, core.hsa_signal_load_scacquire_fn(signal), [=] {
        log_kernel(gpu, signal);
        if (is_pooled) {
            core.hsa_signal_destroy_fn(signal);
        } else {
            core.hsa_signal_subtract_screlease_fn(signal, 1);
        }
    });
}

template <auto next>
void store_signal(hsa_signal_t signal, hsa_signal_value_t value) {
    auto* raw = reinterpret_cast<amd_signal_t*>(signal.handle);
    bool is_doorbell = raw->kind == AMD_SIGNAL_KIND_DOORBELL;
    Shadow* shadow = is_doorbell ? shadow_of(&raw->queue_ptr->hsa_queue) : nullptr;
    if (!shadow) return (core.*next)(signal, value);

    std::lock_guard lock(shadow->gate);
    const hsa_queue_t& queue = shadow->queue->hsa_queue;
    uint64_t room_until = shadow->queue->read_dispatch_id + queue.size;
    uint64_t first = shadow->submitted;
    for (; shadow->submitted < std::min<uint64_t>(shadow->write_index, room_until); shadow->submitted++) {
        Packet& packet = static_cast<Packet*>(queue.base_address)[shadow->submitted % queue.size];
        if ((__atomic_load_n(&packet.header, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID) break;
        if (is_kernel(packet)) time_in_place(packet);
    }
    if (shadow->submitted == first) return;
    // The real index is stored directly, so a tool under the stand-in does not see that.
    __atomic_store_n(&shadow->queue->write_dispatch_id, shadow->submitted, __ATOMIC_RELEASE);
    (core.*next)(signal, shadow->submitted - 1);
}

template <auto next>
uint64_t load_index(const hsa_queue_t* queue) {
    Shadow* shadow = shadow_of(queue);
    return shadow ? shadow->write_index.load() : (core.*next)(queue);
}

template <auto next>
void store_index(const hsa_queue_t* queue, uint64_t value) {
    Shadow* shadow = shadow_of(queue);
    if (!shadow) return (core.*next)(queue, value);
    shadow->write_index = value;
}

template <auto next>
uint64_t add_index(const hsa_queue_t* queue, uint64_t value) {
    Shadow* shadow = shadow_of(queue);
    return shadow ? shadow->write_index.fetch_add(value) : (core.*next)(queue, value);
}

template <auto next>
uint64_t swap_index(const hsa_queue_t* queue, uint64_t expected, uint64_t value) {
    Shadow* shadow = shadow_of(queue);
    if (!shadow) return (core.*next)(queue, expected, value);
    shadow->write_index.compare_exchange_strong(expected, value);
    return expected;
}

#define WRAP(function, wrapper) live_tables->core_->function##_fn = wrapper<&CoreApiTable::function##_fn>

void wrap_indices() {
    WRAP(hsa_queue_load_write_index_relaxed, load_index);
    WRAP(hsa_queue_load_write_index_scacquire, load_index);
    WRAP(hsa_queue_store_write_index_relaxed, store_index);
    WRAP(hsa_queue_store_write_index_screlease, store_index);
    WRAP(hsa_queue_add_write_index_relaxed, add_index);
    WRAP(hsa_queue_add_write_index_screlease, add_index);
    WRAP(hsa_queue_add_write_index_scacquire, add_index);
    WRAP(hsa_queue_add_write_index_scacq_screl, add_index);
    WRAP(hsa_queue_cas_write_index_relaxed, swap_index);
    WRAP(hsa_queue_cas_write_index_screlease, swap_index);
    WRAP(hsa_queue_cas_write_index_scacquire, swap_index);
    WRAP(hsa_queue_cas_write_index_scacq_screl, swap_index);
    WRAP(hsa_signal_store_relaxed, store_signal);
    WRAP(hsa_signal_store_screlease, store_signal);
    WRAP(hsa_signal_silent_store_relaxed, store_signal);
    WRAP(hsa_signal_silent_store_screlease, store_signal);
}

// The intercept style

// A kernel gets a signal that goes from 0 to -1. Its own moves to a barrier behind it.
void on_packets(const void* given, uint64_t count, uint64_t, void*, hsa_amd_queue_intercept_packet_writer write) {
    std::basic_string<char> bytes;
    auto append = [&](const void* packet) { bytes.append(static_cast<const char*>(packet), sizeof(Packet)); };
    for (uint64_t index = 0; index < count; index++) {
        Packet packet = static_cast<const Packet*>(given)[index];
        if (!is_profiling || !is_kernel(packet)) {
            append(&packet);
            continue;
        }
        hsa_barrier_and_packet_t barrier{};
        barrier.header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER;
        barrier.completion_signal = packet.completion_signal;
        hsa_signal_t signal = new_signal(0);
        packet.completion_signal = signal;
        waiter().add(signal, 0, [=] {
            log_kernel(gpu, signal);
            core.hsa_signal_destroy_fn(signal);
        });
        append(&packet);
        append(&barrier);
    }
    write(bytes.data(), bytes.size() / sizeof(Packet));
}

hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                          void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t scratch,
                          uint32_t lds, hsa_queue_t** queue) {
    hsa_status_t status = amd.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, scratch, lds, queue);
    if (status != HSA_STATUS_SUCCESS) return status;
    amd.hsa_amd_profiling_set_profiler_enabled_fn(*queue, 1);
    return amd.hsa_amd_queue_intercept_register_fn(*queue, on_packets, nullptr);
}

// Copies, in both styles

// The runtime gets another signal, and the program's is completed from the host.
hsa_signal_t substitute_for(hsa_signal_t original) {
    if (!is_profiling) return original;
    amd.hsa_amd_profiling_async_copy_enable_fn(true);
    hsa_signal_t signal = new_signal(0);
    waiter().add(signal, 0, [=] {
        hsa_amd_profiling_async_copy_time_t times;
        amd.hsa_amd_profiling_get_async_copy_time_fn(signal, &times);
        log_times("copy", times.start, times.end);
        auto* from = reinterpret_cast<amd_signal_t*>(signal.handle);
        auto* to = reinterpret_cast<amd_signal_t*>(original.handle);
        to->start_ts = from->start_ts;
        to->end_ts = from->end_ts;
        core.hsa_signal_store_screlease_fn(original, core.hsa_signal_load_relaxed_fn(original) - 1);
        core.hsa_signal_destroy_fn(signal);
    });
    return signal;
}

hsa_status_t copy(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent, size_t size,
                  uint32_t count, const hsa_signal_t* dependencies, hsa_signal_t signal) {
    return amd.hsa_amd_memory_async_copy_fn(to, to_agent, from, from_agent, size, count, dependencies,
                                            substitute_for(signal));
}

hsa_status_t copy_on_engine(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent, size_t size,
                            uint32_t count, const hsa_signal_t* dependencies, hsa_signal_t signal,
                            hsa_amd_sdma_engine_id_t engine, bool force) {
    return amd.hsa_amd_memory_async_copy_on_engine_fn(to, to_agent, from, from_agent, size, count, dependencies,
                                                      substitute_for(signal), engine, force);
}

// Getting in

hsa_status_t remember_gpu(hsa_agent_t agent, void*) {
    hsa_device_type_t type;
    core.hsa_agent_get_info_fn(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
    return HSA_STATUS_SUCCESS;
}

void patch_tables() {
    core = *live_tables->core_;
    amd = *live_tables->amd_ext_;
    core.hsa_iterate_agents_fn(remember_gpu, nullptr);
    if (std::getenv("STAND_IN_STYLE") == std::string("intercept")) {
        live_tables->core_->hsa_queue_create_fn = create_queue;
    } else {
        wrap_indices();
    }
    live_tables->amd_ext_->hsa_amd_memory_async_copy_fn = copy;
    live_tables->amd_ext_->hsa_amd_memory_async_copy_on_engine_fn = copy_on_engine;
}

void take_tables(void* tables) {
    if (live_tables) return;
    live_tables = static_cast<HsaApiTable*>(tables);
    if (!std::getenv("STAND_IN_LATE")) patch_tables();
}

}  // namespace

extern "C" {

// With these two, rocprofiler-register takes this library for a tool and for the SDK.
void* rocprofiler_configure(uint32_t, const char*, uint32_t, void*) { return nullptr; }

int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void** tables, uint64_t) {
    if (name == std::string("hsa")) take_tables(tables[0]);
    return 0;
}

bool OnLoad(void* tables, uint64_t, uint64_t, const char* const*) {
    take_tables(tables);
    return true;
}

// A profiler calls these two between launches, while earlier kernels may still be running.
void stand_in_start() {
    if (gpu.handle == 0) patch_tables();
    std::lock_guard lock(shadows_mutex);
    for (auto& [doorbell, shadow] : shadows_by_doorbell) shadow.start_from_real_index();
    is_profiling = true;
}

void stand_in_stop() { is_profiling = false; }

void stand_in_flush() { waiter().wait_until_idle(); }
}
