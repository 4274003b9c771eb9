//! The JSON that describes an agent in rocpd. AMD's reader takes each of its keys for granted, so
//! those that a trace cannot fill are 0.

use hsatap_format::entry::Agent;
use serde_json::{Map, Value, json};

use crate::exchange::rocprofv3::agent::{CPU_TYPE, GPU_TYPE};

const UNKNOWN_KEYS: &str = "size cpu_cores_count mem_banks_count caches_count io_links_count \
    cpu_core_id_base simd_id_base lds_size_in_kb gds_size_in_kb num_gws num_xcc array_count \
    num_shader_banks simd_arrays_per_engine cu_per_simd_array max_slots_scratch_cu \
    gfx_target_version vendor_id device_id drm_render_minor num_sdma_engines num_sdma_xgmi_engines \
    num_sdma_queues_per_engine num_cp_queues max_engine_clk_ccompute cu_per_engine family_id \
    workgroup_max_size grid_max_size local_mem_size hive_id gpu_id";
const CAPABILITIES: &str = "HotPluggable HSAMMUPresent SharedWithGraphics QueueSizePowerOfTwo \
    QueueSize32bit QueueIdleEvent VALimit WatchPointsSupported WatchPointsTotalBits DoorbellType \
    AQLQueueDoubleMap DebugTrapSupported WaveLaunchTrapOverrideSupported WaveLaunchModeSupported \
    PreciseMemoryOperationsSupported DEPRECATED_SRAM_EDCSupport Mem_EDCSupport RASEventNotify \
    ASICRevision SRAM_EDCSupport SVMAPISupported CoherentHostAccess DebugSupportedFirmware";
const UUID_LEN: usize = 16;

fn zeroes(keys: &str) -> Map<String, Value> {
    keys.split_whitespace()
        .map(|key| (key.into(), 0.into()))
        .collect()
}

/// `id` is its row's, and `name` and `product` are as that row has them.
pub fn details(agent: &Agent, id: u64, name: &str, product: &str) -> String {
    let uuid = Map::from_iter((0..UUID_LEN).map(|index| (format!("value{index}"), 0.into())));
    let mut details = json!({
        "id": {"handle": id},
        "type": if agent.is_gpu { GPU_TYPE } else { CPU_TYPE },
        "name": name,
        "product_name": product,
        "vendor_name": "",
        "model_name": "",
        "node_id": agent.node,
        "logical_node_id": agent.node,
        "logical_node_type_id": agent.index,
        "gpu_index": if agent.is_gpu { i64::from(agent.index) } else { -1 },
        "cu_count": agent.compute_units,
        "simd_per_cu": agent.simds_per_cu,
        "simd_count": agent.compute_units.saturating_mul(agent.simds_per_cu),
        "max_waves_per_cu": agent.waves_per_cu,
        "max_waves_per_simd": agent.waves_per_cu.checked_div(agent.simds_per_cu).unwrap_or(0),
        "wave_front_size": agent.wave_size,
        "max_engine_clk_fcompute": agent.clock_mhz,
        "domain": agent.pci >> u32::BITS,
        "location_id": agent.pci as u32,
    });
    for (key, inner_keys) in [
        ("sdma_fw_version", "uCodeSDMA uCodeRes"),
        ("fw_version", "uCode Major Minor Stepping"),
        ("capability", CAPABILITIES),
        ("workgroup_max_dim", "x y z"),
        ("grid_max_dim", "x y z"),
    ] {
        details[key] = zeroes(inner_keys).into();
    }
    details["runtime_visibility"] = json!({"hsa": 1, "hip": 1, "rccl": 1, "rocdecode": 1});
    details["uuid"] = json!({"bytes": uuid});
    for key in ["mem_banks", "caches", "io_links"] {
        details[key] = json!([]);
    }
    for key in UNKNOWN_KEYS.split_whitespace() {
        details[key] = 0.into();
    }
    details.to_string()
}
