//! Collects launches into GEMM calls, and those by problem and kernel.
//!
//! One call of a BLAS library is up to three steps, which one thread launches on one queue in a row:
//! a helper kernel that prepares the output, the main kernel, and helpers that sum its partial results.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use hsatap_tensile::gemm::{Problem, Tuning, decode};
use hsatap_tensile::name::{Helper, Name, maker_of_gemm};
use hsatap_trace::launch::Launch;
use hsatap_trace::site::Site;
use rustc_hash::FxHashMap;

use super::operators::{OperatorCall, OperatorCalls};
use super::{Coverage, Decoded, Gemm, GemmStacks, group_of};
use crate::answers::kernels::{self, LoadedKernel};
use crate::answers::statistics::Distribution;

/// The part that a kernel plays in a GEMM, which its name tells.
#[allow(clippy::large_enum_variant)] // There is one for each kernel, not for each launch.
enum Part<'t> {
    Unrelated,
    /// It looks like a GEMM by this maker, and cannot be decoded.
    Foreign(&'static str),
    Before(Helper),
    Main(Name<'t>),
    After(Helper),
}

impl<'t> Part<'t> {
    fn of(symbol: &'t str) -> Self {
        if let Some(name) = Name::parse(symbol) {
            return Self::Main(name);
        }
        match Helper::parse(symbol) {
            Some(helper @ (Helper::PostGsu | Helper::Reduction)) => Self::After(helper),
            Some(helper) => Self::Before(helper),
            None => maker_of_gemm(symbol).map_or(Self::Unrelated, Self::Foreign),
        }
    }
}

/// A thread and the queue that it launches on. It has one call open at a time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Submitter {
    process: usize,
    tid: u32,
    queue: u32,
}

impl Submitter {
    fn of(launch: &Launch) -> Self {
        Self {
            process: launch.process.index,
            tid: launch.origin.tid,
            queue: launch.queue(),
        }
    }
}

/// The launch of a main kernel, and what its arguments say.
struct MainLaunch<'t> {
    launch: Launch<'t>,
    tuning: Tuning,
    problem: Decoded,
    /// The problems of a grouped GEMM.
    group: Option<Vec<Problem>>,
    /// What is known of an operator's kernel, which need not be Tensile's.
    name: Option<Box<Name<'t>>>,
}

/// The launches of one call so far.
#[derive(Default)]
struct OpenCall<'t> {
    before: Option<Helper>,
    main: Option<MainLaunch<'t>>,
    /// The stack of the main launch.
    stack: Option<Arc<[u64]>>,
    launches: u64,
    time: u64,
    /// Whether one of its launches has no duration, so that `time` is too short.
    lacks_times: bool,
}

impl<'t> OpenCall<'t> {
    fn count(&mut self, launch: &Launch) {
        self.launches += 1;
        match launch.ending.duration() {
            Some(duration) => self.time = self.time.saturating_add(duration),
            None => self.lacks_times = true,
        }
    }

    /// The call that a main kernel belongs to. `latest` is its submitter's latest call, which is
    /// taken if it is only the helper that this kernel needs.
    fn of_main(launch: &Launch<'t>, name: &Name, latest: Option<&mut Self>) -> Self {
        let (tuning, mut problem) = decode(
            name,
            launch.metadata(),
            &launch.kernarg,
            launch.workgroups(),
        );

        let is_stream_k = name.number("SK") > Some(0);
        let takes_helper = tuning.split_k > 1 || is_stream_k;
        let mut call = match latest {
            Some(latest) if takes_helper && latest.main.is_none() => std::mem::take(latest),
            _ => Self::default(),
        };

        if let Ok(problem) = &mut problem {
            problem.forget_workspace(name, &tuning, call.before);
        }
        call.main = Some(MainLaunch {
            launch: launch.clone(),
            tuning,
            group: problem.is_err().then(|| group_of(launch, name)).flatten(),
            problem,
            name: None,
        });
        call
    }

