//! Which GEMM each Tensile launch was.

mod solutions;

use hsatap_codeobj::descriptor::Occupancy;
use hsatap_codeobj::target::Target;
use hsatap_tensile::bench::Bench;
use hsatap_tensile::gemm::{Problem, Tuning, decode};
use hsatap_tensile::name::{Helper, Name};
use rustc_hash::FxHashMap;
pub use solutions::{Solutions, find_solutions, libraries_of};

use hsatap_trace::launch::Launch;

use crate::answers::statistics::Distribution;

/// A problem, or why it is unknown.
pub type Decoded = Result<Problem, &'static str>;

/// One problem on one kernel.
pub struct Gemm<'t> {
    /// The problem.
    pub problem: Decoded,
    /// The kernel's name.
    pub name: Name<'t>,
    /// How it was told to work.
    pub tuning: Tuning,
    /// The first launch of the main kernel.
    pub first: Launch<'t>,
    /// How often it was called.
    pub calls: u64,
    /// How many kernels those calls launched.
    pub launches: u64,
    /// The GPU time of each call whose kernels all have times.
    pub durations: Distribution,
    /// What the library says about the kernel.
    pub solutions: Option<Solutions>,
}

impl Gemm<'_> {
    fn rate(&self, amount: impl Fn(&Problem) -> Option<f64>) -> Option<f64> {
        Some(
            amount(self.problem.as_ref().ok()?)?
                / self.durations.mean().filter(|mean| *mean > 0.0)?,
        )
    }

    /// Its speed in TFLOP/s.
    pub fn tflops(&self) -> Option<f64> {
        Some(self.rate(Problem::operations)? / 1000.0)
    }

    /// Its speed in GB/s, if each matrix crosses the memory bus once.
    pub fn bandwidth(&self) -> Option<f64> {
        self.rate(Problem::bytes)
    }

    /// The share of its tiles' area that lies outside D.
    pub fn edge_waste(&self) -> Option<f64> {
        Some(self.problem.as_ref().ok()?.edge_waste(self.name.tile?))
    }

    /// The main kernel's workgroups.
    pub fn workgroups(&self) -> u64 {
        self.first
            .workgroups()
            .into_iter()
            .fold(1, |all, count| all.saturating_mul(count.into()))
    }

    /// How many waves of the main kernel fit on a SIMD.
    pub fn occupancy(&self) -> Option<Occupancy> {
        let (packet, gpu) = (&self.first.packet, Target::parse(&self.first.gpu?.target)?);
        let work_items = packet
            .workgroup
            .into_iter()
            .fold(1u32, |all, size| all.saturating_mul(size.into()));
        Some(
            self.first
                .kernel?
                .descriptor?
                .occupancy(&gpu, work_items, packet.lds),
        )
    }

    /// Why it may be slow.
    pub fn hints(&self) -> Vec<String> {
        let (units, workgroups) = (
            self.first.gpu.map_or(0, |gpu| gpu.compute_units.into()),
            self.workgroups(),
        );
        let last_round = workgroups.checked_rem(units).filter(|rest| {
            *rest > 0 && rest * 2 < units && (units..3 * units).contains(&workgroups)
        });
        let occupancy = self.occupancy().filter(|occupancy| occupancy.waves <= 1.0);
        let hints = [
            self.edge_waste()
                .filter(|waste| *waste >= 0.1)
                .map(|waste| {
                    format!(
                        "{:.0}% of the tiles' area is outside the matrix",
                        waste * 100.0
                    )
                }),
            (workgroups < units)
                .then(|| format!("only {workgroups} workgroups for {units} compute units")),
            last_round.map(|rest| {
                format!("the last round of workgroups fills {rest} of {units} compute units")
            }),
            (self.tuning.split_k > 1).then(|| format!("K is split {} ways", self.tuning.split_k)),
            occupancy.map(|occupancy| {
                format!(
                    "{} of {} waves on a SIMD, limited by {}",
                    occupancy.waves, occupancy.most, occupancy.limit
                )
            }),
            (self.name.parameter("ISA") == Some("000"))
                .then(|| "a compiled fallback kernel, not tuned assembly".into()),
        ];
        hints.into_iter().flatten().collect()
    }

    /// The problem in its bench tool's terms.
    pub fn bench(&self) -> Option<Bench> {
        let mut bench = Bench::new(self.problem.as_ref().ok()?, &self.name, &self.tuning)?;
        if let Some((solutions, &index)) = self
            .solutions
            .as_ref()
            .and_then(|found| Some((found, found.numbers.first()?)))
        {
            bench.pin(index, (!solutions.own_split).then_some(self.tuning.split_k));
        }
        Some(bench)
    }
}

/// The launches of one call so far.
#[derive(Default)]
struct Open<'t> {
    before: Option<Helper>,
    main: Option<(Launch<'t>, Tuning, Decoded)>,
    launches: u64,
    time: u64,
    untimed: bool,
}

impl Open<'_> {
    fn count(&mut self, launch: &Launch) {
        self.launches += 1;
        self.time = self
            .time
            .saturating_add(launch.ending.duration().unwrap_or(0));
        self.untimed |= launch.ending.duration().is_none();
    }
}

