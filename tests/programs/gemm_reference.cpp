// Runs seeded GEMMs of one kind through rocBLAS, and compares each with the CPU's.
//   gemm_reference KIND COUNT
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
struct Bf16 {
    uint16_t bits;
    Bf16(float value = 0) {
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

// Both HIP and rocBLAS return 0 for success.
void check(int status) {
    if (status != 0) std::exit(2);
}

int random_below(int limit) {
    static std::mt19937 generator(7);
    return generator() % limit;
}

template <class T>
constexpr rocblas_datatype type_of = rocblas_datatype_f32_r;
template <>
constexpr rocblas_datatype type_of<double> = rocblas_datatype_f64_r;
template <>
constexpr rocblas_datatype type_of<_Float16> = rocblas_datatype_f16_r;
template <>
constexpr rocblas_datatype type_of<Bf16> = rocblas_datatype_bf16_r;

// A batch of random matrices, on the host and on the device.
template <class T>
struct Matrices {
    bool is_transposed;
    int leading;
    int stride;
    std::vector<T> host;
    void* device = nullptr;
    void** pointers = nullptr;

    // The rows and columns are those after any transposition.
    Matrices(int rows, int columns, int batch, bool is_transposed = false)
        : is_transposed(is_transposed) {
        if (is_transposed) std::swap(rows, columns);
        leading = rows + random_below(3);
        stride = leading * columns;

        // Eighths from -1 to 1 are exact in every type.
        host.resize(stride * batch);
        for (T& value : host) value = T(float(random_below(17) - 8) / 8);

        check(hipMalloc(&device, bytes()));
        check(hipMemcpy(device, host.data(), bytes(), hipMemcpyDefault));
        check(hipHostMalloc(&pointers, batch * sizeof *pointers));
        for (int z = 0; z < batch; z++) pointers[z] = static_cast<T*>(device) + z * stride;
    }

    ~Matrices() {
        check(hipFree(device));
        check(hipHostFree(pointers));
    }

    size_t bytes() const { return host.size() * sizeof(T); }

    rocblas_operation operation() const {
        return is_transposed ? rocblas_operation_transpose : rocblas_operation_none;
    }

    double at(int z, int row, int column) const {
        if (is_transposed) std::swap(row, column);
        return double(host[z * stride + column * leading + row]);
    }
};

// Runs one random GEMM, whose `index` chooses its transposes and its beta.
template <class In, class Out, class Sum>
bool is_product_right(rocblas_handle handle, int index, double tolerance, bool by_pointers) {
    const int m = 2 + random_below(90);
    const int n = 2 + random_below(90);
    const int k = 1 + random_below(70);
    const int batch = 1 + random_below(3);
    const Sum alpha = 1.5;
    const Sum beta = index % 3 ? 0.5 : 0;
    const Matrices<In> a(m, k, batch, index & 1);
    const Matrices<In> b(k, n, batch, index & 2);
    const Matrices<Out> c(m, n, batch);
    Matrices<Out> d(m, n, batch);

    const rocblas_datatype in = type_of<In>;
    const rocblas_datatype out = type_of<Out>;
    if (by_pointers) {
        check(rocblas_gemm_batched_ex(handle, a.operation(), b.operation(), m, n, k, &alpha,
                                      a.pointers, in, a.leading, b.pointers, in, b.leading, &beta,
                                      c.pointers, out, c.leading, d.pointers, out, d.leading, batch,
                                      type_of<Sum>, rocblas_gemm_algo_standard, 0, 0));
    } else {
        check(rocblas_gemm_strided_batched_ex(handle, a.operation(), b.operation(), m, n, k, &alpha,
                                              a.device, in, a.leading, a.stride, b.device, in,
                                              b.leading, b.stride, &beta, c.device, out, c.leading,
                                              c.stride, d.device, out, d.leading, d.stride, batch,
                                              type_of<Sum>, rocblas_gemm_algo_standard, 0, 0));
    }
    check(hipMemcpy(d.host.data(), d.device, d.bytes(), hipMemcpyDefault));

    for (int z = 0; z < batch; z++) {
        for (int row = 0; row < m; row++) {
            for (int column = 0; column < n; column++) {
                double sum = 0;
                for (int l = 0; l < k; l++) sum += a.at(z, row, l) * b.at(z, l, column);
                const double wanted = double(alpha) * sum + double(beta) * c.at(z, row, column);
                // A NaN fails this test too.
                const bool is_close =
                    std::fabs(d.at(z, row, column) - wanted) <= tolerance * (1 + std::fabs(wanted));
                if (!is_close) return false;
            }
        }
    }
    return true;
}

template <class In, class Out, class Sum>
int wrong_products(int problems, double tolerance, bool by_pointers = false) {
    rocblas_handle handle;
    check(rocblas_create_handle(&handle));
    int wrong = 0;
    for (int index = 0; index < problems; index++) {
        if (!is_product_right<In, Out, Sum>(handle, index, tolerance, by_pointers)) wrong++;
    }
    rocblas_destroy_handle(handle);
    return wrong;
}

int wrong_products_of_kind(const std::string& kind, int problems) {
    if (kind == "s") return wrong_products<float, float, float>(problems, 1e-6);
    if (kind == "pointers") return wrong_products<float, float, float>(problems, 1e-6, true);
    if (kind == "d") return wrong_products<double, double, double>(problems, 1e-12);
    if (kind == "h") return wrong_products<_Float16, _Float16, float>(problems, 1e-3);
    if (kind == "b") return wrong_products<Bf16, Bf16, float>(problems, 8e-3);
    if (kind == "hhh") return wrong_products<_Float16, _Float16, _Float16>(problems, 4e-3);
    if (kind == "hss") return wrong_products<_Float16, float, float>(problems, 1e-6);
    if (kind == "bss") return wrong_products<Bf16, float, float>(problems, 1e-6);
    std::exit(2);
}

int main(int, char** argv) {
    const int problems = std::atoi(argv[2]);
    const int wrong = wrong_products_of_kind(argv[1], problems);
    std::printf("%d of %d products are wrong\n", wrong, problems);
    return wrong != 0;
}