    /// A main kernel that writes to a workspace is not told of the real output, nor of the type of a
    /// bias gradient. Only the helpers after it are.
    fn learn_from(&mut self, helper: Helper, launch: &Launch, symbol: &str) {
        let Some(MainLaunch {
            problem: Ok(problem),
            tuning,
            ..
        }) = &mut self.main
        else {
            return;
        };
        if helper == Helper::Reduction {
            problem.read_reduction(symbol);
        } else if tuning.split_k > 1 || problem.strides.contains(&None) {
            problem.read_post_gsu(symbol, explicit_arguments(launch));
        }
    }

    fn problem(&self) -> Option<&Problem> {
        self.main.as_ref()?.problem.as_ref().ok()
    }
}

/// The bytes of the arguments that a kernel declares, without the hidden ones that follow them.
fn explicit_arguments<'a>(launch: &'a Launch) -> &'a [u8] {
    let Some(metadata) = launch.metadata() else {
        return &[];
    };
    let ends = metadata
        .explicit_args()
        .map(|arg| arg.offset.saturating_add(arg.size));
    let len = ends.max().unwrap_or(0) as usize;
    launch.kernarg.get(..len).unwrap_or_default()
}

/// What makes calls the same GEMM.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'t> {
    problem: Decoded,
    group: Option<Vec<Problem>>,
    tuning: Tuning,
    kernel: kernels::Identity<'t>,
    gpu_target: &'t str,
}

/// One GEMM in one process.
#[derive(PartialEq, Eq, Hash)]
struct GemmInProcess {
    gemm: usize,
    process: usize,
}

/// Collects launches into GEMM calls, and those by problem and kernel.
#[derive(Default)]
pub struct Gemms<'t> {
    /// How many calls of each are left out in each process, as warm-up.
    pub skip: u64,
    skipped: FxHashMap<GemmInProcess, u64>,
    /// Each kernel's name is parsed once.
    parts: FxHashMap<LoadedKernel, Part<'t>>,
    open_calls: FxHashMap<Submitter, OpenCall<'t>>,
    operator_calls: OperatorCalls<'t>,
    all: Vec<Gemm<'t>>,
    /// Where each GEMM is in `all`.
    indices: FxHashMap<Identity<'t>, usize>,
    stacks: GemmStacks<'t>,
    coverage: Coverage,
}

impl<'t> Gemms<'t> {
    /// A collector that leaves out the first `skip` calls of each GEMM in each process.
    pub fn skipping(skip: u64) -> Self {
        Self {
            skip,
            ..Self::default()
        }
    }

    /// Takes in any launch. Returns the problem if it is a GEMM's main kernel.
    pub fn add(&mut self, launch: &Launch<'t>) -> Option<Problem> {
        self.add_at(launch, Site::UNKNOWN)
    }

    /// The same, with where in the program the launch was asked for.
    pub fn add_at(&mut self, launch: &Launch<'t>, site: &Site) -> Option<Problem> {
        let duration = launch.ending.duration().unwrap_or(0);
        self.coverage.count(duration);
        if let Some(product) = site.product() {
            if let Some(previous) = self.operator_calls.add(launch, site, *product) {
                self.close_operator(previous);
            }
            return self.operator_calls.problem_of(launch);
        }
        let symbol = launch.symbol()?;
        let submitter = Submitter::of(launch);
        let part = self
            .parts
            .entry(LoadedKernel::of(launch))
            .or_insert_with(|| Part::of(symbol));

        let mut call = match part {
            Part::Unrelated => return None,
            Part::Foreign(maker) => {
                self.coverage.count_undecoded(maker, duration);
                return None;
            }
            Part::Before(helper) => OpenCall {
                before: Some(*helper),
                ..OpenCall::default()
            },
            Part::Main(name) => OpenCall {
                stack: site.stack.clone(),
                ..OpenCall::of_main(launch, name, self.open_calls.get_mut(&submitter))
            },
            Part::After(helper) => {
                let call = self.open_calls.get_mut(&submitter)?;
                call.learn_from(*helper, launch, symbol);
                call.count(launch);
                return None;
            }
        };
        call.count(launch);
        let problem = call.problem().cloned();

        // Only the start of the next call shows that no more helpers follow the previous one.
        if let Some(previous) = self.open_calls.insert(submitter, call) {
            self.close(previous);
        }
        problem
    }

