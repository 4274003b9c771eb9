//! Compares the GPU time of two runs as a whole, of each rank and of each GPU.
//!
//! A test of one kernel's typical duration cannot see one slow rank among many, more launches, or
//! time that has moved to another kernel. A sum sees them all.

use std::collections::BTreeMap;
use std::fmt;

use hsatap_trace::device::Device;
use hsatap_trace::launch::Launch;
use rustc_hash::FxHashMap;
use statrs::distribution::{ContinuousCDF, Normal};

use super::{FALSE_ALARM_RATE, LEAST_CHANGE, Verdict};
use crate::answers::kernels::LoadedKernel;

/// One launch says nothing of its kernel's spread, which is then taken to be this share of its time.
const SPREAD_OF_ONE: f64 = 0.1;

/// A part of a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Part {
    /// All of it.
    Whole,
    /// The processes of one rank.
    Rank(u32),
    /// One physical GPU, by its label.
    Gpu(String),
}

impl Part {
    /// `total`, `rank` or `gpu`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Whole => "total",
            Self::Rank(_) => "rank",
            Self::Gpu(_) => "gpu",
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole => write!(out, "all kernels"),
            Self::Rank(rank) => write!(out, "rank {rank}"),
            Self::Gpu(label) => write!(out, "GPU {label}"),
        }
    }
}

/// The kernels of one part of one run.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Sum {
    /// How many launches have times.
    pub launches: u64,
    /// The sum of their durations.
    pub time: u64,
    /// The variance of that sum, from how each kernel's durations are spread.
    variance: f64,
}

impl Sum {
    fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.time = self.time.saturating_add(other.time);
        self.variance += other.variance;
    }
}

/// The GPU time of one part in both runs.
#[non_exhaustive]
pub struct TotalChange {
    /// The part.
    pub part: Part,
    /// Its kernels in the first run and in the second.
    pub sums: [Sum; 2],
    /// The chance of so large a change if there is none, after allowing for the other parts.
    pub p_value: f64,
}

impl TotalChange {
    /// The change of its time as a share: 0.2 is 20% more.
    pub fn change(&self) -> f64 {
        let [before, after] = self.sums;
        after.time as f64 / before.time.max(1) as f64 - 1.0
    }

    /// What became of it.
    pub fn verdict(&self) -> Verdict {
        if self.p_value >= FALSE_ALARM_RATE || self.change().abs() < LEAST_CHANGE {
            Verdict::WithinNoise
        } else if self.change() > 0.0 {
            Verdict::Slower
        } else {
            Verdict::Faster
        }
    }
}

/// The launches of one kernel that one process loaded on one GPU.
struct Series<'t> {
    rank: Option<u32>,
    device: Option<&'t Device>,
    /// How many have been seen, warm-up included.
    seen: u64,
    launches: u64,
    time: u64,
    squares: f64,
}

impl Series<'_> {
    fn sum(&self) -> Sum {
        let count = self.launches as f64;
        let square_of_sum = (self.time as f64).powi(2);
        let variance = match self.launches {
            0 | 1 => square_of_sum * SPREAD_OF_ONE.powi(2),
            _ => (count * self.squares - square_of_sum).max(0.0) / (count - 1.0),
        };
        Sum {
            launches: self.launches,
            time: self.time,
            variance,
        }
    }
}

/// Sums up the launches of one run.
pub(super) struct Totals<'t> {
    skip: u64,
    series: FxHashMap<LoadedKernel, Series<'t>>,
}

/// What [`Totals`] has found.
#[derive(Default)]
pub(super) struct Sums<'t> {
    whole: Sum,
    ranks: BTreeMap<u32, Sum>,
    /// By their numbers.
    gpus: BTreeMap<usize, (&'t Device, Sum)>,
}

impl<'t> Totals<'t> {
    /// It leaves out the first `skip` launches of each kernel in each process.
    pub fn skipping(skip: u64) -> Self {
        Self {
            skip,
            series: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, launch: &Launch<'t>) {
        let new = || Series {
            rank: launch.process.rank(),
            device: launch.device(),
            seen: 0,
            launches: 0,
            time: 0,
            squares: 0.0,
        };
        let series = self
            .series
            .entry(LoadedKernel::of(launch))
            .or_insert_with(new);
        series.seen += 1;
        if let Some(duration) = launch.ending.duration()
            && series.seen > self.skip
        {
            series.launches += 1;
            series.time = series.time.saturating_add(duration);
            series.squares += (duration as f64).powi(2);
        }
    }

    pub fn finish(self) -> Sums<'t> {
        let mut sums = Sums::default();
        for series in self.series.into_values() {
            let sum = series.sum();
            sums.whole.add(sum);
            if let Some(rank) = series.rank {
                sums.ranks.entry(rank).or_default().add(sum);
            }
            if let Some(device) = series.device {
                let empty = (device, Sum::default());
                let (_, of_gpu) = sums.gpus.entry(device.number).or_insert(empty);
                of_gpu.add(sum);
            }
        }
        sums
    }
}

