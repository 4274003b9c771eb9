//! A CPU or a GPU as rocprofv3 describes it in JSON, both in its JSON files and in its databases.

use hsatap_format::entry;
use serde::Deserialize;

use crate::exchange::staging::{AgentRef, pci_address};

/// `ROCPROFILER_AGENT_TYPE_CPU` and `ROCPROFILER_AGENT_TYPE_GPU`.
pub const CPU_TYPE: u32 = 1;
pub const GPU_TYPE: u32 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Handle {
    pub handle: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub id: Handle,
    pub r#type: u32,
    pub logical_node_id: u32,
    pub name: String,
    pub product_name: String,
    cu_count: u32,
    simd_per_cu: u32,
    max_waves_per_cu: u32,
    wave_front_size: u32,
    max_engine_clk_fcompute: u32,
    domain: u32,
    location_id: u32,
}

impl Agent {
    pub fn reference(&self) -> AgentRef {
        AgentRef {
            is_gpu: self.r#type == GPU_TYPE,
            number: self.logical_node_id,
            counts_by_type: false,
        }
    }

    pub fn into_entry(self) -> entry::Agent {
        let is_gpu = self.r#type == GPU_TYPE;
        entry::Agent {
            is_gpu,
            node: self.logical_node_id,
            target: if is_gpu { self.name } else { String::new() },
            product: self.product_name,
            compute_units: self.cu_count,
            simds_per_cu: self.simd_per_cu,
            waves_per_cu: self.max_waves_per_cu,
            wave_size: self.wave_front_size,
            clock_mhz: self.max_engine_clk_fcompute,
            pci: pci_address(self.domain, self.location_id),
            ..Default::default()
        }
    }
}
