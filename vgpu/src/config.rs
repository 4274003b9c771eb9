//! The settings, from the `HSATAP_VGPU_*` variables.

use std::fs::File;
use std::str::FromStr;
use std::sync::OnceLock;

use crate::clock::GpuClock;
use crate::models::{self, GPU_LIMIT, MODELS, Model};
use crate::{Errno, die};

const PREFIX: &str = "HSATAP_VGPU_";
const DEFAULT_KERNEL_NS: u64 = 10_000;
/// The one target whose kernels can be interpreted.
const INTERPRETED_TARGET: &str = "gfx900";
/// The driver's ID of the first GPU.
const FIRST_GPU_ID: u32 = 1000;

pub struct Config {
    pub model: &'static Model,
    pub gpu_count: u32,
    /// Whether kernels are interpreted, and do not just take time.
    pub computes: bool,
    /// How long kernels take, in turn, where they are not interpreted. It is never empty.
    pub kernel_ns: Vec<u64>,
    /// Parts of names, each with how long the kernels take whose name holds it. The first counts.
    pub kernel_ns_by_name: Vec<(String, u64)>,
    /// Whether packets without the barrier bit start while earlier ones run.
    pub overlaps: bool,
    /// Whether a compute queue stops at the packet that its doorbell names, and not at its write
    /// index.
    pub has_exact_doorbell: bool,
    /// Whether the host's accesses to kernels' arguments and rings in device memory are slow, and its
    /// reads are logged.
    pub has_slow_bus: bool,
    pub clock: GpuClock,
    /// How much too early kernels' times are reported. The runtime corrects drift, but not this.
    pub skew_ns: u64,
    /// Kernels whose name holds this never finish.
    pub hanging_kernels: Option<String>,
    /// Kernels whose name holds this get their start and end swapped.
    pub reversed_kernels: Option<String>,
    pub faulting_kernels: Option<FaultingKernels>,
    pub log: Option<File>,
}

/// Which kernels are made to fault, and where.
#[derive(Debug, PartialEq)]
pub struct FaultingKernels {
    pub name_part: String,
    /// How far the fault is from the address in the kernel's first argument.
    pub offset: i64,
}

/// The settings of this process. A bad one stops it.
pub fn get() -> &'static Config {
    static CONFIG: OnceLock<Config> = OnceLock::new();
    CONFIG.get_or_init(|| {
        let variable = |name: &str| std::env::var(format!("{PREFIX}{name}")).ok();
        Config::read(variable).unwrap_or_else(|message| die(message))
    })
}

/// The driver's ID of the GPU with this index.
pub fn gpu_id(gpu: u32) -> u32 {
    FIRST_GPU_ID + gpu
}

impl Config {
    /// `variable` gives a variable's value from its name without the prefix.
    fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let text = |name: &str| variable(name).filter(|text| !text.is_empty());
        let is_on = |name: &str| text(name).is_some_and(|text| text != "0");

        let model = find_model(text("GFX").as_deref().unwrap_or(models::DEFAULT))?;
        let gpu_count = text("COUNT").map_or(Ok(1), |text| parse_number("COUNT", &text))?;
        if !(1..=GPU_LIMIT).contains(&gpu_count) {
            return Err(format!("{PREFIX}COUNT must be 1 to {GPU_LIMIT}"));
        }
        let kernel_ns = match text("KERNEL_NS") {
            Some(list) => parse_kernel_times(&list)?,
            None => vec![DEFAULT_KERNEL_NS],
        };
        let drift_ppm = text("DRIFT_PPM").map_or(Ok(0), |text| parse_number("DRIFT_PPM", &text))?;

