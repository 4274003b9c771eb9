// What the generator compiles to learn HSA.
#include <hsa_api_trace.h>

#ifdef HSA_CORE_API_TABLE_MAJOR_VERSION
const int major_of_root = HSA_API_TABLE_MAJOR_VERSION;
const int major_of_core = HSA_CORE_API_TABLE_MAJOR_VERSION;
const int major_of_amd_ext = HSA_AMD_EXT_API_TABLE_MAJOR_VERSION;
const int major_of_finalizer_ext = HSA_FINALIZER_API_TABLE_MAJOR_VERSION;
const int major_of_image_ext = HSA_IMAGE_API_TABLE_MAJOR_VERSION;
#endif
#ifdef HSA_TOOLS_API_TABLE_MAJOR_VERSION
const int major_of_tools = HSA_TOOLS_API_TABLE_MAJOR_VERSION;
#endif
#ifdef HSA_PC_SAMPLING_API_TABLE_MAJOR_VERSION
const int major_of_pc_sampling_ext = HSA_PC_SAMPLING_API_TABLE_MAJOR_VERSION;
#endif
const int interface_version = HSA_AMD_INTERFACE_VERSION_MAJOR * 100 + HSA_AMD_INTERFACE_VERSION_MINOR;
