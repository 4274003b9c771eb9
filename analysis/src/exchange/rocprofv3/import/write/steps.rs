//! Sorts a run's rows into processes and threads, as the steps that each thread took.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::exchange::rocprofv3::import::run::{Api, Region, Run, Span, Work};

/// One thing that a thread did.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Call(&'a Region),
    Mark(&'a Region),
    RangeStart {
        range: &'a Region,
        id: u64,
    },
    RangeStop {
        range: &'a Region,
        id: u64,
    },
    /// The files have no time of submission, so `time` is the latest that it can have been.
    Submit {
        work: &'a Work,
        time: u64,
    },
}

impl Step<'_> {
    pub fn span(&self) -> Span {
        let moment = match *self {
            Self::Call(call) => return call.span,
            Self::Mark(range) | Self::RangeStart { range, .. } => range.span.start,
            Self::RangeStop { range, .. } => range.span.end,
            Self::Submit { time, .. } => time,
        };
        Span {
            start: moment,
            end: moment,
        }
    }
}

/// The steps of each thread of one process, by thread ID. They are in no order yet.
pub type Threads<'a> = BTreeMap<u32, Vec<Step<'a>>>;

/// The threads of each process, by process ID.
///
/// Kernels and copies have no process ID, and so go with their call or else with their thread.
pub fn steps_by_process(run: &Run) -> BTreeMap<u32, Threads<'_>> {
    let mut processes: BTreeMap<u32, Threads> = BTreeMap::new();
    let mut calls_by_correlation: FxHashMap<u64, Vec<&Region>> = FxHashMap::default();
    let mut pids_by_tid = FxHashMap::default();

    let mut regions = Vec::from_iter(&run.regions);
    regions.sort_by_key(|region| region.span.start);
    for (id, region) in (1..).zip(regions) {
        pids_by_tid.insert(region.tid, region.pid);
        let steps = processes
            .entry(region.pid)
            .or_default()
            .entry(region.tid)
            .or_default();
        if region.api != Api::Marker {
            steps.push(Step::Call(region));
            calls_by_correlation
                .entry(region.correlation)
                .or_default()
                .push(region);
        } else if region.span.start == region.span.end {
            steps.push(Step::Mark(region));
        } else {
            steps.push(Step::RangeStart { range: region, id });
            steps.push(Step::RangeStop { range: region, id });
        }
    }

    let only_pid = processes
        .keys()
        .next()
        .copied()
        .filter(|_| processes.len() == 1);
    let default_pid = run.pid.or(only_pid).unwrap_or(0);
    for work in &run.work {
        let mut candidates = calls_by_correlation
            .get(&work.correlation)
            .into_iter()
            .flatten();
        let submission = match candidates.find(|call| could_submit(call, work)) {
            Some(call) => Submission {
                pid: call.pid,
                tid: call.tid,
                time: call.span.end.min(work.span.start),
            },
            None => Submission {
                pid: work
                    .tid
                    .and_then(|tid| pids_by_tid.get(&tid).copied())
                    .unwrap_or(default_pid),
                tid: work.tid.unwrap_or(0),
                time: work.span.start,
            },
        };
        let Submission { pid, tid, time } = submission;
        let steps = processes.entry(pid).or_default().entry(tid).or_default();
        steps.push(Step::Submit { work, time });
    }
    processes
}

struct Submission {
    pid: u32,
    tid: u32,
    time: u64,
}

/// Correlation IDs repeat between processes, so an equal one is not enough.
fn could_submit(call: &Region, work: &Work) -> bool {
    work.tid.is_none_or(|tid| tid == call.tid) && call.span.start <= work.span.start
}
