// Runs seeded GEMMs through hipBLASLt, and compares all that each gives with the CPU's results.
// Each line of input has the types of A, B and D, and then words for what else is asked for.
// flags: -lhipblaslt
#include <hipblaslt/hipblaslt-ext.hpp>

#include <iostream>
#include <iterator>
#include <set>
#include <sstream>

#include "element_types.h"

const size_t workspace_bytes = 1 << 20;

const std::map<std::string, hipblasLtEpilogue_t> epilogues = {
    {"bias", HIPBLASLT_EPILOGUE_BIAS},
    {"relu", HIPBLASLT_EPILOGUE_RELU},
    {"relu+bias", HIPBLASLT_EPILOGUE_RELU_BIAS},
    {"gelu+bias", HIPBLASLT_EPILOGUE_GELU_BIAS},
    {"gelu+aux+bias", HIPBLASLT_EPILOGUE_GELU_AUX_BIAS},
    {"swish+bias", HIPBLASLT_EPILOGUE_SWISH_BIAS_EXT},
    {"clamp+bias", HIPBLASLT_EPILOGUE_CLAMP_BIAS_EXT},
    {"slope", HIPBLASLT_EPILOGUE_DGELU},
    {"slope+sum_d", HIPBLASLT_EPILOGUE_DGELU_BGRAD},
    {"sum_a", HIPBLASLT_EPILOGUE_BGRADA},
    {"sum_b", HIPBLASLT_EPILOGUE_BGRADB},
};

