
// D = alpha op(A) op(B) + beta C, with the arguments that rocBLAS gives a source kernel.

template <class K, class Out, class Scalar>
DEVICE void gemm(Out* d, const Out* c, const typename K::A* a, const typename K::B* b, Scalar alpha,
                 Scalar beta, u32 ldd, u32 ldc, u32 lda, u32 ldb, u32 m, u32 n, u32 k) {
    const OperandA<K> left = {a, lda, __builtin_amdgcn_workgroup_id_x() * K::MT0, m};
    const OperandB<K> right = {b, ldb, __builtin_amdgcn_workgroup_id_y() * K::MT1, n};
    multiply<K>(left, right, k, [&](u32 row, u32 column, Scalar sum) {
        Scalar value = alpha * sum;
        // With beta 0, C may hold anything, NaNs included.
        if (beta != Scalar{}) value += beta * converted<Scalar>(c[u64(column) * ldc + row]);
        d[u64(column) * ldd + row] = converted<Out>(value);
    });
}

#define SCALARS_AND_SIZES(K)                                                                  \
    K::Scalar alpha, K::Scalar beta, u32 ldd, u32 stride_d, u32 ldc, u32 stride_c, u32 lda,   \
        u32 stride_a, u32 ldb, u32 stride_b, u32 m, u32 n, u32 batches, u32 k

#define STRIDED_GEMM(NAME, K)                                                                  \
    KERNEL(NAME, K::THREADS)                                                                   \
    (K::Out * d, const K::Out* c, const K::A* a, const K::B* b, SCALARS_AND_SIZES(K)) {        \
        const u64 z = __builtin_amdgcn_workgroup_id_z();                                       \
        gemm<K>(d + z * stride_d, c + z * stride_c, a + z * stride_a, b + z * stride_b, alpha, \
                beta, ldd, ldc, lda, ldb, m, n, k);                                            \
    }

// With beta or K 0, the arrays that are not needed may be null.
#define POINTER_ARRAY_GEMM(NAME, K)                                                            \
    KERNEL(NAME, K::THREADS)                                                                   \
    (K::Out* const* d, const K::Out* const* c, const K::A* const* a, const K::B* const* b,     \
     u64 offset_d, u64 offset_c, u64 offset_a, u64 offset_b, SCALARS_AND_SIZES(K)) {           \
        const u64 z = __builtin_amdgcn_workgroup_id_z();                                       \
        gemm<K>(d[z] + offset_d, beta != K::Scalar{} ? c[z] + offset_c : nullptr,              \
                k ? a[z] + offset_a : nullptr, k ? b[z] + offset_b : nullptr, alpha, beta, ldd, \
                ldc, lda, ldb, m, n, k);                                                       \
    }
