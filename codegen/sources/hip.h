// What the generator compiles to learn HIP and ROCTx: the public headers, then our own
// declarations of the exports that they leave out.
#include <hip/hip_runtime.h>

#include <hip/hip_ext.h>
#include <hip/hiprtc.h>

const int header_version = HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR;

#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>

#include <hip/amd_detail/hip_api_trace.hpp>

// The headers rename these to their R0600 forms, and the plain exports keep the old struct.
#undef hipGetDeviceProperties
#undef hipChooseDevice
extern "C" hipError_t hipGetDeviceProperties(hipDeviceProp_tR0000* prop, int deviceId);
extern "C" hipError_t hipChooseDevice(int* device, const hipDeviceProp_tR0000* prop);

// These two are also exported under their C++ names, with the same parameters.
namespace undeclared::mangled {
hipError_t hipExtModuleLaunchKernel(
    hipFunction_t f, uint32_t globalWorkSizeX, uint32_t globalWorkSizeY, uint32_t globalWorkSizeZ,
    uint32_t localWorkSizeX, uint32_t localWorkSizeY, uint32_t localWorkSizeZ,
    size_t sharedMemBytes, hipStream_t hStream, void** kernelParams, void** extra,
    hipEvent_t startEvent, hipEvent_t stopEvent, uint32_t flags)
    asm("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j");
hipError_t hipHccModuleLaunchKernel(
    hipFunction_t f, uint32_t globalWorkSizeX, uint32_t globalWorkSizeY, uint32_t globalWorkSizeZ,
    uint32_t blockDimX, uint32_t blockDimY, uint32_t blockDimZ, size_t sharedMemBytes,
    hipStream_t hStream, void** kernelParams, void** extra, hipEvent_t startEvent,
    hipEvent_t stopEvent)
    asm("_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_");
}
#endif

namespace undeclared {

void hipLaunchKernelGGLImpl(const void* function_address, const dim3& numBlocks,
                            const dim3& dimBlocks, uint32_t sharedMemBytes, hipStream_t stream,
                            void** kernarg)
    asm("_ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv");

extern "C" {

// Calls that the compiler generates.
void* __hipRegisterFatBinary(const void* data);
void __hipUnregisterFatBinary(void* modules);
void __hipRegisterFunction(void* modules, const void* hostFunction, const char* deviceFunction,
                           const char* deviceName, unsigned threadLimit, void* tid, void* bid,
                           void* blockDim, void* gridDim, void* wSize);
void __hipRegisterVar(void* modules, void* var, const char* hostVar, const char* deviceVar,
                      int ext, size_t size, int constant, int global);
void __hipRegisterManagedVar(void* hipModule, void* pointer, void* init_value, const char* name,
                             size_t size, unsigned align);
void __hipRegisterSurface(void* modules, void* var, const char* hostVar, const char* deviceVar,
                          int type, int ext);
void __hipRegisterTexture(void* modules, void* var, const char* hostVar, const char* deviceVar,
                          int type, int norm, int ext);

// Entry points for profilers.
const char* hipGetCmdName(unsigned op);
void hipInitActivityCallback(void* id_callback, void* op_callback, void* arg);
bool hipEnableActivityCallback(unsigned op, bool enable);
void hipRegisterTracerCallback(void* function);

// ROCTx. The SDK's library has all of these, and libroctx64 the first five.
void roctxMarkA(const char* message);
int roctxRangePushA(const char* message);
int roctxRangePop();
uint64_t roctxRangeStartA(const char* message);
void roctxRangeStop(uint64_t id);
int roctxGetThreadId(uint64_t* tid);
int roctxProfilerPause(uint64_t tid);
int roctxProfilerResume(uint64_t tid);
int roctxNameOsThread(const char* name);
int roctxNameHsaAgent(const char* name, const void* agent);
int roctxNameHipDevice(const char* name, int device_id);
int roctxNameHipStream(const char* name, hipStream_t stream);

}
}
