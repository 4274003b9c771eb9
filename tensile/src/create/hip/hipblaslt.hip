
// A GEMM with its epilogue, with the arguments that hipBLASLt gives a TensileLite kernel. Each
// kernel has a class K::Arguments with the fields that it is passed, under TensileLite's names.

#define CONSTANT const __attribute__((address_space(4)))
#define PACKED __attribute__((packed, aligned(4)))

// How every launch's arguments begin.
struct Header {
    // The number of problems, and in the top two bits where they are.
    u32 gemm_info;
    u32 settings[3];
};

enum : u32 { INLINE = 0, LIBRARY_TABLE = 1, USER_TABLE = 2 };

// One problem. A program that builds the table of a grouped GEMM itself lays it out like this.
template <class Scalar>
struct PACKED Problem {
    u32 SizesFree0, SizesFree1, SizesFree2, SizesSum0;
    u64 D, C, A, B;
    u32 strideD0, strideD1, strideC0, strideC1, strideA0, strideA1, strideB0, strideB1;
    Scalar alpha;
    u32 after_alpha[4 - sizeof(Scalar) / 4];
    Scalar beta;
    u32 after_beta[4 - sizeof(Scalar) / 4];
    u64 AddressScaleA, AddressScaleB, AddressScaleC, AddressScaleD, AddressScaleAlphaVec;
    u64 bias;
    u32 biasType, StrideBias;
    u64 E;
    u32 StrideE0, StrideE1;
    f32 activationAlpha, activationBeta;
    u32 activationType;
};

template <class K>
using ProblemOf = Problem<typename K::Scalar>;

// Takes the fields that this kernel has, from its own arguments or from a program's record.
template <class K, class Record>
DEVICE ProblemOf<K> read_problem(CONSTANT Record* record) {
    ProblemOf<K> problem = {};
#define TAKE(FIELD) problem.FIELD = record->FIELD
    TAKE(SizesFree0), TAKE(SizesFree1), TAKE(SizesFree2), TAKE(SizesSum0);
    TAKE(D), TAKE(C), TAKE(A), TAKE(B), TAKE(alpha), TAKE(beta);
    TAKE(strideD0), TAKE(strideD1), TAKE(strideC0), TAKE(strideC1);
    TAKE(strideA0), TAKE(strideA1), TAKE(strideB0), TAKE(strideB1);
    if constexpr (K::SCALES_INPUTS) TAKE(AddressScaleA), TAKE(AddressScaleB);
    if constexpr (K::SCALES_OUTPUTS) TAKE(AddressScaleC), TAKE(AddressScaleD);
    if constexpr (K::HAS_ALPHA_VECTOR) TAKE(AddressScaleAlphaVec);
    if constexpr (K::HAS_BIAS) TAKE(bias);
    if constexpr (K::HAS_BIAS && K::SUMMED != 'D') TAKE(biasType), TAKE(StrideBias);
    if constexpr (K::HAS_AUX) TAKE(E), TAKE(StrideE0), TAKE(StrideE1);
    if constexpr (K::HAS_ACTIVATION) {
        TAKE(activationAlpha), TAKE(activationBeta), TAKE(activationType);
    }
#undef TAKE
    return problem;
}

