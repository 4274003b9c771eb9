//! When a GPU ran kernels, and what it waited for in between.
//!
//! | Module | Its job |
//! |---|---|
//! | `evidence` | Shares a gap out among its causes |
//! | `host` | Explains the time in which a GPU had no kernel, by what a thread did |
//! | `call_log` | Remembers a thread's calls in bounded memory |
//! | `streams` | Finds streams that take turns |
//! | `gap` | Single gaps, and the longest of them |
//! | `cause` | The causes, and sums of time by cause |
//! | `start_order` | Puts kernels in the order of their starts |
//! | `period` | Stretches of time |

mod call_log;
mod cause;
mod evidence;
mod gap;
mod host;
mod period;
mod start_order;
mod streams;
#[cfg(test)]
mod tests;

pub use cause::{Cause, Causes, Share};
pub use gap::{Gap, IdleGap};
pub(super) use host::Host;
use hsatap_trace::launch::{Ending, Launch};
pub(super) use period::Coverage;
pub use period::Period;
pub(super) use start_order::StartOrder;
pub use streams::StreamUse;

use self::evidence::{Evidence, Wait};
use self::gap::LongestGaps;
use self::streams::Route;
use crate::answers::statistics::Distribution;

/// A kernel that has not been counted yet, because one that started before it may still arrive.
struct Kernel<'t> {
    ran: Period,
    submitted: u64,
    wait: Wait,
    route: Option<Route>,
    symbol: Option<&'t str>,
}

/// One process's use of one GPU.
#[derive(Default)]
pub struct GpuUse<'t> {
    /// The start of the first kernel, and the end of the last.
    pub span: Option<(u64, u64)>,
    /// For how long at least one kernel ran.
    pub busy: u64,
    /// The longest gaps, longest first. See [`Self::longest_gaps`].
    pub gaps: Vec<Gap<'t>>,
    /// The times from submission to start.
    pub delays: Distribution,
    /// The time of [`Self::idle`], by cause.
    pub causes: Causes<'t>,
    /// How its streams shared it.
    pub streams: StreamUse,
    coverage: Coverage,
    waiting: StartOrder<Kernel<'t>>,
    evidence: Evidence<'t>,
    longest: LongestGaps<'t>,
}

impl<'t> GpuUse<'t> {
    /// From the start of its first kernel to the end of its last.
    pub fn period(&self) -> Option<Period> {
        let (start, end) = self.span?;
        Some(Period { start, end })
    }

    /// The time between its first and last kernel in which none is known to have run.
    pub fn idle(&self) -> u64 {
        let whole = self.period().map_or(0, Period::length);
        whole.saturating_sub(self.busy)
    }

    /// The part of [`Self::idle`] in which kernels may have run that are not on record.
    pub fn not_recorded(&self) -> u64 {
        self.causes.time_of(Cause::NotRecorded)
    }

    /// The rest of [`Self::idle`], in which the process surely ran no kernel.
    pub fn surely_idle(&self) -> u64 {
        self.idle().saturating_sub(self.not_recorded())
    }

    /// The longest gaps that are on record, longest first.
    pub fn longest_gaps(&self) -> &[IdleGap<'t>] {
        self.longest.all()
    }
}

/// What a survey does with it.
impl<'t> GpuUse<'t> {
    pub(super) fn keeping_gaps(count: usize) -> Self {
        Self {
            longest: LongestGaps::new(count),
            ..Self::default()
        }
    }

    /// Takes in the next kernel in the order of submission, as far as it ran within `window`.
    #[inline]
    pub(super) fn add_kernel(&mut self, launch: &Launch<'t>, window: Period, host: &Host<'t>) {
        let submitted = launch.origin.submitted;
        let Some((start, end)) = launch.ending.span() else {
            match launch.ending {
                Ending::Unfinished => self.evidence.add_unfinished_kernel(submitted),
                _ => self.evidence.add_untimed_kernel(submitted),
            }
            return;
        };
        let ran = Period { start, end }.within(window);
        if ran.start > ran.end {
            return;
        }

        let wait = self.evidence.add_kernel(launch, ran, host);
        if wait != Wait::Untold {
            self.delays.add(start.saturating_sub(submitted));
        }
        let kernel = Kernel {
            ran,
            submitted,
            wait,
            route: self.streams.route_of(launch),
            symbol: launch.symbol(),
        };
        self.waiting.push(submitted, ran.start, kernel);
        self.count_due_kernels();
    }

    /// Takes in a copy that a copy engine did.
    pub(super) fn add_copy(&mut self, ran: Period) {
        self.evidence.add_copy(ran);
    }

    /// Counts the kernels that still wait. The public fields are right only after this.
    pub(super) fn finish(&mut self) {
        self.waiting.close();
        self.count_due_kernels();
        self.longest.trim();
        self.gaps = self.longest.all().iter().map(Gap::from).collect();
        self.span = self.coverage.span.map(|span| (span.start, span.end));
        self.busy = self.coverage.covered;
        self.evidence = Evidence::default();
    }

    #[inline]
    fn count_due_kernels(&mut self) {
        while let Some(kernel) = self.waiting.pop() {
            let gap = self.coverage.add(kernel.ran);
            if let Some(route) = kernel.route {
                self.streams
                    .add(route, kernel.submitted, kernel.ran, gap.start);
            }
            if gap.length() > 0 {
                self.count_gap(gap, &kernel);
            }
        }
    }

    #[inline]
    fn count_gap(&mut self, gap: Period, next: &Kernel<'t>) {
        let (causes, recorded) = self.evidence.explain(gap, next.wait);
        let length = recorded.length();
        self.causes.merge(causes);
        self.causes.add(Cause::NotRecorded, gap.length() - length);

        if self.longest.wants(length) {
            let middle = gap.start + length / 2;
            self.longest.push(IdleGap {
                start: gap.start,
                length,
                next: next.symbol,
                causes: causes.clone(),
                was_queued: (next.wait != Wait::Untold).then_some(next.submitted < middle),
            });
        }
    }
}
