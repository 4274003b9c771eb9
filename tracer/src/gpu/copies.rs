//! Asynchronous copies. Each keeps the program's own signal, from which its times are read.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use hsatap_format::record::{self, Done, work_key};

use super::Gpus;
use super::borrowed::Borrowed;
use super::busy::BusyFlag;
use super::signal_list::{Look, SignalList};
use crate::api::hsa::{Agent, Runtime, Signal};
use crate::emit;
use crate::emit::work::{Audience, PendingRecord};
use crate::os::{ErrnoGuard, RequestLock, clock, failure};

/// The queue in a copy's key.
const NO_QUEUE: u32 = 0;
/// How far outside its life on the host a copy's times may lie. Beyond that they are another's.
const CLOCK_SLACK_NS: u64 = 100_000;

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

    fn report(self) {
        let done = Done {
            key: self.key,
            times: self.times(),
        };
        emit::work::done(done, self.is_recorded, self.plugin_record, clock::ticks());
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
    /// The handle of the signal that times it, if one does.
    timed_by: Option<u64>,
}

#[derive(Default)]
pub struct Copies {
    in_flight: RequestLock<SignalList<TimedCopy>>,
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
        super::collect_after(handle);
        if gpus.borrowed.contains(handle)
            && let Some(mut in_flight) = self.in_flight.lock()
            && let Some(copy) = in_flight.get_mut(handle)
        {
            copy.is_shared = true;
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
                timed_by: self.time(gpus, key, &transfer, audience),
            });
        }
        Some(Submission {
            audience,
            ticks: clock::ticks(),
            transfers: submitted,
        })
    }

    /// Returns the handle of the signal that it has borrowed.
    fn time(&self, gpus: &Gpus, key: u64, transfer: &Transfer, audience: Audience) -> Option<u64> {
        let mut in_flight = self.in_flight.lock()?;
        let borrowed = gpus.borrowed.borrow(transfer.signal?)?;
        let copy = TimedCopy {
            key,
            borrowed,
            old_dma_end_tick: borrowed.signal.dma_end_tick(),
            is_shared: false,
            agents: transfer.agents,
            submitted_ns: clock::now(),
            is_recorded: audience.is_recorded,
            plugin_record: emit::work::pending_copy(audience, &transfer.copy),
        };
        in_flight.push(borrowed.signal.handle(), copy);
        self.is_busy.set(true);
        Some(borrowed.signal.handle())
    }

    /// The runtime has taken the transfers.
    pub fn accept(&self, gpus: &Gpus, submission: Submission) {
        let audience = submission.audience;
        for SubmittedTransfer { copy, timed_by } in submission.transfers {
            emit::work::copy(audience, &copy, submission.ticks);
            if timed_by.is_none() {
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
            if let Some(handle) = transfer.timed_by {
                self.remove_where(gpus, Look::Only(handle), |_| true, drop);
            }
        }
    }

    /// Takes some copies out of flight, and gives each to `finish` while its signal is still ours.
    fn remove_where(
        &self,
        gpus: &Gpus,
        look: Look,
        is_chosen: impl Fn(&TimedCopy) -> bool,
        finish: impl Fn(TimedCopy),
    ) {
        let _errno = ErrnoGuard::new();
        let Some(mut in_flight) = self.in_flight.lock() else {
            return;
        };
        in_flight.remove_where(look, is_chosen, |handle, copy| {
            finish(copy);
            gpus.borrowed.remove(handle);
        });
        self.is_busy.set(!in_flight.is_empty());
    }

    /// Reports the copies that have finished, among those that it looks at.
    #[inline]
    pub(super) fn collect(&self, gpus: &Gpus, look: Look) {
        if self.is_busy() {
            self.remove_where(gpus, look, TimedCopy::is_finished, TimedCopy::report);
        }
    }

    /// The program is about to destroy a signal whose copy, if it has one, has not finished.
    pub(super) fn forget_signal(&self, gpus: &Gpus, handle: u64) {
        self.remove_where(gpus, Look::Only(handle), |_| true, TimedCopy::abandon);
    }

    pub(super) fn close(&self, gpus: &Gpus) {
        self.collect(gpus, Look::All);
        self.remove_where(gpus, Look::All, |_| true, TimedCopy::abandon);
        self.is_timing_enabled.store(false, Release);
    }
}
