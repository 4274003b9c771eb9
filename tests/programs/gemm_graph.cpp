// Captures a GEMM in a graph and replays it three times. Then runs one whose alpha is 0.
// flags: -lrocblas
#include <rocblas/rocblas.h>

#include "problems.h"

// Both HIP and rocBLAS return 0 for success.
void check(int status) {
    if (status != 0) std::exit(2);
}

void gemm(rocblas_handle handle, void* data, int m, double alpha) {
    const rocblas_datatype type = rocblas_datatype_f64_r;
    const int n = 90;
    const int k = 80;
    const double beta = 0.5;
    check(rocblas_gemm_ex(handle, rocblas_operation_none, rocblas_operation_transpose, m, n, k,
                          &alpha, data, type, m, data, type, n, &beta, data, type, m, data, type, m,
                          type, rocblas_gemm_algo_standard, 0, 0));
}

int main() {
    void* data = device_memory(4096);
    rocblas_handle handle;
    hipStream_t stream;
    check(rocblas_create_handle(&handle));
    check(hipStreamCreate(&stream));
    check(rocblas_set_stream(handle, stream));
    gemm(handle, data, 100, 2);

    hipGraph_t graph;
    check(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    gemm(handle, data, 101, 2);
    check(hipStreamEndCapture(stream, &graph));

    hipGraphExec_t replay;
    check(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    for (int i = 0; i < 3; i++) check(hipGraphLaunch(replay, stream));

    gemm(handle, data, 102, 0);
    check(hipStreamSynchronize(stream));
}
