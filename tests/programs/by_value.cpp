// Calls the functions whose signatures a generic thunk would get wrong.
#define HIP_API_PER_THREAD_DEFAULT_STREAM
#include "kernels.h"

int main() {
    hipPitchedPtr pitched;
    hipDeviceProp_t properties;
    hipChannelFormatDesc format = hipCreateChannelDesc(8, 16, 24, 32, hipChannelFormatKindFloat);
    HIP(hipGetDeviceProperties(&properties, 0));
    HIP(hipMalloc3D(&pitched, hipExtent{100, 20, 3}));
    HIP(hipMemset3D(pitched, 7, hipExtent{100, 20, 3}));
    HIP(hipLaunchKernel(empty_function(), dim3(2, 3, 4), dim3(5, 6, 7), nullptr, 0, nullptr));
    HIP(hipStreamSynchronize(nullptr));
    std::printf("%d %d %d %d %d %zu %s\n", format.x, format.y, format.z, format.w, format.f, pitched.pitch, properties.gcnArchName);
}
