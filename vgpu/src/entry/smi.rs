//! The functions of ROCm SMI without which `rocblas-bench`, `hipblaslt-bench`, RCCL and JAX abort.

use std::ffi::{c_int, c_void};

use crate::{config, topology};

const SUCCESS: c_int = 0;
const NOT_SUPPORTED: c_int = 2;
const LINK_PCIE: c_int = 1;

#[unsafe(no_mangle)]
extern "C" fn rsmi_init(_flags: u64) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_num_monitor_devices(count: &mut u32) -> c_int {
    *count = config::get().gpu_count;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_pci_id_get(gpu: u32, id: &mut u64) -> c_int {
    *id = topology::pci_location(gpu).into();
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_metrics_xcd_counter_get(_gpu: u32, dies: &mut u16) -> c_int {
    *dies = 1;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_gpu_metrics_info_get(_gpu: u32, _metrics: *mut c_void) -> c_int {
    NOT_SUPPORTED
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_xgmi_hive_id_get(_gpu: u32, _hive: *mut u64) -> c_int {
    NOT_SUPPORTED
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_topo_get_link_type(_: u32, _: u32, hops: &mut u64, kind: &mut c_int) -> c_int {
    // Two GPUs meet at the CPU.
    *hops = 2;
    *kind = LINK_PCIE;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_topo_get_link_weight(_: u32, _: u32, weight: &mut u64) -> c_int {
    *weight = topology::WEIGHT_BETWEEN_GPUS;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_firmware_version_get(_gpu: u32, _block: c_int, version: &mut u64) -> c_int {
    *version = topology::FIRMWARE_VERSION.into();
    SUCCESS
}
