// Registers a fat binary in the form that ROCm 10 gives its libraries: it has no GPU code, and
// says which kpack archives have. A HIP from before kpack refuses it.
#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <cstdio>

extern "C" void* __hipRegisterFatBinary(const void* wrapper);

// MessagePack: a map of two entries, in which each string follows a byte with its length.
__attribute__((section(".rocm_kpack_ref"))) const char metadata[] =
    "\x82"
    "\xab"
    "kernel_name"
    "\xa8"
    "bin/demo"
    "\xb2"
    "kpack_search_paths"
    "\x91\xbe"
    "../.kpack/demo_@GFXARCH@.kpack";

struct Wrapper {
    char magic[4];
    uint32_t version;
    const void* metadata;
    uint64_t bundle;
};

__attribute__((section(".hipFatBinSegment"))) Wrapper wrapper = {
    {'H', 'I', 'P', 'K'}, 1, metadata, 0};

int main() {
    const bool is_registered = __hipRegisterFatBinary(&wrapper) != nullptr;
    std::puts(is_registered ? "registered" : "refused");
    return hipInit(0);
}
