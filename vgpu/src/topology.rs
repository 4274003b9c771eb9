//! The files under `/sys` that describe the machine. Node 0 is the CPU, and the GPUs follow.

use crate::config::{self, Config};
use crate::raw::{VRAM_BYTES, os};

const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology";
/// A link leads from here to the same folder.
const LINKED_ROOT: &str = "/sys/class/kfd/kfd/topology";
const DRIVER_STATE: &str = "/sys/module/amdgpu/initstate";
/// The number in the name of the first GPU's render node.
pub const FIRST_RENDER_MINOR: u32 = 128;

pub const FIRMWARE_VERSION: u32 = 1000;
/// How far apart two GPUs are, where a GPU is 20 from the CPU.
pub const WEIGHT_BETWEEN_GPUS: u64 = 40;

const CPU_NODE: u32 = 0;
const AMD_VENDOR_ID: u32 = 0x1002;

const HEAP_SYSTEM: u64 = 0;
/// Device memory that the CPU can map.
const HEAP_PUBLIC_VRAM: u64 = 1;
/// A data cache that belongs to compute units.
const CACHE_DATA_OF_GPU: u64 = 9;
const LINK_PCIE: u64 = 2;
const LINK_ENABLED: u64 = 1;

const CAPABILITY_64_BIT_DOORBELLS: u32 = 2 << 12;
/// Without this, ROCr 6.4 cannot be started again after it has been shut down.
const CAPABILITY_DEBUG_FIRMWARE: u32 = 1 << 29;
/// On the first revision of gfx1250, ROCr starts only with a library that rewrites code objects.
const CAPABILITY_SECOND_REVISION: u32 = 1 << 22;

/// Whether the virtual GPU answers for a path, be it with a file or with an error.
pub fn covers(path: &str) -> bool {
    below_root(path).is_some() || path == DRIVER_STATE
}

fn below_root(path: &str) -> Option<&str> {
    path.strip_prefix(ROOT).or(path.strip_prefix(LINKED_ROOT))
}

fn names_below_root(path: &str) -> Option<Vec<&str>> {
    let names = below_root(path)?.split('/');
    Some(names.filter(|name| !name.is_empty()).collect())
}

/// How many entries a folder has, if it is one whose entries are numbered from 0.
pub fn entry_count(path: &str) -> Option<u32> {
    match names_below_root(path)?[..] {
        ["nodes"] => Some(config::get().gpu_count + 1),
        ["nodes", _, "io_links"] => Some(config::get().gpu_count),
        _ => None,
    }
}

/// A GPU's bus, device and function on PCI.
pub fn pci_location(gpu: u32) -> u32 {
    let bus = gpu + 3;
    bus << 8
}

/// The text of a file, if it exists.
pub fn read_file(config: &Config, path: &str) -> Option<String> {
    if path == DRIVER_STATE {
        return Some("live\n".into());
    }
    match names_below_root(path)?[..] {
        ["generation_id"] => Some("1\n".into()),
        ["system_properties"] => Some(lines(&[
            ("platform_oem", 0),
            ("platform_id", 0),
            ("platform_rev", 0),
        ])),
        ["nodes", node, ref file @ ..] => node_file(config, node.parse().ok()?, file),
        _ => None,
    }
}

fn node_file(config: &Config, node: u32, file: &[&str]) -> Option<String> {
    if node > config.gpu_count {
        return None;
    }
    let gpu = node.checked_sub(1);
    Some(match *file {
        ["gpu_id"] => format!("{}\n", gpu.map_or(0, config::gpu_id)),
        ["properties"] => match gpu {
            Some(gpu) => gpu_properties(config, gpu),
            None => cpu_properties(config),
        },
        ["mem_banks", "0", "properties"] => memory_properties(node),
        ["caches", index, "properties"] => cache_properties(node, index.parse().ok()?),
        ["io_links", index, "properties"] => link_properties(node, index.parse().ok()?),
        _ => return None,
    })
}

fn lines(properties: &[(&str, u64)]) -> String {
    properties
        .iter()
        .map(|(name, value)| format!("{name} {value}\n"))
        .collect()
}

/// The ID of a node's first SIMD, by which its caches are matched with it.
fn first_simd_id(node: u32) -> u32 {
    0x8000_0000 + node * 0x1000
}

fn cpu_properties(config: &Config) -> String {
    let cores = os::system_value(libc::_SC_NPROCESSORS_ONLN);
    lines(&[
        ("cpu_cores_count", cores),
        ("simd_count", 0),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", config.gpu_count.into()),
        ("cpu_core_id_base", 0),
        ("max_engine_clk_ccompute", 2000),
    ])
}

fn memory_properties(node: u32) -> String {
    let is_cpu = node == CPU_NODE;
    let heap_type = if is_cpu {
        HEAP_SYSTEM
    } else {
        HEAP_PUBLIC_VRAM
    };
    let ram_bytes = os::system_value(libc::_SC_PHYS_PAGES) * os::system_value(libc::_SC_PAGESIZE);
    lines(&[
        ("heap_type", heap_type),
        ("size_in_bytes", if is_cpu { ram_bytes } else { VRAM_BYTES }),
        ("flags", 0),
        ("width", if is_cpu { 64 } else { 4096 }),
        ("mem_clk_max", 1600),
    ])
}

