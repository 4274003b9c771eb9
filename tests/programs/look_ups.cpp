// Looks one kernel up again and again, as a service may for each request, and launches it.
#include "kernels.h"

int main() {
    hipFunction_t function;
    for (int i = 0; i < 50000; i++) HIP(hipGetFuncBySymbol(&function, empty_function()));
    HIP(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr));
    HIP(hipDeviceSynchronize());
}
