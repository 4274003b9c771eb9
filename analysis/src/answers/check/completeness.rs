//! Whether a trace holds all that happened.

use hsatap_format::options::Options;
use hsatap_format::state::Counter;
use hsatap_trace::process::{Process, says_recording_stopped};
use hsatap_trace::store::Liveness;
use hsatap_trace::trace::Trace;

use crate::answers::findings::Finding;
use crate::answers::survey::{Activity, State};

const NANOSECONDS_PER_MICROSECOND: u64 = 1000;
/// The variables that choose what is recorded.
const SELECTING_VARIABLES: [&str; 2] = ["HSATAP_DOMAINS", "HSATAP_FUNCTIONS"];

/// What is wrong with the trace as a whole. Ask after the walk, which finds some of the damage.
pub(super) fn of_trace(trace: &Trace) -> Vec<Finding> {
    let mut found = Vec::new();
    for description in trace.damage() {
        found.push(Finding::Damage { description });
    }
    if trace.processes.is_empty() {
        found.push(Finding::NothingRecorded);
    }
    found
}

/// What the trace lacks of one process. The verdict quotes the first, so causes come before effects.
pub(super) fn of_process(activity: &Activity) -> Vec<Finding> {
    let mut found = Vec::new();
    find_failed_writes(activity.process, &mut found);
    find_holes(activity, &mut found);
    find_stalls(activity.process, &mut found);
    find_device_rings(activity.process, &mut found);
    find_missing_dispatches(activity, &mut found);
    find_untraced(activity, &mut found);
    find_unfinished(activity, &mut found);
    find_bad_times(activity, &mut found);
    find_ending(activity, &mut found);
    find_left_out(activity.process, &mut found);
    found
}

fn find_failed_writes(process: &Process, found: &mut Vec<Finding>) {
    let errno = process.counter(Counter::WriteError) as i32;
    let lost_records = process.counter(Counter::LostRecords);
    let lost_names = process.counter(Counter::LostNames);

    if let count @ 1.. = lost_records {
        found.push(Finding::LostRecords { count, errno });
    }
    if let count @ 1.. = lost_names {
        found.push(Finding::LostNames { count, errno });
    }
    if errno != 0 && lost_records == 0 && lost_names == 0 {
        found.push(Finding::WriteFailed { errno });
    }
}

/// Finds what the reader can tell is missing, from the numbers of the chunks and calls that it has.
fn find_holes(activity: &Activity, found: &mut Vec<Finding>) {
    let process = activity.process;
    // Dropping the oldest events with no checkpoint leaves holes that cannot be told from a loss.
    let has_dropped = process.has_ragged_start();
    // Chunks that could not be written are already counted, as records.
    let has_lost_records = process.counter(Counter::LostRecords) > 0;

    if !has_dropped
        && !has_lost_records
        && let count @ 1.. = process.missing_chunks()
    {
        found.push(Finding::MissingChunks { count });
    }
    if !has_dropped && let count @ 1.. = activity.outcome.lost_calls {
        found.push(Finding::LostCalls { count });
    }
    if let count @ 1.. = activity.outcome.unknown_records {
        found.push(Finding::UnknownCalls { count });
    }
}

fn find_stalls(process: &Process, found: &mut Vec<Finding>) {
    if let count @ 1.. = process.counter(Counter::Stalls) {
        let microseconds = process.counter(Counter::StallMicros);
        let total = microseconds.saturating_mul(NANOSECONDS_PER_MICROSECOND);
        found.push(Finding::Stalls { count, total });
    }
}

/// Compares the launches that HIP was asked for with the dispatches that were seen on queues.
fn find_missing_dispatches(activity: &Activity, found: &mut Vec<Finding>) {
    let process = activity.process;
    if !process.options.kernels {
        return;
    }
    let outcome = &activity.outcome;
    let dispatches = activity.launches;
    let is_attached = process.runtimes.iter().any(|runtime| runtime.api == "hsa");

    if !is_attached {
        // A graph may hold no kernel, so its launch counts only when no dispatch could be seen at all.
        if let launches @ 1.. = outcome.launch_calls + outcome.graph_launches {
            found.push(Finding::NotAttached {
                launches,
                dispatches,
            });
        }
    } else if let untraced @ 1.. = outcome.without_dispatch {
        found.push(Finding::LaunchesWithoutDispatch {
            launches: outcome.launch_calls,
            dispatches,
            untraced,
        });
    }
}

fn find_device_rings(process: &Process, found: &mut Vec<Finding>) {
    if process.has_moved_ring() {
        found.push(Finding::MovedRing);
    }
    if process.has_device_ring() {
        found.push(Finding::DeviceRing);
    }
}

