// Reads GEMM problems from standard input, one a line, for the two sweep programs.
#pragma once
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>

// Room for a real or complex value of any type.
struct Scalar {
    alignas(16) char bytes[16] = {};

    template <class T>
    explicit Scalar(T value) {
        std::memcpy(bytes, &value, sizeof value);
    }
};

struct Problem {
    std::string a_type, d_type, compute_type;
    // "plain", "pointers" or "bias".
    std::string form;
    char trans_a, trans_b;
    int m, n, k, batch, lda, ldb, ldc, ldd, split_k;
    double alpha, beta;

    // Returns false at the end of the input.
    bool read() {
        std::cin >> a_type >> d_type >> compute_type >> form >> trans_a >> trans_b;
        std::cin >> m >> n >> k >> batch >> lda >> ldb >> ldc >> ldd;
        std::cin >> alpha >> beta >> split_k;
        return !std::cin.fail();
    }

    long stride_a() const { return long(lda) * (trans_a == 'N' ? k : m); }
    long stride_b() const { return long(ldb) * (trans_b == 'N' ? n : k); }
    long stride_c() const { return long(ldc) * n; }
    long stride_d() const { return long(ldd) * n; }

    // A real value, in the compute type.
    Scalar scalar(double value) const {
        if (compute_type == "f16") return Scalar(static_cast<_Float16>(value));
        if (compute_type == "i32") return Scalar(static_cast<int>(value));
        if (compute_type.substr(0, 3) == "f32") return Scalar(static_cast<float>(value));
        return Scalar(value);
    }
};

inline char* device_memory(size_t bytes) {
    void* memory;
    if (hipMalloc(&memory, bytes) != hipSuccess) std::exit(2);
    return static_cast<char*>(memory);
}

// No kernel runs, so the matrices only need addresses.
struct Addresses {
    char* a = device_memory(4096);
    char* b = device_memory(4096);
    char* c = device_memory(4096);
    char* other = device_memory(4096);

    // A problem is in place wherever it can be.
    char* d(const Problem& problem) const { return problem.ldc == problem.ldd ? c : other; }
};
