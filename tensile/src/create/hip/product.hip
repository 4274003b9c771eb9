
// One tile of op(A) op(B), on column-major matrices of any size. The class K describes the kernel:
// a workgroup of ROWS x COLUMNS threads makes a tile of MT0 x MT1, in steps of DEPTH.

#define KERNEL(NAME, THREADS) \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(THREADS, THREADS))) void NAME

DEVICE u32 thread() { return __builtin_amdgcn_workitem_id_x(); }

DEVICE void wait_for_workgroup() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A or B. Its index that is not summed over goes up to `size`, and from `first` on in this tile.
template <class Stored, bool K_IS_CONTIGUOUS, bool IS_CONJUGATED>
struct Operand {
    const Stored* matrix;
    u32 leading;
    u32 first;
    u32 size;
    // What each element is multiplied by before it is rounded to a narrower type.
    f32 scale = 1;

    DEVICE Stored at(u32 i, u32 k) const {
        Stored value = matrix[K_IS_CONTIGUOUS ? u64(i) * leading + k : u64(k) * leading + i];
        if constexpr (IS_CONJUGATED) value.imaginary = -value.imaginary;
        return value;
    }

    // Copies ACROSS x DEPTH elements to LDS, with zeroes past the edges. Neighbouring threads read
    // neighbouring elements, whichever way the matrix is stored.
    template <class K, u32 ACROSS, class Factor>
    DEVICE void stage(Factor* tile, u32 first_k, u32 size_k) const {
#pragma nounroll
        for (u32 place = thread(); place < ACROSS * K::DEPTH; place += K::THREADS) {
            const u32 i = K_IS_CONTIGUOUS ? place / K::DEPTH : place % ACROSS;
            const u32 k = K_IS_CONTIGUOUS ? place % K::DEPTH : place / ACROSS;
            Factor value = {};
            if (first + i < size && first_k + k < size_k) {
                const Stored stored = at(first + i, first_k + k);
                if constexpr (sizeof(Factor) < sizeof(Stored)) {
                    value = converted<Factor>(converted<f32>(stored) * scale);
                } else {
                    value = converted<Factor>(stored);
                }
            }
            tile[k * ACROSS + i] = value;
        }
    }
};

template <class K>
using OperandA = Operand<typename K::A, K::TRANS_A != 'N', K::TRANS_A == 'C'>;
template <class K>
using OperandB = Operand<typename K::B, K::TRANS_B == 'N', K::TRANS_B == 'C'>;

// Calls finish(row, column, sum) for each element of the tile that lies within D.
template <class K, class Finish>
DEVICE void multiply(OperandA<K> a, OperandB<K> b, u32 k, Finish finish) {
    using Sum = typename K::Sum;
    // Each thread has TT0 x TT1 sums, which lie ROWS and COLUMNS apart in the tile.
    constexpr u32 TT0 = (K::MT0 + K::ROWS - 1) / K::ROWS;
    constexpr u32 TT1 = (K::MT1 + K::COLUMNS - 1) / K::COLUMNS;
    __attribute__((shared)) typename K::FactorA tile_a[K::MT0 * K::DEPTH];
    __attribute__((shared)) typename K::FactorB tile_b[K::MT1 * K::DEPTH];

    __builtin_assume(thread() < K::THREADS);
    const u32 row = thread() % K::ROWS;
    const u32 column = thread() / K::ROWS;

    Sum sums[TT1][TT0] = {};
    for (u32 first_k = 0; first_k < k; first_k += K::DEPTH) {
        a.template stage<K, K::MT0>(tile_a, first_k, k);
        b.template stage<K, K::MT1>(tile_b, first_k, k);
        wait_for_workgroup();
#pragma nounroll
        for (u32 step = 0; step < K::DEPTH; step++) {
            // A thread past the tile's edge repeats its last element, and that sum is never used.
            Sum from_a[TT0];
#pragma unroll
            for (u32 i = 0; i < TT0; i++) {
                const u32 x = clamped(row + i * K::ROWS, 0u, K::MT0 - 1);
                from_a[i] = converted<Sum>(tile_a[step * K::MT0 + x]);
            }
#pragma unroll
            for (u32 j = 0; j < TT1; j++) {
                const u32 y = clamped(column + j * K::COLUMNS, 0u, K::MT1 - 1);
                const Sum from_b = converted<Sum>(tile_b[step * K::MT1 + y]);
#pragma unroll
                for (u32 i = 0; i < TT0; i++) sums[j][i] += from_a[i] * from_b;
            }
        }
        wait_for_workgroup();
    }

    // Registers have no index. So that `finish` is compiled only once, the sums move up in turn.
#pragma nounroll
    for (u32 y = column; y < K::MT1 && b.first + y < b.size; y += K::COLUMNS) {
#pragma nounroll
        for (u32 x = row; x < K::MT0 && a.first + x < a.size; x += K::ROWS) {
            finish(a.first + x, b.first + y, sums[0][0]);
#pragma unroll
            for (u32 i = 1; i < TT0; i++) sums[0][i - 1] = sums[0][i];
        }
#pragma unroll
        for (u32 j = 1; j < TT1; j++) {
#pragma unroll
            for (u32 i = 0; i < TT0; i++) sums[j - 1][i] = sums[j][i];
        }
    }
}
