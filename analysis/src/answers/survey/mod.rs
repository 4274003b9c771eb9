//! One pass over a trace that gathers what `summary`, `check` and `report` say.

mod completeness;
mod findings;
mod gpu_use;
mod offers;
mod overview;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

pub use completeness::{Item, Level, verdict};
pub use findings::Failure;
pub use gpu_use::{Gap, GpuUse};
use hsatap_format::ops::OP_LIMIT;
use hsatap_trace::api::Role;
use hsatap_trace::call::Call;
use hsatap_trace::error::Result;
use hsatap_trace::launch::{Ending, Launch};
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::walk::{Calls, Event, Outcome, Range};
use rustc_hash::FxHashMap;

use crate::answers::kernels::{KernelUse, Kernels};
use crate::answers::statistics::Tally;
use crate::filter::Filter;

/// Of each queue's unfinished kernels, this many are kept to show.
const SHOWN_UNFINISHED: usize = 4;
const OPEN_CALL_LIMIT: usize = 10_000;
/// Ranges of further names are counted together.
const RANGE_NAME_LIMIT: usize = 50_000;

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

/// The ranges of one name, and the work that was submitted directly in them.
#[derive(Default)]
pub struct RangeUse {
    /// How many there were.
    pub count: u64,
    /// The host's time in those that were closed.
    pub host: Tally,
    /// Their kernels.
    pub kernels: Tally,
    /// Their copies.
    pub copies: Tally,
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
    /// The use of each of its GPUs.
    pub gpus: BTreeMap<u32, GpuUse<'t>>,
    /// Its calls that were not seen to return.
    pub open_calls: Vec<OpenCall>,
    /// For each queue, how many kernels are unfinished, and the first of them.
    pub unfinished: BTreeMap<u32, (u64, Vec<Launch<'t>>)>,
    /// How many copies are unfinished, and the first of them.
    pub unfinished_transfers: (u64, Vec<Transfer<'t>>),
    /// For each GPU memory fault, the kernels that were running then and have finished since.
    pub during_faults: Vec<Vec<Launch<'t>>>,
    /// What was known at the end.
    pub outcome: Outcome<'t>,
    untimed_kernels: u64,
    untimed_copies: u64,
    reversed: u64,
    unnamed: u64,
    suspects: findings::Suspects<'t>,
    /// By op: all calls, and the outermost ones.
    by_op: Vec<[Tally; 2]>,
}

/// What a trace holds.
pub struct Survey<'t> {
    /// The trace.
    pub trace: &'t Trace,
    /// Each process.
    pub processes: Vec<Activity<'t>>,
    /// Kernels by total time.
    pub kernels: Vec<KernelUse<'t>>,
    /// The functions that the program itself called, by total time.
    pub functions: Vec<(&'t str, Tally)>,
    /// For each direction of copy, their bytes and their times.
    pub transfers: BTreeMap<&'static str, (u64, Tally)>,
    /// Ranges by name, by their kernels' time and then the host's.
    pub ranges: Vec<(Rc<str>, RangeUse)>,
}

#[derive(Default)]
struct Totals<'t> {
    kernels: Kernels<'t>,
    transfers: BTreeMap<&'static str, (u64, Tally)>,
    ranges: FxHashMap<Rc<str>, RangeUse>,
}

impl Totals<'_> {
    fn range(&mut self, name: &Rc<str>) -> &mut RangeUse {
        let fits = self.ranges.len() < RANGE_NAME_LIMIT || self.ranges.contains_key(name);
        self.ranges
            .entry(if fits {
                name.clone()
            } else {
                "(other ranges)".into()
            })
            .or_default()
    }
}

impl<'t> Survey<'t> {
    /// Surveys the processes that pass a filter. `also` sees every event too.
    pub fn new(
        trace: &'t Trace,
        filter: &Filter,
        mut also: impl FnMut(&'t Process, &Event<'_, 't>),
    ) -> Result<Self> {
        let (mut totals, mut processes) = (Totals::default(), Vec::new());
        let mut functions: FxHashMap<&str, Tally> = FxHashMap::default();
        for process in trace
            .processes
            .iter()
            .filter(|process| filter.process(process))
        {
            let mut activity = Activity::new(process);
            activity.outcome = trace.walk(process, Calls::ByEnd, |event| {
                also(process, &event);
                match event {
                    Event::Call(call) => activity.call(call),
                    Event::Launch(launch) => activity.launch(launch, &mut totals),
                    Event::Transfer(transfer) => activity.transfer(transfer, &mut totals),
                    Event::Range(range) => add_range(range, &mut totals),
                    Event::Dangling(call, allocation) => {
                        activity
                            .suspects
                            .dangling(&call.function.name, Some(call.id), allocation)
                    }
                    Event::Memory(..) | Event::Thread(..) => {}
                }
                Ok(())
            })?;
            activity
                .gpus
                .values_mut()
                .for_each(|gpu| gpu.settle(u64::MAX));
            for (op, [all, outermost]) in
                std::mem::take(&mut activity.by_op).into_iter().enumerate()
            {
                activity.calls += all.count;
                let Some(function) = process.api.get(op as u16).filter(|_| outermost.count > 0)
                else {
                    continue;
                };
                functions
                    .entry(&function.name)
                    .or_default()
                    .merge(&outermost);
                activity.blocking = activity.blocking.saturating_add(if function.blocks() {
                    outermost.total
                } else {
                    0
                });
            }
            processes.push(activity);
        }
        let (mut functions, mut ranges) =
            (Vec::from_iter(functions), Vec::from_iter(totals.ranges));
        functions.sort_by_key(|(name, tally)| (Reverse(tally.total), *name));
        ranges.sort_by_key(|(name, range)| {
            (
                Reverse((range.kernels.total, range.host.total)),
                name.clone(),
            )
        });
        Ok(Self {
            trace,
            processes,
            kernels: totals.kernels.finish(),
            functions,
            transfers: totals.transfers,
            ranges,
        })
    }

    /// The sum of some count over the processes.
    pub fn sum(&self, count: impl Fn(&Activity) -> u64) -> u64 {
        self.processes
            .iter()
            .fold(0, |sum, activity| sum.saturating_add(count(activity)))
    }

    /// What is missing, what else is worth knowing about the trace, and what the program did wrong.
    pub fn items(&self) -> Vec<Item> {
        let mut items = completeness::items(self);
        items.extend(findings::items(self));
        items.sort_by_key(|item| item.level);
        items
    }
}

fn add_range(range: &Range, totals: &mut Totals) {
    let used = totals.range(&range.name);
    used.count += 1;
    range
        .end
        .inspect(|end| used.host.add(end.saturating_sub(range.start)));
}

impl<'t> Activity<'t> {
    fn new(process: &'t Process) -> Self {
        let (
            calls,
            launches,
            transfers,
            blocking,
            gpus,
            open_calls,
            unfinished,
            unfinished_transfers,
        ) = Default::default();
        let (outcome, untimed_kernels, untimed_copies, reversed, unnamed, suspects) =
            Default::default();
        Self {
            process,
            calls,
            launches,
            transfers,
            blocking,
            gpus,
            open_calls,
            unfinished,
            unfinished_transfers,
            during_faults: vec![Vec::new(); process.faults.len()],
            outcome,
            untimed_kernels,
            untimed_copies,
            reversed,
            unnamed,
            suspects,
            by_op: vec![Default::default(); OP_LIMIT.into()],
        }
    }

