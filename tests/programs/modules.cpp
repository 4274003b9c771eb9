// Loads each code object that it is given, and launches its kernel `work` five times.
#include "kernels.h"

int main(int argc, char** argv) {
    char* out;
    HIP(hipMalloc(&out, 1));
    void* arguments[] = {&out};
    for (int file = 1; file < argc; file++) {
        hipModule_t module;
        hipFunction_t work;
        HIP(hipModuleLoad(&module, argv[file]));
        HIP(hipModuleGetFunction(&work, module, "work"));
        for (int i = 0; i < 5; i++) {
            HIP(hipModuleLaunchKernel(work, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
        }
        HIP(hipDeviceSynchronize());
        HIP(hipModuleUnload(module));
    }
}
