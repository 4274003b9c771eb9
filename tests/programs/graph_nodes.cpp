// usage: graph_nodes SCENE
// Builds graphs and replays them. Each node scales by a factor of its own, and is made inside a
// ROCTx range that is named after that factor. So a kernel's argument says which call made it.
#include <vector>

#include "kernels.h"

extern "C" {
// The tracer has these, whether or not ROCTx is installed.
__attribute__((weak)) int roctxRangePushA(const char*);
__attribute__((weak)) int roctxRangePop();
__attribute__((weak)) int roctxProfilerPause(unsigned long);
__attribute__((weak)) int roctxProfilerResume(unsigned long);
}

static float* data;
static hipStream_t stream;

struct Named {
    explicit Named(const std::string& name) { roctxRangePushA(name.c_str()); }
    ~Named() { roctxRangePop(); }
};

// A kernel's arguments, with the pointers to them that a node takes.
struct Parameters {
    float factor;
    int count = 1;
    void* pointers[3] = {&data, &factor, &count};
    hipKernelNodeParams node = {};

    Parameters(int value, unsigned workgroups) : factor(value) {
        node.func = const_cast<void*>(scale_function());
        node.gridDim = dim3(workgroups);
        node.blockDim = dim3(64);
        node.kernelParams = pointers;
    }
};

static void capture_scale(int factor, hipStream_t on, int workgroups = 1) {
    Named range(std::to_string(factor));
    launch_scale(data, factor, 128 * workgroups, on);
}

static hipGraphNode_t add_scale(hipGraph_t graph, int factor, std::vector<hipGraphNode_t> after,
                                unsigned workgroups = 1) {
    Named range(std::to_string(factor));
    Parameters parameters(factor, workgroups);
    hipGraphNode_t node;
    HIP(hipGraphAddKernelNode(&node, graph, after.empty() ? nullptr : after.data(), after.size(),
                              &parameters.node));
    return node;
}

static hipGraph_t new_graph() {
    hipGraph_t graph;
    HIP(hipGraphCreate(&graph, 0));
    return graph;
}

template <class Body>
static hipGraph_t captured(Body body) {
    hipGraph_t graph;
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    body();
    HIP(hipStreamEndCapture(stream, &graph));
    return graph;
}

static hipGraph_t captured_chain(int first_factor) {
    return captured([&] {
        for (int i = 0; i < 3; i++) capture_scale(first_factor + i, stream);
    });
}

static hipGraphExec_t instantiate(hipGraph_t graph) {
    hipGraphExec_t executable;
    HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    return executable;
}

static void replay(hipGraphExec_t executable) {
    Named range("replay");
    HIP(hipGraphLaunch(executable, stream));
    HIP(hipStreamSynchronize(stream));
}

static void update(hipGraphExec_t executable, hipGraph_t graph) {
    hipGraphNode_t failed;
    hipGraphExecUpdateResult result;
    HIP(hipGraphExecUpdate(executable, graph, &failed, &result));
}

static void updated() {
    hipGraphExec_t executable = instantiate(captured_chain(10));
    replay(executable);
    replay(executable);
    update(executable, captured_chain(20));
    replay(executable);
}

// Two kernels on each of two branches, between one before and one after.
static void branches(bool look_alike) {
    hipStream_t side;
    hipEvent_t fork, join;
    HIP(hipStreamCreate(&side));
    HIP(hipEventCreate(&fork));
    HIP(hipEventCreate(&join));
    hipGraphExec_t executable = instantiate(captured([&] {
        capture_scale(1, stream);
        HIP(hipEventRecord(fork, stream));
        HIP(hipStreamWaitEvent(side, fork, 0));
        for (int factor : {2, 4}) {
            capture_scale(factor, stream);
            capture_scale(factor + 1, side, look_alike ? 1 : 2);
        }
        HIP(hipEventRecord(join, side));
        HIP(hipStreamWaitEvent(stream, join, 0));
        capture_scale(6, stream);
    }));
    replay(executable);
    replay(executable);
}

// The nodes are added in the opposite order to that in which they run.
static void built() {
    hipGraph_t graph = new_graph();
    hipGraphNode_t last = add_scale(graph, 3, {});
    hipGraphNode_t dropped = add_scale(graph, 9, {});
    hipGraphNode_t middle = add_scale(graph, 2, {});
    hipGraphNode_t first = add_scale(graph, 1, {});
    hipGraphNode_t from[] = {first, middle}, to[] = {middle, last};
    HIP(hipGraphAddDependencies(graph, from, to, 2));
    HIP(hipGraphDestroyNode(dropped));
    hipGraphExec_t executable = instantiate(graph);
    replay(executable);

    Parameters wider(2, 7);
    HIP(hipGraphExecKernelNodeSetParams(executable, middle, &wider.node));
    replay(executable);
#if HIP_VERSION_MAJOR >= 6
    HIP(hipGraphNodeSetEnabled(executable, middle, 0));
#endif
    replay(executable);
}

static void nested() {
    hipGraph_t graph = new_graph(), clone;
    hipGraphNode_t first = add_scale(graph, 1, {}), child;
    HIP(hipGraphAddChildGraphNode(&child, graph, &first, 1, captured_chain(10)));
    hipGraphNode_t last = add_scale(graph, 2, {child});
#if HIP_VERSION_MAJOR >= 7
    Parameters parameters(3, 1);
    hipGraphNodeParams general = {};
    general.type = hipGraphNodeTypeKernel;
    general.kernel = parameters.node;
    roctxRangePushA("3");
    hipGraphNode_t added;
    HIP(hipGraphAddNode(&added, graph, &last, 1, &general));
    roctxRangePop();
#else
    add_scale(graph, 3, {last});
#endif
    HIP(hipGraphClone(&clone, graph));
    replay(instantiate(clone));
}

static void transfers() {
    replay(instantiate(captured([&] {
        for (int half : {0, 1}) {
            Named range("fill " + std::to_string(half));
            HIP(hipMemsetAsync(data + 256 * half, 0, 1024, stream));
        }
        capture_scale(1, stream);
        Named range("copy");
        HIP(hipMemcpyAsync(data, data + 256, 1024, hipMemcpyDeviceToDevice, stream));
    })));
}

// One graph is left alone during a pause, and the other is updated.
static void paused() {
    hipGraphExec_t kept = instantiate(captured_chain(10));
    hipGraphExec_t changed = instantiate(captured_chain(20));
    roctxProfilerPause(0);
    update(changed, captured_chain(30));
    roctxProfilerResume(0);
    replay(kept);
    replay(changed);
}

int main(int, char** argv) {
    HIP(hipMalloc(&data, 4096));
    HIP(hipStreamCreate(&stream));
    std::string scene = argv[1];
    if (scene == "updated") updated();
    if (scene == "branches") branches(false);
    if (scene == "twins") branches(true);
    if (scene == "built") built();
    if (scene == "nested") nested();
    if (scene == "transfers") transfers();
    if (scene == "paused") paused();
}
