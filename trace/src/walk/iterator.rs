//! Runs a walk a step at a time, for a caller that pulls events.

use std::collections::VecDeque;
use std::iter::FusedIterator;
use std::slice;

use super::event::{Calls, Event, Outcome, Range};
use super::walker::Walker;
use crate::call::OwnedCall;
use crate::launch::Launch;
use crate::memory::Allocation;
use crate::process::Process;
use crate::site::Site;
use crate::trace::Trace;
use crate::transfer::Transfer;

/// An [`Event`] that borrows only from the trace, and so can be kept.
#[derive(Clone)]
#[non_exhaustive]
pub enum OwnedEvent<'t> {
    /// A call.
    Call(OwnedCall<'t>),
    /// A kernel dispatch. They come in the order of submission.
    Launch(Launch<'t>),
    /// A copy or a fill. One that a kernel does is a launch too.
    Transfer(Transfer<'t>),
    /// A range, as it is closed.
    Range {
        /// Its process.
        process: &'t Process,
        /// The range.
        range: Range,
    },
    /// The device memory that a program holds has changed.
    Memory {
        /// Its process.
        process: &'t Process,
        /// When.
        time: u64,
        /// How much it now holds.
        bytes: u64,
    },
    /// A call passed freed memory to a copy.
    Dangling {
        /// The call.
        call: OwnedCall<'t>,
        /// The memory.
        allocation: Allocation<'t>,
    },
    /// A thread is new, or has a new name.
    Thread {
        /// Its process.
        process: &'t Process,
        /// The kernel's ID of it.
        tid: u32,
        /// Its name.
        name: String,
    },
}

impl<'t> OwnedEvent<'t> {
    /// `None` is for a call of a function that the process lacks, which no walk of it yields.
    fn new(process: &'t Process, event: Event<'_, 't>) -> Option<Self> {
        Some(match event {
            Event::Call(call) => Self::Call(OwnedCall::new(process, call)?),
            Event::Launch(launch) => Self::Launch(launch.clone()),
            Event::Transfer(transfer) => Self::Transfer(transfer.clone()),
            Event::Range(range) => Self::Range {
                process,
                range: range.clone(),
            },
            Event::Memory(time, bytes) => Self::Memory {
                process,
                time,
                bytes,
            },
            Event::Dangling(call, allocation) => Self::Dangling {
                call: OwnedCall::new(process, call)?,
                allocation: *allocation,
            },
            Event::Thread(tid, name) => Self::Thread {
                process,
                tid,
                name: name.into(),
            },
        })
    }
}

/// The events of some processes, one process after another. See [`Trace::events`].
///
/// Records are read only as their events are asked for. Records that cannot be decoded are skipped,
/// and noted in [`Trace::damage`].
pub struct Events<'t> {
    trace: &'t Trace,
    order: Calls,
    later_processes: slice::Iter<'t, Process>,
    walker: Option<Walker<'t>>,
    /// What the latest step yielded.
    ready: VecDeque<OwnedEvent<'t>>,
    outcomes: Vec<Outcome<'t>>,
}

impl<'t> Events<'t> {
    pub(super) fn new(trace: &'t Trace, processes: &'t [Process], order: Calls) -> Self {
        Self {
            trace,
            order,
            later_processes: processes.iter(),
            walker: None,
            ready: VecDeque::new(),
            outcomes: Vec::new(),
        }
    }

    /// What was known at the end of each process that has been read to its end, in their order.
    pub fn outcomes(&self) -> &[Outcome<'t>] {
        &self.outcomes
    }

    /// Takes one step, which may yield no event. Gives `None` after the last process.
    fn step(&mut self) -> Option<()> {
        let walker = match &mut self.walker {
            Some(walker) => walker,
            none => {
                let process = self.later_processes.next()?;
                none.insert(Walker::new(self.trace, process, self.order))
            }
        };
        let process = walker.process();
        // A walk fails only if its visitor does, and this one never does.
        let mut keep = |event: Event<'_, 't>, _: &Site| {
            self.ready.extend(OwnedEvent::new(process, event));
            Ok(())
        };

        if walker.is_done() {
            let outcome = self.walker.take()?.finish(&mut keep).ok()?;
            self.outcomes.push(outcome);
            return Some(());
        }
        walker.step(&mut keep).ok()
    }
}

impl<'t> Iterator for Events<'t> {
    type Item = OwnedEvent<'t>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            self.step()?;
        }
        self.ready.pop_front()
    }
}

impl FusedIterator for Events<'_> {}
