// Runs seeded GEMMs of one type (s, d, h or b) through rocBLAS, and compares each with the CPU's.
// flags: -lrocblas
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

// The top half of a float.
struct Brain {
    uint16_t bits;
    Brain(float value = 0) {
        uint32_t whole;
        std::memcpy(&whole, &value, 4);
        bits = (whole + 0x7fff + (whole >> 16 & 1)) >> 16;
    }
    operator double() const {
        uint32_t whole = uint32_t(bits) << 16;
        float value;
        std::memcpy(&value, &whole, 4);
        return value;
    }
};

std::mt19937 dice(7);

template <class T> struct Matrices {
    int ld, stride;
    std::vector<T> host;
    void* device = nullptr;
    Matrices(int rows, int columns, int batch)
        : ld(rows + dice() % 3), stride(ld * columns), host(stride * batch) {
        for (T& value : host) value = T(float(int(dice() % 17) - 8) / 8);
        if (hipMalloc(&device, bytes()) || hipMemcpy(device, host.data(), bytes(), hipMemcpyDefault))
            std::exit(2);
    }
    ~Matrices() { (void)hipFree(device); }
    size_t bytes() const { return host.size() * sizeof(T); }
    double at(int batch, int row, int column, bool transposed = false) const {
        return double(host[batch * stride + (transposed ? row * ld + column : column * ld + row)]);
    }
};

template <class T, class Scale>
int wrong_products(int problems, rocblas_datatype type, rocblas_datatype compute, double tolerance) {
    rocblas_handle handle;
    if (rocblas_create_handle(&handle)) std::exit(2);
    int wrong = 0;
    for (int index = 0; index < problems; index++) {
        const bool ta = index & 1, tb = index & 2;
        const int m = 2 + dice() % 90, n = 2 + dice() % 90, k = 1 + dice() % 70, batch = 1 + dice() % 3;
        const Scale alpha = 1.5, beta = index % 3 ? 0.5 : 0;
        Matrices<T> a(ta ? k : m, ta ? m : k, batch), b(tb ? n : k, tb ? k : n, batch), c(m, n, batch), d(m, n, batch);
        const auto op = [](bool t) { return t ? rocblas_operation_transpose : rocblas_operation_none; };
        if (rocblas_gemm_strided_batched_ex(handle, op(ta), op(tb), m, n, k, &alpha, a.device, type, a.ld, a.stride,
                b.device, type, b.ld, b.stride, &beta, c.device, type, c.ld, c.stride, d.device, type, d.ld, d.stride,
                batch, compute, rocblas_gemm_algo_standard, 0, 0) ||
            hipMemcpy(d.host.data(), d.device, d.bytes(), hipMemcpyDefault))
            std::exit(2);
        bool right = true;
        for (int cell = 0; cell < batch * m * n; cell++) {
            const int z = cell / (m * n), row = cell % m, column = cell / m % n;
            double sum = 0;
            for (int l = 0; l < k; l++) sum += a.at(z, row, l, ta) * b.at(z, l, column, tb);
            const double wanted = alpha * sum + beta * c.at(z, row, column);
            right &= std::fabs(d.at(z, row, column) - wanted) <= tolerance * (1 + std::fabs(wanted));
        }
        wrong += !right;
    }
    rocblas_destroy_handle(handle);
    return wrong;
}

int main(int, char** argv) {
    const int problems = std::atoi(argv[2]);
    const auto f32 = rocblas_datatype_f32_r, f64 = rocblas_datatype_f64_r;
    int wrong = problems;
    switch (argv[1][0]) {
    case 's': wrong = wrong_products<float, float>(problems, f32, f32, 1e-6); break;
    case 'd': wrong = wrong_products<double, double>(problems, f64, f64, 1e-12); break;
    case 'h': wrong = wrong_products<_Float16, float>(problems, rocblas_datatype_f16_r, f32, 1e-3); break;
    case 'b': wrong = wrong_products<Brain, float>(problems, rocblas_datatype_bf16_r, f32, 8e-3); break;
    }
    std::printf("%d of %d products are wrong\n", wrong, problems);
    return wrong != 0;
}
