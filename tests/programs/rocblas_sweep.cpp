// Runs each problem with rocBLAS, and prints its status.
// flags: -lrocblas
#include <rocblas/rocblas.h>

#include <map>

#include "problems.h"

const std::map<std::string, rocblas_datatype> types = {
    {"f16", rocblas_datatype_f16_r},   {"bf16", rocblas_datatype_bf16_r},
    {"f32", rocblas_datatype_f32_r},   {"f64", rocblas_datatype_f64_r},
    {"f32_c", rocblas_datatype_f32_c}, {"f64_c", rocblas_datatype_f64_c},
    {"i8", rocblas_datatype_i8_r},     {"i32", rocblas_datatype_i32_r},
};
const std::map<char, rocblas_operation> operations = {
    {'N', rocblas_operation_none},
    {'T', rocblas_operation_transpose},
    {'C', rocblas_operation_conjugate_transpose},
};

rocblas_status run(rocblas_handle handle, const Problem& p, const Addresses& at) {
    const Scalar alpha = p.scalar(p.alpha);
    const Scalar beta = p.scalar(p.beta);
    const rocblas_datatype in = types.at(p.a_type);
    const rocblas_datatype out = types.at(p.d_type);
    const rocblas_datatype compute = types.at(p.compute_type);
    const rocblas_operation op_a = operations.at(p.trans_a);
    const rocblas_operation op_b = operations.at(p.trans_b);

    if (p.form == "pointers") {
        return rocblas_gemm_batched_ex(handle, op_a, op_b, p.m, p.n, p.k, &alpha, at.a, in, p.lda,
                                       at.b, in, p.ldb, &beta, at.c, out, p.ldc, at.d(p), out,
                                       p.ldd, p.batch, compute, rocblas_gemm_algo_standard, 0, 0);
    }
    return rocblas_gemm_strided_batched_ex(
        handle, op_a, op_b, p.m, p.n, p.k, &alpha, at.a, in, p.lda, p.stride_a(), at.b, in, p.ldb,
        p.stride_b(), &beta, at.c, out, p.ldc, p.stride_c(), at.d(p), out, p.ldd, p.stride_d(),
        p.batch, compute, rocblas_gemm_algo_standard, 0, 0);
}

int main() {
    rocblas_handle handle;
    if (rocblas_create_handle(&handle) != rocblas_status_success) return 2;
    const Addresses addresses;

    Problem problem;
    while (problem.read()) std::printf("%d\n", run(handle, problem, addresses));
    return hipDeviceSynchronize();
}
