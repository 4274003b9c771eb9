//! Corrects the hosts' clocks: all ranks finish a collective together, whatever their clocks say.

use std::collections::BTreeMap;
use std::io;

use hsatap_trace::Trace;
use hsatap_trace::collective::Kind;
use hsatap_trace::process::Process;
use hsatap_trace::walk::{Calls, Outcome};
use rustc_hash::FxHashMap;

use super::log::Recorder;
use crate::answers::idle::Period;
use crate::parallel;

/// How many of a process's first operations are read.
const OPERATION_LIMIT: usize = 256;
/// How many collectives a host must share with those that are already corrected.
const LEAST_SHARED: usize = 3;

/// When each collective ended, by its communicator's ID and its number.
type Ends = FxHashMap<(u64, u64), u64>;

fn first_ends(trace: &Trace, process: &Process) -> Ends {
    let Some(mut recorder) = Recorder::new(trace, process, Period::ALL) else {
        return Ends::default();
    };
    // The error only ends the walk.
    let _ = trace.walk_with_sites(process, Calls::ByEnd, |event, site| {
        recorder.add_event(&event, site);
        if recorder.operation_count() > OPERATION_LIMIT {
            return Err(io::Error::from(io::ErrorKind::Interrupted).into());
        }
        Ok(())
    });

    let mut ends = Ends::default();
    for entry in recorder.finish(&Outcome::default()).entries {
        let operation = entry.operation;
        let ends_together = operation.kind.needs_everyone() && operation.kind != Kind::Init;
        if ends_together
            && entry.replay == 0
            && entry.duration().is_some()
            && let Some(communicator) = process.communicator(operation.communicator)
        {
            ends.insert((communicator.id, operation.seq), entry.ran.end);
        }
    }
    ends
}

/// The first of each boot's processes that use RCCL.
fn one_process_of_each_boot(trace: &Trace) -> Vec<&Process> {
    let mut firsts = BTreeMap::new();
    for process in &trace.processes {
        if process.communicators().len() > 0 {
            firsts.entry(&process.about.boot_id).or_insert(process);
        }
    }
    let mut firsts = Vec::from_iter(firsts.into_values());
    firsts.sort_by_key(|process| process.index);
    firsts
}

/// What to add to some ends so that they agree with those that are known.
fn correction_of(ends: &Ends, known: &Ends) -> Option<i64> {
    let shared = ends
        .iter()
        .filter_map(|(key, end)| Some(known.get(key)?.wrapping_sub(*end) as i64));
    let mut differences = Vec::from_iter(shared);
    differences.sort_unstable();
    (differences.len() >= LEAST_SHARED).then(|| differences[differences.len() / 2])
}

/// Moves each host's times so that its first collectives end when those of the first host do. It
/// reads nothing unless several hosts use RCCL.
pub fn correct_clocks(trace: &mut Trace) {
    let processes = one_process_of_each_boot(trace);
    if processes.len() < 2 {
        return;
    }
    let runs = parallel::in_runs(&processes, |run| {
        let read = |process: &&Process| (process.about.boot_id.clone(), first_ends(trace, process));
        Vec::from_iter(run.iter().map(read))
    });
    let mut uncorrected = Vec::from_iter(runs.into_iter().flatten());

    let (first_boot, mut known) = uncorrected.remove(0);
    let mut corrections = BTreeMap::from([(first_boot, 0)]);
    // A host may share collectives only with one that comes after it.
    loop {
        let count_before = uncorrected.len();
        uncorrected.retain(|(boot, ends)| {
            let Some(correction) = correction_of(ends, &known) else {
                return true;
            };
            for (key, end) in ends {
                known
                    .entry(*key)
                    .or_insert(end.saturating_add_signed(correction));
            }
            corrections.insert(boot.clone(), correction);
            false
        });
        if uncorrected.len() == count_before {
            break;
        }
    }
    if corrections.len() > 1 {
        trace.correct_clocks(&corrections);
    }
}
