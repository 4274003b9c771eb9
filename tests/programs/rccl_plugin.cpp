// Prints the typed arguments of two functions of RCCL.
// flags: -shared -fPIC -D__HIP_PLATFORM_AMD__
#include <hsatap.h>
#include <hsatap/rccl_api.h>

#include <iostream>

static void on_call(const hsatap_call_t* call, void*) {
    if (call->phase == HSATAP_PHASE_ENTER) return;
    auto* data = static_cast<const rccl_api_data_t*>(call->data);
    if (call->function == RCCL_API_ID_ncclAllReduce)
        std::cerr << "reduced " << data->args.ncclAllReduce.count << std::endl;
    if (call->function == RCCL_API_ID_ncclCommInitRank)
        std::cerr << "joined " << data->args.ncclCommInitRank.nranks << std::endl;
}

static int initialize(const hsatap_api_t* api, void* data) {
    hsatap_context_t* context = api->create_context();
    int status = api->add_call_callback(context, HSATAP_DOMAIN_RCCL, nullptr, 0, on_call, data);
    return status == HSATAP_OK ? api->start_context(context) : status;
}

const hsatap_plugin_t* hsatap_configure(uint32_t) {
    static const hsatap_plugin_t plugin = {sizeof plugin, HSATAP_API_VERSION, initialize, nullptr, nullptr};
    return &plugin;
}