// Makes one tile, and gives the largest magnitude that this thread had before D's scale.
template <class K>
DEVICE f32 make_tile(const ProblemOf<K>& p, u32 first_m, u32 first_n, u64 batch) {
    using Scalar = typename K::Scalar;
    using Out = typename K::Out;
    const u32 m = p.SizesFree0;
    const u32 n = p.SizesFree1;
    const u32 k = p.SizesSum0;
    const auto* a = reinterpret_cast<typename K::A*>(p.A) + batch * p.strideA1;
    const auto* b = reinterpret_cast<typename K::B*>(p.B) + batch * p.strideB1;
    const Out* c = reinterpret_cast<Out*>(p.C) + batch * p.strideC1;
    Out* d = reinterpret_cast<Out*>(p.D) + batch * p.strideD1;
    auto* aux = reinterpret_cast<typename K::Aux*>(p.E) + batch * p.StrideE1;
    const u64 bias_offset = batch * p.StrideBias;

    // An input that is rounded to a narrower type is scaled before that, to fit its range.
    constexpr bool A_IS_NARROWED = sizeof(typename K::FactorA) < sizeof *a && !K::SCALES_BY_VECTOR;
    constexpr bool B_IS_NARROWED = sizeof(typename K::FactorB) < sizeof *b && !K::SCALES_BY_VECTOR;
    OperandA<K> left = {a, p.strideA0, first_m, m};
    OperandB<K> right = {b, p.strideB0, first_n, n};
    if (A_IS_NARROWED) left.scale = read_scale<Scalar>(p.AddressScaleA);
    if (B_IS_NARROWED) right.scale = read_scale<Scalar>(p.AddressScaleB);

    if (K::SUMMED == 'A' && p.bias && first_n == 0) {
        sum_operand<K, K::MT0>(left, k, p.bias, p.biasType, bias_offset);
    }
    if (K::SUMMED == 'B' && p.bias && first_m == 0) {
        sum_operand<K, K::MT1>(right, k, p.bias, p.biasType, bias_offset);
    }

    f32 largest = 0;
    // With alpha 0, A and B may be null.
    const u32 length = p.alpha == 0 ? 0 : k;
    multiply<K>(left, right, length, [&](u32 row, u32 column, typename K::Sum sum) {
        Scalar factor = p.alpha * read_scale<Scalar>(p.AddressScaleAlphaVec, row);
        if (!A_IS_NARROWED) {
            factor *= read_scale<Scalar>(p.AddressScaleA, K::SCALES_BY_VECTOR ? row : 0);
        }
        if (!B_IS_NARROWED) {
            factor *= read_scale<Scalar>(p.AddressScaleB, K::SCALES_BY_VECTOR ? column : 0);
        }
        Scalar value = factor * Scalar(sum);
        // With beta 0, C may hold anything, NaNs included.
        if (p.beta != 0) {
            const Scalar old = converted<Scalar>(c[u64(column) * p.strideC0 + row]);
            value += p.beta * read_scale<Scalar>(p.AddressScaleC) * old;
        }

        const u64 in_aux = u64(column) * p.StrideE0 + row;
        if constexpr (K::IS_GRADIENT) {
            if (p.activationType == DGELU) value *= gelu_slope(converted<f32>(aux[in_aux]));
        } else {
            if (p.bias) value += read_bias<Scalar>(p.bias, p.biasType, bias_offset + row);
            if (p.E) aux[in_aux] = converted<typename K::Aux>(value);
            value = activated<Scalar>(value, p.activationType, p.activationAlpha, p.activationBeta);
        }

        largest = __builtin_fmaxf(largest, __builtin_fabsf(value));
        value *= read_scale<Scalar>(p.AddressScaleD);
        d[u64(column) * p.strideD0 + row] = converted<Out>(value);
        if (K::SUMMED == 'D' && p.bias) {
            reinterpret_cast<f32*>(p.bias)[(batch * n + column) * m + row] = value;
        }
    });
    return largest;
}

// Finds the problem and the tile of this workgroup, and makes that tile.
template <class K>
DEVICE void gemm() {
    using Arguments = typename K::Arguments;
    const u64 header = reinterpret_cast<u64>(__builtin_amdgcn_kernarg_segment_ptr());
    const u32 gemm_info = reinterpret_cast<CONSTANT Header*>(header)->gemm_info;
    const u32 place = gemm_info >> 30;
    const u32 count = place == INLINE ? 1 : gemm_info & 0x3fffffff;

    u64 records = header + sizeof(Header);
    if (place != INLINE) records = *reinterpret_cast<CONSTANT u64*>(records);
    // The library's table starts with a word for each problem.
    if (place == LIBRARY_TABLE) records += count * sizeof(u32);

    u32 tile = __builtin_amdgcn_workgroup_id_x();
    for (u32 index = 0; index < count; index++) {
        const auto* of_user = reinterpret_cast<CONSTANT ProblemOf<K>*>(records) + index;
        const auto* own = reinterpret_cast<CONSTANT Arguments*>(records) + index;
        const ProblemOf<K> problem =
            place == USER_TABLE ? read_problem<K>(of_user) : read_problem<K>(own);
        const u32 down = (problem.SizesFree0 + K::MT0 - 1) / K::MT0;
        const u32 across = (problem.SizesFree1 + K::MT1 - 1) / K::MT1;
        const u32 tiles = down * across * problem.SizesFree2;

        // The grid has one dimension, except for single problems on some GPUs.
        tile += down * __builtin_amdgcn_workgroup_id_y();
        tile += down * across * __builtin_amdgcn_workgroup_id_z();
        if (tile >= tiles) {
            tile -= tiles;
            continue;
        }
        const u32 first_m = tile % down * K::MT0;
        const u32 first_n = tile / down % across * K::MT1;
        const f32 largest = make_tile<K>(problem, first_m, first_n, tile / down / across);
        if constexpr (K::HAS_AMAX) {
            f32* result = reinterpret_cast<f32*>(own->AddrAmaxOut);
            if (result) write_largest(largest, result, reinterpret_cast<u32*>(own->AmaxSync), tiles);
        }
        return;
    }
}
