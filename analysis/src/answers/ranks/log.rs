//! What is kept of one process of a job, as it is walked.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry as MapEntry;

use hsatap_trace::call::Call;
use hsatap_trace::collective::{Kind, Operation, is_rccl_kernel};
use hsatap_trace::launch::{Ending, Launch};
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::walk::{Calls, Event, Outcome};
use hsatap_trace::{Result, Trace};
use rustc_hash::FxHashMap;

use super::overlap::Overlap;
use super::profile::{Expense, Profile};
use crate::answers::idle::Period;
use crate::parallel;

/// The statuses with which RCCL accepts an operation: `ncclSuccess` and `ncclInProgress`.
const ACCEPTED: [u32; 2] = [0, 7];

/// What has become of an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Its call, or that of `ncclGroupEnd`, has not returned.
    InCall,
    /// No kernel is known to carry it out.
    NoKernel,
    /// It went into a graph, which has been replayed.
    Captured,
    Unfinished,
    Untimed,
    Done,
}

/// One rank's part in one run of an operation.
#[derive(Clone)]
pub struct Entry {
    pub operation: Operation,
    /// Which replay of its graph it is, from 1, or 0.
    pub replay: u32,
    pub progress: Progress,
    /// How many operations share its kernels.
    pub fused: u32,
    /// When it was called or replayed.
    pub since: u64,
    /// The times of its kernels if it is done, or those of its call for [`Kind::Init`].
    pub ran: Period,
}

impl Entry {
    fn new(operation: Operation) -> Self {
        Self {
            operation,
            replay: 0,
            progress: Progress::NoKernel,
            fused: 1,
            since: operation.called,
            ran: Period { start: 0, end: 0 },
        }
    }

    pub fn duration(&self) -> Option<u64> {
        (self.progress == Progress::Done).then(|| self.ran.length())
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.progress, Progress::InCall | Progress::Unfinished)
    }

    fn add_kernel(&mut self, ending: Ending) {
        match (self.progress, ending.span()) {
            (Progress::Unfinished, _) => {}
            _ if ending == Ending::Unfinished => self.progress = Progress::Unfinished,
            (Progress::Untimed, _) | (_, None) => self.progress = Progress::Untimed,
            (Progress::Done, Some((start, end))) => {
                self.ran.start = self.ran.start.min(start);
                self.ran.end = self.ran.end.max(end);
            }
            (_, Some((start, end))) => {
                self.progress = Progress::Done;
                self.ran = Period { start, end };
            }
        }
    }
}

/// A thread's latest call of its own.
#[derive(Default)]
pub struct ThreadLog {
    pub op: u16,
    pub start: u64,
    /// It is `None` while the call is open.
    pub end: Option<u64>,
    pub stack: Vec<u64>,
    /// Whether the thread has launched a kernel or asked for an operation.
    pub drives_gpu: bool,
    /// The entries of its latest batch.
    batch: Vec<usize>,
}

/// What a process did on one GPU.
#[derive(Default)]
pub struct GpuLog<'t> {
    pub overlap: Overlap,
    pub launches: u64,
    /// From the start of its first kernel to the end of its last.
    pub span: Option<Period>,
    /// The oldest unfinished kernel that is not RCCL's: when it was submitted, and its symbol.
    pub stuck_kernel: Option<(u64, Option<&'t str>)>,
}

/// What one process did, as far as it bears on the other ranks.
pub struct ProcessLog<'t> {
    pub(super) process: &'t Process,
    /// In the order in which they were called or replayed.
    pub(super) entries: Vec<Entry>,
    /// The latest operations from before its kept events, which say how far it had got.
    pub(super) earlier: Vec<Entry>,
    pub(super) profile: Profile,
    pub(super) threads: FxHashMap<u32, ThreadLog>,
    /// By the GPU's index in the process.
    pub(super) gpus: BTreeMap<u32, GpuLog<'t>>,
    /// The index of the GPU that has each of HIP's numbers.
    pub(super) gpu_of_device: BTreeMap<u32, u32>,
    /// How many of RCCL's kernels carry out no known operation.
    pub(super) untied_kernels: u64,
    /// The last moment at which it is known to have been recording.
    pub(super) end: u64,
    /// Whether calls are missing in the middle of its threads.
    pub(super) has_lost_calls: bool,
    pub(super) window: Period,
}

/// The latest replay of a captured operation.
struct LatestReplay {
    graph_launch: Option<u64>,
    entry: usize,
}

