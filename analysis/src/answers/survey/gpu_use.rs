//! When a GPU ran kernels, and what it waited for in between.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use hsatap_trace::launch::{Launch, Span};

use crate::answers::statistics::Distribution;

const KEPT_GAPS: usize = 5;
/// The most kernels that wait to be put in the order of their starts.
const WAITING_LIMIT: usize = 1 << 16;

/// A time in which no kernel ran.
#[derive(Clone, Copy)]
pub struct Gap<'t> {
    /// When it began.
    pub start: u64,
    /// How long it lasted.
    pub length: u64,
    /// The symbol of the kernel that ended it.
    pub next: Option<&'t str>,
    /// Whether that kernel was already queued for most of it, and so waited for other work.
    pub queued: Option<bool>,
    /// The function on that kernel's thread that took most of it, and how much.
    pub call: Option<(&'t str, u64)>,
}

impl Gap<'_> {
    /// What it waited on, in words.
    pub fn cause(&self) -> String {
        match self.call {
            _ if self.queued.is_none() => "unknown: the files lack the launch call".into(),
            _ if self.queued == Some(true) => {
                "a copy or another queue (the kernel was already submitted)".into()
            }
            Some((name, time)) if time >= self.length / 2 => {
                format!("{name} ({})", hsatap_trace::units::time(time))
            }
            Some((name, time)) if time >= self.length / 10 => {
                format!(
                    "host code, and {name} ({})",
                    hsatap_trace::units::time(time)
                )
            }
            _ => "host code outside ROCm".into(),
        }
    }
}

struct Waiting<'t> {
    start: u64,
    end: u64,
    submitted: Option<u64>,
    symbol: Option<&'t str>,
    calls: [Option<Span<'t>>; 4],
}

/// One process's use of one GPU.
#[derive(Default)]
pub struct GpuUse<'t> {
    /// The start of the first kernel, and the end of the last.
    pub span: Option<(u64, u64)>,
    /// For how long at least one kernel ran.
    pub busy: u64,
    /// The longest gaps, longest first.
    pub gaps: Vec<Gap<'t>>,
    /// The times from submission to start.
    pub delays: Distribution,
    arrivals: u64,
    /// The kernels that came in the order of their starts, as most do.
    in_order: VecDeque<Waiting<'t>>,
    /// The others, by start and then by arrival.
    others: BTreeMap<(u64, u64), Waiting<'t>>,
}

impl<'t> GpuUse<'t> {
    /// The time between its first and last kernel in which none ran.
    pub fn idle(&self) -> u64 {
        self.span.map_or(0, |(start, end)| {
            end.saturating_sub(start).saturating_sub(self.busy)
        })
    }

    /// Kernels come in the order of submission, and none starts before that. So all that started
    /// before this one was submitted are in their final order.
    #[inline]
    pub(super) fn add_kernel(&mut self, launch: &Launch<'t>, start: u64, end: u64) {
        let (origin, [a, b, c]) = (&launch.origin, launch.origin.preceding);
        self.arrivals += 1;
        let submitted = origin
            .known_submission(launch.process)
            .inspect(|time| self.delays.add(start.saturating_sub(*time)));
        let is_due = |first: &Waiting| first.start <= origin.submitted;
        let is_plain = self.others.is_empty() && self.in_order.len() < WAITING_LIMIT;
        if !is_plain || self.in_order.front().is_some_and(is_due) {
            self.settle(origin.submitted);
        }
        let own = origin
            .function
            .map(|(function, entered)| Span::new(function, entered, origin.submitted));
        let waiting = Waiting {
            start,
            end,
            submitted,
            symbol: launch.symbol(),
            calls: [a, b, c, own],
        };
        if self.in_order.back().is_none_or(|last| last.start <= start) {
            self.in_order.push_back(waiting);
        } else {
            self.others.insert((start, self.arrivals), waiting);
        }
    }

    pub(super) fn settle(&mut self, until: u64) {
        loop {
            let (first, other) = (self.in_order.front(), self.others.values().next());
            let is_other =
                other.is_some_and(|other| first.is_none_or(|first| other.start < first.start));
            let is_full = self.in_order.len() + self.others.len() > WAITING_LIMIT;
            let next = if is_other { other } else { first };
            let Some(kernel) = next.filter(|kernel| kernel.start <= until || is_full) else {
                return;
            };
            let (earliest, reached) = self.span.unwrap_or((kernel.start, kernel.start));
            self.busy += kernel.end.saturating_sub(kernel.start.max(reached));
            self.span = Some((earliest, reached.max(kernel.end)));
            if kernel.start.saturating_sub(reached)
                > self.gaps.get(KEPT_GAPS - 1).map_or(0, |gap| gap.length)
            {
                self.gaps.push(kernel.gap_since(reached));
                self.gaps.sort_by_key(|gap| Reverse(gap.length));
                self.gaps.truncate(KEPT_GAPS);
            }
            if is_other {
                self.others.pop_first();
            } else {
                self.in_order.pop_front();
            }
        }
    }
}

impl<'t> Waiting<'t> {
    fn gap_since(&self, start: u64) -> Gap<'t> {
        let length = self.start - start;
        let overlaps = self
            .calls
            .iter()
            .flatten()
            .map(|span| (&*span.function.name, span.within(start, self.start)));
        let queued = self.submitted.map(|time| time < start + length / 2);
        Gap {
            start,
            length,
            next: self.symbol,
            queued,
            call: overlaps.max_by_key(|call| call.1),
        }
    }
}
