// usage: mistakes findings CODE_OBJECT OTHER_CODE_OBJECT | live | freed | target
#include "kernels.h"

static void findings(const char* first, const char* second) {
    float* leaked;
    float* freed;
    hipModule_t modules[2];
    hipFunction_t function;
    HIP(hipMalloc(&leaked, 3 << 20));
    HIP(hipMalloc(&freed, 4 << 20));
    HIP(hipModuleLoad(&modules[0], first));
    HIP(hipModuleLoad(&modules[1], second));
    // Looking for a kernel in each module in turn is no mistake. Never finding one is.
    for (hipModule_t module : modules) {
        (void)hipModuleGetFunction(&function, module, "another");
    }
    (void)hipModuleGetFunction(&function, modules[0], "square");
    launch_spill(reinterpret_cast<int*>(leaked), 1);
    (void)hipStreamQuery(nullptr);
    (void)hipSetDevice(77);
    HIP(hipFree(freed));
    launch_scale(freed + 4, 1, 1, nullptr);
    HIP(hipDeviceSynchronize());
    (void)hipMemset(freed, 0, 64);
}

int main(int, char** argv) {
    std::string how = argv[1];
    if (how == "findings") {
        findings(argv[2], argv[3]);
        return 0;
    }
    float* data;
    HIP(hipMalloc(&data, 4 << 20));
    launch_empty(nullptr);
    HIP(hipGetLastError());
    if (how == "freed") HIP(hipFree(data));
    launch_scale(data, 2.5f, 42, nullptr);
    launch_empty(nullptr);
    std::puts("ready");
    std::fflush(stdout);
    HIP(hipDeviceSynchronize());
}