#[allow(clippy::large_enum_variant)] // There is one for each kernel, not for each launch.
enum Kind<'t> {
    Other,
    Helper(Helper),
    Main(Name<'t>),
}

/// Collects launches into GEMM calls, and those by problem and kernel.
#[derive(Default)]
pub struct Gemms<'t> {
    /// How many calls of each are left out in each process, as warm-up.
    pub skip: u64,
    /// By place and process.
    skipped: FxHashMap<(usize, usize), u64>,
    kinds: FxHashMap<(usize, u32), Kind<'t>>,
    /// By process, thread and queue. A library launches one GEMM's kernels in a row.
    open: FxHashMap<(usize, u32, u32), Open<'t>>,
    places: FxHashMap<(Decoded, Tuning, &'t str, &'t str), usize>,
    all: Vec<Gemm<'t>>,
}

impl<'t> Gemms<'t> {
    /// Takes in any launch. Returns the problem if it is a GEMM's main kernel.
    pub fn add(&mut self, launch: &Launch<'t>) -> Option<Problem> {
        let symbol = launch.symbol()?;
        let kind = self
            .kinds
            .entry((launch.process.index, launch.packet.kernel))
            .or_insert_with(|| {
                Name::parse(symbol)
                    .map(Kind::Main)
                    .or_else(|| Helper::parse(symbol).map(Kind::Helper))
                    .unwrap_or(Kind::Other)
            });
        let place = (launch.process.index, launch.origin.tid, launch.queue());
        let (mut next, mut problem) = (Open::default(), None);
        match kind {
            Kind::Other => return None,
            Kind::Helper(helper @ (Helper::PostGsu | Helper::Reduction)) => {
                let open = self.open.get_mut(&place)?;
                if let (Some((_, tuning, Ok(problem))), Helper::PostGsu) = (&mut open.main, helper)
                    && tuning.split_k > 1
                {
                    let declared = launch.metadata().and_then(|m| {
                        m.explicit_args()
                            .map(|arg| arg.offset.saturating_add(arg.size))
                            .max()
                    });
                    problem.read_post_gsu(
                        symbol,
                        launch
                            .kernarg
                            .get(..declared.unwrap_or(0) as usize)
                            .unwrap_or_default(),
                    );
                }
                open.count(launch);
                return None;
            }
            Kind::Helper(helper) => next.before = Some(*helper),
            Kind::Main(name) => {
                let (tuning, mut decoded) = decode(
                    name,
                    launch.metadata(),
                    &launch.kernarg,
                    launch.workgroups(),
                );
                let takes_helper = tuning.split_k > 1 || name.number("SK") > Some(0);
                if let Some(open) = self
                    .open
                    .get_mut(&place)
                    .filter(|open| open.main.is_none() && takes_helper)
                {
                    next = std::mem::take(open);
                }
                decoded
                    .iter_mut()
                    .for_each(|problem| problem.forget_workspace(name, &tuning, next.before));
                problem = decoded.clone().ok();
                next.main = Some((launch.clone(), tuning, decoded));
            }
        }
        next.count(launch);
        self.open
            .insert(place, next)
            .into_iter()
            .for_each(|done| self.close(done));
        problem
    }

    fn close(&mut self, open: Open<'t>) {
        let Some((first, tuning, problem)) = open.main else {
            return;
        };
        let Some(Kind::Main(name)) = self.kinds.get(&(first.process.index, first.packet.kernel))
        else {
            return;
        };
        let process = first.process.index;
        let key = (
            problem.clone(),
            tuning,
            first.symbol().unwrap_or_default(),
            first.gpu.map_or("", |gpu| &gpu.target),
        );
        let place = *self.places.entry(key).or_insert_with(|| {
            let (calls, launches, durations, solutions) = Default::default();
            self.all.push(Gemm {
                problem,
                name: name.clone(),
                tuning,
                first,
                calls,
                launches,
                durations,
                solutions,
            });
            self.all.len() - 1
        });
        let (gemm, skipped) = (
            &mut self.all[place],
            self.skipped.entry((place, process)).or_default(),
        );
        if *skipped < self.skip {
            *skipped += 1;
            return;
        }
        (gemm.calls, gemm.launches) = (gemm.calls + 1, gemm.launches + open.launches);
        if !open.untimed {
            gemm.durations.add(open.time);
        }
    }

    /// The GEMMs, by total time.
    pub fn finish(mut self) -> Vec<Gemm<'t>> {
        std::mem::take(&mut self.open)
            .into_values()
            .for_each(|open| self.close(open));
        self.all.sort_by_key(|gemm| {
            (
                std::cmp::Reverse(gemm.durations.tally.total),
                gemm.first.origin.submitted,
            )
        });
        self.all
    }
}

/// A problem in a few words, such as `NT f16 512x384x256 batch 4`.
pub fn describe(problem: &Problem) -> String {
    let Problem {
        m,
        n,
        trans: [a, b],
        ..
    } = problem;
    let k = problem.k.map_or("?".into(), |k| k.to_string());
    let batch = if problem.batch > 1 {
        format!(" batch {}", problem.batch)
    } else {
        String::new()
    };
    format!("{a}{b} {} {m}x{n}x{k}{batch}", problem.types.label())
}
