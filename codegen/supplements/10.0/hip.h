// What ROCm 10's HIP has beyond the headers of HIP 7.2.
//
// Signatures, layouts and constants are those of AMD's Python bindings, rocm-bindings-hip 10.0.0.
// compare_bindings.py checks them.

const int supplemented_version = 715;

typedef struct ihipExecutionCtx_t* hipExecutionCtx_t;
typedef struct ihipDevResourceDesc_t* hipDevResourceDesc_t;

struct hipArrayMemoryRequirements { size_t alignment, size; };

enum hipDevResourceType {
    hipDevResourceTypeInvalid = 0,
    hipDevResourceTypeSm = 1,
    hipDevResourceTypeWorkqueueConfig = 1000,
    hipDevResourceTypeWorkqueue = 10000,
};

enum hipDevWorkqueueConfigScope {
    hipDevWorkqueueConfigScopeDeviceCtx = 0,
    hipDevWorkqueueConfigScopeGreenCtxBalanced = 1,
};

struct hipDevSmResource { unsigned smCount, minSmPartitionSize, smCoscheduledAlignment, flags; };
struct hipDevWorkqueueResource { unsigned char reserved[40]; };

struct hipDevWorkqueueConfigResource {
    int device;
    unsigned wqConcurrencyLimit;
    hipDevWorkqueueConfigScope sharingScope;
};

typedef struct hipDevResource_st {
    hipDevResourceType type;
    unsigned char _internal_padding[92];
    union {
        hipDevSmResource sm;
        hipDevWorkqueueConfigResource wqConfig;
        hipDevWorkqueueResource wq;
    };
    hipDevResource_st* nextResource;
} hipDevResource;

typedef struct hipDevSmResourceGroupParams_st {
    unsigned smCount, coscheduledSmCount, preferredCoscheduledSmCount, flags, reserved[12];
} hipDevSmResourceGroupParams;

namespace more_functions {
extern "C" {

// HIP 7.2 declares this one, and has a slot for it, but does not export it.
hipError_t hipExternalMemoryGetMappedMipmappedArray(
    hipMipmappedArray_t* mipmap, hipExternalMemory_t extMem,
    const hipExternalMemoryMipmappedArrayDesc* mipmapDesc);

hipError_t hipGetProcAddress_spt(const char* symbol, void** pfn, int hipVersion, uint64_t flags,
                                 hipDriverProcAddressQueryResult* symbolStatus);

// Logging.
hipError_t hipExtDisableLogging();
hipError_t hipExtEnableLogging();
hipError_t hipExtSetLoggingParams(size_t log_level, size_t log_size, size_t log_mask);

// Kernels and libraries.
hipError_t hipKernelGetParamInfo(hipKernel_t kernel, size_t paramIndex, size_t* paramOffset,
                                 size_t* paramSize);
hipError_t hipKernelGetAttribute(int* pi, hipFunction_attribute attrib, hipKernel_t kernel,
                                 hipDevice_t dev);
hipError_t hipKernelSetAttribute(hipFunction_attribute attrib, int value, hipKernel_t kernel,
                                 hipDevice_t dev);
hipError_t hipKernelGetFunction(hipFunction_t* pFunc, hipKernel_t kernel);
hipError_t hipLibraryGetGlobal(void** dptr, size_t* bytes, hipLibrary_t library, const char* name);
hipError_t hipLibraryGetManaged(void** dptr, size_t* bytes, hipLibrary_t library, const char* name);
hipError_t hipOccupancyMaxPotentialClusterSize(int* clusterSize, const void* f,
                                               const hipLaunchConfig_t* config);
hipError_t hipOccupancyMaxActiveClusters(int* numClusters, const void* f,
                                         const hipLaunchConfig_t* config);

// Memory.
hipError_t hipMemSetMemPool(hipMemLocation* location, hipMemAllocationType type, hipMemPool_t pool);
hipError_t hipMemGetMemPool(hipMemPool_t* pool, hipMemLocation* location, hipMemAllocationType type);
hipError_t hipMemGetDefaultMemPool(hipMemPool_t* memPool, hipMemLocation* location,
                                   hipMemAllocationType type);
hipError_t hipMipmappedArrayGetMemoryRequirements(hipArrayMemoryRequirements* memoryRequirements,
                                                  hipMipmappedArray_t mipmap, hipDevice_t device);
hipError_t hipMemPrefetchBatchAsync(
    void** dev_ptrs, size_t* sizes, size_t count, hipMemLocation* prefetch_locs,
    size_t* prefetch_loc_idxs, size_t num_prefetch_locs, unsigned long long flags, hipStream_t stream);
hipError_t hipMemDiscardBatchAsync(void** dev_ptrs, size_t* sizes, size_t count,
                                   unsigned long long flags, hipStream_t stream);
hipError_t hipDrvMemDiscardBatchAsync(hipDeviceptr_t* dptrs, size_t* sizes, size_t count,
                                      unsigned long long flags, hipStream_t stream);
hipError_t hipMemDiscardAndPrefetchBatchAsync(
    void** dptrs, size_t* sizes, size_t count, hipMemLocation* prefetchLocs,
    size_t* prefetchLocIdxs, size_t numPrefetchLocs, unsigned long long flags, hipStream_t stream);
hipError_t hipDrvMemDiscardAndPrefetchBatchAsync(
    hipDeviceptr_t* dptrs, size_t* sizes, size_t count, hipMemLocation* prefetchLocs,
    size_t* prefetchLocIdxs, size_t numPrefetchLocs, unsigned long long flags, hipStream_t stream);

// Execution contexts and device resources.
hipError_t hipGreenCtxCreate(hipExecutionCtx_t* ctx, hipDevResourceDesc_t desc, int device,
                             unsigned flags);
hipError_t hipDeviceGetExecutionCtx(hipExecutionCtx_t* ctx, int device);
hipError_t hipExecutionCtxDestroy(hipExecutionCtx_t ctx);
hipError_t hipExecutionCtxStreamCreate(hipStream_t* stream, hipExecutionCtx_t greenctx,
                                       unsigned flags, int priority);
hipError_t hipExecutionCtxGetDevResource(hipExecutionCtx_t ctx, hipDevResource* resource,
                                         hipDevResourceType type);
hipError_t hipExecutionCtxGetDevice(int* device, hipExecutionCtx_t ctx);
hipError_t hipExecutionCtxGetId(hipExecutionCtx_t ctx, unsigned long long* ctxId);
hipError_t hipExecutionCtxRecordEvent(hipExecutionCtx_t ctx, hipEvent_t event);
hipError_t hipExecutionCtxSynchronize(hipExecutionCtx_t ctx);
hipError_t hipExecutionCtxWaitEvent(hipExecutionCtx_t ctx, hipEvent_t event);
hipError_t hipDeviceGetDevResource(hipDevice_t device, hipDevResource* resource,
                                   hipDevResourceType type);
hipError_t hipStreamGetDevResource(hipStream_t hStream, hipDevResource* resource,
                                   hipDevResourceType type);
hipError_t hipDevSmResourceSplitByCount(hipDevResource* result, unsigned* nbGroups,
                                        const hipDevResource* input, hipDevResource* remainder,
                                        unsigned flags, unsigned minCount);
hipError_t hipDevSmResourceSplit(hipDevResource* result, unsigned nbGroups,
                                 const hipDevResource* input, hipDevResource* remainder,
                                 unsigned flags, hipDevSmResourceGroupParams* groupParams);
hipError_t hipDevResourceGenerateDesc(hipDevResourceDesc_t* phDesc, hipDevResource* resources,
                                      unsigned nbResources);

}
}