    #[cold]
    fn close_operator(&mut self, call: OperatorCall<'t>) {
        let time = call.time.unwrap_or(0);
        let Some((name, problem)) = call.describe() else {
            return self.coverage.count_undecoded("PyTorch", time);
        };
        let (tuning, _no_problem) = decode(&name, None, &[], call.main.workgroups());
        self.close(OpenCall {
            before: None,
            main: Some(MainLaunch {
                launch: call.main,
                tuning,
                problem: Ok(problem),
                group: None,
                name: Some(name.into()),
            }),
            stack: call.stack,
            launches: call.launches,
            time,
            lacks_times: call.time.is_none(),
        });
    }

    /// Counts a call. Helpers with no main kernel are no GEMM.
    fn close(&mut self, call: OpenCall<'t>) {
        let Some(main) = call.main else {
            return;
        };
        if main.problem.is_err() && main.group.is_none() {
            let maker = main.launch.symbol().and_then(maker_of_gemm);
            self.coverage
                .count_undecoded(maker.unwrap_or("Tensile"), call.time);
        }
        let process = main.launch.process;
        let Some(index) = self.index_of(main) else {
            return;
        };

        let in_process = GemmInProcess {
            gemm: index,
            process: process.index,
        };
        let skipped = self.skipped.entry(in_process).or_default();
        if *skipped < self.skip {
            *skipped += 1;
            return;
        }

        let gemm = &mut self.all[index];
        gemm.calls += 1;
        gemm.launches += call.launches;
        if !call.lacks_times {
            gemm.durations.add(call.time);
        }
        if let Some(stack) = call.stack {
            self.stacks.count(gemm, process, stack);
        }
    }

    /// The index in `all` of a main launch's GEMM, which is added if it is new.
    fn index_of(&mut self, main: MainLaunch<'t>) -> Option<usize> {
        let identity = Identity {
            problem: main.problem.clone(),
            group: main.group,
            tuning: main.tuning,
            kernel: kernels::Identity::of(&main.launch),
            gpu_target: main.launch.gpu.map_or("", |gpu| &gpu.target),
        };
        let new = match self.indices.entry(identity) {
            Entry::Occupied(known) => return Some(*known.get()),
            Entry::Vacant(new) => new,
        };

        let name = match (main.name, self.parts.get(&LoadedKernel::of(&main.launch))) {
            (Some(name), _) => *name,
            (None, Some(Part::Main(name))) => name.clone(),
            _ => return None,
        };
        self.all.push(Gemm {
            problem: main.problem,
            name,
            tuning: main.tuning,
            first: main.launch,
            calls: 0,
            launches: 0,
            durations: Distribution::default(),
            solutions: None,
        });
        Some(*new.insert(self.all.len() - 1))
    }

    /// The GEMMs, by total time.
    pub fn finish(self) -> Vec<Gemm<'t>> {
        self.finish_with_stacks().0
    }

    /// The same, with the stacks that [`Self::add_at`] was given.
    pub fn finish_with_stacks(self) -> (Vec<Gemm<'t>>, GemmStacks<'t>) {
        let (gemms, stacks, _) = self.finish_with_coverage();
        (gemms, stacks)
    }

    /// The same, with the share of the time that was not decoded.
    pub fn finish_with_coverage(mut self) -> (Vec<Gemm<'t>>, GemmStacks<'t>, Coverage) {
        for call in std::mem::take(&mut self.open_calls).into_values() {
            self.close(call);
        }
        for call in std::mem::take(&mut self.operator_calls).into_calls() {
            self.close_operator(call);
        }
        self.all.sort_by_key(|gemm| {
            let total_time = gemm.durations.tally.total;
            (Reverse(total_time), gemm.first.origin.submitted)
        });
        (self.all, self.stacks, self.coverage)
    }
}
