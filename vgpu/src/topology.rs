//! The files that describe the machine. Node 0 is the CPU, and the GPUs follow.

use crate::config::{self, FIRST_GPU_ID};
use crate::memory::VRAM_BYTES;

pub const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology";
pub const DRIVER_STATE: &str = "/sys/module/amdgpu/initstate";
pub const FIRST_RENDER_MINOR: u32 = 128;

pub fn pci_location(gpu: u32) -> u32 {
    (gpu + 3) << 8
}

/// The text of a file, if it exists.
pub fn describe(path: &str) -> Option<String> {
    if path == DRIVER_STATE {
        return Some("live\n".into());
    }
    let parts: Vec<&str> = path
        .strip_prefix(ROOT)?
        .split('/')
        .filter(|p| !p.is_empty())
        .collect();
    match parts[..] {
        ["generation_id"] => Some("1\n".into()),
        ["system_properties"] => Some(lines(&[
            ("platform_oem", 0),
            ("platform_id", 0),
            ("platform_rev", 0),
        ])),
        ["nodes", node, ref file @ ..] => node_file(
            node.parse()
                .ok()
                .filter(|node| *node <= config::get().gpus)?,
            file,
        ),
        _ => None,
    }
}

fn lines(properties: &[(&str, u64)]) -> String {
    properties
        .iter()
        .map(|(name, value)| format!("{name} {value}\n"))
        .collect()
}

fn system_value(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(name) as u64 }
}

fn node_file(node: u32, file: &[&str]) -> Option<String> {
    let is_gpu = node > 0;
    Some(match *file {
        ["gpu_id"] => format!("{}\n", if is_gpu { FIRST_GPU_ID + node - 1 } else { 0 }),
        ["properties"] if is_gpu => gpu_properties(node - 1),
        ["properties"] => lines(&[
            ("cpu_cores_count", system_value(libc::_SC_NPROCESSORS_ONLN)),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("caches_count", 0),
            ("io_links_count", config::get().gpus.into()),
            ("cpu_core_id_base", 0),
            ("max_engine_clk_ccompute", 2000),
        ]),
        ["mem_banks", "0", "properties"] => {
            let ram = system_value(libc::_SC_PHYS_PAGES) * system_value(libc::_SC_PAGESIZE);
            lines(&[
                // Heap type 1 is VRAM that the CPU can map.
                ("heap_type", is_gpu.into()),
                ("size_in_bytes", if is_gpu { VRAM_BYTES } else { ram }),
                ("flags", 0),
                ("width", if is_gpu { 4096 } else { 64 }),
                ("mem_clk_max", 1600),
            ])
        }
        ["caches", index, "properties"] => {
            let index: u64 = index.parse().ok()?;
            lines(&[
                ("processor_id_low", 0x8000_0000 + u64::from(node) * 0x1000),
                ("level", index + 1),
                ("size", if index == 0 { 16 } else { 8192 }),
                ("cache_line_size", 64),
                ("type", 9),
            ])
        }
        // Every node has a PCIe link to every other.
        ["io_links", index, "properties"] => {
            let index: u32 = index.parse().ok()?;
            let to = if index < node { index } else { index + 1 };
            lines(&[
                ("type", 2),
                ("node_from", node.into()),
                ("node_to", to.into()),
                ("weight", if is_gpu && to > 0 { 40 } else { 20 }),
                ("max_bandwidth", 32000),
                ("flags", 1),
            ])
        }
        _ => return None,
    })
}

fn gpu_properties(gpu: u32) -> String {
    let config = config::get();
    let model = config.model;
    let rdna = model.version >= 100_000;
    let (simds_per_cu, arrays_per_engine) = if rdna { (2, 2) } else { (4, 1) };
    let arrays = model.engines * arrays_per_engine;
    let cdna_waves = if model.version >= 90010 { 8 } else { 10 };
    let properties = [
        ("cpu_cores_count", 0),
        ("simd_count", model.compute_units * simds_per_cu),
        ("simd_per_cu", simds_per_cu),
        ("simd_id_base", 0x8000_1000 + gpu * 0x1000),
        ("array_count", arrays),
        ("simd_arrays_per_engine", arrays_per_engine),
        ("cu_per_simd_array", model.compute_units.div_ceil(arrays)),
        ("num_xcc", model.dies),
        ("wave_front_size", if rdna { 32 } else { 64 }),
        ("max_waves_per_simd", if rdna { 16 } else { cdna_waves }),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", model.version),
        ("vendor_id", 0x1002),
        ("device_id", model.device.0),
        ("location_id", pci_location(gpu)),
        ("domain", 0),
        ("drm_render_minor", FIRST_RENDER_MINOR + gpu),
        ("unique_id", 0x766b_0000 + gpu),
        ("io_links_count", config.gpus),
        // 64-bit doorbells, and debug firmware: without that, ROCr 6.4 cannot be restarted.
        ("capability", 2 << 12 | 1 << 29),
        ("mem_banks_count", 1),
        ("caches_count", 2),
        ("lds_size_in_kb", 64),
        ("fw_version", 1000),
        ("sdma_fw_version", 1000),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("num_gws", 64),
        ("max_engine_clk_fcompute", 1700),
    ];
    lines(&properties.map(|(name, value)| (name, value.into())))
}
