//! The most that each GPU can compute and move, as AMD publishes it.
//!
//! The figures are for dense matrices at the highest clock rate. `docs/tuning.md` gives their sources.

use hsatap_codeobj::target::processor_of;
use std::collections::BTreeMap;
use std::str::FromStr;

use crate::data_type::DataType;
use crate::gemm::Problem;

/// The types that have peaks of their own, in the order of [`Gpu::tflops`].
const TYPES: [&str; 8] = ["f64", "f32", "xf32", "f16", "bf16", "i8", "f8", "f4"];
const MEMORY: &str = "memory";
const GIGA_PER_TERA: f64 = 1000.0;

/// One product. An MI250 or MI250X is two GPUs, and its row is for one of them.
#[derive(Debug)]
pub struct Gpu {
    /// Its name.
    pub name: &'static str,
    processor: &'static str,
    compute_units: u32,
    clock_mhz: u32,
    gb_per_s: f64,
    /// It is 0 where the GPU has no instructions for a type.
    tflops: [f64; 8],
}

const fn gpu(
    name: &'static str,
    processor: &'static str,
    compute_units: u32,
    clock_mhz: u32,
    gb_per_s: f64,
    tflops: [f64; 8],
) -> Gpu {
    Gpu {
        name,
        processor,
        compute_units,
        clock_mhz,
        gb_per_s,
        tflops,
    }
}

#[rustfmt::skip]
const GPUS: [Gpu; 9] = [
    //                      CUs   MHz    GB/s     f64    f32   xf32     f16    bf16      i8      f8       f4
    gpu("MI100",  "gfx908", 120, 1502, 1228.8, [ 11.5,  46.1,   0.0,  184.6,   92.3,  184.6,    0.0,     0.0]),
    gpu("MI210",  "gfx90a", 104, 1700, 1638.4, [ 45.3,  45.3,   0.0,  181.0,  181.0,  181.0,    0.0,     0.0]),
    gpu("MI250",  "gfx90a", 104, 1700, 1638.4, [ 45.3,  45.3,   0.0,  181.0,  181.0,  181.0,    0.0,     0.0]),
    gpu("MI250X", "gfx90a", 110, 1700, 1638.4, [ 47.9,  47.9,   0.0,  191.5,  191.5,  191.5,    0.0,     0.0]),
    gpu("MI300A", "gfx942", 228, 2100, 5300.0, [122.6, 122.6, 490.3,  980.6,  980.6, 1961.2, 1961.2,     0.0]),
    gpu("MI300X", "gfx942", 304, 2100, 5300.0, [163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9,     0.0]),
    gpu("MI325X", "gfx942", 304, 2100, 6000.0, [163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9,     0.0]),
    gpu("MI350X", "gfx950", 256, 2200, 8000.0, [ 72.1, 144.2,   0.0, 2306.9, 2306.9, 4613.7, 4613.7,  9227.5]),
    gpu("MI355X", "gfx950", 256, 2400, 8000.0, [ 78.6, 157.3,   0.0, 2516.6, 2516.6, 5033.2, 5033.2, 10066.3]),
];

impl Gpu {
    /// The product with this target and number of compute units. Among several, the marketing name
    /// decides, and then the clock rate. A partition of a GPU has no row.
    pub fn find(
        target: &str,
        compute_units: u32,
        product: &str,
        clock_mhz: u32,
    ) -> Option<&'static Self> {
        let processor = processor_of(target);
        let same_size =
            |gpu: &&Self| gpu.processor == processor && gpu.compute_units == compute_units;
        let distance = |gpu: &&Self| {
            (
                !product.contains(gpu.name),
                gpu.clock_mhz.abs_diff(clock_mhz),
            )
        };
        GPUS.iter().filter(same_size).min_by_key(distance)
    }
}

/// The name under which a type's peak is listed.
fn class_of(ty: DataType) -> &'static str {
    match ty.bits {
        _ if ty.is_integer() => "i8",
        ..8 => "f4",
        8 => "f8",
        _ => ty.name.trim_end_matches("_c"),
    }
}

/// One peak that a user gives, such as `f16=1200` in TFLOP/s or `memory=4000` in GB/s.
#[derive(Clone, Debug, PartialEq)]
pub struct Peak {
    of: &'static str,
    value: f64,
}

