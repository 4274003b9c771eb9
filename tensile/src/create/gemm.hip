// A tiled GEMM: D = alpha op(A) op(B) + beta C, on column-major matrices of any size.
// It includes nothing, so that it compiles quickly and with any version of HIP.

#define DEVICE __attribute__((device, always_inline)) inline

using u32 = unsigned;
using u64 = unsigned long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

struct bf16 {
    unsigned short bits;

    DEVICE explicit operator f32() const { return __builtin_bit_cast(f32, u32(bits) << 16); }
};

// Converts to the nearest value, and in a tie to the even one.
template <class To, class From>
DEVICE To rounded(From value) {
    if constexpr (__is_same(To, bf16)) {
        const u32 bits = __builtin_bit_cast(u32, value);
        // A NaN gets a high bit of its fraction set, so that it does not become an infinity.
        const bool is_nan = value != value;
        const u32 adjusted = is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
        return {static_cast<unsigned short>(adjusted >> 16)};
    } else {
        return static_cast<To>(value);
    }
}

// Copies ACROSS x DEPTH elements of an operand to LDS, with zeroes past its edges. Neighbouring
// threads read neighbouring elements, whichever way it is stored.
template <bool K_IS_CONTIGUOUS, u32 ACROSS, u32 DEPTH, u32 THREADS, class In>
DEVICE void stage(In* tile, const In* matrix, u32 leading, u32 first, u32 size, u32 first_k,
                  u32 size_k) {
#pragma nounroll
    for (u32 place = __builtin_amdgcn_workitem_id_x(); place < ACROSS * DEPTH; place += THREADS) {
        u32 i = K_IS_CONTIGUOUS ? place / DEPTH : place % ACROSS;
        u32 k = K_IS_CONTIGUOUS ? place % DEPTH : place / ACROSS;
        u64 offset = K_IS_CONTIGUOUS ? u64(first + i) * leading + first_k + k
                                     : u64(first_k + k) * leading + first + i;
        In value = {};
        if (first + i < size && first_k + k < size_k) value = matrix[offset];
        tile[k * ACROSS + i] = value;
    }
}

DEVICE void wait_for_workgroup() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A workgroup of ROWS x COLUMNS threads makes one tile of MT0 x MT1.
template <bool TRANS_A, bool TRANS_B, u32 MT0, u32 MT1, u32 DEPTH, u32 ROWS, u32 COLUMNS, class In,
          class Out, class Sum>
DEVICE void gemm(Out* d, const Out* c, const In* a, const In* b, Sum alpha, Sum beta, u32 ldd,
                 u32 ldc, u32 lda, u32 ldb, u32 m, u32 n, u32 k) {
    // Each thread has TT0 x TT1 sums, which lie ROWS and COLUMNS apart in the tile.
    constexpr u32 TT0 = (MT0 + ROWS - 1) / ROWS;
    constexpr u32 TT1 = (MT1 + COLUMNS - 1) / COLUMNS;
    __attribute__((shared)) In tile_a[MT0 * DEPTH], tile_b[MT1 * DEPTH];
    const u32 row = __builtin_amdgcn_workitem_id_x() % ROWS;
    const u32 column = __builtin_amdgcn_workitem_id_x() / ROWS;
    const u32 first_m = __builtin_amdgcn_workgroup_id_x() * MT0;
    const u32 first_n = __builtin_amdgcn_workgroup_id_y() * MT1;

    Sum sums[TT1][TT0] = {};
    for (u32 first_k = 0; first_k < k; first_k += DEPTH) {
        stage<TRANS_A, MT0, DEPTH, ROWS * COLUMNS>(tile_a, a, lda, first_m, m, first_k, k);
        stage<!TRANS_B, MT1, DEPTH, ROWS * COLUMNS>(tile_b, b, ldb, first_n, n, first_k, k);
        wait_for_workgroup();
#pragma nounroll
        for (u32 step = 0; step < DEPTH; step++) {
#pragma unroll
            for (u32 j = 0; j < TT1; j++)
#pragma unroll
                for (u32 i = 0; i < TT0; i++)
                    if (row + i * ROWS < MT0 && column + j * COLUMNS < MT1)
                        sums[j][i] += Sum(tile_a[step * MT0 + row + i * ROWS]) *
                                      Sum(tile_b[step * MT1 + column + j * COLUMNS]);
        }
        wait_for_workgroup();
    }

#pragma unroll
    for (u32 j = 0; j < TT1; j++)
#pragma unroll
        for (u32 i = 0; i < TT0; i++) {
            const u32 x = row + i * ROWS;
            const u32 y = column + j * COLUMNS;
            if (x >= MT0 || y >= MT1 || first_m + x >= m || first_n + y >= n) continue;
            // With beta 0, C may hold anything, NaNs included.
            Sum value = alpha * sums[j][i];
            if (beta != Sum(0)) value += beta * Sum(c[u64(first_n + y) * ldc + first_m + x]);
            d[u64(first_n + y) * ldd + first_m + x] = rounded<Out>(value);
        }
}

// The arguments are rocBLAS's for a source kernel.
#define KERNEL(NAME, THREADS) \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(THREADS, THREADS))) void NAME
#define SIZES                                                                                   \
    u32 ldd, u32 stride_d, u32 ldc, u32 stride_c, u32 lda, u32 stride_a, u32 ldb, u32 stride_b, \
        u32 m, u32 n, u32 batches, u32 k

#define STRIDED_GEMM(NAME, THREADS, In, Out, Sum, ...)                                            \
    KERNEL(NAME, THREADS)(Out * d, const Out* c, const In* a, const In* b, Sum alpha, Sum beta,   \
                          SIZES) {                                                                \
        __builtin_assume(__builtin_amdgcn_workitem_id_x() < THREADS);                             \
        const u64 z = __builtin_amdgcn_workgroup_id_z();                                          \
        gemm<__VA_ARGS__>(d + z * stride_d, c + z * stride_c, a + z * stride_a, b + z * stride_b, \
                          alpha, beta, ldd, ldc, lda, ldb, m, n, k);                              \
    }

// With beta or K 0, the arrays that are not needed may be null.
#define POINTER_ARRAY_GEMM(NAME, THREADS, In, Out, Sum, ...)                                   \
    KERNEL(NAME, THREADS)(Out* const* d, const Out* const* c, const In* const* a,              \
                          const In* const* b, u64 offset_d, u64 offset_c, u64 offset_a,        \
                          u64 offset_b, Sum alpha, Sum beta, SIZES) {                          \
        __builtin_assume(__builtin_amdgcn_workitem_id_x() < THREADS);                          \
        const u64 z = __builtin_amdgcn_workgroup_id_z();                                       \
        gemm<__VA_ARGS__>(d[z] + offset_d, beta != Sum(0) ? c[z] + offset_c : nullptr,         \
                          k ? a[z] + offset_a : nullptr, k ? b[z] + offset_b : nullptr, alpha, \
                          beta, ldd, ldc, lda, ldb, m, n, k);                                  \
    }
