// Runs each problem with hipBLASLt, and prints 0, or else 1 if it has no solution.
// flags: -lhipblaslt
#include <hipblaslt/hipblaslt-ext.hpp>

#include <map>

#include "problems.h"

const std::map<std::string, hipDataType> types = {
    {"f16", HIP_R_16F}, {"bf16", HIP_R_16BF}, {"f32", HIP_R_32F},
    {"f64", HIP_R_64F}, {"i8", HIP_R_8I},     {"i32", HIP_R_32I},
};
const std::map<std::string, hipblasComputeType_t> compute_types = {
    {"f32", HIPBLAS_COMPUTE_32F},
    {"f64", HIPBLAS_COMPUTE_64F},
    {"i32", HIPBLAS_COMPUTE_32I},
};
const size_t workspace_bytes = 512 << 20;

hipblasOperation_t operation(char trans) { return trans == 'N' ? HIPBLAS_OP_N : HIPBLAS_OP_T; }

// The layout of a matrix that has these rows and columns once `trans` has been applied.
hipblasLtMatrixLayout_t layout(hipDataType type, char trans, long rows, long columns, long leading,
                               int64_t stride, int32_t batch) {
    if (trans != 'N') std::swap(rows, columns);
    hipblasLtMatrixLayout_t made;
    hipblasLtMatrixLayoutCreate(&made, type, rows, columns, leading);
    hipblasLtMatrixLayoutSetAttribute(made, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                      sizeof batch);
    hipblasLtMatrixLayoutSetAttribute(made, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                      sizeof stride);
    return made;
}

hipblasLtMatmulDesc_t describe(const Problem& p, void* bias) {
    hipblasLtMatmulDesc_t description;
    hipblasLtMatmulDescCreate(&description, compute_types.at(p.compute_type),
                              types.at(p.compute_type));
    const auto set = [&](auto attribute, auto value) {
        hipblasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value);
    };

    set(HIPBLASLT_MATMUL_DESC_TRANSA, operation(p.trans_a));
    set(HIPBLASLT_MATMUL_DESC_TRANSB, operation(p.trans_b));
    if (p.form == "bias") {
        set(HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_RELU_BIAS);
        set(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, types.at(p.d_type));
        set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }
    return description;
}

// Runs a problem through the C interface, and returns whether it could.
bool run_plain(hipblasLtHandle_t handle, const Problem& p, const Addresses& at, void* workspace) {
    const hipDataType in = types.at(p.a_type);
    const hipDataType out = types.at(p.d_type);
    const auto a = layout(in, p.trans_a, p.m, p.k, p.lda, p.stride_a(), p.batch);
    const auto b = layout(in, p.trans_b, p.k, p.n, p.ldb, p.stride_b(), p.batch);
    const auto c = layout(out, 'N', p.m, p.n, p.ldc, p.stride_c(), p.batch);
    const auto d = layout(out, 'N', p.m, p.n, p.ldd, p.stride_d(), p.batch);
    const auto description = describe(p, at.other);

    hipblasLtMatmulPreference_t preference;
    hipblasLtMatmulPreferenceCreate(&preference);
    hipblasLtMatmulPreferenceSetAttribute(preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                          &workspace_bytes, sizeof workspace_bytes);
    hipblasLtMatmulHeuristicResult_t best;
    int count = 0;
    auto status = hipblasLtMatmulAlgoGetHeuristic(handle, description, a, b, c, d, preference, 1,
                                                  &best, &count);
    if (status != HIPBLAS_STATUS_SUCCESS || count == 0) return false;

    const Scalar alpha = p.scalar(p.alpha);
    const Scalar beta = p.scalar(p.beta);
    status = hipblasLtMatmul(handle, description, &alpha, at.a, a, at.b, b, &beta, at.c, c, at.d(p),
                             d, &best.algo, workspace, workspace_bytes, nullptr);
    return status == HIPBLAS_STATUS_SUCCESS;
}

// The same through the C++ interface, which alone can ask for a split of K.
bool run_split(hipblasLtHandle_t handle, const Problem& p, const Addresses& at, void* workspace) {
    const hipDataType in = types.at(p.a_type);
    const hipDataType out = types.at(p.d_type);
    const hipblasComputeType_t compute = compute_types.at(p.compute_type);
    const hipblasOperation_t op_a = operation(p.trans_a);
    const hipblasOperation_t op_b = operation(p.trans_b);
    const Scalar alpha = p.scalar(p.alpha);
    const Scalar beta = p.scalar(p.beta);

    hipblaslt_ext::GemmInputs inputs;
    inputs.setA(at.a);
    inputs.setB(at.b);
    inputs.setC(at.c);
    inputs.setD(at.d(p));
    inputs.setAlpha(&alpha);
    inputs.setBeta(&beta);
    hipblaslt_ext::GemmEpilogue epilogue;
    if (p.form == "bias") {
        epilogue.setMode(HIPBLASLT_EPILOGUE_RELU_BIAS);
        epilogue.setBiasDataType(out);
        inputs.setBias(at.other);
    }

    hipblaslt_ext::Gemm gemm(handle, op_a, op_b, in, in, out, out, compute);
    hipblaslt_ext::GemmProblemType type(op_a, op_b, in, in, out, out, compute);
    gemm.setMaxWorkspaceBytes(workspace_bytes);
    auto status = gemm.setProblem(p.m, p.n, p.k, p.batch, p.lda, p.ldb, p.ldc, p.ldd, p.stride_a(),
                                  p.stride_b(), p.stride_c(), p.stride_d(), epilogue, inputs, type);
    if (status != HIPBLAS_STATUS_SUCCESS) return false;

    hipblaslt_ext::GemmPreference preference;
    preference.setMaxWorkspaceBytes(workspace_bytes);
    std::vector<hipblasLtMatmulHeuristicResult_t> found;
    status = gemm.algoGetHeuristic(1, preference, found);
    if (status != HIPBLAS_STATUS_SUCCESS || found.empty()) return false;

    hipblaslt_ext::GemmTuning tuning;
    tuning.setSplitK(p.split_k);
    size_t needed_bytes;
    status = gemm.isAlgoSupported(found[0].algo, tuning, needed_bytes);
    if (status != HIPBLAS_STATUS_SUCCESS || needed_bytes > workspace_bytes) return false;

    if (gemm.initialize(found[0].algo, tuning, workspace) != HIPBLAS_STATUS_SUCCESS) return false;
    return gemm.run(nullptr) == HIPBLAS_STATUS_SUCCESS;
}

int main() {
    hipblasLtHandle_t handle;
    if (hipblasLtCreate(&handle) != HIPBLAS_STATUS_SUCCESS) return 2;
    const Addresses addresses;
    void* workspace = device_memory(workspace_bytes);

    Problem problem;
    while (problem.read()) {
        const auto run = problem.split_k == 0 ? run_plain : run_split;
        const bool is_solved = run(handle, problem, addresses, workspace);
        std::puts(is_solved ? "0" : "1");
    }
    return hipDeviceSynchronize();
}
