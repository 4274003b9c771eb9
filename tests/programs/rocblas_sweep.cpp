// Runs each problem with rocBLAS, and prints its status.
// flags: -lrocblas
#include <rocblas/rocblas.h>

#include <map>

#include "problems.h"

int main() {
    std::map<std::string, rocblas_datatype> types = {
        {"f16", rocblas_datatype_f16_r}, {"bf16", rocblas_datatype_bf16_r}, {"f32", rocblas_datatype_f32_r}, {"f64", rocblas_datatype_f64_r},
        {"f32_c", rocblas_datatype_f32_c}, {"f64_c", rocblas_datatype_f64_c}, {"i8", rocblas_datatype_i8_r}, {"i32", rocblas_datatype_i32_r}};
    std::map<char, rocblas_operation> operations = {
        {'N', rocblas_operation_none}, {'T', rocblas_operation_transpose}, {'C', rocblas_operation_conjugate_transpose}};
    rocblas_handle handle;
    if (rocblas_create_handle(&handle) != rocblas_status_success) return 2;
    char *a = device_memory(4096), *b = device_memory(4096), *c = device_memory(4096), *other = device_memory(4096);
    for (Problem p; p.read();) {
        auto alpha = p.scalar(p.alpha), beta = p.scalar(p.beta);
        auto in = types[p.a_type], out = types[p.d_type], compute = types[p.compute_type];
        auto op_a = operations[p.trans_a], op_b = operations[p.trans_b];
        char* d = p.ldc == p.ldd ? c : other;
        rocblas_status status = p.form == "pointers"
            ? rocblas_gemm_batched_ex(handle, op_a, op_b, p.m, p.n, p.k, &alpha, a, in, p.lda, b, in, p.ldb, &beta, c, out, p.ldc,
                                      d, out, p.ldd, p.batch, compute, rocblas_gemm_algo_standard, 0, 0)
            : rocblas_gemm_strided_batched_ex(handle, op_a, op_b, p.m, p.n, p.k, &alpha, a, in, p.lda, p.stride_a(), b, in, p.ldb, p.stride_b(), &beta,
                                              c, out, p.ldc, long(p.ldc) * p.n, d, out, p.ldd, long(p.ldd) * p.n, p.batch, compute, rocblas_gemm_algo_standard, 0, 0);
        std::printf("%d\n", status);
    }
    return hipDeviceSynchronize();
}
