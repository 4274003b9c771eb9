//! Reads a process's events in the order of time, in bounded memory.
//!
//! There are two ways to take them. [`Trace::walk`] lends each event to a function, and copies
//! nothing. [`Trace::events`] is an iterator of events that own their data.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `iterator` | Runs a walk a step at a time, for a caller that pulls events |
//! | `walker` | Merges the threads by time, and turns each record into events |
//! | `resume` | Takes up what a checkpoint says was open or alive |
//! | `effects` | Follows what calls and packets do to a process |
//! | `sites` | Works out where in the program each kernel and copy was asked for |
//! | `collectives` | Ties RCCL's kernels to the operations that they carry out |
//! | `graphs` | Ties what a graph replays to the calls that captured it |
//! | `call_stack` | The calls of one thread that have not returned yet |
//! | `announced` | Dispatches whose arguments were yet to be read |
//! | `ranges` | Pairs the calls that open and close ROCTx ranges |
//! | `stream_lives` | Follows which streams exist, and numbers them |
//! | `pending` | Holds kernels and copies from their submission until their times arrive |
//! | `ledger` | The allocations that a program held at one moment |
//! | `cursor` | A place in one thread's records |
//! | `prefetch` | Decodes chunks on a thread of its own |
//! | `event` | What a walk yields |

mod announced;
mod call_stack;
mod collectives;
mod cursor;
mod effects;
mod event;
mod graphs;
mod iterator;
mod ledger;
mod pending;
mod prefetch;
mod ranges;
mod resume;
mod sites;
mod stream_lives;
#[cfg(test)]
mod tests;
mod walker;

use self::event::CallVisitor;
pub use self::event::{Calls, Event, Outcome, Range};
pub use self::iterator::{Events, OwnedEvent};
pub use self::ledger::{Asker, Holding, Holdings, When};
use self::walker::Walker;
use crate::call::Call;
use crate::error::Result;
use crate::process::Process;
use crate::site::Site;
use crate::trace::Trace;

impl Trace {
    /// Walks one process. The only errors are those of `visit`, and the first ends the walk.
    pub fn walk<'t>(
        &'t self,
        process: &'t Process,
        calls: Calls,
        mut visit: impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result<Outcome<'t>> {
        self.walk_with_sites(process, calls, |event, _| visit(event))
    }

    /// The same, with where in the program each launch and each copy was asked for. Other events
    /// come with an empty site.
    pub fn walk_with_sites<'t>(
        &'t self,
        process: &'t Process,
        calls: Calls,
        mut visit: impl FnMut(Event<'_, 't>, &Site) -> Result,
    ) -> Result<Outcome<'t>> {
        let mut walker = Walker::new(self, process, calls);
        while !walker.is_done() {
            walker.step(&mut visit)?;
        }
        walker.finish(&mut visit)
    }

    /// Walks only the calls of one process, which is faster.
    pub fn walk_calls(
        &self,
        process: &Process,
        calls: Calls,
        visit: impl FnMut(&Call) -> Result,
    ) -> Result {
        let mut visitor = CallVisitor(visit);
        let mut walker = Walker::new(self, process, calls);
        while !walker.is_done() {
            walker.step(&mut visitor)?;
        }
        walker.finish(&mut visitor)?;
        Ok(())
    }

    /// Walks one process, to find the program's own allocations that were live at some moment.
    pub fn holdings<'t>(&'t self, process: &'t Process, when: When) -> Result<Holdings<'t>> {
        let mut ignore = |_: Event<'_, 't>, _: &Site| Ok(());
        let mut walker = Walker::new(self, process, Calls::ByEnd);
        walker.effects().keep_ledger(when);
        while !walker.is_done() {
            walker.step(&mut ignore)?;
        }
        let ledger = walker.effects().ledger.take().expect("it was asked for");
        Ok(ledger.finish(walker.finish(&mut ignore)?.last_time))
    }

    /// Walks every process in turn.
    pub fn walk_all<'t>(
        &'t self,
        calls: Calls,
        mut visit: impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        for process in &self.processes {
            self.walk(process, calls, &mut visit)?;
        }
        Ok(())
    }

    /// The events of every process in turn, with calls in the order of their starts.
    ///
    /// ```no_run
    /// use hsatap_trace::{Trace, walk::OwnedEvent};
    ///
    /// let trace = Trace::open("t".as_ref())?;
    /// for event in trace.events() {
    ///     if let OwnedEvent::Launch(launch) = event {
    ///         println!("{:?} took {:?} ns", launch.name(), launch.ending.duration());
    ///     }
    /// }
    /// # Ok::<(), hsatap_trace::Error>(())
    /// ```
    pub fn events(&self) -> Events<'_> {
        Events::new(self, &self.processes, Calls::ByStart)
    }

    /// The events that [`Self::walk`] yields for one process, as an iterator.
    pub fn events_of<'t>(&'t self, process: &'t Process, calls: Calls) -> Events<'t> {
        Events::new(self, std::slice::from_ref(process), calls)
    }
}