/// Finds what the tracer saw and could not follow.
fn find_untraced(activity: &Activity, found: &mut Vec<Finding>) {
    let process = activity.process;

    for table in &process.tables {
        // A table with no traced slot was left alone, and a notice says so if that matters.
        if table.traced > 0 && table.slots > table.traced {
            found.push(Finding::UntracedSlots {
                table: table.name.clone(),
                count: (table.slots - table.traced).into(),
            });
        }
    }
    if let count @ 1.. = process.counter(Counter::UnknownPackets) {
        found.push(Finding::UnknownPackets { count });
    }
    if let count @ 1.. = activity.flaws.unnamed_launches {
        found.push(Finding::UnnamedLaunches { count });
    }
    for notice in process.notices.iter().cloned() {
        if says_recording_stopped(&notice) {
            found.push(Finding::RecordingStopped { notice });
        } else {
            found.push(Finding::Untraced { notice });
        }
    }
    if uses_hip_without_preload(process) {
        found.push(Finding::NotPreloaded);
    }
}

fn uses_hip_without_preload(process: &Process) -> bool {
    let preloads = process.variable("LD_PRELOAD").unwrap_or_default();
    let is_only_hsa_traced = process.runtimes.iter().all(|runtime| runtime.api == "hsa");
    let has_loaded_hip = process
        .libraries
        .iter()
        .any(|library| library.path.contains("libamdhip64"));

    has_loaded_hip && is_only_hsa_traced && !preloads.contains("hsatap.so")
}

fn find_unfinished(activity: &Activity, found: &mut Vec<Finding>) {
    // What a running process has in flight is not missing.
    if matches!(activity.state(), State::Running | State::Snapshot) {
        return;
    }
    if let count @ 1.. = activity.unfinished_kernels() {
        found.push(Finding::UnfinishedKernels { count });
    }
    if let count @ 1.. = activity.unfinished_copies().count {
        found.push(Finding::UnfinishedCopies { count });
    }
    if let count @ 1.. = activity.open_calls.len() as u64 {
        let has_exited = activity.process.has_exited();
        found.push(Finding::OpenCalls { count, has_exited });
    }
}

fn find_bad_times(activity: &Activity, found: &mut Vec<Finding>) {
    if let count @ 1.. = activity.flaws.untimed_kernels {
        found.push(Finding::UntimedKernels { count });
    }
    if let count @ 1.. = activity.flaws.untimed_copies {
        found.push(Finding::UntimedCopies { count });
    }
    if let count @ 1.. = activity.flaws.reversed_times {
        found.push(Finding::ReversedTimes { count });
    }
    for (gpu, skew) in &activity.flaws.skews {
        found.push(Finding::ClockSkew {
            gpu: gpu.map(|index| activity.process.gpu_label(index)),
            kernels: skew.kernels,
            copies: skew.copies,
            largest_lead: skew.largest_lead,
        });
    }
}

fn find_ending(activity: &Activity, found: &mut Vec<Finding>) {
    match activity.state() {
        State::Running => found.push(Finding::StillRunning),
        State::Snapshot => found.push(Finding::Snapshot),
        State::CutShort => found.push(Finding::AbnormalEnd),
        State::Unknown if activity.process.liveness() == Liveness::Unknown => {
            found.push(Finding::MayBeRunning);
        }
        // If the tracer stopped and so missed the end, its notice has said so.
        State::Unknown | State::Exited => {}
    }
}

/// Finds what the trace lacks because the user chose so.
fn find_left_out(process: &Process, found: &mut Vec<Finding>) {
    if process.is_imported() {
        let tool = process.about.imported_from.clone();
        found.push(Finding::Imported { tool });
    }

    let pauses = process.windows.iter().filter(|window| window.paused);
    if let count @ 1.. = pauses.count() as u64 {
        found.push(Finding::Paused { count });
    }
    if let bytes @ 1.. = process.counter(Counter::DroppedLen) {
        found.push(Finding::OldestDropped { bytes });
        if process.lacks_older_state() {
            found.push(Finding::OlderStateLacking);
        }
    }
    if !records_everything(&process.options) {
        let lists = SELECTING_VARIABLES
            .into_iter()
            .filter_map(|name| process.variable(name))
            .map(String::from)
            .collect();
        found.push(Finding::Selected { lists });
    }
}

fn records_everything(options: &Options) -> bool {
    let defaults = Options::default();
    options.kernels
        && options.copies
        && options.apis == defaults.apis
        && !options.filters_functions()
}