// The runtime's dispatch table, from step 19 to step 31, as hip_api_trace.hpp orders it.
namespace more_slots {
enum HipDispatchTable {
    hipGetProcAddress_spt = 506,
    hipKernelGetParamInfo,
    hipExtDisableLogging,
    hipExtEnableLogging,
    hipExtSetLoggingParams,
    hipMemSetMemPool,
    hipMemGetMemPool,
    hipMipmappedArrayGetMemoryRequirements,
    hipKernelGetAttribute,
    hipKernelSetAttribute,
    hipKernelGetFunction,
    hipMemPrefetchBatchAsync,
    hipOccupancyMaxPotentialClusterSize,
    hipOccupancyMaxActiveClusters,
    hipGreenCtxCreate,
    hipExecutionCtxDestroy,
    hipExecutionCtxStreamCreate,
    hipDeviceGetDevResource,
    hipDevSmResourceSplitByCount,
    hipDevSmResourceSplit,
    hipDevResourceGenerateDesc,
    hipDeviceGetExecutionCtx,
    hipExecutionCtxGetDevResource,
    hipExecutionCtxGetDevice,
    hipExecutionCtxGetId,
    hipStreamGetDevResource,
    hipExecutionCtxRecordEvent,
    hipExecutionCtxSynchronize,
    hipExecutionCtxWaitEvent,
    hipLibraryGetGlobal,
    hipLibraryGetManaged,
    hipMemDiscardBatchAsync,
    hipDrvMemDiscardBatchAsync,
    hipMemDiscardAndPrefetchBatchAsync,
    hipDrvMemDiscardAndPrefetchBatchAsync,
    hipMemGetDefaultMemPool,
};
}

namespace more_constants {

enum hipError_t {
    hipErrorInvalidResourceType = 914,
    hipErrorInvalidResourceConfiguration = 915,
    hipErrorStreamDetached = 916,
    hipErrorInvalidClusterSize = 1054,
};

enum hipDeviceAttribute_t {
    hipDeviceAttributeDmaBufSupported = 93,
    hipDeviceAttributeGPUDirectRDMAWithHipVMMSupported = 94,
    hipDeviceAttributeHandleTypeFabricSupported = 95,
    hipDeviceAttributeExpertSchedMode = 10021,
    hipDeviceAttributeMaxDynDataPrefetchRegions = 10022,
};

enum hipFuncAttribute {
    hipFuncAttributeClusterDimMustBeSet = 10,
    hipFuncAttributeRequiredClusterWidth = 11,
    hipFuncAttributeRequiredClusterHeight = 12,
    hipFuncAttributeRequiredClusterDepth = 13,
    hipFuncAttributeNonPortableClusterSizeAllowed = 14,
    hipFuncAttributeClusterSchedulingPolicyPreference = 15,
};

enum hipFunction_attribute {
    HIP_FUNC_ATTRIBUTE_CLUSTER_DIM_MUST_BE_SET = 10,
    HIP_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH = 11,
    HIP_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT = 12,
    HIP_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH = 13,
    HIP_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
    HIP_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE = 15,
};

enum hipLaunchAttributeID {
    hipLaunchAttributeIgnore = 0,
    hipLaunchAttributeClusterDimension = 4,
    hipLaunchAttributeClusterSchedulingPolicyPreference = 5,
    hipLaunchAttributeExtDynDataPrefetch = 1024,
};

enum hipMemAllocationHandleType { hipMemHandleTypeFabric = 8 };
enum hipMemAllocationType { hipMemAllocationTypeManaged = 2 };

}
