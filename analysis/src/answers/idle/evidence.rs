//! What is known about the gaps of one GPU before they are found, and how a gap is shared out by it.
//!
//! A gap has up to three parts. First the GPU may have no kernel at all, which the host explains.
//! Then a kernel may be submitted and wait. From where records are missing, nothing is known.

use std::collections::VecDeque;

use hsatap_trace::launch::Launch;
use rustc_hash::FxHashMap;

use super::Period;
use super::cause::{Cause, Causes, Share};
use super::host::Host;

/// A GPU takes some microseconds to start a kernel. A longer wait than this has another cause.
const LONGEST_START_NS: u64 = 50_000;
/// The clocks of a copy engine and of the compute units can disagree by this much.
const COPY_SLACK_NS: u64 = 10_000;
/// How many copies are remembered, until kernels pass them.
const COPY_LIMIT: usize = 1 << 16;

/// A share of a time in which the GPU had no kernel.
struct Starved<'t> {
    /// When the GPU ran out of kernels.
    since: u64,
    share: Share<'t>,
}

/// What a kernel may have waited for once it was submitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// It is not known when it was submitted.
    Untold,
    /// The program had told a stream to wait.
    Dependency,
    Unexplained,
}

#[derive(Default)]
pub(super) struct Evidence<'t> {
    /// The latest end among the kernels that have been submitted.
    drained_at: Option<u64>,
    last_submission: u64,
    last_submission_by_queue: FxHashMap<u32, u64>,
    /// When the first kernel with no times was submitted, since the last that has them.
    untimed_since: Option<u64>,
    /// When the first kernel was submitted that never finished, and so may still have been running.
    unfinished_since: Option<u64>,
    /// These three are in the order of their starts.
    unrecorded: VecDeque<Period>,
    starved: VecDeque<Starved<'t>>,
    copies: VecDeque<Period>,
    /// A buffer, so that a gap costs no allocation.
    causes: Causes<'t>,
}

impl<'t> Evidence<'t> {
    pub fn add_untimed_kernel(&mut self, submitted: u64) {
        self.untimed_since.get_or_insert(submitted);
    }

    pub fn add_unfinished_kernel(&mut self, submitted: u64) {
        self.unfinished_since.get_or_insert(submitted);
    }

    pub fn add_copy(&mut self, ran: Period) {
        if self.copies.len() == COPY_LIMIT {
            self.copies.pop_front();
        }
        let place = self.copies.partition_point(|copy| copy.start <= ran.start);
        self.copies.insert(place, ran);
    }

    /// Takes in the next kernel in the order of submission.
    #[inline]
    pub fn add_kernel(&mut self, launch: &Launch<'t>, ran: Period, host: &Host<'t>) -> Wait {
        let origin = &launch.origin;
        let unrecorded_since = self.unrecorded_before(origin.submitted, host);
        if let Some(start) = unrecorded_since {
            self.add_unrecorded(Period {
                start,
                end: ran.start,
            });
        }

        let drained_at = self.drained_at;
        self.drained_at = drained_at.max(Some(ran.end));
        let Some(submitted) = origin.known_submission(launch.process) else {
            return Wait::Untold;
        };
        if let Some(since) = drained_at {
            let fed_at = submitted.min(ran.start);
            let end = fed_at.min(unrecorded_since.unwrap_or(u64::MAX));
            if end > since {
                self.causes.clear();
                host.explain(origin, Period { start: since, end }, &mut self.causes);
                let shares = self.causes.iter();
                self.starved
                    .extend(shares.map(|share| Starved { since, share }));
            }
        }

        let last_on_queue = self
            .last_submission_by_queue
            .entry(launch.queue())
            .or_default();
        let since_previous = Period {
            start: std::mem::replace(last_on_queue, submitted),
            end: submitted,
        };
        if host.has_stream_wait(since_previous) {
            Wait::Dependency
        } else {
            Wait::Unexplained
        }
    }

    /// From when on kernels that are not on record may be ahead of the one that is submitted now.
    #[inline]
    fn unrecorded_before(&mut self, submitted: u64, host: &Host) -> Option<u64> {
        let since_last = Period {
            start: std::mem::replace(&mut self.last_submission, submitted),
            end: submitted,
        };
        let starts = [
            host.unrecorded_since(since_last),
            self.untimed_since.take(),
            self.unfinished_since,
        ];
        starts.into_iter().flatten().min()
    }

    fn add_unrecorded(&mut self, period: Period) {
        match self.unrecorded.back_mut() {
            Some(last) if period.start <= last.end => last.end = last.end.max(period.end),
            _ => self.unrecorded.push_back(period),
        }
    }

    /// Shares out the next gap, which a kernel with this wait ended. Returns the causes of the part
    /// that is on record, and that part.
    #[inline]
    pub fn explain(&mut self, gap: Period, wait: Wait) -> (&Causes<'t>, Period) {
        let recorded = self.recorded_part(gap);
        self.causes.clear();

        let mut queued = recorded;
        while let Some(starved) = self.starved.front()
            && starved.since < gap.end
        {
            // Only skew between the clocks can make the shares add up to more than the gap.
            let time = starved.share.time.min(queued.length());
            self.causes.add(starved.share.cause, time);
            queued.start += time;
            self.starved.pop_front();
        }

        let copying = self.copying_in(queued);
        self.causes.add(Cause::Copy, copying);
        let rest = queued.length() - copying;
        let cause = match wait {
            Wait::Untold => Cause::Unknown,
            _ if rest <= LONGEST_START_NS => Cause::LaunchOverhead,
            Wait::Dependency => Cause::Dependency,
            Wait::Unexplained => Cause::Unknown,
        };
        self.causes.add(cause, rest);
        (&self.causes, recorded)
    }

    #[inline]
    fn recorded_part(&mut self, gap: Period) -> Period {
        while let Some(hole) = self.unrecorded.front() {
            if hole.end > gap.start {
                return Period {
                    start: gap.start,
                    end: hole.start.clamp(gap.start, gap.end),
                };
            }
            self.unrecorded.pop_front();
        }
        gap
    }

    /// For how much of a wait copies ran. One that outlasts the wait was not what was waited for.
    #[inline]
    fn copying_in(&mut self, wait: Period) -> u64 {
        while self
            .copies
            .front()
            .is_some_and(|copy| copy.end <= wait.start)
        {
            self.copies.pop_front();
        }
        let mut time = 0;
        let mut rest = wait;
        for copy in self.copies.iter().take_while(|copy| copy.start < wait.end) {
            if copy.end <= wait.end.saturating_add(COPY_SLACK_NS) {
                time += copy.within(rest).length();
                rest.start = rest.start.max(copy.end);
            }
        }
        time
    }
}
