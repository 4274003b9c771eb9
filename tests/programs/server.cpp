// A server that makes and destroys threads, streams, events, graphs and modules with each request.
//
// usage: server CODE_OBJECT
//
// Each line of standard input is "requests N", "calls N", "slow MILLISECONDS", or "seconds N".
// flags: -O0 -pthread
#include <chrono>
#include <iostream>
#include <thread>

#include "kernels.h"

extern "C" {
__attribute__((weak)) int roctxRangePushA(const char*);
__attribute__((weak)) int roctxRangePop();
}

constexpr size_t kMiB = 1 << 20;

struct Range {
    // The functions are there only under the tracer.
    explicit Range(const char* name) {
        if (roctxRangePushA) roctxRangePushA(name);
    }
    ~Range() {
        if (roctxRangePop) roctxRangePop();
    }
};

static const char* code_object;
static float* weights;
static hipStream_t main_stream;
static hipGraphExec_t decode;

static hipGraphExec_t capture(hipStream_t stream) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
    launch_empty(stream);
    launch_scale(weights, 2, 256, stream);  // captured
    HIP(hipStreamEndCapture(stream, &graph));
    HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    HIP(hipGraphDestroy(graph));
    return executable;
}

static void use_a_module(hipStream_t stream, void* out) {
    hipModule_t module;
    hipFunction_t work;
    void* arguments[] = {&out};
    HIP(hipModuleLoad(&module, code_object));
    HIP(hipModuleGetFunction(&work, module, "work"));
    HIP(hipModuleLaunchKernel(work, 1, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr));
    HIP(hipStreamSynchronize(stream));
    HIP(hipModuleUnload(module));
}

static void work_for_one_request() {
    Range range("worker");
    hipStream_t stream;
    hipEvent_t event;
    void* scratch;
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    HIP(hipEventCreate(&event));
    HIP(hipMalloc(&scratch, 3 * kMiB));

    hipGraphExec_t own = capture(stream);
    HIP(hipGraphLaunch(own, stream));
    HIP(hipMemcpyAsync(scratch, weights, kMiB, hipMemcpyDeviceToDevice, stream));
    HIP(hipEventRecord(event, stream));
    HIP(hipEventSynchronize(event));
    use_a_module(stream, scratch);

    HIP(hipGraphExecDestroy(own));
    HIP(hipFree(scratch));
    HIP(hipEventDestroy(event));
    HIP(hipStreamDestroy(stream));
}

static void serve() {
    Range range("request");
    std::thread worker(work_for_one_request);
    for (int step = 0; step < 10; step++) {
        launch_scale(weights + step, 3, 128, main_stream);
        HIP(hipGraphLaunch(decode, main_stream));
    }
    HIP(hipStreamSynchronize(main_stream));
    worker.join();
}

int main(int, char** argv) {
    code_object = argv[1];
    Range range("serving");
    {
        Range loading("load");
        HIP(hipMalloc(&weights, 64 * kMiB));  // weights
        launch_empty(nullptr);
        HIP(hipStreamCreateWithFlags(&main_stream, hipStreamNonBlocking));
        decode = capture(main_stream);
    }

    std::string what;
    int amount;
    while (std::cin >> what >> amount) {
        if (what == "requests") {
            for (int i = 0; i < amount; i++) serve();
        } else if (what == "calls") {
            int device;
            for (int i = 0; i < amount; i++) HIP(hipGetDevice(&device));
        } else if (what == "slow") {
            Range slow("request");
            launch_empty(main_stream);
            usleep(amount * 1000);
        } else {
            auto end = std::chrono::steady_clock::now() + std::chrono::seconds(amount);
            while (std::chrono::steady_clock::now() < end) {
                serve();
                usleep(10000);
            }
        }
        launch_empty(nullptr);
        HIP(hipDeviceSynchronize());
        std::cout << "done" << std::endl;
    }
}