        Ok(Self {
            model,
            gpu_count,
            computes: model.name == INTERPRETED_TARGET && !is_on("TIMING_ONLY"),
            kernel_ns,
            kernel_ns_by_name: text("KERNEL_NS_BY_NAME")
                .map_or(Ok(Vec::new()), |list| parse_named_times(&list))?,
            overlaps: is_on("OVERLAP"),
            has_exact_doorbell: is_on("EXACT_DOORBELL"),
            has_slow_bus: is_on("SLOW_BUS"),
            clock: GpuClock { drift_ppm },
            skew_ns: text("SKEW_NS").map_or(Ok(0), |text| parse_number("SKEW_NS", &text))?,
            hanging_kernels: text("HANG"),
            reversed_kernels: text("REVERSE"),
            faulting_kernels: text("FAULT").as_deref().map(parse_fault).transpose()?,
            log: text("LOG").as_deref().map(open_log).transpose()?,
        })
    }

    /// The settings that these variables give, for a test.
    #[cfg(test)]
    pub fn with(variables: &[(&str, &str)]) -> Result<Self, String> {
        Self::read(|wanted| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
            Some(value.to_string())
        })
    }

    /// The index of the GPU that has this ID.
    pub fn gpu_index(&self, gpu_id: u32) -> Result<u32, Errno> {
        let gpu = gpu_id.wrapping_sub(FIRST_GPU_ID);
        if gpu < self.gpu_count {
            Ok(gpu)
        } else {
            Err(libc::EINVAL)
        }
    }
}

fn find_model(target: &str) -> Result<&'static Model, String> {
    let found = MODELS.iter().find(|model| model.name == target);
    found.ok_or_else(|| format!("{PREFIX}GFX: `{target}` is not a known target"))
}

fn parse_number<T: FromStr>(name: &str, text: &str) -> Result<T, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("{PREFIX}{name}: `{text}` is not a whole number"))
}

fn parse_kernel_times(list: &str) -> Result<Vec<u64>, String> {
    list.split(',')
        .map(|time| parse_number("KERNEL_NS", time))
        .collect()
}

/// Parses `NAME=TIME,…`.
fn parse_named_times(list: &str) -> Result<Vec<(String, u64)>, String> {
    let parse = |item: &str| {
        let (name_part, time) = item.split_once('=').unwrap_or((item, ""));
        Ok((
            name_part.trim().into(),
            parse_number("KERNEL_NS_BY_NAME", time)?,
        ))
    };
    list.split(',').map(parse).collect()
}

/// Parses `NAME[:OFFSET]`.
fn parse_fault(text: &str) -> Result<FaultingKernels, String> {
    let (name_part, offset) = text.split_once(':').unwrap_or((text, "0"));
    Ok(FaultingKernels {
        name_part: name_part.into(),
        offset: parse_number("FAULT", offset)?,
    })
}

fn open_log(path: &str) -> Result<File, String> {
    let opened = File::options().append(true).create(true).open(path);
    opened.map_err(|error| format!("{PREFIX}LOG: {path}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gfx900_computes_and_only_unless_told_not_to() {
        let computes = |variables: &[_]| Config::with(variables).unwrap().computes;

        assert!(!computes(&[]));
        assert!(computes(&[("GFX", "gfx900")]));
        assert!(computes(&[("GFX", "gfx900"), ("TIMING_ONLY", "0")]));
        assert!(!computes(&[("GFX", "gfx900"), ("TIMING_ONLY", "1")]));
    }

    #[test]
    fn lists_and_offsets_are_parsed() {
        let config = Config::with(&[("KERNEL_NS", "5, 70"), ("FAULT", "scale:-16")]).unwrap();

        assert_eq!(config.kernel_ns, [5, 70]);
        let expected = FaultingKernels {
            name_part: "scale".into(),
            offset: -16,
        };
        assert_eq!(config.faulting_kernels, Some(expected));
    }

    #[test]
    fn a_bad_value_names_its_variable() {
        let error = |name, value| Config::with(&[(name, value)]).err().unwrap();

        assert_eq!(error("COUNT", "17"), "HSATAP_VGPU_COUNT must be 1 to 16");
        assert_eq!(
            error("GFX", "gfx1"),
            "HSATAP_VGPU_GFX: `gfx1` is not a known target"
        );
        assert_eq!(
            error("KERNEL_NS", "1,soon"),
            "HSATAP_VGPU_KERNEL_NS: `soon` is not a whole number"
        );
    }
}
