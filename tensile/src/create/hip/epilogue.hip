
// The parts of what hipBLASLt has a kernel do besides the product.

// TensileLite's numbers for the types that a bias can have.
enum : u32 { F16_BIAS = 4, BF16_BIAS = 7 };

// Its numbers for activations, as of ROCm 7.2.
enum : u32 { GELU = 3, RELU = 5, DGELU = 8, SILU = 10, CLAMP = 12 };

// A bias that is neither of the two short types has the type of the scalars.
template <class Scalar>
DEVICE Scalar read_bias(u64 address, u32 type, u64 index) {
    if (type == F16_BIAS) return converted<Scalar>(reinterpret_cast<f16*>(address)[index]);
    if (type == BF16_BIAS) return converted<Scalar>(reinterpret_cast<bf16*>(address)[index]);
    return reinterpret_cast<Scalar*>(address)[index];
}

DEVICE void write_bias(u64 address, u32 type, u64 index, f32 value) {
    if (type == F16_BIAS) {
        reinterpret_cast<f16*>(address)[index] = converted<f16>(value);
    } else if (type == BF16_BIAS) {
        reinterpret_cast<bf16*>(address)[index] = converted<bf16>(value);
    } else {
        reinterpret_cast<f32*>(address)[index] = value;
    }
}

// A scale that was not given is 1.
template <class Scalar>
DEVICE Scalar read_scale(u64 address, u32 index = 0) {
    return address ? reinterpret_cast<Scalar*>(address)[index] : Scalar(1);
}

DEVICE f32 sigmoid(f32 x) {
    constexpr f32 LOG2_E = 1.44269504f;
    return 1 / (1 + __builtin_exp2f(-x * LOG2_E));
}

// GELU is approximated by x sigmoid(LINEAR x + CUBIC x^3), which is the usual form with tanh.
constexpr f32 GELU_LINEAR = 2 * 0.79788456f;
constexpr f32 GELU_CUBIC = GELU_LINEAR * 0.044715f;

DEVICE f32 gelu_gate(f32 x) { return sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x)); }

DEVICE f32 gelu_slope(f32 x) {
    const f32 gate = gelu_gate(x);
    return gate + x * gate * (1 - gate) * (GELU_LINEAR + 3 * GELU_CUBIC * x * x);
}

template <class Scalar>
DEVICE Scalar activated(Scalar value, u32 activation, Scalar least, Scalar most) {
    const f32 x = value;
    if (activation == RELU) return value > 0 ? value : 0;
    if (activation == CLAMP) return clamped(value, least, most);
    if (activation == GELU) return converted<Scalar>(x * gelu_gate(x));
    if (activation == SILU) return converted<Scalar>(x * sigmoid(x));
    return value;
}

// The gradient of a bias that comes from A or B: the sums over K of one tile's part of it.
template <class K, u32 ACROSS, class Matrix>
DEVICE void sum_operand(Matrix operand, u32 k, u64 bias, u32 type, u64 offset) {
    for (u32 i = thread(); i < ACROSS && operand.first + i < operand.size; i += K::THREADS) {
        f32 sum = 0;
#pragma nounroll
        for (u32 step = 0; step < k; step++) {
            sum += converted<f32>(operand.at(operand.first + i, step));
        }
        write_bias(bias, type, offset + operand.first + i, sum);
    }
}

// The gradient of a bias that comes from D: the sums of the rows of its copy in the workspace.
#define BIAS_REDUCTION(NAME, THREADS, ROWS, Bias)                                           \
    KERNEL(NAME, THREADS)(const f32* workspace, Bias* bias, u32 m, u32 n, u32 leading) {    \
        const u32 row = __builtin_amdgcn_workgroup_id_x() * ROWS + thread();                \
        if (thread() >= ROWS || row >= m) return;                                           \
        f32 sum = 0;                                                                        \
        for (u32 column = 0; column < n; column++) sum += workspace[u64(column) * leading + row]; \
        bias[row] = converted<Bias>(sum);                                                   \
    }

// Writes the largest of all threads' magnitudes. The two words at `shared` start at zero, and are
// left so.
DEVICE void write_largest(f32 own, f32* result, u32* shared, u32 workgroups) {
    u32* const finished = shared;
    u32* const largest = shared + 1;
    // Floats that are not negative are in the order of their bits.
    __atomic_fetch_max(largest, __builtin_bit_cast(u32, own), __ATOMIC_ACQ_REL);
    wait_for_workgroup();
    if (thread() != 0) return;
    if (__atomic_fetch_add(finished, 1, __ATOMIC_ACQ_REL) + 1 != workgroups) return;
    *result = __builtin_bit_cast(f32, __atomic_exchange_n(largest, 0, __ATOMIC_ACQ_REL));
    *finished = 0;
}
