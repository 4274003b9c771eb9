// The element types, and the conversions between them.
// Nothing is included, so that a kernel compiles quickly and with any version of HIP.

#define DEVICE __attribute__((device, always_inline)) inline

using i8 = signed char;
using i32 = int;
using u32 = unsigned;
using u64 = unsigned long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

template <class T>
DEVICE T clamped(T value, T least, T most) {
    if (value < least) return least;
    return value > most ? most : value;
}

DEVICE f32 power_of_two(i32 exponent) { return __builtin_bit_cast(f32, (127 + exponent) << 23); }

// The top half of an f32.
struct bf16 {
    unsigned short bits;

    DEVICE static bf16 from(f32 value) {
        const u32 bits = __builtin_bit_cast(u32, value);
        // A NaN gets a high bit of its fraction set, so that it does not become an infinity.
        const bool is_nan = value != value;
        const u32 adjusted = is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
        return {static_cast<unsigned short>(adjusted >> 16)};
    }

    DEVICE explicit operator f32() const { return __builtin_bit_cast(f32, u32(bits) << 16); }
};

// An f32 of whose fraction only the first 10 bits count.
struct xf32 {
    u32 bits;

    DEVICE static xf32 from(f32 value) {
        const bool is_nan = value != value;
        return {is_nan ? 0x7fc00000 : __builtin_bit_cast(u32, value) & 0xffffe000};
    }

    DEVICE explicit operator f32() const { return __builtin_bit_cast(f32, bits); }
};

// A float of one byte. The kind called FNUZ has no infinity and no negative zero, whose bits are
// its one NaN.
template <i32 FRACTION_BITS, bool IS_FNUZ, i32 LARGEST>
struct Float8 {
    static constexpr i32 BIAS = (1 << (6 - FRACTION_BITS)) - 1 + IS_FNUZ;
    static constexpr u32 SIGN = 0x80;
    static constexpr u32 NAN_BITS = IS_FNUZ ? SIGN : 0x7f;
    static constexpr u32 INFINITY_BITS = 0x7c;

    unsigned char bits;

    // What is too large becomes the largest value.
    DEVICE static Float8 from(f32 value) {
        if (value != value) return {NAN_BITS};
        const f32 magnitude = clamped(__builtin_fabsf(value), 0.0f, f32(LARGEST));
        const i32 own_exponent = i32(__builtin_bit_cast(u32, magnitude) >> 23) - 127;
        const i32 exponent = clamped(own_exponent, 1 - BIAS, 127);
        const u32 steps = __builtin_rintf(magnitude * power_of_two(FRACTION_BITS - exponent));
        u32 bits = ((exponent + BIAS - 1) << FRACTION_BITS) + steps;
        const bool is_negative = __builtin_bit_cast(i32, value) < 0;
        if (is_negative && (bits != 0 || !IS_FNUZ)) bits |= SIGN;
        return {static_cast<unsigned char>(bits)};
    }

    DEVICE explicit operator f32() const {
        const u32 unsigned_bits = bits & ~SIGN;
        const i32 exponent = unsigned_bits >> FRACTION_BITS;
        const u32 fraction = unsigned_bits & ((1 << FRACTION_BITS) - 1);
        const u32 steps = exponent == 0 ? fraction : fraction + (1 << FRACTION_BITS);
        f32 magnitude = steps * power_of_two(clamped(exponent, 1, 31) - BIAS - FRACTION_BITS);
        if (magnitude > LARGEST) {
            magnitude = unsigned_bits == INFINITY_BITS ? __builtin_inff() : __builtin_nanf("");
        }
        if (IS_FNUZ && bits == NAN_BITS) return __builtin_nanf("");
        return bits & SIGN ? -magnitude : magnitude;
    }
};

using f8 = Float8<3, false, 448>;
using bf8 = Float8<2, false, 57344>;
using f8_fnuz = Float8<3, true, 240>;
using bf8_fnuz = Float8<2, true, 57344>;

template <class Part>
struct alignas(2 * sizeof(Part)) Complex {
    Part real;
    Part imaginary;

    DEVICE Complex operator*(Complex other) const {
        return {real * other.real - imaginary * other.imaginary,
                real * other.imaginary + imaginary * other.real};
    }

    DEVICE void operator+=(Complex other) {
        real += other.real;
        imaginary += other.imaginary;
    }

    DEVICE bool operator!=(Complex other) const {
        return real != other.real || imaginary != other.imaginary;
    }
};

using f32_c = Complex<f32>;
using f64_c = Complex<f64>;

// Gives the nearest value of another type, and in a tie the even one.
template <class To, class From>
DEVICE To converted(From value) {
    if constexpr (__is_same(To, From)) {
        return value;
    } else if constexpr (__is_class(From)) {
        return converted<To>(f32(value));
    } else if constexpr (__is_class(To)) {
        return To::from(f32(value));
    } else if constexpr (__is_same(To, i8)) {
        return __builtin_rintf(clamped(f32(value), -128.0f, 127.0f));
    } else if constexpr (__is_same(To, i32) && __is_same(From, f32)) {
        return __builtin_rintf(value);
    } else {
        return static_cast<To>(value);
    }
}
