//! Works on a trace's processes with all cores.

use std::num::NonZero;
use std::thread;

use hsatap_trace::process::Process;

/// What a thread has made, on its way to the thread that has joined it.
struct Handed<T>(T);

// SAFETY: results hold `Rc`s, which must not be shared between threads. A job is `Sync`, so it can
// have captured none, and every `Rc` in its result was made on the job's thread. That thread has
// ended, with its thread-local values, before the result is touched.
#[allow(unsafe_code)]
unsafe impl<T> Send for Handed<T> {}

/// Splits processes into a run for each core, and gives the job's result for each, in order.
pub fn in_runs<'t, T>(
    processes: &[&'t Process],
    job: impl Fn(&[&'t Process]) -> T + Sync,
) -> Vec<T> {
    let core_count = thread::available_parallelism().map_or(1, NonZero::get);
    let runs = split(processes, core_count);
    if runs.len() < 2 {
        return vec![job(processes)];
    }
    thread::scope(|scope| {
        let start = |run| {
            let job = &job;
            let started = thread::Builder::new().spawn_scoped(scope, move || Handed(job(run)));
            (run, started)
        };
        let threads = Vec::from_iter(runs.into_iter().map(start));
        let results = threads.into_iter().map(|(run, started)| match started {
            Ok(thread) => match thread.join() {
                Ok(Handed(result)) => result,
                Err(panic) => std::panic::resume_unwind(panic),
            },
            Err(_) => job(run),
        });
        results.collect()
    })
}

/// At most `count` runs, with about as many records in each.
fn split<'p, 't>(mut processes: &'p [&'t Process], count: usize) -> Vec<&'p [&'t Process]> {
    let weight = |process: &&Process| process.chunk_count() + 1;
    let mut weight_left: u64 = processes.iter().map(weight).sum();
    let mut runs = Vec::new();
    for runs_left in (1..=count as u64).rev() {
        let share = weight_left.div_ceil(runs_left);
        let mut taken = 0;
        let mut len = 0;
        while taken < share {
            taken += weight(&processes[len]);
            len += 1;
        }
        weight_left -= taken;
        runs.extend(processes.split_off(..len).filter(|run| !run.is_empty()));
    }
    runs
}
