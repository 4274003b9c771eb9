//! The `HSATAP_VGPU_*` variables.

use std::fs::File;
use std::str::FromStr;
use std::sync::OnceLock;

use crate::die;
use crate::models::{DEFAULT, GPU_LIMIT, MODELS, Model};

/// The driver's ID of the first GPU.
pub const FIRST_GPU_ID: u32 = 1000;

pub struct Config {
    pub model: &'static Model,
    pub gpus: u32,
    /// Whether kernels are interpreted, and do not just take time.
    pub computes: bool,
    /// How long kernels take, in turn, where they are not interpreted.
    pub kernel_ns: Vec<u64>,
    /// Whether packets without the barrier bit start while earlier ones run.
    pub overlap: bool,
    /// How much faster the GPU's clock runs than it claims.
    pub drift_ppm: i64,
    /// Kernels whose name holds this never finish.
    pub hang: Option<String>,
    /// Kernels whose name holds this get their start and end swapped.
    pub reverse: Option<String>,
    /// Kernels whose name holds this fault, this far from the address in their first argument.
    pub fault: Option<(String, i64)>,
    pub log: Option<File>,
}

pub fn get() -> &'static Config {
    static CONFIG: OnceLock<Config> = OnceLock::new();
    CONFIG.get_or_init(read)
}

impl Config {
    /// The index of the GPU with this ID.
    pub fn gpu_of(&self, id: u32) -> Result<u32, libc::c_int> {
        Some(id.wrapping_sub(FIRST_GPU_ID))
            .filter(|gpu| *gpu < self.gpus)
            .ok_or(libc::EINVAL)
    }
}

fn text(name: &str) -> Option<String> {
    std::env::var(format!("HSATAP_VGPU_{name}"))
        .ok()
        .filter(|text| !text.is_empty())
}

fn number<T: FromStr>(name: &str, text: &str) -> T {
    let parsed = text.trim().parse();
    parsed.unwrap_or_else(|_| {
        die(format!(
            "HSATAP_VGPU_{name}: `{text}` is not a whole number"
        ))
    })
}

fn read() -> Config {
    let target = text("GFX").unwrap_or_else(|| DEFAULT.into());
    let Some(model) = MODELS.iter().find(|model| model.name == target) else {
        die(format!("HSATAP_VGPU_GFX: `{target}` is not a known target"));
    };
    let gpus = text("COUNT").map_or(1, |text| number("COUNT", &text));
    if !(1..=GPU_LIMIT).contains(&gpus) {
        die(format!("HSATAP_VGPU_COUNT must be 1 to {GPU_LIMIT}"));
    }
    let times = text("KERNEL_NS").unwrap_or_else(|| "10000".into());
    let log = text("LOG").map(|path| {
        let file = File::options().append(true).create(true).open(&path);
        file.unwrap_or_else(|error| die(format!("HSATAP_VGPU_LOG: {path}: {error}")))
    });
    Config {
        model,
        gpus,
        computes: target == "gfx900" && text("TIMING_ONLY").is_none_or(|text| text == "0"),
        kernel_ns: times
            .split(',')
            .map(|time| number("KERNEL_NS", time))
            .collect(),
        overlap: text("OVERLAP").is_some_and(|text| text != "0"),
        drift_ppm: text("DRIFT_PPM").map_or(0, |text| number("DRIFT_PPM", &text)),
        hang: text("HANG"),
        reverse: text("REVERSE"),
        fault: text("FAULT").map(|text| match text.split_once(':') {
            Some((name, offset)) => (name.into(), number("FAULT", offset)),
            None => (text, 0),
        }),
        log,
    }
}
