// Another HSA tool, which counts dispatches on an intercept queue.
// flags: -shared -fPIC -DAMD_INTERNAL_BUILD -I/usr/include/hsa
#include <hsa/hsa_api_trace.h>

#include <cstdio>

static AmdExtTable amd;

static void on_packets(const void* packets, uint64_t count, uint64_t, void*, hsa_amd_queue_intercept_packet_writer write) {
    for (uint64_t i = 0; i < count; i++) {
        char type = static_cast<const char*>(packets)[64 * i];
        if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) std::puts("the other tool saw a dispatch");
    }
    write(packets, count);
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, void (*callback)(hsa_status_t, hsa_queue_t*, void*),
                           void* data, uint32_t scratch, uint32_t lds, hsa_queue_t** queue) {
    hsa_status_t status = amd.hsa_amd_queue_intercept_create_fn(agent, size, type, callback, data, scratch, lds, queue);
    if (status != HSA_STATUS_SUCCESS) return status;
    return amd.hsa_amd_queue_intercept_register_fn(*queue, on_packets, nullptr);
}

extern "C" bool OnLoad(HsaApiTable* table, uint64_t, uint64_t, const char* const*) {
    amd = *table->amd_ext_;
    table->core_->hsa_queue_create_fn = create;
    return true;
}

extern "C" void OnUnload() {}
