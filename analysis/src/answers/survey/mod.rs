//! One walk over a trace, which gathers what `summary`, `check` and `report` say.
//!
//! A [`Survey`] has the totals of the whole trace, and an [`Activity`] for each process.

mod activity;
mod last_to_end;
mod suspects;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use activity::{Activity, OpenCall, State, UnfinishedCopies, UnfinishedQueue};
use hsatap_trace::error::Result;
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::trace::Trace;
use hsatap_trace::walk::{Calls, Event};
pub use last_to_end::LateRank;
pub use suspects::Failure;
pub use totals::{CopyUse, FunctionUse, RangeUse};

use self::totals::Totals;
use crate::answers::devices::{DeviceUse, Devices};
pub use crate::answers::findings::{Item, Level, verdict};
use crate::answers::idle::Period;
pub use crate::answers::idle::{Gap, GpuUse};
use crate::answers::kernels::KernelUse;
use crate::answers::ranks::{Job, Recorder};
use crate::answers::statistics::Tally;
use crate::filter::{Filter, time_of_work};
use crate::parallel;

/// How many of each GPU's longest gaps are kept, unless the caller says otherwise.
pub const USUAL_GAP_COUNT: usize = 10;

/// What a trace holds.
pub struct Survey<'t> {
    /// The trace.
    pub trace: &'t Trace,
    /// Each process.
    pub processes: Vec<Activity<'t>>,
    /// Kernels by total time.
    pub kernels: Vec<KernelUse<'t>>,
    /// The functions that the program itself called, by total time. See [`Self::function_uses`].
    pub functions: Vec<(&'t str, Tally)>,
    /// For each direction of copy, their bytes and their times. See [`Self::copy_uses`].
    pub transfers: BTreeMap<&'static str, (u64, Tally)>,
    /// Ranges by name, by their kernels' time and then the host's.
    pub ranges: Vec<(Rc<str>, RangeUse)>,
}

impl<'t> Survey<'t> {
    /// Surveys the processes that pass a filter, within its times. `also` sees every event too, so
    /// that a caller who needs more than the survey does not have to walk the trace again.
    pub fn new(
        trace: &'t Trace,
        filter: &Filter,
        mut also: impl FnMut(&'t Process, &Event<'_, 't>),
    ) -> Result<Self> {
        Self::with_sites(trace, filter, |process, event, _site| {
            also(process, event);
            Ok(())
        })
    }

    /// The same, where `also` is given each event's site too, and can end the walk with an error.
    pub(crate) fn with_sites(
        trace: &'t Trace,
        filter: &Filter,
        also: impl FnMut(&'t Process, &Event<'_, 't>, &Site) -> Result,
    ) -> Result<Self> {
        let processes = chosen_processes(trace, filter);
        let part = Part::read(trace, &processes, filter, USUAL_GAP_COUNT, also)?;
        Ok(part.into_survey(trace))
    }

    /// The same on all cores, with this many of each GPU's longest gaps.
    pub fn in_parallel(trace: &'t Trace, filter: &Filter, gap_count: usize) -> Result<Self> {
        let processes = chosen_processes(trace, filter);
        let read =
            |run: &[&'t Process]| Part::read(trace, run, filter, gap_count, |_, _, _| Ok(()));
        let mut parts = parallel::in_runs(&processes, read).into_iter();
        let mut whole = parts.next().transpose()?.unwrap_or_default();
        for part in parts {
            let part = part?;
            whole.activities.extend(part.activities);
            whole.totals.merge(part.totals);
        }
        Ok(whole.into_survey(trace))
    }

    /// How the ranks wait for each other. It is `None` unless the survey is of a whole job.
    pub fn job(&self) -> Option<Job<'_, 't>> {
        let logs = self
            .processes
            .iter()
            .filter_map(|activity| activity.log.as_ref());
        let logs = Vec::from_iter(logs);
        (!logs.is_empty()).then(|| Job::new(self.trace, logs))
    }

    /// The use of each physical GPU. It reads the processes that share one again.
    pub fn devices(&self) -> Vec<DeviceUse<'t>> {
        let mut devices = Devices::default();
        for activity in &self.processes {
            for (gpu, gpu_use) in &activity.gpus {
                devices.add(activity.process, *gpu, gpu_use);
            }
        }
        devices.finish(self.trace, self.window())
    }

    /// The time that the totals are about.
    pub(super) fn window(&self) -> Period {
        let whole = Period {
            start: 0,
            end: u64::MAX,
        };
        self.processes.first().map_or(whole, |any| any.window)
    }

    /// The sum of some count over the processes.
    pub fn sum(&self, count: impl Fn(&Activity) -> u64) -> u64 {
        self.processes
            .iter()
            .map(count)
            .fold(0, u64::saturating_add)
    }

    /// The functions that the program itself called, by total time.
    pub fn function_uses(&self) -> impl Iterator<Item = FunctionUse<'t>> {
        self.functions
            .iter()
            .map(|&(name, times)| FunctionUse { name, times })
    }

    /// The copies and fills in each direction.
    pub fn copy_uses(&self) -> impl Iterator<Item = CopyUse> {
        self.transfers
            .iter()
            .map(|(&direction, &(bytes, times))| CopyUse {
                direction,
                bytes,
                times,
            })
    }
}

fn chosen_processes<'t>(trace: &'t Trace, filter: &Filter) -> Vec<&'t Process> {
    let all = trace.processes.iter();
    all.filter(|process| filter.process(process)).collect()
}