/// Makes a [`ProcessLog`] from the events of a walk by the calls' ends.
pub struct Recorder<'t> {
    log: ProcessLog<'t>,
    uses_rccl: bool,
    /// The entry of each operation, by the ID of its call.
    entries_by_call: FxHashMap<u64, usize>,
    replays: FxHashMap<u64, LatestReplay>,
    /// Whether each kernel is one of RCCL's.
    rccl_kernels: FxHashMap<u32, bool>,
}

impl<'t> Recorder<'t> {
    /// It is `None` for a process that is no part of a job.
    pub fn new(trace: &Trace, process: &'t Process, window: Period) -> Option<Self> {
        let uses_rccl = process.communicators().len() > 0;
        let has_peers = process.rank().is_some() && trace.processes.len() > 1;
        (uses_rccl || has_peers).then(|| Self {
            log: ProcessLog {
                process,
                entries: Vec::new(),
                earlier: Vec::from_iter(process.earlier_operations().into_iter().map(Entry::new)),
                profile: Profile::default(),
                threads: FxHashMap::default(),
                gpus: BTreeMap::new(),
                gpu_of_device: BTreeMap::new(),
                untied_kernels: 0,
                end: 0,
                has_lost_calls: false,
                window,
            },
            uses_rccl,
            entries_by_call: FxHashMap::default(),
            replays: FxHashMap::default(),
            rccl_kernels: FxHashMap::default(),
        })
    }

    pub fn add_event(&mut self, event: &Event<'_, 't>, site: &Site) {
        match event {
            Event::Call(call) if call.depth == 0 => self.add_call(call),
            Event::Launch(launch) => self.add_launch(launch, site),
            Event::Transfer(copy) if copy.engine == "dma" => {
                let duration = copy.ending.duration().unwrap_or(0);
                self.log.profile.add(Expense::Copies, duration);
            }
            _ => {}
        }
    }

    fn add_call(&mut self, call: &Call) {
        if let Some(operation) = call.operation() {
            self.add_operation(call, operation);
        }
        let tid = call.tid;
        let op = call.function.op;
        let thread = self.log.threads.entry(tid).or_default();
        let is_start_up = self.log.profile.is_start_up(call.start);
        if let Some(previous_end) = thread.end.filter(|_| !is_start_up) {
            let between = call.start.saturating_sub(previous_end);
            self.log.profile.add(Expense::HostCode { tid }, between);
        }
        match call.duration() {
            Some(_) if is_start_up => {}
            Some(duration) => self.log.profile.add(Expense::Call { tid, op }, duration),
            None if call.function.name == "ncclGroupEnd" => {
                for index in &thread.batch {
                    let entry = &mut self.log.entries[*index];
                    if entry.progress == Progress::NoKernel {
                        entry.progress = Progress::InCall;
                    }
                }
            }
            None => {}
        }

        thread.op = op;
        thread.start = call.start;
        thread.end = call.end;
        thread.stack.clear();
        thread.stack.extend_from_slice(call.stack);
    }

    fn add_operation(&mut self, call: &Call, operation: Operation) {
        if call
            .status()
            .is_some_and(|status| !ACCEPTED.contains(&status))
        {
            return;
        }
        let index = self.entry_of(operation);
        let entries = &mut self.log.entries;
        let thread = self.log.threads.entry(call.tid).or_default();
        thread.drives_gpu = true;
        let latest = thread
            .batch
            .last()
            .map(|latest| entries[*latest].operation.batch);
        if latest != Some(operation.batch) {
            thread.batch.clear();
        }
        thread.batch.push(index);

        let entry = &mut entries[index];
        match call.end {
            None if entry.progress == Progress::NoKernel => entry.progress = Progress::InCall,
            Some(end) if operation.kind == Kind::Init && call.status() == Some(0) => {
                entry.add_kernel(Ending::Timed(call.start, end));
            }
            _ => {}
        }
    }

    /// A kernel can be over before its call has returned, so either may come first.
    fn entry_of(&mut self, operation: Operation) -> usize {
        let entries = &mut self.log.entries;
        *self
            .entries_by_call
            .entry(operation.call)
            .or_insert_with(|| {
                entries.push(Entry::new(operation));
                entries.len() - 1
            })
    }

    fn entry_of_replay(
        &mut self,
        operation: Operation,
        launch: &Launch,
        graph: Option<u32>,
    ) -> usize {
        let captured = self.entry_of(operation);
        let entries = &mut self.log.entries;
        entries[captured].progress = Progress::Captured;

        let latest = self.replays.entry(operation.call);
        let earlier_replays = match &latest {
            MapEntry::Occupied(known) if known.get().graph_launch == launch.origin.call => {
                return known.get().entry;
            }
            MapEntry::Occupied(known) => entries[known.get().entry].replay,
            MapEntry::Vacant(_) => {
                graph.map_or(0, |graph| launch.process.earlier_launches_of(graph))
            }
        };
        entries.push(Entry {
            replay: earlier_replays.saturating_add(1),
            since: launch.origin.submitted,
            ..Entry::new(operation)
        });
        let entry = entries.len() - 1;
        let graph_launch = launch.origin.call;
        latest.insert_entry(LatestReplay {
            graph_launch,
            entry,
        });
        entry
    }

