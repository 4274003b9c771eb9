//! What one process did.

use std::collections::BTreeMap;

use hsatap_format::ops::OP_LIMIT;
use hsatap_trace::call::Call;
use hsatap_trace::launch::{Ending, Launch};
use hsatap_trace::process::Process;
use hsatap_trace::store::Liveness;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::walk::Outcome;

use super::suspects::Suspects;
use super::totals::Totals;
use crate::answers::idle::{GpuUse, Host, Period};
use crate::answers::memory::means_out_of_memory;
use crate::answers::ranks::ProcessLog;
use crate::answers::statistics::Tally;

/// How many unfinished copies are kept to show, and how many unfinished kernels of each queue.
const SHOWN_UNFINISHED: usize = 4;
/// The most calls that are kept as not seen to return.
const OPEN_CALL_LIMIT: usize = 10_000;

/// Whether a process runs, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It still runs.
    Running,
    /// It came to a normal exit.
    Exited,
    /// It was killed, crashed, or called `_exit` or `exec`.
    CutShort,
    /// It cannot be seen from here, or its tracer stopped before it ended.
    Unknown,
    /// It was running when this copy of its trace was taken.
    Snapshot,
}

impl State {
    /// Its name in a summary.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Exited => "exited",
            Self::CutShort => "cut short",
            Self::Unknown => "unknown",
            Self::Snapshot => "snapshot",
        }
    }
}

/// A call that was not seen to return.
pub struct OpenCall {
    /// Its thread.
    pub tid: u32,
    /// How many calls it is nested in.
    pub depth: u32,
    /// When it was entered.
    pub start: u64,
    /// Its function and arguments.
    pub signature: String,
    /// Its callers, if stacks were recorded.
    pub stack: Vec<u64>,
}

/// The kernels of one queue that were not seen to finish.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct UnfinishedQueue<'a, 't> {
    /// The queue's number in the process.
    pub queue: u32,
    /// How many there are.
    pub count: u64,
    /// The oldest few.
    pub first: &'a [Launch<'t>],
}

/// The copies of a process that were not seen to finish.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct UnfinishedCopies<'a, 't> {
    /// How many there are.
    pub count: u64,
    /// The oldest few.
    pub first: &'a [Transfer<'t>],
}

/// How much of a process's work is on record with something wrong or missing.
#[derive(Default)]
pub struct Flaws {
    pub untimed_kernels: u64,
    pub untimed_copies: u64,
    /// Kernels and copies whose end is before their start.
    pub reversed_times: u64,
    /// Launches of kernels that no known code object has.
    pub unnamed_launches: u64,
    /// By the index of the GPU, for those that have any.
    pub skews: BTreeMap<Option<u32>, Skew>,
}

/// The work on one GPU that seems to have started before it was submitted.
#[derive(Default)]
pub struct Skew {
    pub kernels: u64,
    pub copies: u64,
    /// The most nanoseconds that any was early by.
    pub largest_lead: u64,
}

impl Flaws {
    /// The skew of a GPU, after taking in one more lead.
    #[cold]
    fn skew_with(&mut self, gpu: Option<u32>, lead: u64) -> &mut Skew {
        let skew = self.skews.entry(gpu).or_default();
        skew.largest_lead = skew.largest_lead.max(lead);
        skew
    }
}

/// A process's calls of one function.
#[derive(Clone, Default)]
struct FunctionCalls {
    /// How many there were, at any depth.
    count: u64,
    /// The durations of those that the program itself made, rather than a runtime.
    outermost: Tally,
}

