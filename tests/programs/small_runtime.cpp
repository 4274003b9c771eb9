// usage: small_runtime register|longer|newer [TOOL]. Offers tables of the real layout, as AMD's
// builds do, or tables from the future.
// flags: -DAMD_INTERNAL_BUILD -I/usr/include/hsa -rdynamic -lrocprofiler-register
#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>
#include <rocprofiler-register/rocprofiler-register.h>

#include <cstdio>
#include <cstring>
#include <string>

ROCPROFILER_REGISTER_DEFINE_IMPORT(hsa, 11800)

// With these two, rocprofiler-register takes the program for a tool and its SDK.
extern "C" void* rocprofiler_configure(uint32_t, const char*, uint32_t, void*) { return nullptr; }
extern "C" int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void**, uint64_t) {
    return std::printf("the SDK got the %s table\n", name), 0;
}

static hsa_status_t refuse() { return HSA_STATUS_ERROR; }

template <class Table>
struct Longer {
    Table table;
    void* more[3];

    Longer(uint32_t major, int extra) {
        for (void** slot = reinterpret_cast<void**>(&table) + 2; slot < more + 3; slot++) *slot = reinterpret_cast<void*>(refuse);
        table.version = {major, static_cast<uint32_t>(sizeof table + 8 * extra), 0, 0};
    }
};

int main(int, char** argv) {
    std::string how = argv[1];
    static Longer<CoreApiTable> core(HSA_CORE_API_TABLE_MAJOR_VERSION, 0);
    static Longer<AmdExtTable> amd(how == "newer" ? 40 : HSA_AMD_EXT_API_TABLE_MAJOR_VERSION, how == "longer" ? 3 : 0);
    static HsaApiTable root;
    root.version = {HSA_API_TABLE_MAJOR_VERSION, sizeof root, 0, 0};
    root.core_ = &core.table, root.amd_ext_ = &amd.table;
    core.table.hsa_signal_add_relaxed_fn = [](hsa_signal_t, hsa_signal_value_t value) { std::printf("the runtime got %ld\n", value); };
    if (how == "register") {
        void* tables[] = {&root};
        rocprofiler_register_library_indentifier_t id;
        std::printf("status %d\n", rocprofiler_register_library_api_table("hsa", ROCPROFILER_REGISTER_IMPORT_FUNC(hsa), 11800, tables, 1, &id));
    } else {
        reinterpret_cast<bool (*)(HsaApiTable*, uint64_t, uint64_t, void*)>(dlsym(RTLD_DEFAULT, "OnLoad"))(&root, 3, 0, nullptr);
    }
    core.table.hsa_signal_add_relaxed_fn({1}, 42);
    std::printf("untouched %d %d\n", amd.more[0] == reinterpret_cast<void*>(refuse),
                reinterpret_cast<void*>(amd.table.hsa_amd_memory_fill_fn) == reinterpret_cast<void*>(refuse));
}