    #[inline(always)]
    fn call(&mut self, call: &Call) {
        let [all, outermost] = &mut self.by_op[usize::from(call.function.op)];
        all.count += 1;
        match call.duration() {
            None => self.open_call(call),
            Some(duration) if call.depth == 0 => {
                outermost.add(duration);
                if call.status().is_some_and(|status| status != 0)
                    || call.function.role == Role::LookUp
                {
                    self.suspects.call(self.process, call);
                }
            }
            Some(_) => {}
        }
    }

    #[cold]
    fn open_call(&mut self, call: &Call) {
        if self.open_calls.len() < OPEN_CALL_LIMIT {
            let Call {
                tid, depth, start, ..
            } = *call;
            self.open_calls.push(OpenCall {
                tid,
                depth,
                start,
                signature: call.signature(),
                stack: call.stack.into(),
            });
        }
    }

    fn launch(&mut self, launch: &Launch<'t>, totals: &mut Totals<'t>) {
        self.launches += 1;
        self.unnamed += u64::from(launch.kernel.is_none());
        totals.kernels.add(launch);
        for (_, allocation) in launch
            .pointers
            .iter()
            .filter(|(_, allocation)| allocation.freed.is_some())
        {
            self.suspects.dangling_in(launch, allocation);
        }
        if let Some(name) = &launch.origin.range {
            totals
                .range(name)
                .kernels
                .add(launch.ending.duration().unwrap_or(0));
        }
        match launch.ending {
            Ending::Unfinished => {
                let (count, first) = self.unfinished.entry(launch.queue()).or_default();
                *count += 1;
                first.extend((first.len() < SHOWN_UNFINISHED).then(|| launch.clone()));
            }
            Ending::Untimed => self.untimed_kernels += 1,
            Ending::Timed(start, end) if end < start => self.reversed += 1,
            Ending::Timed(start, end) => {
                launch.gpu.inspect(|gpu| {
                    self.gpus
                        .entry(gpu.index)
                        .or_default()
                        .add_kernel(launch, start, end)
                });
                for (fault, running) in self.process.faults.iter().zip(&mut self.during_faults) {
                    running.extend(
                        (start..=end)
                            .contains(&self.process.aligned(fault.time))
                            .then(|| launch.clone()),
                    );
                }
            }
        }
    }

    fn transfer(&mut self, transfer: &Transfer<'t>, totals: &mut Totals) {
        self.transfers += 1;
        let (bytes, times) = totals
            .transfers
            .entry(transfer.direction.unwrap_or("unknown"))
            .or_default();
        *bytes = bytes.saturating_add(transfer.bytes.unwrap_or(0));
        times.add(transfer.ending.duration().unwrap_or(0));
        if let Some(name) = &transfer.origin.range {
            totals
                .range(name)
                .copies
                .add(transfer.ending.duration().unwrap_or(0));
        }
        match transfer.ending {
            _ if transfer.engine != "dma" => {}
            Ending::Unfinished => {
                let (count, first) = &mut self.unfinished_transfers;
                *count += 1;
                first.extend((first.len() < SHOWN_UNFINISHED).then(|| transfer.clone()));
            }
            Ending::Untimed => self.untimed_copies += 1,
            Ending::Timed(start, end) => self.reversed += u64::from(end < start),
        }
    }

    /// How many of its kernels are unfinished.
    pub fn unfinished_kernels(&self) -> u64 {
        self.unfinished.values().map(|queue| queue.0).sum()
    }

    /// Each GPU memory fault in words: the address, and the allocation at or nearest it.
    pub fn faults(&self) -> Vec<String> {
        self.process
            .faults
            .iter()
            .zip(&self.outcome.near_faults)
            .map(|(fault, near)| findings::fault(self.process, fault, near.as_ref()))
            .collect()
    }

    /// What the program asked for and could not have, and what was on offer.
    pub fn wants(&self) -> Vec<String> {
        offers::wants(self)
    }
}
