// Runs seeded GEMMs of one kind through rocBLAS, and compares each with the CPU's.
// flags: -lrocblas
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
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
    void *device = nullptr, **pointers = nullptr;
    Matrices(int rows, int columns, int batch)
        : ld(rows + dice() % 3), stride(ld * columns), host(stride * batch) {
        for (T& value : host) value = T(float(int(dice() % 17) - 8) / 8);
        if (hipMalloc(&device, bytes()) || hipMemcpy(device, host.data(), bytes(), hipMemcpyDefault) ||
            hipHostMalloc(&pointers, batch * sizeof *pointers))
            std::exit(2);
        for (int z = 0; z < batch; z++) pointers[z] = static_cast<T*>(device) + z * stride;
    }
    ~Matrices() { (void)hipFree(device), (void)hipHostFree(pointers); }
    size_t bytes() const { return host.size() * sizeof(T); }
    double at(int batch, int row, int column, bool transposed = false) const {
        return double(host[batch * stride + (transposed ? row * ld + column : column * ld + row)]);
    }
};

template <class T> constexpr rocblas_datatype type_of = rocblas_datatype_f32_r;
template <> constexpr rocblas_datatype type_of<double> = rocblas_datatype_f64_r;
template <> constexpr rocblas_datatype type_of<_Float16> = rocblas_datatype_f16_r;
template <> constexpr rocblas_datatype type_of<Brain> = rocblas_datatype_bf16_r;

template <class T, class Out, class Scale>
int wrong_products(int problems, double tolerance, bool by_pointers = false) {
    const auto type = type_of<T>, out = type_of<Out>, compute = type_of<Scale>;
    rocblas_handle handle;
    if (rocblas_create_handle(&handle)) std::exit(2);
    int wrong = 0;
    for (int index = 0; index < problems; index++) {
        const bool ta = index & 1, tb = index & 2;
        const int m = 2 + dice() % 90, n = 2 + dice() % 90, k = 1 + dice() % 70, batch = 1 + dice() % 3;
        const Scale alpha = 1.5, beta = index % 3 ? 0.5 : 0;
        Matrices<T> a(ta ? k : m, ta ? m : k, batch), b(tb ? n : k, tb ? k : n, batch);
        Matrices<Out> c(m, n, batch), d(m, n, batch);
        const auto op = [](bool t) { return t ? rocblas_operation_transpose : rocblas_operation_none; };
        const auto status = by_pointers
            ? rocblas_gemm_batched_ex(handle, op(ta), op(tb), m, n, k, &alpha, a.pointers, type, a.ld, b.pointers, type, b.ld,
                  &beta, c.pointers, out, c.ld, d.pointers, out, d.ld, batch, compute, rocblas_gemm_algo_standard, 0, 0)
            : rocblas_gemm_strided_batched_ex(handle, op(ta), op(tb), m, n, k, &alpha, a.device, type, a.ld, a.stride,
                  b.device, type, b.ld, b.stride, &beta, c.device, out, c.ld, c.stride, d.device, out, d.ld, d.stride,
                  batch, compute, rocblas_gemm_algo_standard, 0, 0);
        if (status || hipMemcpy(d.host.data(), d.device, d.bytes(), hipMemcpyDefault))
            std::exit(2);
        bool right = true;
        for (int cell = 0; cell < batch * m * n; cell++) {
            const int z = cell / (m * n), row = cell % m, column = cell / m % n;
            double sum = 0;
            for (int l = 0; l < k; l++) sum += a.at(z, row, l, ta) * b.at(z, l, column, tb);
            const double wanted = double(alpha) * sum + double(beta) * c.at(z, row, column);
            right &= std::fabs(d.at(z, row, column) - wanted) <= tolerance * (1 + std::fabs(wanted));
        }
        wrong += !right;
    }
    rocblas_destroy_handle(handle);
    return wrong;
}

int main(int, char** argv) {
    const int problems = std::atoi(argv[2]);
    const std::string kind = argv[1];
    int wrong = problems;
    if (kind == "s" || kind == "pointers") wrong = wrong_products<float, float, float>(problems, 1e-6, kind != "s");
    if (kind == "d") wrong = wrong_products<double, double, double>(problems, 1e-12);
    if (kind == "h") wrong = wrong_products<_Float16, _Float16, float>(problems, 1e-3);
    if (kind == "b") wrong = wrong_products<Brain, Brain, float>(problems, 8e-3);
    if (kind == "hhh") wrong = wrong_products<_Float16, _Float16, _Float16>(problems, 4e-3);
    if (kind == "hss") wrong = wrong_products<_Float16, float, float>(problems, 1e-6);
    if (kind == "bss") wrong = wrong_products<Brain, float, float>(problems, 1e-6);
    std::printf("%d of %d products are wrong\n", wrong, problems);
    return wrong != 0;
}