double gelu(double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

// One line of input.
struct Request {
    Type a, b, d, scalar;
    // What the inputs are rounded to, if not their own types.
    const Type* multiplied = nullptr;
    hipblasLtEpilogue_t epilogue = HIPBLASLT_EPILOGUE_DEFAULT;
    std::set<std::string> words;

    explicit Request(std::string line) {
        std::istringstream in(line);
        const std::vector<std::string> all{std::istream_iterator<std::string>(in), {}};
        a = types.at(all[0]);
        b = types.at(all[1]);
        d = types.at(all[2]);
        scalar = types.at(all[0] == "i8" ? "i32" : all[0] == "f64" ? "f64" : "f32");
        for (const std::string& word : all) {
            if (epilogues.count(word)) epilogue = epilogues.at(word);
            if (word.rfind("as_", 0) == 0) multiplied = &types.at(word.substr(3));
        }
        std::replace(line.begin(), line.end(), '+', ' ');
        std::istringstream parts(line);
        words = {std::istream_iterator<std::string>(parts), {}};
    }

    bool has(const char* word) const { return words.count(word); }

    hipblasComputeType_t compute() const {
        if (has("xf32")) return HIPBLAS_COMPUTE_32F_FAST_TF32;
        if (has("as_bf16")) return HIPBLAS_COMPUTE_32F_FAST_16BF;
        if (has("as_f16")) return HIPBLAS_COMPUTE_32F_FAST_16F;
        if (scalar.id == HIP_R_32I) return HIPBLAS_COMPUTE_32I;
        return scalar.id == HIP_R_64F ? HIPBLAS_COMPUTE_64F : HIPBLAS_COMPUTE_32F;
    }

    Type bias() const { return d.bytes == 2 ? d : scalar; }
};

// One problem, with all the data that any request could use.
struct Problem {
    const Request& request;
    const int m = 2 + random_below(70);
    const int n = 32 + random_below(40);
    const int k = 1 + random_below(40);
    const int batch = request.has("batch") ? 3 : 1;
    const int lda = m + 1, ldb = k + 2, ldd = m + 3;
    const Array a{request.a, size_t(lda * k * batch)};
    const Array b{request.b, size_t(ldb * n * batch)};
    const Array c{request.d, size_t(ldd * n * batch)};
    const Array d{request.d, size_t(ldd * n * batch)};
    const Array aux{request.d, size_t(ldd * n * batch)};
    const Array bias{request.bias(), size_t(m + n)};
    const Array alpha{request.scalar, size_t(m)}, beta{request.scalar, 1};
    const Array scale_a{request.scalar, size_t(m)}, scale_b{request.scalar, size_t(n)};
    const Array scale_c{request.scalar, 1}, scale_d{request.scalar, 1}, amax{request.scalar, 1};

    // An input as it is multiplied, with its scale.
    double factor(const Array& matrix, size_t index, const Array& scales, int along) const {
        double scale = request.has("scales") ? scales[0] : 1;
        if (request.has("vectors")) scale = scales[along];
        if (request.has("xf32")) {
            return types.at("f32").value_of(matrix.type.bits_of(matrix[index]) >> 13 << 13);
        }
        if (!request.multiplied) return matrix[index] * scale;
        if (request.multiplied->bytes < matrix.type.bytes) {
            return request.multiplied->rounded(float(matrix[index]) * float(scale));
        }
        return request.multiplied->rounded(matrix[index]) * scale;
    }

    double before_activation(int z, int row, int column) const {
        double sum = 0;
        for (int l = 0; l < k; l++) {
            sum += factor(a, (z * k + l) * lda + row, scale_a, row) *
                   factor(b, (z * n + column) * ldb + l, scale_b, column);
        }
        const double old = c[(z * n + column) * ldd + row];
        return alpha[request.has("alphas") ? row : 0] * sum +
               beta[0] * old * (request.has("output_scales") ? scale_c[0] : 1) +
               (request.has("bias") ? bias[row] : 0);
    }

    double activated(double x, double saved) const {
        if (request.has("relu")) return std::max(x, 0.0);
        if (request.has("gelu")) return gelu(x);
        if (request.has("swish")) return x / (1 + std::exp(-x));
        if (request.has("clamp")) return std::clamp(x, -0.5, 1.5);
        if (request.has("slope")) return x * (gelu(saved + 1e-6) - gelu(saved - 1e-6)) / 2e-6;
        return x;
    }

    int wrong_results() const {
        double noise = request.scalar.id == HIP_R_64F ? 1e-12 : 1e-4;
        if (request.scalar.id == HIP_R_32I) noise = 0;
        int wrong = 0;
        const auto expect = [&](const Array& array, size_t index, double exact) {
            wrong += !array.type.is_close(array[index], exact, noise);
        };

        double largest = 0;
        std::vector<double> sums(m + n);
        for (int place = 0; place < m * n * batch; place++) {
            const int row = place % m, column = place / m % n, z = place / m / n;
            const size_t index = (z * n + column) * ldd + row;
            const double before = before_activation(z, row, column);
            const double value = activated(before, aux[index]);
            if (request.has("aux")) expect(aux, index, before);
            expect(d, index, value * (request.has("output_scales") ? scale_d[0] : 1));
            largest = std::max(largest, std::fabs(value));
            if (request.has("sum_d")) sums[row] += value;
        }
        for (int l = 0; l < k; l++) {
            for (int i = 0; request.has("sum_a") && i < m; i++) sums[i] += a[l * lda + i];
            for (int j = 0; request.has("sum_b") && j < n; j++) sums[j] += b[j * ldb + l];
        }

        int summed = request.has("sum_a") || request.has("sum_d") ? m : 0;
        if (request.has("sum_b")) summed = n;
        for (int index = 0; index < summed; index++) expect(bias, index, sums[index]);
        if (request.has("amax")) expect(amax, 0, largest);
        return wrong;
    }
};

hipblasLtMatrixLayout_t layout(const Problem& p, const Array& matrix, int rows, int columns,
                               int leading) {
    const int64_t stride = leading * columns;
    hipblasLtMatrixLayout_t made;
    CHECK(hipblasLtMatrixLayoutCreate(&made, matrix.type.id, rows, columns, leading));
    CHECK(hipblasLtMatrixLayoutSetAttribute(made, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &p.batch,
                                            sizeof p.batch));
    CHECK(hipblasLtMatrixLayoutSetAttribute(made, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                            &stride, sizeof stride));
    return made;
}

hipblasLtMatmulDesc_t describe(const Problem& p) {
    const Request& request = p.request;
    hipblasLtMatmulDesc_t description;
    CHECK(hipblasLtMatmulDescCreate(&description, request.compute(), request.scalar.id));
    const auto set = [&](auto attribute, auto value) {
        CHECK(hipblasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value));
    };
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE, request.epilogue);
    if (request.epilogue != HIPBLASLT_EPILOGUE_DEFAULT) {
        set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias.data);
        set(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, p.bias.type.id);
    }
    if (request.has("aux") || request.has("slope")) {
        set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, p.aux.data);
        set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(p.ldd));
        set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, int64_t(p.ldd * p.n));
    }
    if (request.has("clamp")) {
        set(HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT, -0.5f);
        set(HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT, 1.5f);
    }
    if (request.has("scales") || request.has("vectors")) {
        const auto mode = request.has("vectors") ? HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F
                                                 : HIPBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
        set(HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, mode);
        set(HIPBLASLT_MATMUL_DESC_B_SCALE_MODE, mode);
        set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, p.scale_a.data);
        set(HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER, p.scale_b.data);
    }
    if (request.has("output_scales")) {
        set(HIPBLASLT_MATMUL_DESC_C_SCALE_POINTER, p.scale_c.data);
        set(HIPBLASLT_MATMUL_DESC_D_SCALE_POINTER, p.scale_d.data);
    }
    if (request.has("alphas")) {
        set(HIPBLASLT_MATMUL_DESC_POINTER_MODE,
            HIPBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    }
    if (request.multiplied && request.multiplied->bytes == 1) {
        set(HIPBLASLT_MATMUL_DESC_COMPUTE_INPUT_TYPE_A_EXT, request.multiplied->id);
        set(HIPBLASLT_MATMUL_DESC_COMPUTE_INPUT_TYPE_B_EXT, request.multiplied->id);
    }
    if (request.has("amax")) set(HIPBLASLT_MATMUL_DESC_AMAX_D_POINTER, p.amax.data);
    return description;
}

