// What ROCm 10's HSA runtime has beyond its published headers (AMD interface 1.31, 91 slots).
//
// The slots are those that the runtime's exports jump through. The parameter types are those in
// the mangled names of the functions behind them, which the runtime's symbol table keeps.

enum hsa_amd_agent_attribute_s { HSA_AMD_AGENT_ATTRIBUTE_REQUEST_PERSISTING_L2_CACHE_SIZE = 0 };

struct hsa_amd_vmem_handle_info_s {
    size_t size;
    size_t alloc_size;
    hsa_agent_t agent;
};

namespace more_functions {
extern "C" {
hsa_status_t hsa_amd_svm_discard_and_prefetch_batch_async(
    void** ptrs, size_t* sizes, uint32_t count, const hsa_agent_t* dst_agents,
    uint32_t num_dst_agents, uint32_t num_dep_signals, const hsa_signal_t* dep_signals,
    hsa_signal_t completion_signal);
hsa_status_t hsa_amd_agent_set_attribute(hsa_agent_t agent, hsa_amd_agent_attribute_s attribute,
                                         void* value);
hsa_status_t hsa_amd_vmem_get_vmem_info(hsa_amd_vmem_alloc_handle_t memory_handle,
                                        hsa_amd_vmem_handle_info_s* info);
}
}

namespace more_slots {
enum AmdExtTable {
    hsa_amd_svm_discard_and_prefetch_batch_async = 91,
    hsa_amd_agent_set_attribute,
    hsa_amd_vmem_get_vmem_info,
};
}

namespace more_constants {
enum hsa_amd_agent_info_s {
    HSA_AMD_AGENT_INFO_REQUEST_PERSISTING_L2_CACHE_SIZE = 0xA125,
    HSA_AMD_AGENT_INFO_MAX_PERSISTING_L2_CACHE_SIZE = 0xA126,
};
}
