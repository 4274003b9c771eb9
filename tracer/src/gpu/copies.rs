//! Asynchronous copies. Each keeps the program's own signal, from which its times are read.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use hsatap_format::record::{self, Done, work_key};

use super::Gpus;
use super::borrowed::Borrowed;
use super::busy::BusyFlag;
use crate::api::hsa::{Agent, Runtime, Signal};
use crate::emit;
use crate::emit::work::{Audience, PendingRecord};
use crate::os::{ErrnoGuard, RequestLock, clock, failure};

/// The queue in a copy's key.
const NO_QUEUE: u32 = 0;
/// How far outside its life on the host a copy's times may lie. Beyond that they are another's.
const CLOCK_SLACK_NS: u64 = 100_000;

/// How many unfinished copies a wait looks past. Each engine finishes its copies in order, so few
/// that have finished lie further back, and the poller finds those.
const LOOK_PAST: usize = 16;

/// One range of bytes to be copied.
pub struct Transfer {
    /// Its addresses, agents and size.
    pub copy: record::Copy,
    /// The source's and the destination's.
    pub agents: [Option<Agent>; 2],
    /// The signal that this transfer alone completes, if there is one.
    pub signal: Option<Signal>,
}

/// A transfer whose signal will give its times.
struct TimedCopy {
    key: u64,
    borrowed: Borrowed,
    old_dma_end_tick: u64,
    /// Whether another copy has been given the same signal, and may have written the times.
    is_shared: bool,
    agents: [Option<Agent>; 2],
    submitted_ns: u64,
    is_recorded: bool,
    plugin_record: Option<PendingRecord>,
}

impl TimedCopy {
    /// A kernel writes its ticks to one place of a signal, and a DMA engine to another.
    fn has_new_ticks(&self) -> bool {
        let dma_end_tick = self.borrowed.signal.dma_end_tick();
        let has_new_dma_ticks = dma_end_tick != 0 && dma_end_tick != self.old_dma_end_tick;
        has_new_dma_ticks || self.borrowed.has_new_ticks()
    }

    fn is_finished(&self) -> bool {
        self.borrowed.is_finished() || self.has_new_ticks()
    }

    fn abandon(self) {
        emit::work::abandoned(self.key, self.is_recorded);
    }

    fn times(&self) -> Option<(u64, u64)> {
        if self.is_shared || !self.has_new_ticks() {
            return None;
        }
        let is_own = |(start, _): &(u64, u64)| start + CLOCK_SLACK_NS > self.submitted_ns;
        let from_runtime = self.borrowed.signal.copy_times().filter(is_own);
        from_runtime.or_else(|| self.times_from_ticks())
    }

    /// A tool under us may give the runtime a signal of its own, and complete the program's from the
    /// host with a copy of the ticks. They are on the clock of one of the two agents.
    fn times_from_ticks(&self) -> Option<(u64, u64)> {
        if !self.borrowed.has_new_ticks() {
            return None;
        }
        let ticks = self.borrowed.signal.ticks();
        let latest_ns = clock::now() + CLOCK_SLACK_NS;
        self.agents.into_iter().flatten().find_map(|agent| {
            let start = agent.time_of_tick(ticks.start)?;
            let end = agent.time_of_tick(ticks.end)?;
            (start + CLOCK_SLACK_NS > self.submitted_ns && end < latest_ns).then_some((start, end))
        })
    }
}

/// The transfers of a call that the runtime has not answered yet.
pub struct Submission {
    audience: Audience,
    ticks: u64,
    transfers: Vec<SubmittedTransfer>,
}

struct SubmittedTransfer {
    copy: record::Copy,
    is_timed: bool,
}

#[derive(Default)]
pub struct Copies {
    in_flight: RequestLock<VecDeque<TimedCopy>>,
    count: AtomicU64,
    is_busy: BusyFlag,
    is_timing_enabled: AtomicBool,
}