void run_single(hipblasLtHandle_t handle, const Problem& p, void* workspace) {
    const auto description = describe(p);
    const auto a = layout(p, p.a, p.m, p.k, p.lda);
    const auto b = layout(p, p.b, p.k, p.n, p.ldb);
    const auto d = layout(p, p.d, p.m, p.n, p.ldd);
    hipblasLtMatmulPreference_t preference;
    CHECK(hipblasLtMatmulPreferenceCreate(&preference));
    CHECK(hipblasLtMatmulPreferenceSetAttribute(
        preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, sizeof(size_t)));
    hipblasLtMatmulHeuristicResult_t best;
    int count = 0;
    CHECK(hipblasLtMatmulAlgoGetHeuristic(handle, description, a, b, d, d, preference, 1, &best,
                                          &count));
    CHECK(count == 0);
    CHECK(hipblasLtMatmul(handle, description, p.alpha.data, p.a.data, a, p.b.data, b, p.beta.data,
                          p.c.data, d, p.d.data, d, &best.algo, workspace, workspace_bytes,
                          nullptr));
}

// With the word `own_table` the program gives the kernel its table, and otherwise the library does.
void run_group(hipblasLtHandle_t handle, const std::vector<Problem>& all, void* workspace) {
    const Request& request = all[0].request;
    std::vector<hipblasLtMatmulDesc_t> descriptions;
    std::vector<hipblasLtMatrixLayout_t> of_a, of_b, of_d;
    std::vector<void*> alpha, beta, a, b, c, d;
    for (const Problem& p : all) {
        descriptions.push_back(describe(p));
        of_a.push_back(layout(p, p.a, p.m, p.k, p.lda));
        of_b.push_back(layout(p, p.b, p.k, p.n, p.ldb));
        of_d.push_back(layout(p, p.d, p.m, p.n, p.ldd));
        alpha.push_back(p.alpha.data);
        beta.push_back(p.beta.data);
        a.push_back(p.a.data);
        b.push_back(p.b.data);
        c.push_back(p.c.data);
        d.push_back(p.d.data);
    }
    // The constructor that takes the problems leaves hipBLASLt's buffer for the table unset.
    hipblaslt_ext::GroupedGemm group(handle, HIPBLAS_OP_N, HIPBLAS_OP_N, request.a.id, request.b.id,
                                     request.d.id, request.d.id, request.compute());
    CHECK(group.setProblem(descriptions, alpha, a, of_a, b, of_b, beta, c, of_d, d, of_d));
    hipblaslt_ext::GemmPreference preference;
    preference.setMaxWorkspaceBytes(workspace_bytes);
    group.setMaxWorkspaceBytes(workspace_bytes);
    std::vector<hipblasLtMatmulHeuristicResult_t> found;
    CHECK(group.algoGetHeuristic(1, preference, found));
    CHECK(found.empty());
    CHECK(group.initialize(found[0].algo, workspace, request.has("own_table")));
    if (request.has("own_table")) {
        hipblaslt_ext::UserArguments* table;
        CHECK(hipHostMalloc(&table, all.size() * sizeof *table));
        CHECK(group.getDefaultValueForDeviceUserArguments(table));
        CHECK(group.run(table, nullptr));
    } else {
        CHECK(group.run(nullptr));
    }
    CHECK(hipDeviceSynchronize());
}

int main() {
    hipblasLtHandle_t handle;
    CHECK(hipblasLtCreate(&handle));
    void* workspace;
    CHECK(hipMalloc(&workspace, workspace_bytes));

    int failures = 0;
    for (std::string line; std::getline(std::cin, line);) {
        std::cout << line << ": " << std::flush;
        const Request request(line);
        const std::vector<Problem> problems = {{request}, {request}};
        if (request.has("group")) {
            run_group(handle, problems, workspace);
        } else {
            for (const Problem& problem : problems) run_single(handle, problem, workspace);
        }
        CHECK(hipDeviceSynchronize());
        int wrong = 0;
        for (const Problem& problem : problems) wrong += problem.wrong_results();
        std::cout << wrong << " wrong" << std::endl;
        failures += wrong != 0;
    }
    return failures != 0;
}
