// Prints every HIP call as it returns, with how long it took.
//   hsatap headers include
//   gcc -shared -fPIC -Iinclude call_printer.c -o call_printer.so
//   hsatap record --no-trace --plugin ./call_printer.so -- ./program
// flags: -shared -fPIC
#include <hsatap.h>
#include <inttypes.h>
#include <stdio.h>

static const hsatap_api_t* hsatap;

static void on_call(const hsatap_call_t* call, void* data) {
    (void)data;
    if (call->phase == HSATAP_PHASE_ENTER) {
        // The word is this callback's own, and lasts until the same call's exit.
        *call->word = hsatap->now_ns();
        return;
    }
    uint64_t took = hsatap->now_ns() - *call->word;
    char text[1024];
    hsatap->format_call(call, text, sizeof text);
    fprintf(stderr, "%10" PRIu64 " ns  %s\n", took, text);
}

static int initialize(const hsatap_api_t* api, void* data) {
    hsatap = api;
    hsatap_context_t* context = api->create_context();
    // An empty list of functions means all of them.
    int status = api->add_call_callback(context, HSATAP_DOMAIN_HIP, NULL, 0, on_call, data);
    if (status != HSATAP_OK) return status;
    return api->start_context(context);
}

const hsatap_plugin_t* hsatap_configure(uint32_t api_version) {
    static const hsatap_plugin_t plugin = {sizeof plugin, HSATAP_API_VERSION, initialize, NULL,
                                           NULL};
    (void)api_version;
    return &plugin;
}
