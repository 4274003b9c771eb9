// Runs two grouped GEMMs that share a workspace and differ only in K. Then replays the first from a graph,
// which uploads the table of the first again.
// flags: -lhipblaslt
#include <hipblaslt/hipblaslt-ext.hpp>

#include "problems.h"

using namespace hipblaslt_ext;

const size_t workspace_bytes = 32 << 20;
const float one = 1;

// Both HIP and hipBLASLt return 0 for success.
void check(int status) {
    if (status != 0) std::exit(2);
}

// It uploads the table of its sizes to the workspace.
void prepare(GroupedGemm& gemm, int64_t k, void* workspace, hipStream_t stream) {
    const Addresses at;
    std::vector<GemmInputs> inputs(2);
    for (GemmInputs& input : inputs) {
        input.setA(at.a);
        input.setB(at.b);
        input.setC(at.c);
        input.setD(at.c);
        input.setAlpha(&one);
        input.setBeta(&one);
    }
    std::vector<int64_t> ms = {64, 300}, ns = {32, 32}, ks = {k, k}, batches = {1, 1};
    std::vector<GemmEpilogue> epilogues(2);
    gemm.setMaxWorkspaceBytes(workspace_bytes);
    check(gemm.setProblem(ms, ns, ks, batches, epilogues, inputs));

    GemmPreference preference;
    preference.setMaxWorkspaceBytes(workspace_bytes);
    std::vector<hipblasLtMatmulHeuristicResult_t> found;
    check(gemm.algoGetHeuristic(1, preference, found));
    check(gemm.initialize(found.at(0).algo, workspace, false, stream));
    check(hipStreamSynchronize(stream));
}

int main() {
    hipblasLtHandle_t handle;
    hipStream_t stream;
    check(hipblasLtCreate(&handle));
    check(hipStreamCreate(&stream));
    char* workspace = device_memory(workspace_bytes);
    char* saved_table = device_memory(4096);
    const auto new_gemm = [&] {
        return GroupedGemm(handle, HIPBLAS_OP_N, HIPBLAS_OP_N, HIP_R_16F, HIP_R_16F, HIP_R_16F,
                           HIP_R_16F, HIPBLAS_COMPUTE_32F);
    };

    GroupedGemm first = new_gemm();
    prepare(first, 64, workspace, stream);
    check(first.run(stream));
    check(hipMemcpyAsync(saved_table, workspace, 4096, hipMemcpyDeviceToDevice, stream));

    hipGraph_t graph;
    hipGraphExec_t replay;
    check(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    check(hipMemcpyAsync(workspace, saved_table, 4096, hipMemcpyDeviceToDevice, stream));
    check(first.run(stream));
    check(hipStreamEndCapture(stream, &graph));
    check(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));

    GroupedGemm second = new_gemm();
    prepare(second, 128, workspace, stream);
    check(second.run(stream));

    check(hipGraphLaunch(replay, stream));
    check(hipStreamSynchronize(stream));
}
