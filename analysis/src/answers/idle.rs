//! When a GPU ran kernels, and what it waited for in between.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use hsatap_trace::launch::{Launch, Span};
use hsatap_trace::units;

use crate::answers::statistics::Distribution;

/// How many of a GPU's longest gaps are kept.
const KEPT_GAPS: usize = 5;
/// The most kernels that wait to be put in the order of their starts.
const WAITING_LIMIT: usize = 1 << 16;

/// A stretch of time, in nanoseconds on the trace's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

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

/// What a GPU waited for during a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GapCause<'t> {
    /// The trace was imported, and does not say when the next kernel was submitted.
    Unknown,
    /// The next kernel was already submitted, so it waited for a copy or another queue.
    OtherWork,
    /// The thread that launched the next kernel spent half of the gap or more in one function.
    Call {
        /// The function.
        function: &'t str,
        /// Its nanoseconds within the gap.
        time: u64,
    },
    /// That thread spent a tenth of the gap or more in one function, but less than half.
    HostCodeAndCall {
        /// The function.
        function: &'t str,
        /// Its nanoseconds within the gap.
        time: u64,
    },
    /// That thread was mostly outside ROCm.
    HostCode,
}

impl<'t> Gap<'t> {
    /// What it waited on.
    pub fn waited_on(&self) -> GapCause<'t> {
        match self.queued {
            None => return GapCause::Unknown,
            Some(true) => return GapCause::OtherWork,
            Some(false) => {}
        }
        match self.call {
            Some((function, time)) if time >= self.length / 2 => GapCause::Call { function, time },
            Some((function, time)) if time >= self.length / 10 => {
                GapCause::HostCodeAndCall { function, time }
            }
            _ => GapCause::HostCode,
        }
    }

    /// What it waited on, in words.
    pub fn cause(&self) -> String {
        match self.waited_on() {
            GapCause::Unknown => "unknown: the files lack the launch call".into(),
            GapCause::OtherWork => {
                "a copy or another queue (the kernel was already submitted)".into()
            }
            GapCause::Call { function, time } => format!("{function} ({})", units::time(time)),
            GapCause::HostCodeAndCall { function, time } => {
                format!("host code, and {function} ({})", units::time(time))
            }
            GapCause::HostCode => "host code outside ROCm".into(),
        }
    }
}

/// A kernel that has not been counted yet, because one that started before it may still arrive.
struct WaitingKernel<'t> {
    start: u64,
    end: u64,
    submitted: Option<u64>,
    symbol: Option<&'t str>,
    /// The functions that its thread spent longest in since the previous kernel, and its own launch.
    calls: [Option<Span<'t>>; 4],
}

impl<'t> WaitingKernel<'t> {
    /// The gap that began at `gap_start`, and that this kernel ends.
    fn gap_since(&self, gap_start: u64) -> Gap<'t> {
        let length = self.start - gap_start;
        let middle = gap_start + length / 2;
        let longest_call = self
            .calls
            .iter()
            .flatten()
            .map(|span| (&*span.function.name, span.within(gap_start, self.start)))
            .max_by_key(|(_function, time)| *time);

        Gap {
            start: gap_start,
            length,
            next: self.symbol,
            queued: self.submitted.map(|submitted| submitted < middle),
            call: longest_call,
        }
    }
}

/// One process's use of one GPU.
///
/// A walk yields kernels in the order of their submission, but busy time and gaps must be counted in
/// the order of their starts. No kernel starts before it is submitted, so each waits here only until
/// the submissions have passed its start.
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
    /// How many kernels have arrived.
    arrivals: u64,
    /// The waiting kernels that arrived in the order of their starts, as most do.
    in_order: VecDeque<WaitingKernel<'t>>,
    /// The other waiting kernels, by start and then by arrival.
    out_of_order: BTreeMap<(u64, u64), WaitingKernel<'t>>,
    /// The most that a kernel has seemed to start before its submission, through clock skew. Kernels
    /// wait that much longer.
    largest_lead: u64,
}

