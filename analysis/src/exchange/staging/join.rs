//! Ties each kernel and copy to the call that submitted it, and to the values of its counters.

use std::io;

use rustc_hash::FxHashMap;

use super::progress::Progress;
use super::rows::{Collective, Launch, Listing, Span, Thread, Work, WorkKind};
use super::run::{Run, RunId};
use super::stage::{ByCorrelation, Caller, Correlated};
use super::steps::{Place, Step, Steps};

/// The most calls with one correlation ID that are considered. Each process has one.
const CALLER_LIMIT: usize = 1024;
/// The most counters of one launch, so that their record fits in a chunk.
const COUNTER_LIMIT: usize = 8192;

/// Adds a step for each piece of work.
pub fn join(
    rows: ByCorrelation,
    runs: &[Run],
    steps: &mut Steps,
    progress: &Progress,
) -> io::Result<()> {
    let row_count = rows.count();
    let mut rows = rows.into_sorted()?;
    let mut joiner = Joiner {
        runs,
        steps,
        run: 0,
        correlation: 0,
        callers: Vec::new(),
        held: None,
        has_collective: false,
        collective_counts: FxHashMap::default(),
    };

    let mut done = 0;
    while let Some(([run, correlation, ..], row)) = rows.take_next()? {
        joiner.move_to(run as RunId, correlation)?;
        match row {
            Correlated::Call(caller) if joiner.callers.len() < CALLER_LIMIT => {
                joiner.callers.push(caller);
            }
            Correlated::Call(_) => {}
            Correlated::Work(work) => joiner.add_work(work)?,
        }
        done += 1;
        progress.set_joined(done, row_count);
    }
    joiner.submit_held()
}

struct Joiner<'a> {
    runs: &'a [Run],
    steps: &'a mut Steps,
    run: RunId,
    correlation: u64,
    /// The calls of that run with that ID, the earliest first.
    callers: Vec<Caller>,
    /// The latest work, to which the next rows may add counters.
    held: Option<Work>,
    /// Whether a kernel of those calls has been given a collective.
    has_collective: bool,
    /// By run and group.
    collective_counts: FxHashMap<(RunId, usize), u64>,
}

impl Joiner<'_> {
    fn move_to(&mut self, run: RunId, correlation: u64) -> io::Result<()> {
        if run != self.run || correlation != self.correlation {
            self.submit_held()?;
            self.callers.clear();
            self.has_collective = false;
            self.run = run;
            self.correlation = correlation;
        }
        Ok(())
    }

    fn add_work(&mut self, work: Work) -> io::Result<()> {
        if let WorkKind::Launch(launch) = &work.kind {
            if launch.listing == Listing::Activities && self.runs[self.run].has_kernel_listing {
                return Ok(());
            }
            if let Some(held) = &mut self.held
                && let WorkKind::Launch(earlier) = &mut held.kind
                && has_counters_for(launch, earlier)
            {
                return add_counters(earlier, launch);
            }
        }
        self.submit_held()?;
        self.held = Some(work);
        Ok(())
    }

    /// Correlation IDs repeat between processes, so an equal one is not enough. Of the thread's
    /// calls, it is the last one before the work, or else the first: a GPU's clock can be behind.
    fn caller_of(&self, work: &Work) -> Option<Caller> {
        let is_on_thread = |caller: &&Caller| {
            caller.thread.tid == 0 || work.tid.is_none_or(|tid| tid == caller.thread.tid)
        };
        let mut on_thread = self.callers.iter().filter(is_on_thread);
        let start = work.span.map_or(u64::MAX, |span| span.start);
        let before = on_thread.clone().rfind(|caller| caller.span.start <= start);
        before.or_else(|| on_thread.next()).copied()
    }

    fn submit_held(&mut self) -> io::Result<()> {
        let Some(mut work) = self.held.take() else {
            return Ok(());
        };
        let run = &self.runs[self.run];
        let start = work.span.map(|span| span.start);
        let (thread, call_span) = match self.caller_of(&work) {
            Some(caller) => {
                complete_from(&caller, &mut work);
                (caller.thread, caller.span)
            }
            None => {
                let pid = run.pid_of(work.pid, work.tid);
                let tid = work.tid.unwrap_or(0);
                let time = start.unwrap_or_else(|| run.start());
                (Thread { pid, tid }, Span::moment(time))
            }
        };
        let mut place = Place {
            run: self.run,
            thread,
            span: call_span,
            correlation: self.correlation,
        };

        if let Some(collective) = self.numbered_collective(&work) {
            let stream = work.stream.unwrap_or(0);
            let step = Step::Collective { collective, stream };
            self.steps.push(place, &step)?;
        }

        let latest = start.unwrap_or(u64::MAX).min(call_span.end);
        let time = latest.max(call_span.start);
        if time > call_span.start {
            // It must come before whatever starts just as its call ends.
            place.span = Span {
                start: time,
                end: u64::MAX,
            };
        }
        self.steps.push(place, &Step::Submit { work, time })
    }

    /// The collective that some work carries out, with its number in its group.
    fn numbered_collective(&mut self, work: &Work) -> Option<Collective> {
        let WorkKind::Launch(launch) = &work.kind else {
            return None;
        };
        let mut collective = launch.collective?;
        self.runs[self.run].groups[collective.group].own_rank?;
        // Further kernels of the same call carry out the same operation.
        if std::mem::replace(&mut self.has_collective, true) && !self.callers.is_empty() {
            return None;
        }
        let counts = &mut self.collective_counts;
        let count = counts.entry((self.run, collective.group)).or_default();
        *count += 1;
        collective.seq.get_or_insert(*count);
        Some(collective)
    }
}

fn has_counters_for(row: &Launch, earlier: &Launch) -> bool {
    // The kernel traces of rocprofv3's first versions have no dispatch IDs.
    let is_same_dispatch = earlier.dispatch == row.dispatch || earlier.dispatch == 0;
    row.listing == Listing::Counters && is_same_dispatch && earlier.kernel.name == row.kernel.name
}

/// A counter that has a value for each part of the GPU gets their sum, as in rocprofv3's own views.
fn add_counters(launch: &mut Launch, row: &Launch) -> io::Result<()> {
    launch.dispatch = row.dispatch;
    for &(name, value) in &row.counters {
        match launch
            .counters
            .iter_mut()
            .rfind(|(known, _)| *known == name)
        {
            Some((_, sum)) => *sum += value,
            None => launch.counters.push((name, value)),
        }
    }
    if launch.counters.len() > COUNTER_LIMIT {
        let cause = format!("a launch has more than {COUNTER_LIMIT} counters");
        return Err(io::Error::other(cause));
    }
    Ok(())
}

fn complete_from(caller: &Caller, work: &mut Work) {
    match &mut work.kind {
        // Only the call's function tells in which unit a grid is.
        WorkKind::Launch(launch) => launch.sizes = caller.request.sizes.or(launch.sizes),
        WorkKind::Transfer { bytes, .. } => *bytes = bytes.or(caller.request.bytes),
    }
}