impl Copies {
    /// Whether the runtime has been told to time copies.
    pub fn is_timing_enabled(&self) -> bool {
        self.is_timing_enabled.load(Acquire)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    /// The program is about to give the runtime a copy with this signal, and so to overwrite its
    /// times.
    pub fn before_reuse(&self, gpus: &Gpus, handle: u64) {
        if !gpus.borrowed.contains(handle) {
            return;
        }
        super::collect_finished();
        if gpus.borrowed.contains(handle) {
            self.collect(gpus);
        }
        if gpus.borrowed.contains(handle)
            && let Some(mut in_flight) = self.in_flight.lock()
        {
            for copy in in_flight.iter_mut() {
                copy.is_shared |= copy.borrowed.signal.handle() == handle;
            }
        }
    }

    /// Starts to follow the transfers that the program is about to submit, if anyone wants them.
    pub fn begin(
        &self,
        gpus: &'static Gpus,
        runtime: Runtime,
        transfers: impl FnOnce() -> Vec<Transfer>,
    ) -> Option<Submission> {
        let audience = Audience::of_copies();
        if audience.is_empty() {
            return None;
        }
        if !self.is_timing_enabled.swap(true, AcqRel) {
            runtime.enable_copy_timing();
            failure::checkpoint("copy");
        }
        gpus.poller.start(gpus);

        let mut submitted = Vec::new();
        for transfer in transfers() {
            let key = work_key(NO_QUEUE, self.count.fetch_add(1, Relaxed) + 1);
            submitted.push(SubmittedTransfer {
                copy: record::Copy {
                    key,
                    ..transfer.copy
                },
                is_timed: self.time(gpus, key, &transfer, audience).is_some(),
            });
        }
        Some(Submission {
            audience,
            ticks: clock::ticks(),
            transfers: submitted,
        })
    }

    fn time(&self, gpus: &Gpus, key: u64, transfer: &Transfer, audience: Audience) -> Option<()> {
        let mut in_flight = self.in_flight.lock()?;
        let borrowed = gpus.borrowed.borrow(transfer.signal?)?;
        in_flight.push_back(TimedCopy {
            key,
            borrowed,
            old_dma_end_tick: borrowed.signal.dma_end_tick(),
            is_shared: false,
            agents: transfer.agents,
            submitted_ns: clock::now(),
            is_recorded: audience.is_recorded,
            plugin_record: emit::work::pending_copy(audience, &transfer.copy),
        });
        self.is_busy.set(true);
        Some(())
    }

    /// The runtime has taken the transfers.
    pub fn accept(&self, gpus: &Gpus, submission: Submission) {
        let audience = submission.audience;
        for SubmittedTransfer { copy, is_timed } in submission.transfers {
            emit::work::copy(audience, &copy, submission.ticks);
            if !is_timed {
                let done = Done {
                    key: copy.key,
                    times: None,
                };
                let plugin_record = emit::work::pending_copy(audience, &copy);
                emit::work::done(done, audience.is_recorded, plugin_record, clock::ticks());
            }
        }
        gpus.poller.notice_work();
    }

    /// The runtime has turned the transfers down.
    pub fn reject(&self, gpus: &Gpus, submission: Submission) {
        for transfer in submission.transfers {
            if transfer.is_timed {
                self.remove_where(gpus, usize::MAX, |copy| copy.key == transfer.copy.key, drop);
            }
        }
    }

    /// Takes some copies out of flight, and gives each to `finish` while its signal is still ours.
    /// It stops when it has passed over `patience` others.
    fn remove_where(
        &self,
        gpus: &Gpus,
        patience: usize,
        is_chosen: impl Fn(&TimedCopy) -> bool,
        finish: impl Fn(TimedCopy),
    ) {
        let _errno = ErrnoGuard::new();
        let Some(mut in_flight) = self.in_flight.lock() else {
            return;
        };
        let mut place = 0;
        while place < patience
            && let Some(copy) = in_flight.get(place)
        {
            if !is_chosen(copy) {
                place += 1;
            } else if let Some(copy) = in_flight.remove(place) {
                let handle = copy.borrowed.signal.handle();
                finish(copy);
                gpus.borrowed.remove(handle);
            }
        }
        self.is_busy.set(!in_flight.is_empty());
    }

    /// Reports the copies that have finished.
    #[inline]
    pub(super) fn collect(&self, gpus: &Gpus) {
        self.collect_within(gpus, usize::MAX);
    }

    /// The same among the oldest, at a cost that does not grow with those in flight.
    #[inline]
    pub(super) fn collect_oldest(&self, gpus: &Gpus) {
        self.collect_within(gpus, LOOK_PAST);
    }

    #[inline]
    fn collect_within(&self, gpus: &Gpus, patience: usize) {
        if !self.is_busy() {
            return;
        }
        self.remove_where(gpus, patience, TimedCopy::is_finished, |copy| {
            let done = Done {
                key: copy.key,
                times: copy.times(),
            };
            emit::work::done(done, copy.is_recorded, copy.plugin_record, clock::ticks());
        });
    }

    /// The program is about to destroy a signal.
    pub(super) fn forget_signal(&self, gpus: &Gpus, handle: u64) {
        self.collect(gpus);
        let has_signal = |copy: &TimedCopy| copy.borrowed.signal.handle() == handle;
        self.remove_where(gpus, usize::MAX, has_signal, TimedCopy::abandon);
    }

    pub(super) fn close(&self, gpus: &Gpus) {
        self.collect(gpus);
        self.remove_where(gpus, usize::MAX, |_| true, TimedCopy::abandon);
        self.is_timing_enabled.store(false, Release);
    }
}
