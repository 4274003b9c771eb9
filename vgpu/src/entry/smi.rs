//! The four functions of ROCm SMI without which `rocblas-bench` and `hipblaslt-bench` abort.

use std::ffi::c_int;

use crate::{config, topology};

const SUCCESS: c_int = 0;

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
