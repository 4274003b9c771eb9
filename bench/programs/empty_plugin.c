// A plugin whose callback does nothing, at the entry and exit of every call.
// flags: -shared -fPIC
#include <hsatap.h>

static void on_call(const hsatap_call_t* call, void* data) {
    (void)call;
    (void)data;
}

static int initialize(const hsatap_api_t* api, void* data) {
    hsatap_context_t* context = api->create_context();
    if (api->add_call_callback(context, HSATAP_DOMAIN_HSA | HSATAP_DOMAIN_HIP, NULL, 0, on_call, data)) return 1;
    return api->start_context(context) != 0;
}

const hsatap_plugin_t* hsatap_configure(uint32_t version) {
    static const hsatap_plugin_t plugin = {sizeof plugin, HSATAP_API_VERSION, initialize, NULL, NULL};
    (void)version;
    return &plugin;
}
