// Reads GEMM problems from standard input, one a line, for the two sweep programs.
#pragma once
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>

struct Problem {
    std::string a_type, d_type, compute_type, form;
    char trans_a, trans_b;
    int m, n, k, batch, lda, ldb, ldc, ldd, split_k;
    double alpha, beta;

    bool read() {
        return !!(std::cin >> a_type >> d_type >> compute_type >> form >> trans_a >> trans_b >> m >> n >> k >> batch >> lda >> ldb >> ldc >> ldd >> alpha >> beta >> split_k);
    }
    long stride_a() const { return long(lda) * (trans_a == 'N' ? k : m); }
    long stride_b() const { return long(ldb) * (trans_b == 'N' ? n : k); }

    // A real value, in the compute type.
    struct Scalar {
        alignas(16) char bytes[16] = {};
    };
    Scalar scalar(double value) const {
        Scalar out;
        auto put = [&](auto typed) { __builtin_memcpy(out.bytes, &typed, sizeof typed); };
        if (compute_type == "f16") put(static_cast<_Float16>(value));
        else if (compute_type == "i32") put(static_cast<int>(value));
        else if (compute_type.substr(0, 3) == "f32") put(static_cast<float>(value));
        else put(value);
        return out;
    }
};

// No kernel runs, so the matrices only need addresses.
inline char* device_memory(size_t bytes) {
    void* memory;
    if (hipMalloc(&memory, bytes) != hipSuccess) std::exit(2);
    return static_cast<char*>(memory);
}
