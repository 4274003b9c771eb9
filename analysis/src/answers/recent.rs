//! What took the time in the last few seconds of running processes.
//!
//! Each look at the trace gives a sample of each process. A sample covers the time since the look
//! before, or only the end of it if the process records more than a look reads.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hsatap_trace::Result;
use hsatap_trace::live::{News, Watch};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;

use super::gemms::{Gemms, describe};
use super::status::{Status, statuses};

const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// How often something happened, and for how long in all.
#[derive(Clone, Copy, Default)]
struct Sum {
    count: u64,
    time: u64,
    /// The arithmetic of GEMMs.
    operations: f64,
}

type Sums = BTreeMap<String, Sum>;

fn add(sums: &mut Sums, name: &str, more: Sum) {
    if !sums.contains_key(name) {
        sums.insert(name.into(), Sum::default());
    }
    if let Some(sum) = sums.get_mut(name) {
        sum.count += more.count;
        sum.time = sum.time.saturating_add(more.time);
        sum.operations += more.operations;
    }
}

/// What one process did in some time.
#[derive(Default)]
struct Sample {
    end: u64,
    /// How much of the time before that it covers.
    length: u64,
    is_partial: bool,
    kernels: Sums,
    gemms: Sums,
    calls: Sums,
    /// For each GPU's index, the time in which some kernel ran.
    busy: BTreeMap<u32, u64>,
}

/// One line of a table.
#[non_exhaustive]
pub struct Spender {
    /// The kernel, the GEMM or the function.
    pub name: String,
    /// Its time for each second that passes. Several GPUs or threads can make that more than 1.
    pub share: f64,
    /// How often it happens in a second.
    pub rate: f64,
    /// Its mean duration.
    pub mean: u64,
    /// The speed of a GEMM.
    pub tflops: Option<f64>,
}

/// One process's use of one GPU.
#[non_exhaustive]
pub struct GpuLoad {
    /// The process's ID.
    pub pid: u32,
    /// How tables name the GPU.
    pub label: String,
    /// The share of the time in which one of the process's kernels ran.
    pub busy: f64,
    /// The memory that the process's runtime holds there.
    pub bytes: Option<u64>,
}

/// The last few seconds of a trace.
#[derive(Default)]
#[non_exhaustive]
pub struct Picture {
    /// Each process.
    pub statuses: Vec<Status>,
    /// The GPUs that running processes use.
    pub gpus: Vec<GpuLoad>,
    /// Kernels, by their time.
    pub kernels: Vec<Spender>,
    /// GEMM problems, by their time.
    pub gemms: Vec<Spender>,
    /// The functions that the programs themselves call, by their time.
    pub calls: Vec<Spender>,
    /// Whether some of the time was passed over, so that the figures are estimates.
    pub is_sampled: bool,
    /// Whether the GPU's times are made up.
    pub is_virtual: bool,
}

/// Looks at a live trace again and again.
pub struct Recent {
    path: PathBuf,
    watch: Watch,
    window: u64,
    /// By the folders of the processes, the oldest first.
    samples: BTreeMap<PathBuf, VecDeque<Sample>>,
}

impl Recent {
    /// Its pictures are of this last stretch of time.
    pub fn open(path: &Path, window: Duration) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            watch: Watch::open(path)?,
            window: window.as_nanos() as u64,
            samples: BTreeMap::new(),
        })
    }

    /// Reads what is new.
    pub fn look(&mut self) -> Result<Picture> {
        let statuses = statuses(&self.path)?;
        let status_of = |process: &Process| {
            let mut all = statuses.iter();
            all.find(|status| status.vitals.folder == process.path())
        };
        // An idle process records nothing, so only its pulse says what time it is there.
        let now_in = |process: &Process| {
            let now = status_of(process)
                .and_then(|status| Some(status.pulse()?.time.saturating_add(status.pulse_age()?)));
            process.aligned(now.unwrap_or(process.about.time))
        };
        let latest_ends = self.samples.iter();
        let latest_ends =
            latest_ends.filter_map(|(path, samples)| Some((path.clone(), samples.back()?.end)));
        let latest_ends = BTreeMap::from_iter(latest_ends);
        let window = self.window;
        let start_of = |process: &Process| match latest_ends.get(process.path()) {
            Some(end) => *end,
            None => now_in(process)
                .saturating_sub(window)
                .max(process.aligned(process.about.time)),
        };
        // What a later look reads is new, even if it was recorded as the one before was under way.
        let counts_from = |process: &Process| match latest_ends.get(process.path()) {
            Some(_) => 0,
            None => start_of(process),
        };

        let (trace, all_news) = self.watch.look(counts_from)?;
        let names = ShortNames::new(&[trace]);
        self.samples
            .retain(|path, _| all_news.iter().any(|news| news.process.path() == path));
        let mut picture = Picture {
            is_virtual: trace.virtual_driver().is_some(),
            ..Picture::default()
        };
        let mut rates = Rates::default();
        for news in &all_news {
            let process = news.process;
            let end = now_in(process);
            let samples = self.samples.entry(process.path().into()).or_default();
            samples.push_back(Sample::of(news, start_of(process), end, &names));
            samples.retain(|sample| end.saturating_sub(sample.end) < window);

            picture.is_sampled |= samples.iter().any(|sample| sample.is_partial);
            picture
                .gpus
                .extend(gpu_loads(process, status_of(process), samples));
            rates.add(samples);
        }
        picture.kernels = spenders(rates.kernels);
        picture.gemms = spenders(rates.gemms);
        picture.calls = spenders(rates.calls);
        picture.statuses = statuses;
        Ok(picture)
    }
}

