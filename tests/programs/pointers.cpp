// usage: pointers CODE_OBJECT. Passes pointers that a tracer must not follow blindly.
#include <sys/mman.h>

#include <cstring>

#include "kernels.h"

int main(int, char** argv) {
    auto* page = static_cast<char*>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(page + 4096, 4096, PROT_NONE);
    char* name = std::strcpy(page + 4096 - sizeof "nothing", "nothing");
    hipModule_t module;
    hipFunction_t function;
    HIP(hipModuleLoad(&module, argv[1]));
    HIP(hipModuleGetFunction(&function, module, name));
    munmap(page, 8192);
    void* arguments[] = {&page};
    HIP(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
    HIP(hipDeviceSynchronize());
    std::printf("%d\n", hipMalloc(nullptr, 16));
    std::printf("%d\n", hipGetDeviceCount(nullptr));
    std::printf("%d\n", hipModuleGetFunction(nullptr, module, name));
    std::printf("%d\n", hipDeviceGetName(reinterpret_cast<char*>(16), 64, 1000));
    std::printf("%d\n", hipMemcpy3D(nullptr));
    std::printf("%d\n", hipGraphAddEmptyNode(nullptr, nullptr, reinterpret_cast<hipGraphNode_t*>(1ul << 60), 1ul << 40));
    std::printf("%d\n", hipFree(reinterpret_cast<void*>(0x1234)));
}
