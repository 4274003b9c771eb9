//! What a walk yields.

use std::rc::Rc;

use crate::call::Call;
use crate::error::Result;
use crate::launch::Launch;
use crate::memory::{Allocation, Memory};
use crate::site::Site;
use crate::transfer::Transfer;

/// What is given each event of a walk.
pub(super) trait Visitor<'t> {
    /// Whether it wants anything but calls. If not, the walk need not follow what they do.
    const WANTS_EFFECTS: bool;

    /// Yields an event with its site.
    fn event_at(&mut self, event: Event<'_, 't>, site: &Site) -> Result;

    /// Yields an event that has no site.
    #[inline(always)]
    fn event(&mut self, event: Event<'_, 't>) -> Result {
        self.event_at(event, Site::UNKNOWN)
    }
}

impl<'t, F: FnMut(Event<'_, 't>, &Site) -> Result> Visitor<'t> for F {
    const WANTS_EFFECTS: bool = true;

    #[inline(always)]
    fn event_at(&mut self, event: Event<'_, 't>, site: &Site) -> Result {
        self(event, site)
    }
}

/// A function that is given only the calls.
pub(super) struct CallVisitor<F>(pub F);

impl<'t, F: FnMut(&Call) -> Result> Visitor<'t> for CallVisitor<F> {
    const WANTS_EFFECTS: bool = false;

    #[inline(always)]
    fn event_at(&mut self, event: Event<'_, 't>, _: &Site) -> Result {
        match event {
            Event::Call(call) => (self.0)(call),
            _ => Ok(()),
        }
    }
}

/// A ROCTx range, or a mark, whose start is its end.
#[derive(Clone)]
pub struct Range {
    /// Its message.
    pub name: Rc<str>,
    /// The thread that opened it.
    pub tid: u32,
    /// The call that opened it.
    pub call: u64,
    /// `push`, `start` or `mark`. Only pushed ranges nest within a thread.
    pub kind: &'static str,
    /// When it was opened.
    pub start: u64,
    /// When it was closed.
    pub end: Option<u64>,
}

/// What a walk yields. `'t` is the trace's lifetime.
pub enum Event<'a, 't> {
    /// A call.
    Call(&'a Call<'a>),
    /// A kernel dispatch. They come in the order of submission.
    Launch(&'a Launch<'t>),
    /// A copy or a fill. One that a kernel does is a launch too.
    Transfer(&'a Transfer<'t>),
    /// A range, as it is closed.
    Range(&'a Range),
    /// The time, and the bytes of device memory that the program now holds.
    Memory(u64, u64),
    /// A call passed freed memory to a copy.
    Dangling(&'a Call<'a>, &'a Allocation<'t>),
    /// A thread's ID and name, when either is new.
    Thread(u32, &'a str),
}

/// When a walk yields calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// As they are entered, so that callers come before their callees.
    ByStart,
    /// As they return, which is faster. Those that never did come last.
    ByEnd,
}

/// What is known when a walk is over.
#[derive(Default)]
pub struct Outcome<'t> {
    /// The allocations at the end.
    pub memory: Memory<'t>,
    /// For each GPU memory fault, the allocation that was nearest then.
    pub near_faults: Vec<Option<Allocation<'t>>>,
    /// Successful launch calls outside graph capture.
    pub launch_calls: u64,
    /// How many of them no dispatch can be found for.
    pub without_dispatch: u64,
    /// Successful graph launches.
    pub graph_launches: u64,
    /// Calls whose records are known to be missing in the middle of a thread.
    pub lost_calls: u64,
    /// Records of functions that the schema does not have.
    pub unknown_records: u64,
    /// The time of the last record.
    pub last_time: u64,
}
