// usage: sdk_stand_in 6|7. Does for a tool in ROCP_TOOL_LIBRARIES what rocprofiler-sdk does, with
// the layouts of that version. HSA's table is the real runtime's: this program is its OnLoad tool.
// flags: -rdynamic -DAMD_INTERNAL_BUILD -I/usr/include/hsa
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>

#include <hip/amd_detail/hip_api_trace.hpp>

#include "kernels.h"

using OnTable = void (*)(int kind, uint64_t version, uint64_t instance, void** tables, uint64_t count, void* data);

enum { HSA_TABLE = 1, HIP_TABLE = 2, ROCTX_TABLE = 8 };

static OnTable on_table;
static void* tool_data;
static int wanted;

static void offer(int kind, void* table) {
    if (wanted & kind) on_table(kind, HIP_VERSION_MAJOR * 10000, 0, &table, 1, tool_data);
}

extern "C" {
int rocprofiler_at_intercept_table_registration(OnTable callback, int kinds, void* data) {
    on_table = callback;
    wanted = kinds;
    tool_data = data;
    return 0;
}

extern const uint32_t HSA_AMD_TOOL_PRIORITY = 25;
bool OnLoad(void* root, uint64_t, uint64_t, const char* const*) {
    offer(HSA_TABLE, root);
    return true;
}
}

struct Client6 {
    const char* name;
    uint32_t handle;
};

struct Client7 {
    size_t size;
    Client6 rest;
};

struct Configuration {
    size_t size;
    int (*initialize)(void* finalize, void* data);
    void (*finalize)(void* data);
    void* data;
};

int main(int, char** argv) {
    void* tool = dlopen(std::getenv("ROCP_TOOL_LIBRARIES"), RTLD_NOW);
    using Configure = Configuration* (*)(uint32_t version, const char* text, uint32_t priority, void* client);
    auto configure = reinterpret_cast<Configure>(dlsym(tool, "rocprofiler_configure"));
    Client7 client = {sizeof client, {nullptr, 77}};
    bool is_rocm_7 = argv[1][0] == '7';
    Configuration* result =
        is_rocm_7 ? configure(10000, "1.0.0", 0, &client) : configure(600, "0.6.0", 0, &client.rest);
    int status = result->initialize(nullptr, result->data);
    std::printf("%s %u %zu %zu %d\n", client.rest.name, client.rest.handle, client.size, result->size, status);

    static HipDispatchTable hip = {sizeof hip};
    hip.hipMalloc_fn = hipMalloc;
    hip.hipLaunchKernel_fn = hipLaunchKernel;
    hip.hipDeviceSynchronize_fn = hipDeviceSynchronize;
    hip.hipApiName_fn = hipApiName;
    hip.hipGetDevicePropertiesR0600_fn = hipGetDevicePropertiesR0600;
    offer(HIP_TABLE, &hip);
    struct {
        size_t size;
        void (*mark)(const char*);
    } roctx = {sizeof roctx, [](const char*) {}};
    offer(ROCTX_TABLE, &roctx);

    void* memory;
    hipDeviceProp_t properties;
    HIP(hip.hipMalloc_fn(&memory, 777));
    HIP(hip.hipGetDevicePropertiesR0600_fn(&properties, 0));
    HIP(hip.hipLaunchKernel_fn(empty_function(), dim3(1), dim3(64), nullptr, 0, nullptr));
    HIP(hip.hipDeviceSynchronize_fn());
    roctx.mark("through the table");
    result->finalize(result->data);
}
