// Runs each problem with hipBLASLt, and prints 0, or else 1 if it has no solution.
// flags: -lhipblaslt
#include <hipblaslt/hipblaslt-ext.hpp>

#include <map>

#include "problems.h"

int main() {
    std::map<std::string, hipDataType> types = {
        {"f16", HIP_R_16F}, {"bf16", HIP_R_16BF}, {"f32", HIP_R_32F}, {"f64", HIP_R_64F}, {"i8", HIP_R_8I}, {"i32", HIP_R_32I}};
    std::map<std::string, hipblasComputeType_t> computes = {{"f32", HIPBLAS_COMPUTE_32F}, {"f64", HIPBLAS_COMPUTE_64F}, {"i32", HIPBLAS_COMPUTE_32I}};
    const size_t room = 512 << 20;
    hipblasLtHandle_t handle;
    if (hipblasLtCreate(&handle) != HIPBLAS_STATUS_SUCCESS) return 2;
    char *a = device_memory(4096), *b = device_memory(4096), *c = device_memory(4096), *other = device_memory(4096), *workspace = device_memory(room);
    for (Problem p; p.read();) {
        auto alpha = p.scalar(p.alpha), beta = p.scalar(p.beta);
        auto in = types[p.a_type], out = types[p.d_type];
        auto op_a = p.trans_a == 'N' ? HIPBLAS_OP_N : HIPBLAS_OP_T, op_b = p.trans_b == 'N' ? HIPBLAS_OP_N : HIPBLAS_OP_T;
        // Split-K needs the C++ interface.
        if (p.split_k == 0) {
            auto layout = [&](hipDataType type, long rows, long columns, long ld, int64_t stride) {
                hipblasLtMatrixLayout_t made;
                int32_t batch = p.batch;
                hipblasLtMatrixLayoutCreate(&made, type, rows, columns, ld);
                hipblasLtMatrixLayoutSetAttribute(made, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch);
                hipblasLtMatrixLayoutSetAttribute(made, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
                return made;
            };
            const bool ta = p.trans_a != 'N', tb = p.trans_b != 'N';
            auto la = layout(in, ta ? p.k : p.m, ta ? p.m : p.k, p.lda, p.stride_a());
            auto lb = layout(in, tb ? p.n : p.k, tb ? p.k : p.n, p.ldb, p.stride_b());
            auto lc = layout(out, p.m, p.n, p.ldc, long(p.ldc) * p.n), ld = layout(out, p.m, p.n, p.ldd, long(p.ldd) * p.n);
            hipblasLtMatmulDesc_t how;
            hipblasLtMatmulDescCreate(&how, computes[p.compute_type], types[p.compute_type]);
            auto set = [&](auto attribute, auto value) { hipblasLtMatmulDescSetAttribute(how, attribute, &value, sizeof value); };
            set(HIPBLASLT_MATMUL_DESC_TRANSA, op_a), set(HIPBLASLT_MATMUL_DESC_TRANSB, op_b);
            if (p.form == "bias") {
                set(HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_RELU_BIAS);
                set(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, out), set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, other);
            }
            hipblasLtMatmulPreference_t limits;
            hipblasLtMatmulPreferenceCreate(&limits);
            hipblasLtMatmulPreferenceSetAttribute(limits, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room, sizeof room);
            hipblasLtMatmulHeuristicResult_t best;
            int count = 0;
            bool failed = hipblasLtMatmulAlgoGetHeuristic(handle, how, la, lb, lc, ld, limits, 1, &best, &count) || count == 0 ||
                          hipblasLtMatmul(handle, how, &alpha, a, la, b, lb, &beta, c, lc, p.ldc == p.ldd ? c : other, ld, &best.algo,
                                          workspace, room, nullptr);
            std::printf("%d\n", failed);
            continue;
        }
        hipblaslt_ext::Gemm gemm(handle, op_a, op_b, in, in, out, out, computes[p.compute_type]);
        hipblaslt_ext::GemmProblemType type(op_a, op_b, in, in, out, out, computes[p.compute_type]);
        hipblaslt_ext::GemmEpilogue epilogue;
        hipblaslt_ext::GemmInputs inputs;
        hipblaslt_ext::GemmPreference preference;
        hipblaslt_ext::GemmTuning tuning;
        inputs.setA(a), inputs.setB(b), inputs.setC(c), inputs.setD(p.ldc == p.ldd ? c : other);
        inputs.setAlpha(&alpha), inputs.setBeta(&beta);
        if (p.form == "bias") epilogue.setMode(HIPBLASLT_EPILOGUE_RELU_BIAS), epilogue.setBiasDataType(out), inputs.setBias(other);
        preference.setMaxWorkspaceBytes(room);
        gemm.setMaxWorkspaceBytes(room);
        tuning.setSplitK(p.split_k);
        std::vector<hipblasLtMatmulHeuristicResult_t> found;
        size_t needed;
        bool failed = gemm.setProblem(p.m, p.n, p.k, p.batch, p.lda, p.ldb, p.ldc, p.ldd, p.stride_a(), p.stride_b(), long(p.ldc) * p.n,
                                      long(p.ldd) * p.n, epilogue, inputs, type) ||
                      gemm.algoGetHeuristic(1, preference, found) || found.empty() || gemm.isAlgoSupported(found[0].algo, tuning, needed) ||
                      needed > room || gemm.initialize(found[0].algo, tuning, workspace) || gemm.run(nullptr);
        std::printf("%d\n", failed);
    }
    return hipDeviceSynchronize();
}
