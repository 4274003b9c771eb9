// Sums each kernel's GPU time from a buffer, and prints the sums at exit.
//   hsatap headers include
//   g++ -std=c++17 -shared -fPIC -Iinclude kernel_timer.cpp -o kernel_timer.so
//   hsatap record --no-trace --plugin ./kernel_timer.so -- ./program
// flags: -shared -fPIC
#include <hsatap.h>

#include <cstdio>
#include <map>
#include <string>

namespace {

struct Total {
    unsigned long launches, nanoseconds;
};

const hsatap_api_t* hsatap;
hsatap_buffer_t* buffer;
// One thread delivers all batches, and `finalize` comes after the last, so this needs no lock.
std::map<std::string, Total> totals;

void on_batch(const hsatap_record_t* const* records, size_t count, uint64_t, void*) {
    for (size_t i = 0; i < count; i++) {
        const char* name = hsatap->kernel_name(records[i]->kernel_id);
        Total& total = totals[name ? name : "(unknown)"];
        total.launches++;
        total.nanoseconds += records[i]->end_ns - records[i]->start_ns;
    }
}

int initialize(const hsatap_api_t* api, void*) {
    hsatap = api;
    hsatap_context_t* context = api->create_context();
    const size_t capacity = 1 << 16;
    int status = api->add_buffer(context, HSATAP_DOMAIN_DISPATCH, nullptr, 0, capacity, on_batch,
                                 nullptr, &buffer);
    if (status != HSATAP_OK) return status;
    return api->start_context(context);
}

void finalize(void*) {
    for (const auto& [name, total] : totals)
        std::fprintf(stderr, "%lu launches, %.0f us: %s\n", total.launches, total.nanoseconds / 1e3,
                     name.c_str());
    const unsigned long dropped = hsatap->dropped_records(buffer);
    if (dropped > 0) std::fprintf(stderr, "%lu launches were dropped\n", dropped);
}

}  // namespace

const hsatap_plugin_t* hsatap_configure(uint32_t) {
    static const hsatap_plugin_t plugin = {sizeof plugin, HSATAP_API_VERSION, initialize, finalize,
                                           nullptr};
    return &plugin;
}
