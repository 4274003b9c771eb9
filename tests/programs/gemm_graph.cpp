// Captures a GEMM in a graph and replays it three times. Then runs one whose alpha is 0.
// flags: -lrocblas
#include <rocblas/rocblas.h>

#include "problems.h"

int main() {
    rocblas_handle handle;
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t replay;
    auto* data = reinterpret_cast<double*>(device_memory(4096));
    const auto gemm = [&](int m, double alpha) {
        const double beta = 0.5;
        return rocblas_gemm_ex(handle, rocblas_operation_none, rocblas_operation_transpose, m, 90, 80, &alpha, data, rocblas_datatype_f64_r, m,
                               data, rocblas_datatype_f64_r, 90, &beta, data, rocblas_datatype_f64_r, m, data, rocblas_datatype_f64_r, m,
                               rocblas_datatype_f64_r, rocblas_gemm_algo_standard, 0, 0);
    };
    return rocblas_create_handle(&handle) || hipStreamCreate(&stream) || rocblas_set_stream(handle, stream) || gemm(100, 2) ||
           hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed) || gemm(101, 2) || hipStreamEndCapture(stream, &graph) ||
           hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0) || hipGraphLaunch(replay, stream) || hipGraphLaunch(replay, stream) ||
           hipGraphLaunch(replay, stream) || gemm(102, 0) || hipStreamSynchronize(stream);
}
