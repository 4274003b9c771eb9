"""Compiles a kernel with hiprtc, and launches it directly and from a graph."""

import ctypes

import workers
from hip import hip, hiprtc

SOURCE = b'extern "C" __global__ void double_it(float* data) { data[threadIdx.x] *= 2; }'


def checked(results):
    status, *values = results
    assert int(status) == 0, status
    return values[0] if len(values) == 1 else values


def compile_kernel():
    properties = hip.hipDeviceProp_t()
    checked(hip.hipGetDeviceProperties(properties, 0))
    program = checked(hiprtc.hiprtcCreateProgram(SOURCE, b"double_it", 0, [], []))
    checked(hiprtc.hiprtcCompileProgram(program, 1, [b"--offload-arch=" + properties.gcnArchName]))
    code = bytearray(checked(hiprtc.hiprtcGetCodeSize(program)))
    checked(hiprtc.hiprtcGetCode(program, code))
    module = checked(hip.hipModuleLoadData(code))
    return checked(hip.hipModuleGetFunction(module, b"double_it"))


def launch(kernel, data, stream):
    checked(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, None, (ctypes.c_void_p(int(data)),)))


def work():
    kernel = compile_kernel()
    data = checked(hip.hipMalloc(256))
    stream = checked(hip.hipStreamCreate())
    launch(kernel, data, stream)

    checked(hip.hipStreamBeginCapture(stream, hip.hipStreamCaptureMode.hipStreamCaptureModeGlobal))
    launch(kernel, data, stream)
    graph = checked(hip.hipStreamEndCapture(stream))
    executable = checked(hip.hipGraphInstantiateWithFlags(graph, 0))
    for _ in range(3):
        checked(hip.hipGraphLaunch(executable, stream))
    checked(hip.hipStreamSynchronize(stream))


if __name__ == "__main__":
    workers.run(work)