    fn add_launch(&mut self, launch: &Launch<'t>, site: &Site) {
        let gpu = launch.gpu.map_or(0, |gpu| gpu.index);
        let kernel = launch.packet.kernel;
        let is_rccl = self.is_rccl(launch, site);
        match &site.operations {
            Some(operations) => self.add_rccl_kernel(operations, launch, site),
            None => self.log.untied_kernels += u64::from(is_rccl),
        }

        let log = &mut self.log;
        log.threads.entry(launch.origin.tid).or_default().drives_gpu = true;
        let gpu_log = log.gpus.entry(gpu).or_default();
        // A copy or a fill of HIP's that has not ended is only behind something else.
        if launch.ending == Ending::Unfinished && !is_rccl && !launch.is_runtime_s_own() {
            let stuck = (launch.origin.submitted, launch.symbol());
            gpu_log.stuck_kernel.get_or_insert(stuck);
        }
        let Some((start, end)) = launch.ending.span() else {
            return;
        };
        if !log.window.contains(start) {
            return;
        }

        gpu_log.launches += 1;
        let span = gpu_log.span.get_or_insert(Period { start, end });
        span.end = span.end.max(end);
        if self.uses_rccl {
            gpu_log
                .overlap
                .add(launch.origin.submitted, (start, end), is_rccl);
        }
        if !is_rccl {
            log.profile
                .add(Expense::Kernel { gpu, kernel }, end - start);
        }
        // Without collectives to go by, every kernel may be the last of a step.
        if is_rccl || !self.uses_rccl {
            log.profile.end_step(launch.origin.submitted);
        }
    }

    fn is_rccl(&mut self, launch: &Launch, site: &Site) -> bool {
        let by_name = || launch.symbol().is_some_and(is_rccl_kernel);
        let known = &mut self.rccl_kernels;
        site.operations.is_some()
            || (self.uses_rccl && *known.entry(launch.packet.kernel).or_insert_with(by_name))
    }

    fn add_rccl_kernel(&mut self, operations: &[Operation], launch: &Launch, site: &Site) {
        for operation in operations {
            let index = match &site.replay {
                Some(replay) => self.entry_of_replay(*operation, launch, replay.graph),
                None => self.entry_of(*operation),
            };
            let entry = &mut self.log.entries[index];
            entry.fused = operations.len() as u32;
            entry.add_kernel(launch.ending);
        }
        if let Some(gpu) = launch.gpu
            && let Some(first) = operations.first()
            && let Some(communicator) = self.log.process.communicator(first.communicator)
        {
            self.log
                .gpu_of_device
                .insert(communicator.device, gpu.index);
        }
    }

    /// How many operations it has seen.
    pub fn operation_count(&self) -> usize {
        self.log.entries.len()
    }

    pub fn finish(self, outcome: &Outcome) -> ProcessLog<'t> {
        let mut log = self.log;
        log.entries
            .sort_by_key(|entry| (entry.since, entry.operation.call));
        log.entries.shrink_to_fit();
        log.profile.finish();
        for gpu in log.gpus.values_mut() {
            gpu.overlap.finish();
        }
        log.end = log.process.end().max(outcome.last_time);
        log.has_lost_calls = outcome.lost_calls > 0;
        log
    }
}

/// Reads the processes of a job, on all cores. Totals are of what starts in the window.
pub fn logs_of(trace: &Trace, window: Period) -> Result<Vec<ProcessLog<'_>>> {
    let processes = Vec::from_iter(&trace.processes);
    let runs = parallel::in_runs(&processes, |run| -> Result<Vec<ProcessLog>> {
        let mut logs = Vec::new();
        for process in run {
            if let Some(mut recorder) = Recorder::new(trace, process, window) {
                let outcome = trace.walk_with_sites(process, Calls::ByEnd, |event, site| {
                    recorder.add_event(&event, site);
                    Ok(())
                })?;
                logs.push(recorder.finish(&outcome));
            }
        }
        Ok(logs)
    });
    let mut logs = Vec::new();
    for run in runs {
        logs.extend(run?);
    }
    Ok(logs)
}