/// The survey of some processes.
#[derive(Default)]
struct Part<'t> {
    activities: Vec<Activity<'t>>,
    totals: Totals<'t>,
}

impl<'t> Part<'t> {
    fn read(
        trace: &'t Trace,
        processes: &[&'t Process],
        filter: &Filter,
        gap_count: usize,
        mut also: impl FnMut(&'t Process, &Event<'_, 't>, &Site) -> Result,
    ) -> Result<Self> {
        let window = Period {
            start: filter.from.unwrap_or(0),
            end: filter.to.unwrap_or(u64::MAX),
        };
        // Some of a job's ranks say nothing sure about who waits for whom.
        let is_whole_job = filter.pids.is_empty() && filter.ranks.is_empty();
        let mut part = Self::default();
        for process in processes {
            let mut activity = Activity::new(process, window, gap_count);
            let mut recorder = Recorder::new(trace, process, window).filter(|_| is_whole_job);
            // The benchmark of reading shows the inlining, which gives each kind of event its own code.
            let outcome = trace.walk_with_sites(
                process,
                Calls::ByEnd,
                #[inline(always)]
                |event, site| {
                    also(process, &event, site)?;
                    if let Some(recorder) = &mut recorder {
                        recorder.add_event(&event, site);
                    }
                    add_event(event, window, &mut activity, &mut part.totals);
                    Ok(())
                },
            )?;
            activity.log = recorder.map(|recorder| recorder.finish(&outcome));
            activity.finish(outcome, &mut part.totals);
            part.activities.push(activity);
        }
        Ok(part)
    }

    fn into_survey(self, trace: &'t Trace) -> Survey<'t> {
        let totals = self.totals;
        Survey {
            trace,
            processes: self.activities,
            functions: totals.functions.by_time(),
            ranges: totals.ranges.by_time(),
            kernels: totals.kernels.finish(),
            transfers: totals.transfers,
        }
    }
}

#[inline(always)]
fn add_event<'t>(
    event: Event<'_, 't>,
    window: Period,
    activity: &mut Activity<'t>,
    totals: &mut Totals<'t>,
) {
    match event {
        Event::Call(call) => activity.add_call(call),
        Event::Launch(launch) => {
            activity.add_launch(launch);
            if window.contains(time_of_work(&launch.origin, launch.ending)) {
                activity.launches += 1;
                totals.add_launch(launch);
            }
        }
        Event::Transfer(transfer) => {
            activity.add_transfer(transfer);
            if window.contains(time_of_work(&transfer.origin, transfer.ending)) {
                activity.transfers += 1;
                totals.add_transfer(transfer);
            }
        }
        Event::Range(range) if window.contains(range.start) => totals.add_range(range),
        Event::Dangling(call, allocation) => activity.suspects.add_freed_copy(call, allocation),
        Event::Memory(time, held) => activity.add_memory(time, held),
        Event::Range(_) | Event::Thread(..) => {}
    }
}