fn cache_properties(node: u32, index: u32) -> String {
    let kilobytes = if index == 0 { 16 } else { 8192 };
    lines(&[
        ("processor_id_low", first_simd_id(node).into()),
        ("level", u64::from(index) + 1),
        ("size", kilobytes),
        ("cache_line_size", 64),
        ("type", CACHE_DATA_OF_GPU),
    ])
}

/// Every node has a link to every other, in the order of their numbers.
fn link_properties(node: u32, index: u32) -> String {
    let other_node = if index < node { index } else { index + 1 };
    let is_between_gpus = node != CPU_NODE && other_node != CPU_NODE;
    lines(&[
        ("type", LINK_PCIE),
        ("node_from", node.into()),
        ("node_to", other_node.into()),
        (
            "weight",
            if is_between_gpus {
                WEIGHT_BETWEEN_GPUS
            } else {
                20
            },
        ),
        ("min_bandwidth", 2000),
        ("max_bandwidth", 32000),
        ("flags", LINK_ENABLED),
    ])
}

/// What the compute units of a generation have in common.
struct Architecture {
    simds_per_compute_unit: u32,
    arrays_per_engine: u32,
    wave_size: u32,
    waves_per_simd: u32,
}

impl Architecture {
    fn of(config: &Config) -> Self {
        const GFX90A: u32 = 90_010;
        if config.model.generation() >= 10 {
            return Self {
                simds_per_compute_unit: 2,
                arrays_per_engine: 2,
                wave_size: 32,
                waves_per_simd: 16,
            };
        }
        Self {
            simds_per_compute_unit: 4,
            arrays_per_engine: 1,
            wave_size: 64,
            waves_per_simd: if config.model.version >= GFX90A {
                8
            } else {
                10
            },
        }
    }
}

fn gpu_properties(config: &Config, gpu: u32) -> String {
    let model = config.model;
    let architecture = Architecture::of(config);
    let simds = model.compute_units * architecture.simds_per_compute_unit;
    let arrays = model.shader_engines * architecture.arrays_per_engine;
    let mut capabilities = CAPABILITY_64_BIT_DOORBELLS | CAPABILITY_DEBUG_FIRMWARE;
    if model.is_gfx1250_or_later() {
        capabilities |= CAPABILITY_SECOND_REVISION;
    }
    let properties = [
        ("cpu_cores_count", 0),
        ("simd_count", simds),
        ("simd_per_cu", architecture.simds_per_compute_unit),
        ("simd_id_base", first_simd_id(gpu + 1)),
        ("array_count", arrays),
        ("simd_arrays_per_engine", architecture.arrays_per_engine),
        ("cu_per_simd_array", model.compute_units.div_ceil(arrays)),
        ("num_xcc", model.dies),
        ("wave_front_size", architecture.wave_size),
        ("max_waves_per_simd", architecture.waves_per_simd),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", model.version),
        ("vendor_id", AMD_VENDOR_ID),
        ("device_id", model.device_id),
        ("location_id", pci_location(gpu)),
        ("domain", 0),
        ("drm_render_minor", FIRST_RENDER_MINOR + gpu),
        ("unique_id", 0x766b_0000 + gpu),
        ("io_links_count", config.gpu_count),
        ("capability", capabilities),
        ("mem_banks_count", 1),
        ("caches_count", 2),
        ("lds_size_in_kb", 64),
        ("fw_version", FIRMWARE_VERSION),
        ("sdma_fw_version", 1000),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("num_gws", 64),
        ("max_engine_clk_fcompute", 1700),
    ];
    lines(&properties.map(|(name, value)| (name, value.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Option<String> {
        let config = Config::with(&[("GFX", "gfx1250"), ("COUNT", "2")]).unwrap();
        read_file(&config, &format!("{ROOT}/{file}"))
    }

    #[test]
    fn there_is_a_node_for_the_cpu_and_one_for_each_gpu() {
        assert_eq!(read("nodes/0/gpu_id").as_deref(), Some("0\n"));
        assert_eq!(read("nodes/2/gpu_id").as_deref(), Some("1001\n"));
        assert_eq!(read("nodes/3/gpu_id"), None);

        let properties = read("nodes/2/properties").unwrap();
        assert!(properties.contains("\ngfx_target_version 120500\n"));
        assert!(properties.contains("\ndrm_render_minor 129\n"));
    }

    #[test]
    fn a_node_links_to_the_others_and_not_to_itself() {
        let link = |index: u32| read(&format!("nodes/1/io_links/{index}/properties")).unwrap();

        assert!(link(0).contains("node_from 1\nnode_to 0\nweight 20\n"));
        assert!(link(1).contains("node_from 1\nnode_to 2\nweight 40\n"));
    }
}
