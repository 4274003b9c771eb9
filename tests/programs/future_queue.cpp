// Makes the program's queues with the runtime's own function, past hsatap. That is how a new way to
// make a queue, in a runtime of the future, would look.
//
// It is preloaded, and is also an HSA tool that comes before hsatap.
// flags: -shared -fPIC -DAMD_INTERNAL_BUILD -I/usr/include/hsa
#include <hsa/hsa_api_trace.h>

static CoreApiTable core;

extern "C" bool OnLoad(HsaApiTable* tables, uint64_t, uint64_t, const char* const*) {
    core = *tables->core_;
    return true;
}

extern "C" hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                         void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data,
                                         uint32_t scratch, uint32_t lds, hsa_queue_t** queue) {
    return core.hsa_queue_create_fn(agent, size, type, on_error, data, scratch, lds, queue);
}
