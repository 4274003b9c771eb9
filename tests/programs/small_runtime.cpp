// usage: small_runtime longer|newer. Offers the tracer HSA tables from the future: with more slots
// than it knows, or of a major version that it does not.
// flags: -DAMD_INTERNAL_BUILD -I/usr/include/hsa
#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>

#include <algorithm>
#include <cstdio>
#include <string>

using Function = hsa_status_t (*)();

// The newest runtime has 94.
constexpr size_t AMD_SLOTS = 200;
constexpr size_t CORE_SLOTS = (sizeof(CoreApiTable) - sizeof(ApiTableVersion)) / sizeof(Function);

static hsa_status_t refuse() { return HSA_STATUS_ERROR; }

template <size_t SLOTS>
struct Table {
    ApiTableVersion version;
    Function slots[SLOTS];

    explicit Table(uint32_t major) : version{major, sizeof *this, 0, 0} { std::fill_n(slots, SLOTS, refuse); }
};

int main(int, char** argv) {
    bool is_newer = argv[1] == std::string("newer");
    static Table<CORE_SLOTS> core(HSA_CORE_API_TABLE_MAJOR_VERSION);
    static Table<AMD_SLOTS> amd(is_newer ? 40 : HSA_AMD_EXT_API_TABLE_MAJOR_VERSION);
    static HsaApiTable root;
    root.version = {HSA_API_TABLE_MAJOR_VERSION, sizeof root, 0, 0};
    root.core_ = reinterpret_cast<CoreApiTable*>(&core);
    root.amd_ext_ = reinterpret_cast<AmdExtTable*>(&amd);
    root.core_->hsa_signal_add_relaxed_fn = [](hsa_signal_t, hsa_signal_value_t value) {
        std::printf("the runtime got %ld\n", value);
    };

    using OnLoad = bool (*)(HsaApiTable*, uint64_t, uint64_t, void*);
    reinterpret_cast<OnLoad>(dlsym(RTLD_DEFAULT, "OnLoad"))(&root, 3, 0, nullptr);
    std::fputs("the program goes on\n", stderr);

    root.core_->hsa_signal_add_relaxed_fn({1}, 42);
    long untouched = std::count(amd.slots, amd.slots + AMD_SLOTS, refuse);
    std::printf("%ld slots are untouched\n", untouched);
}
