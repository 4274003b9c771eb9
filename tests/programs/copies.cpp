// One copy or fill of each kind, each of its own size.
#include <vector>

#include "kernels.h"

int main() {
    std::vector<char> pageable(80 << 20);
    char *a, *b, *pinned;
    hipStream_t stream;
    HIP(hipMalloc(&a, 80 << 20));
    HIP(hipMalloc(&b, 8 << 20));
    HIP(hipHostMalloc(&pinned, 8 << 20));
    HIP(hipStreamCreate(&stream));
    HIP(hipMemcpy(a, pageable.data(), 70000001, hipMemcpyHostToDevice));
    HIP(hipMemcpy(pageable.data(), a, 2000002, hipMemcpyDeviceToHost));
    HIP(hipMemcpyAsync(a, pinned, 3000000, hipMemcpyHostToDevice, stream));
    HIP(hipMemcpyAsync(pinned, a, 4000000, hipMemcpyDefault, stream));
    HIP(hipMemcpyAsync(b, a, 500000, hipMemcpyDeviceToDevice, stream));
    HIP(hipMemcpyAsync(b + 1, a + 2, 600007, hipMemcpyDeviceToDevice, stream));
    HIP(hipMemsetAsync(a + 3, 1, 700001, stream));
    HIP(hipMemsetD32Async(a, 1, 200000, stream));
    HIP(hipMemcpy2DAsync(b, 1024, a, 2048, 900, 100, hipMemcpyDeviceToDevice, stream));
    HIP(hipMemcpy2DAsync(a, 2048, pinned, 1024, 1000, 100, hipMemcpyHostToDevice, stream));
    HIP(hipMemset2DAsync(a, 2048, 1, 1100, 100, stream));
    HIP(hipMemcpyAsync(pinned, a, 1200, hipMemcpyDeviceToHost, stream));
    HIP(hipStreamSynchronize(stream));
}
