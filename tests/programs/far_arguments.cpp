// usage: far_arguments LOG
//
// Launches GEMMs and fills in phases. After each it waits, and adds `phase NAME` to the virtual GPU's log.
// flags: -lrocblas
#include <rocblas/rocblas.h>

#include <fstream>

#include "problems.h"

// Both HIP and rocBLAS return 0 for success.
void check(int status) {
    if (status != 0) std::exit(2);
}

struct Run {
    const char* log;
    double* data = reinterpret_cast<double*>(device_memory(4096));
    rocblas_handle handle;
    hipStream_t stream;

    explicit Run(const char* log) : log(log) {
        check(rocblas_create_handle(&handle));
        check(hipStreamCreate(&stream));
        check(rocblas_set_stream(handle, stream));
    }

    void gemm(int m) {
        const double alpha = 2;
        const double beta = 0.5;
        check(rocblas_dgemm(handle, rocblas_operation_none, rocblas_operation_transpose, m, 90, 80, &alpha, data, m,
                            data, 90, &beta, data, m));
    }

    // Two GEMMs that differ only in their arguments.
    hipGraph_t capture(int m) {
        hipGraph_t graph;
        check(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
        gemm(m);
        gemm(m + 1);
        check(hipStreamEndCapture(stream, &graph));
        return graph;
    }

    void replay(hipGraphExec_t graph, int times) {
        for (int i = 0; i < times; i++) {
            check(hipGraphLaunch(graph, stream));
            check(hipStreamSynchronize(stream));
        }
    }

    void end_phase(const char* name) {
        check(hipStreamSynchronize(stream));
        std::ofstream(log, std::ios::app) << "phase " << name << "\n";
    }
};

int main(int, char** argv) {
    Run run(argv[1]);
    run.gemm(100);
    run.end_phase("start");

    for (int m = 101; m <= 103; m++) run.gemm(m);
    run.end_phase("gemms");

    for (int i = 0; i < 10; i++) check(hipMemsetAsync(run.data, i, 256, run.stream));
    run.end_phase("fills");

    hipGraphExec_t graph;
    check(hipGraphInstantiate(&graph, run.capture(104), nullptr, nullptr, 0));
    run.replay(graph, 1);
    run.end_phase("first");
    run.replay(graph, 3);
    run.end_phase("replays");

    hipGraphNode_t failed_node;
    hipGraphExecUpdateResult result;
    check(hipGraphExecUpdate(graph, run.capture(106), &failed_node, &result));
    run.replay(graph, 2);

    // The new graph may get the old one's handle, and its addresses.
    check(hipGraphExecDestroy(graph));
    check(hipGraphInstantiate(&graph, run.capture(108), nullptr, nullptr, 0));
    run.replay(graph, 2);
    run.end_phase("changed");
}