impl<'t> GpuUse<'t> {
    /// From the start of its first kernel to the end of its last.
    pub fn period(&self) -> Option<Period> {
        let (start, end) = self.span?;
        Some(Period { start, end })
    }

    /// The time between its first and last kernel in which none ran.
    pub fn idle(&self) -> u64 {
        let Some(Period { start, end }) = self.period() else {
            return 0;
        };
        end.saturating_sub(start).saturating_sub(self.busy)
    }

    /// Takes in the next kernel in the order of submission, which ran during `ran`.
    #[inline]
    pub(super) fn add_kernel(&mut self, launch: &Launch<'t>, ran: Period) {
        let origin = &launch.origin;
        let submitted = origin.known_submission(launch.process);
        if let Some(submitted) = submitted {
            self.delays.add(ran.start.saturating_sub(submitted));
            self.largest_lead = self.largest_lead.max(submitted.saturating_sub(ran.start));
        }

        let earliest_start_to_come = origin.submitted.saturating_sub(self.largest_lead);
        if self.may_have_kernels_due(earliest_start_to_come) {
            self.count_kernels_until(earliest_start_to_come);
        }

        let [first, second, third] = origin.preceding;
        let launch_call = origin
            .function
            .map(|(function, entered)| Span::new(function, entered, origin.submitted));
        self.hold(WaitingKernel {
            start: ran.start,
            end: ran.end,
            submitted,
            symbol: launch.symbol(),
            calls: [first, second, third, launch_call],
        });
    }

    /// Counts the kernels that still wait. The public fields are right only after this.
    pub(super) fn finish(&mut self) {
        self.count_kernels_until(u64::MAX);
    }

    /// A quick test, which spares most launches of a deep queue the call that counts.
    #[inline]
    fn may_have_kernels_due(&self, until: u64) -> bool {
        let first = self.in_order.front();
        !self.out_of_order.is_empty()
            || self.in_order.len() >= WAITING_LIMIT
            || first.is_some_and(|kernel| kernel.start <= until)
    }

    #[inline]
    fn hold(&mut self, kernel: WaitingKernel<'t>) {
        self.arrivals += 1;
        let last = self.in_order.back();
        if last.is_none_or(|last| last.start <= kernel.start) {
            self.in_order.push_back(kernel);
        } else {
            self.out_of_order
                .insert((kernel.start, self.arrivals), kernel);
        }
    }

    fn count_kernels_until(&mut self, until: u64) {
        while let Some(kernel) = self.take_earliest(until) {
            self.count(&kernel);
        }
    }

    /// Takes out the waiting kernel that started first, if it did so by `until` or too many wait.
    #[inline]
    fn take_earliest(&mut self, until: u64) -> Option<WaitingKernel<'t>> {
        let is_full = self.in_order.len() + self.out_of_order.len() > WAITING_LIMIT;
        let until = if is_full { u64::MAX } else { until };
        let in_order_start = self.in_order.front().map(|kernel| kernel.start);

        if let Some(other) = self.out_of_order.first_entry()
            && in_order_start.is_none_or(|start| other.get().start < start)
        {
            if other.get().start > until {
                return None;
            }
            return Some(other.remove());
        }
        if in_order_start? > until {
            return None;
        }
        self.in_order.pop_front()
    }

    /// Adds a kernel's time, and the gap before it. All that started earlier have been counted.
    #[inline]
    fn count(&mut self, kernel: &WaitingKernel<'t>) {
        let counted = self.period().unwrap_or(Period {
            start: kernel.start,
            end: kernel.start,
        });
        // Kernels overlap, and the time that two share counts once.
        self.busy += kernel.end.saturating_sub(kernel.start.max(counted.end));
        self.span = Some((counted.start, counted.end.max(kernel.end)));

        let gap_length = kernel.start.saturating_sub(counted.end);
        let length_to_beat = self.gaps.get(KEPT_GAPS - 1).map_or(0, |gap| gap.length);
        if gap_length > length_to_beat {
            self.gaps.push(kernel.gap_since(counted.end));
            self.gaps.sort_by_key(|gap| Reverse(gap.length));
            self.gaps.truncate(KEPT_GAPS);
        }
    }
}