/// The whole comes first. Ranks and GPUs are compared if both runs have the same number of them, and
/// more than one. Two runs may be on different machines, so GPUs are paired in their order.
pub(super) fn compare(before: &Sums, after: &Sums) -> Vec<TotalChange> {
    let mut pairs = vec![(Part::Whole, [before.whole, after.whole])];
    if before.ranks.len() > 1 && before.ranks.keys().eq(after.ranks.keys()) {
        for ((rank, earlier), later) in before.ranks.iter().zip(after.ranks.values()) {
            pairs.push((Part::Rank(*rank), [*earlier, *later]));
        }
    }
    if before.gpus.len() > 1 && before.gpus.len() == after.gpus.len() {
        for ((_, earlier), (device, later)) in before.gpus.values().zip(after.gpus.values()) {
            pairs.push((Part::Gpu(device.label.clone()), [*earlier, *later]));
        }
    }
    pairs.retain(|(_, sums)| sums.iter().all(|sum| sum.launches > 0));

    let count = pairs.len() as f64;
    let test = |(part, sums)| TotalChange {
        part,
        sums,
        p_value: (p_value_of(sums) * count).min(1.0),
    };
    pairs.into_iter().map(test).collect()
}

fn p_value_of([before, after]: [Sum; 2]) -> f64 {
    // The extra square nanosecond keeps two runs with no spread from dividing by zero.
    let deviation = (before.variance + after.variance + 1.0).sqrt();
    let distance = before.time.abs_diff(after.time) as f64;
    2.0 * Normal::standard().sf(distance / deviation)
}

#[cfg(test)]
mod tests {
    use hsatap_trace::builder::{ProcessBuilder, trace_of};

    use super::*;
    use crate::answers::diff::compare as compare_runs;
    use crate::filter::Filter;

    /// Some launches of a kernel, each of which takes about this long.
    fn rank(number: u32, kernel: &str, launches: u64, duration: u64) -> ProcessBuilder {
        let mut process = ProcessBuilder::new(100 + number);
        process.set_variable("RANK", &number.to_string());
        process.use_queue(1 + number % 2);
        for launch in 1..=launches {
            let start = launch * 100_000;
            process.launch(kernel, start, start..start + duration + launch % 7 * 10);
        }
        process
    }

    fn slower_parts(before: Vec<ProcessBuilder>, after: Vec<ProcessBuilder>) -> Vec<String> {
        let traces = [trace_of(before), trace_of(after)];
        let all = Filter::default();
        let difference = compare_runs([&traces[0], &traces[1]], [&all, &all], 0).unwrap();
        let totals = difference.totals.iter();
        let slower = totals.filter(|total| total.verdict() == Verdict::Slower);
        slower.map(|total| total.part.to_string()).collect()
    }

    #[test]
    fn one_slow_rank_is_named_with_its_gpu() {
        let job = |slow| {
            Vec::from_iter((0..4).map(|n| rank(n, "k", 20, if n == 1 { slow } else { 1000 })))
        };
        assert_eq!(
            slower_parts(job(1000), job(10_000)),
            ["all kernels", "rank 1", "GPU 04:00.0"]
        );
        assert_eq!(slower_parts(job(1000), job(1001)), [""; 0]);
    }

    #[test]
    fn time_that_moves_to_a_new_kernel_or_to_more_launches_counts() {
        let old = || vec![rank(0, "old", 20, 1000)];
        assert_eq!(
            slower_parts(old(), vec![rank(0, "new", 20, 2000)]),
            ["all kernels"]
        );
        assert_eq!(
            slower_parts(old(), vec![rank(0, "old", 30, 1000)]),
            ["all kernels"]
        );
        assert_eq!(slower_parts(old(), vec![rank(0, "new", 20, 1000)]), [""; 0]);
    }

    #[test]
    fn a_new_kernel_counts_even_if_it_runs_once() {
        let mut longer = rank(0, "k", 20, 1000);
        longer.launch("new", 9_000_000, 9_000_000..9_050_000);
        let slower = slower_parts(vec![rank(0, "k", 20, 1000)], vec![longer]);
        assert_eq!(slower, ["all kernels"]);
    }

    #[test]
    fn one_outlier_is_noise() {
        let mut disturbed = rank(0, "k", 19, 1000);
        disturbed.launch("k", 9_000_000, 9_000_000..9_050_000);
        assert_eq!(
            slower_parts(vec![rank(0, "k", 20, 1000)], vec![disturbed]),
            [""; 0]
        );
    }
}