impl FromStr for Peak {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text
            .split_once('=')
            .ok_or("expected TYPE=TFLOP/s or memory=GB/s, such as f16=1200")?;
        let name = name
            .trim()
            .to_lowercase()
            .replace("fp", "f")
            .replace("int", "i")
            .replace("tf", "xf");
        let of = match DataType::from_name(&name) {
            Some(ty) => class_of(ty),
            None if name == MEMORY => MEMORY,
            None => {
                return Err(format!(
                    "`{name}` is not {MEMORY} or one of {}",
                    TYPES.join(", ")
                ));
            }
        };
        match value.trim().parse::<f64>() {
            Ok(value) if value > 0.0 && value.is_finite() => Ok(Self { of, value }),
            _ => Err(format!("`{value}` is not a number above 0")),
        }
    }
}

/// The published peaks, with any that a user has replaced.
#[derive(Clone, Debug, Default)]
pub struct Peaks {
    given: BTreeMap<&'static str, f64>,
}

/// The least time that a problem can take.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bound {
    /// That time.
    pub nanoseconds: f64,
    /// What sets it: `compute` or `memory`.
    pub limit: &'static str,
}

impl Peaks {
    /// The published peaks, except for these.
    pub fn with(given: &[Peak]) -> Self {
        Self {
            given: given.iter().map(|peak| (peak.of, peak.value)).collect(),
        }
    }

    /// The roofline of some problems that one kernel solves. It needs both peaks.
    pub fn bound(&self, gpu: Option<&Gpu>, problems: &[Problem]) -> Option<Bound> {
        let types = problems.first()?.types;
        // Two different inputs are multiplied at the rate of the wider.
        let wider = if types.b.bits > types.a.bits {
            types.b
        } else {
            types.a
        };
        let class = class_of(types.math.unwrap_or(wider));
        let published = || {
            let place = TYPES.iter().position(|name| *name == class)?;
            Some(gpu?.tflops[place]).filter(|peak| *peak > 0.0)
        };
        let tflops = self.given.get(class).copied().or_else(published)?;
        let gb_per_s = self
            .given
            .get(MEMORY)
            .copied()
            .or(gpu.map(|gpu| gpu.gb_per_s))?;

        let operations: Option<f64> = problems.iter().map(Problem::operations).sum();
        let bytes: Option<f64> = problems.iter().map(Problem::bytes).sum();
        let computing = operations? / (tflops * GIGA_PER_TERA);
        let moving = bytes? / gb_per_s;
        Some(Bound {
            nanoseconds: computing.max(moving),
            limit: if computing >= moving {
                "compute"
            } else {
                MEMORY
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::samples::{Launch, SGEMM};

    #[test]
    fn each_peak_is_a_power_of_two_for_each_unit_and_cycle() {
        for gpu in &GPUS {
            let cycles = f64::from(gpu.compute_units * gpu.clock_mhz) * 1e6;
            for peak in gpu.tflops.into_iter().filter(|peak| *peak > 0.0) {
                let exponent = (peak * 1e12 / cycles).log2();
                assert!(
                    (exponent - exponent.round()).abs() < 0.01,
                    "{gpu:?}: {peak}"
                );
            }
        }
    }

    #[test]
    fn a_product_is_found_by_its_size_its_name_and_its_clock() {
        let name = |target, units, product, mhz| {
            Gpu::find(target, units, product, mhz).map(|gpu| gpu.name)
        };
        assert_eq!(
            name("gfx942:xnack-", 304, "AMD Instinct MI325X", 2100),
            Some("MI325X")
        );
        assert_eq!(name("gfx950", 256, "", 2400), Some("MI355X"));
        assert_eq!(name("gfx942", 38, "AMD Instinct MI300X", 2100), None);
    }

    #[test]
    fn the_slower_of_computing_and_moving_is_the_bound() {
        let problems = [Launch::assembly().problem(SGEMM).unwrap()];
        let bound = |given: &[&str]| {
            let given = Vec::from_iter(given.iter().map(|text| text.parse().unwrap()));
            let bound = Peaks::with(&given).bound(None, &problems)?;
            Some((bound.nanoseconds, bound.limit))
        };
        // It has 2,880,000 operations and 265,600 bytes.
        assert_eq!(bound(&["FP32=1", "memory=1000"]), Some((2880.0, "compute")));
        assert_eq!(bound(&["f32=1", "memory=10"]), Some((26_560.0, "memory")));
        assert_eq!(bound(&["f16=1", "memory=10"]), None);
        assert!("f32=0".parse::<Peak>().is_err());
    }
}