impl Sample {
    fn of(news: &News, start: u64, end: u64, names: &ShortNames) -> Self {
        let first = news.whole_since.map_or(start, |since| since.max(start));
        let mut sample = Self {
            end,
            length: end.saturating_sub(first),
            is_partial: first > start,
            ..Self::default()
        };
        for (function, count, time) in &news.calls {
            let sum = Sum {
                count: *count,
                time: *time,
                operations: 0.0,
            };
            add(&mut sample.calls, &function.name, sum);
        }

        let mut gemms = Gemms::default();
        let mut periods = Vec::new();
        for launch in &news.launches {
            let Some((gpu, (start, end))) = launch.gpu.zip(launch.ending.span()) else {
                continue;
            };
            let name = match launch.packet.kernel {
                0 => "(launched in a part that top passed over)",
                _ => names.of(launch.symbol()),
            };
            let sum = Sum {
                count: 1,
                time: end - start,
                operations: 0.0,
            };
            add(&mut sample.kernels, name, sum);
            gemms.add(launch);
            periods.push((gpu.index, start, end));
        }
        for gemm in gemms.finish() {
            let problem = gemm.problem.as_ref().ok();
            let operations = problem
                .and_then(|problem| problem.operations())
                .unwrap_or(0.0);
            let sum = Sum {
                count: gemm.calls,
                time: gemm.durations.total().unwrap_or(0),
                operations: operations * gemm.calls as f64,
            };
            let name = problem.map_or_else(|| names.of(gemm.first.symbol()).into(), describe);
            add(&mut sample.gemms, &name, sum);
        }

        periods.sort_unstable();
        for of_gpu in periods.chunk_by(|one, other| one.0 == other.0) {
            let mut covered_until = 0;
            for (gpu, start, end) in of_gpu {
                *sample.busy.entry(*gpu).or_default() +=
                    end.saturating_sub(covered_until.max(*start));
                covered_until = covered_until.max(*end);
            }
        }
        sample
    }
}

fn seconds_in(samples: &VecDeque<Sample>) -> f64 {
    let nanoseconds: u64 = samples.iter().map(|sample| sample.length).sum();
    nanoseconds.max(1) as f64 / NANOSECONDS_PER_SECOND
}

fn gpu_loads(
    process: &Process,
    status: Option<&Status>,
    samples: &VecDeque<Sample>,
) -> Vec<GpuLoad> {
    let mut gpus: BTreeMap<u32, (u64, Option<u64>)> = BTreeMap::new();
    for (gpu, busy) in samples.iter().flat_map(|sample| &sample.busy) {
        gpus.entry(*gpu).or_default().0 += busy;
    }
    for held in status
        .and_then(Status::pulse)
        .iter()
        .flat_map(|pulse| &pulse.memory)
    {
        gpus.entry(held.gpu).or_default().1 = Some(held.bytes);
    }
    let load = |(gpu, (busy, bytes)): (u32, (u64, Option<u64>))| GpuLoad {
        pid: process.about.pid,
        label: process.gpu_label(gpu),
        // A long kernel counts when it ends, and may have begun before the window.
        busy: (busy as f64 / NANOSECONDS_PER_SECOND / seconds_in(samples)).min(1.0),
        bytes,
    };
    gpus.into_iter().map(load).collect()
}

/// A [`Sum`] for each second.
#[derive(Clone, Copy, Default)]
struct Rate {
    count: f64,
    time: f64,
    operations: f64,
}

/// Those of all processes, whose samples may cover different times.
#[derive(Default)]
struct Rates {
    kernels: BTreeMap<String, Rate>,
    gemms: BTreeMap<String, Rate>,
    calls: BTreeMap<String, Rate>,
}

impl Rates {
    fn add(&mut self, samples: &VecDeque<Sample>) {
        let seconds = seconds_in(samples);
        for sample in samples {
            for (rates, sums) in [
                (&mut self.kernels, &sample.kernels),
                (&mut self.gemms, &sample.gemms),
                (&mut self.calls, &sample.calls),
            ] {
                for (name, sum) in sums {
                    let rate = rates.entry(name.clone()).or_default();
                    rate.count += sum.count as f64 / seconds;
                    rate.time += sum.time as f64 / seconds;
                    rate.operations += sum.operations / seconds;
                }
            }
        }
    }
}

fn spenders(rates: BTreeMap<String, Rate>) -> Vec<Spender> {
    const GIGA_PER_TERA: f64 = 1000.0;
    let spender = |(name, rate): (String, Rate)| Spender {
        name,
        share: rate.time / NANOSECONDS_PER_SECOND,
        rate: rate.count,
        mean: (rate.time / rate.count) as u64,
        tflops: (rate.operations > 0.0 && rate.time > 0.0)
            .then(|| rate.operations / rate.time / GIGA_PER_TERA),
    };
    let mut all = Vec::from_iter(rates.into_iter().map(spender));
    all.sort_by(|one, other| other.share.total_cmp(&one.share));
    all
}