/// What one process did.
pub struct Activity<'t> {
    /// The process.
    pub process: &'t Process,
    /// How many calls it made.
    pub calls: u64,
    /// How many kernels it launched.
    pub launches: u64,
    /// How many copies and fills it made.
    pub transfers: u64,
    /// How long its threads waited for the GPU in all.
    pub blocking: u64,
    /// The use of each of its GPUs, by index.
    pub gpus: BTreeMap<u32, GpuUse<'t>>,
    /// Its calls that were not seen to return.
    pub open_calls: Vec<OpenCall>,
    /// For each queue, how many kernels are unfinished, and the first of them.
    /// See [`Self::unfinished_queues`].
    pub unfinished: BTreeMap<u32, (u64, Vec<Launch<'t>>)>,
    /// How many copies are unfinished, and the first of them. See [`Self::unfinished_copies`].
    pub unfinished_transfers: (u64, Vec<Transfer<'t>>),
    /// For each GPU memory fault, the kernels that were running then and have finished since.
    pub during_faults: Vec<Vec<Launch<'t>>>,
    /// What was known at the end.
    pub outcome: Outcome<'t>,
    pub(in crate::answers) flaws: Flaws,
    pub(in crate::answers) suspects: Suspects<'t>,
    /// Indexed by the function's op, so that a call costs no look-up. It is empty after the walk.
    calls_by_op: Vec<FunctionCalls>,
    /// Totals are of what starts in this time. What is wrong or missing counts wherever it is.
    pub(super) window: Period,
    /// The most device memory that the program held in that time.
    peak: u64,
    /// How many gaps are kept for each GPU.
    gap_count: usize,
    /// It is emptied after the walk.
    host: Host<'t>,
    /// What bears on the other ranks, if it is part of a job.
    pub(super) log: Option<ProcessLog<'t>>,
}

/// What is gathered during the walk.
impl<'t> Activity<'t> {
    pub(super) fn new(process: &'t Process, window: Period, gap_count: usize) -> Self {
        Self {
            process,
            calls: 0,
            launches: 0,
            transfers: 0,
            blocking: 0,
            gpus: BTreeMap::new(),
            open_calls: Vec::new(),
            unfinished: BTreeMap::new(),
            unfinished_transfers: (0, Vec::new()),
            during_faults: vec![Vec::new(); process.faults.len()],
            outcome: Outcome::default(),
            flaws: Flaws::default(),
            suspects: Suspects::default(),
            calls_by_op: vec![FunctionCalls::default(); OP_LIMIT.into()],
            window,
            peak: 0,
            gap_count,
            host: Host::new(process),
            log: None,
        }
    }

    #[inline(always)]
    pub(super) fn add_call(&mut self, call: &Call) {
        let is_in_window = self.window.contains(call.start);
        let calls = &mut self.calls_by_op[usize::from(call.function.op)];
        let count = call.count();
        calls.count = calls
            .count
            .saturating_add(if is_in_window { count } else { 0 });

        let Some(end) = call.end else {
            self.add_open_call(call);
            return;
        };
        let blocked = self.host.add_call(call, end);
        if call.depth == 0 {
            if is_in_window {
                let total = end.saturating_sub(call.start);
                let max = if count > 1 { total / count } else { total };
                calls.outermost.merge(&Tally { count, total, max });
                self.blocking = self.blocking.saturating_add(blocked);
            }
            if Suspects::is_wanted(call) {
                self.suspects.add_call(self.process, call);
            }
        }
    }

    #[cold]
    fn add_open_call(&mut self, call: &Call) {
        if self.open_calls.len() < OPEN_CALL_LIMIT {
            self.open_calls.push(OpenCall {
                tid: call.tid,
                depth: call.depth,
                start: call.start,
                signature: call.signature(),
                stack: call.stack.into(),
            });
        }
    }

    #[inline]
    pub(super) fn add_launch(&mut self, launch: &Launch<'t>) {
        if let Some(gpu) = launch.gpu {
            let new = || GpuUse::keeping_gaps(self.gap_count);
            let gpu_use = self.gpus.entry(gpu.index).or_insert_with(new);
            gpu_use.add_kernel(launch, self.window, &self.host);
        }
        if launch.kernel.is_none() {
            self.flaws.unnamed_launches += 1;
        }
        for (_offset, allocation) in &launch.pointers {
            if allocation.freed.is_some() {
                self.suspects.add_freed_argument(launch, allocation);
            }
        }

        match launch.ending {
            Ending::Unfinished => self.add_unfinished_launch(launch),
            Ending::Untimed => self.flaws.untimed_kernels += 1,
            Ending::Timed(start, end) if end < start => self.flaws.reversed_times += 1,
            Ending::Timed(start, end) => self.add_timed_launch(launch, Period { start, end }),
        }
    }

    #[cold]
    fn add_unfinished_launch(&mut self, launch: &Launch<'t>) {
        let (count, first) = self.unfinished.entry(launch.queue()).or_default();
        *count += 1;
        if first.len() < SHOWN_UNFINISHED {
            first.push(launch.clone());
        }
    }

    #[inline]
    fn add_timed_launch(&mut self, launch: &Launch<'t>, ran: Period) {
        if let Some(lead @ 1..) = launch.skew() {
            let gpu = launch.gpu.map(|gpu| gpu.index);
            self.flaws.skew_with(gpu, lead).kernels += 1;
        }
        for (fault, running) in self.process.faults.iter().zip(&mut self.during_faults) {
            let fault_time = self.process.aligned(fault.time);
            if (ran.start..=ran.end).contains(&fault_time) {
                running.push(launch.clone());
            }
        }
    }

    pub(super) fn add_transfer(&mut self, transfer: &Transfer<'t>) {
        // A copy by a kernel is judged as a launch, and one by the runtime never has GPU times.
        if transfer.engine != "dma" {
            return;
        }

        match transfer.ending {
            Ending::Unfinished => {
                let (count, first) = &mut self.unfinished_transfers;
                *count += 1;
                if first.len() < SHOWN_UNFINISHED {
                    first.push(transfer.clone());
                }
            }
            Ending::Untimed => self.flaws.untimed_copies += 1,
            Ending::Timed(start, end) if end < start => self.flaws.reversed_times += 1,
            Ending::Timed(start, end) => {
                self.add_timed_copy(transfer, Period { start, end });
                if let Some(lead @ 1..) = transfer.skew() {
                    let [from, to] = transfer.gpus;
                    self.flaws.skew_with(from.or(to), lead).copies += 1;
                }
            }
        }
    }

    pub(super) fn add_memory(&mut self, time: u64, held: u64) {
        if time < self.window.start {
            self.peak = held;
        } else if time <= self.window.end {
            self.peak = self.peak.max(held);
        }
    }

    fn add_timed_copy(&mut self, transfer: &Transfer, ran: Period) {
        for gpu in transfer.gpus.into_iter().flatten() {
            let new = || GpuUse::keeping_gaps(self.gap_count);
            self.gpus.entry(gpu).or_insert_with(new).add_copy(ran);
        }
    }

    /// Ends the walk, and adds the process's calls to the totals.
    pub(super) fn finish(&mut self, outcome: Outcome<'t>, totals: &mut Totals<'t>) {
        self.outcome = outcome;
        for gpu_use in self.gpus.values_mut() {
            gpu_use.finish();
        }
        self.gpus.retain(|_, gpu_use| gpu_use.span.is_some());
        self.host.forget_calls();

        let calls_by_op = std::mem::take(&mut self.calls_by_op);
        for (op, calls) in (0..OP_LIMIT).zip(calls_by_op) {
            self.calls += calls.count;
            if calls.outermost.count > 0
                && let Some(function) = self.process.api.get(op)
            {
                totals.functions.add(&function.name, &calls.outermost);
            }
        }
    }
}

/// What can be asked after the walk.
impl<'t> Activity<'t> {
    /// How many of its kernels are unfinished.
    pub fn unfinished_kernels(&self) -> u64 {
        self.unfinished_queues().map(|queue| queue.count).sum()
    }

    /// Each of its queues that has unfinished kernels.
    pub fn unfinished_queues(&self) -> impl Iterator<Item = UnfinishedQueue<'_, 't>> {
        self.unfinished
            .iter()
            .map(|(queue, (count, first))| UnfinishedQueue {
                queue: *queue,
                count: *count,
                first,
            })
    }

    /// Its unfinished copies.
    pub fn unfinished_copies(&self) -> UnfinishedCopies<'_, 't> {
        let (count, first) = &self.unfinished_transfers;
        UnfinishedCopies {
            count: *count,
            first,
        }
    }

    /// Whether it runs, or how it ended.
    pub fn state(&self) -> State {
        let process = self.process;
        match process.liveness() {
            Liveness::Alive => State::Running,
            _ if process.is_snapshot() => State::Snapshot,
            _ if process.has_exited() => State::Exited,
            // A tracer that had stopped may have missed a normal exit.
            Liveness::Dead if !process.has_recording_stopped() => State::CutShort,
            _ => State::Unknown,
        }
    }

    /// How many of its own calls failed for want of memory.
    pub fn refusals(&self) -> u64 {
        let failures = self.suspects.failures();
        let refused =
            failures.filter(|failure| means_out_of_memory(&failure.function.name, &failure.status));
        refused.map(|failure| failure.count).sum()
    }

    /// Whether every call that allocates or frees is on record. If one is not, then memory can seem
    /// leaked or freed when it is neither.
    pub fn has_every_allocation(&self) -> bool {
        self.process.has_every_allocation()
            && self.outcome.lost_calls == 0
            && !self.process.has_recording_stopped()
    }

    /// The most device memory that the program held, if every allocation is on record.
    pub fn peak_memory(&self) -> Option<u64> {
        self.has_every_allocation().then_some(self.peak)
    }

    /// How long its threads waited for the GPU, if it has any calls.
    pub fn blocked(&self) -> Option<u64> {
        (self.calls > 0).then_some(self.blocking)
    }

    /// The sum of its GPUs' busy times.
    pub fn gpu_busy(&self) -> u64 {
        self.gpus
            .values()
            .map(|gpu_use| gpu_use.busy)
            .fold(0, u64::saturating_add)
    }

    /// From the start of its first kernel to the end of its last, on any GPU.
    pub fn kernel_span(&self) -> Option<Period> {
        let periods = || self.gpus.values().filter_map(GpuUse::period);
        Some(Period {
            start: periods().map(|period| period.start).min()?,
            end: periods().map(|period| period.end).max()?,
        })
    }

    /// [`Self::kernel_span`] as a start and an end.
    pub fn span(&self) -> Option<(u64, u64)> {
        self.kernel_span().map(|span| (span.start, span.end))
    }
}
