// Element types that are chosen at run time, and arrays of them, for reference computations.
#pragma once
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <vector>

// HIP and the BLAS libraries all return 0 for success.
#define CHECK(CALL)                                                \
    if (const int status = (CALL)) {                               \
        std::printf("status %d in line %d\n", status, __LINE__);   \
        std::exit(2);                                              \
    }

struct Type {
    hipDataType id;
    int bytes;
    // It is 0 for an integer.
    int fraction_bits = 0;
    // These two are for the floats of one or two bytes.
    int bias = 0;
    double largest = 0;

    double value_of(uint64_t bits) const {
        if (id == HIP_R_64F) return __builtin_bit_cast(double, bits);
        if (id == HIP_R_32F) return __builtin_bit_cast(float, uint32_t(bits));
        if (id == HIP_R_32I) return int32_t(bits);
        if (id == HIP_R_8I) return int8_t(bits);
        const uint64_t sign = uint64_t(1) << (8 * bytes - 1);
        const int exponent = (bits & ~sign) >> fraction_bits;
        const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
        const double magnitude =
            exponent ? std::ldexp(1 + fraction, exponent - bias) : std::ldexp(fraction, 1 - bias);
        return bits & sign ? -magnitude : magnitude;
    }

    // The bits of the nearest value.
    uint64_t bits_of(double value) const {
        if (id == HIP_R_64F) return __builtin_bit_cast(uint64_t, value);
        if (id == HIP_R_32F) return __builtin_bit_cast(uint32_t, float(value));
        if (id == HIP_R_32I) return uint32_t(std::lrint(value));
        if (id == HIP_R_8I) return uint8_t(std::lrint(std::clamp(value, -128.0, 127.0)));

        // Magnitudes are in the order of their bits.
        const double magnitude = std::min(std::fabs(value), largest);
        const uint64_t sign = uint64_t(1) << (8 * bytes - 1);
        uint64_t below = 0;
        for (uint64_t step = sign / 2; step > 0; step /= 2) {
            if (value_of(below + step) <= magnitude) below += step;
        }
        const double down = magnitude - value_of(below);
        const double up = value_of(below + 1) - magnitude;
        const bool goes_up = down > 0 && (up < down || (up == down && below % 2));
        const uint64_t nearest = below + goes_up;
        return value < 0 && nearest != 0 ? nearest | sign : nearest;
    }

    double rounded(double value) const { return value_of(bits_of(value)); }

    // Whether a result is as near as this type allows, after sums that are off by `noise`.
    bool is_close(double found, double exact, double noise) const {
        return rounded(exact - noise) <= found && found <= rounded(exact + noise);
    }
};

const std::map<std::string, Type> types = {
    {"f64", {HIP_R_64F, 8, 52}},
    {"f32", {HIP_R_32F, 4, 23}},
    {"f16", {HIP_R_16F, 2, 10, 15, 65504}},
    {"bf16", {HIP_R_16BF, 2, 7, 127, 3e38}},
    {"f8", {HIP_R_8F_E4M3, 1, 3, 7, 448}},
    {"bf8", {HIP_R_8F_E5M2, 1, 2, 15, 57344}},
    {"f8_fnuz", {HIP_R_8F_E4M3_FNUZ, 1, 3, 8, 240}},
    {"bf8_fnuz", {HIP_R_8F_E5M2_FNUZ, 1, 2, 16, 57344}},
    {"i32", {HIP_R_32I, 4}},
    {"i8", {HIP_R_8I, 1}},
};

inline int random_below(int limit) {
    static std::mt19937 generator(7);
    return generator() % limit;
}

// Random values from -2 to 2, or whole ones from -8 to 8, in memory that the GPU can reach.
struct Array {
    Type type;
    char* data = nullptr;

    Array(Type type, size_t count) : type(type) {
        CHECK(hipHostMalloc(&data, count * type.bytes));
        const double scale = type.fraction_bits ? 2 : 8;
        for (size_t index = 0; index < count; index++) {
            const uint64_t bits = type.bits_of(scale * (random_below(200001) - 100000) / 100000);
            std::memcpy(data + index * type.bytes, &bits, type.bytes);
        }
    }

    double operator[](size_t index) const {
        uint64_t bits = 0;
        std::memcpy(&bits, data + index * type.bytes, type.bytes);
        return type.value_of(bits);
    }
};
