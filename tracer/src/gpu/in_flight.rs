//! The kernels in flight on one queue, and the signals that time them.

use std::collections::VecDeque;

use hsatap_format::record::Done;

use super::Gpus;
use super::borrowed::Borrowed;
use super::clock::GpuClock;
use super::signal_pool::SignalPool;
use crate::api::hsa::{
    Agent, KernelLaunch, OwnSignal, Packet, PacketSignal, Signal, SignalWatch, Ticks,
};
use crate::emit;
use crate::emit::work::PendingRecord;
use crate::os::{self, ErrnoGuard, clock};

/// How far ahead signals are fetched while kernels are collected. Each is a cache miss.
const LOOK_AHEAD: usize = 8;
/// How many unfinished kernels are looked past for one that has overtaken them. A GPU runs fewer
/// kernels of one queue at once.
const LOOK_PAST: usize = 64;

/// How a kernel's end is learnt.
enum Timing {
    /// The packet had no signal, and has one of ours.
    Pooled(OwnSignal),
    /// The program's own signal stays in the packet.
    Borrowed(Borrowed),
    /// The program's signal counts several packets, whose times would overwrite each other. The
    /// packet has one of ours, and the host passes the completion on.
    Relayed { own: OwnSignal, program: Signal },
}

impl Timing {
    /// The signal that is in the packet.
    #[inline]
    fn signal(&self) -> PacketSignal {
        match self {
            Self::Pooled(own) | Self::Relayed { own, .. } => own.for_packet(),
            Self::Borrowed(borrowed) => borrowed.signal.for_packet(),
        }
    }

    /// Whether the GPU has written to the signal.
    #[inline]
    fn has_ended(&self) -> bool {
        match self {
            Self::Pooled(own) | Self::Relayed { own, .. } => own.has_ended(),
            Self::Borrowed(borrowed) => borrowed.is_finished(),
        }
    }

    #[inline]
    fn is_finished(&self) -> bool {
        match self {
            // Only the value says that the kernel's stores are visible to the program.
            Self::Relayed { own, .. } => own.is_complete(),
            _ => self.has_ended(),
        }
    }
}

struct Kernel {
    key: u64,
    timing: Timing,
    waits_for_earlier: bool,
    /// Whether the trace has its dispatch.
    is_recorded: bool,
}

pub struct InFlight {
    gpus: &'static Gpus,
    agent: Agent,
    /// In the order of their packets.
    kernels: VecDeque<Kernel>,
    /// What plugins are to get for those that they collect, in the order of their keys. They are
    /// large, so they are kept apart from the kernels.
    plugin_records: VecDeque<(u64, PendingRecord)>,
    signals: SignalPool,
    /// The signal of the oldest kernel, if no other can finish before it.
    oldest: &'static SignalWatch,
    clock: GpuClock,
    /// Whether the GPU may have read a packet before we gave it a signal.
    may_be_outrun: bool,
}

impl InFlight {
    pub fn new(gpus: &'static Gpus, agent: Agent, oldest: &'static SignalWatch) -> Self {
        Self {
            gpus,
            agent,
            kernels: VecDeque::new(),
            plugin_records: VecDeque::new(),
            signals: SignalPool::default(),
            oldest,
            clock: GpuClock::default(),
            may_be_outrun: false,
        }
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        !self.kernels.is_empty()
    }

    /// Starts to follow a kernel. Returns the signal that its packet must have, or
    /// `None` if it cannot be timed.
    pub fn follow(
        &mut self,
        key: u64,
        packet: &Packet,
        launch: &KernelLaunch,
        is_recorded: bool,
    ) -> Option<PacketSignal> {
        let timing = match packet.signal(self.agent.runtime()) {
            None => Timing::Pooled(self.take_signal()?),
            Some(program) => self.time_with(program)?,
        };
        Some(self.add(key, timing, launch, is_recorded))
    }

    /// The same for a recorded kernel with no signal, if the pool has one.
    #[inline(always)]
    pub fn follow_if_stocked(&mut self, key: u64, launch: &KernelLaunch) -> Option<PacketSignal> {
        let timing = Timing::Pooled(self.signals.take()?);
        Some(self.add(key, timing, launch, true))
    }

    #[inline(always)]
    fn add(
        &mut self,
        key: u64,
        timing: Timing,
        launch: &KernelLaunch,
        is_recorded: bool,
    ) -> PacketSignal {
        let signal = timing.signal();
        self.kernels.push_back(Kernel {
            key,
            timing,
            waits_for_earlier: launch.waits_for_earlier(),
            is_recorded,
        });
        if self.kernels.len() <= 2 {
            self.watch_oldest();
        }
        signal
    }

    #[inline(never)]
    fn watch_oldest(&self) {
        let holds_up_others = self
            .kernels
            .get(1)
            .is_none_or(|next| next.waits_for_earlier);
        let signal = match self.kernels.front().map(|first| &first.timing) {
            Some(Timing::Pooled(own)) if holds_up_others && !self.may_be_outrun => Some(own),
            _ => None,
        };
        self.oldest.set(signal);
    }

    /// From now on the GPU may read a packet before we have given it a signal.
    pub fn allow_for_outrunning(&mut self) {
        self.may_be_outrun = true;
        self.oldest.set(None);
    }

    pub fn keep_for_plugins(&mut self, key: u64, record: PendingRecord) {
        self.plugin_records.push_back((key, record));
    }

    #[inline(never)]
    fn time_with(&mut self, program: Signal) -> Option<Timing> {
        if let Some(borrowed) = self.gpus.borrowed.borrow(program) {
            return Some(Timing::Borrowed(borrowed));
        }
        // Without the poller, a program that waits for the signal on a GPU would hang.
        if !self.gpus.poller.is_running() {
            return None;
        }
        let own = self.take_signal()?;
        self.gpus.poller.begin_relay();
        Some(Timing::Relayed { own, program })
    }

    #[inline]
    fn take_signal(&mut self) -> Option<OwnSignal> {
        if self.signals.is_empty() {
            self.restock();
        }
        self.signals.take()
    }

    #[inline(never)]
    fn restock(&mut self) {
        self.collect();
        let free = self
            .signals
            .restock(self.agent.runtime(), self.kernels.len());
        let _errno = ErrnoGuard::new();
        self.kernels.reserve(free);
    }

    /// Reports the kernels that have finished.
    pub fn collect(&mut self) {
        // One reading of the clock serves them all.
        let mut now = None;
        if self
            .kernels
            .front()
            .is_some_and(|first| first.timing.is_finished())
        {
            self.oldest.set(None);
            self.collect_in_order(*now.insert(clock::ticks()));
        }

        // Behind an unfinished kernel, only those that do not wait for it can have finished.
        let mut index = 1;
        while index < LOOK_PAST
            && let Some(kernel) = self.kernels.get(index)
            && !kernel.waits_for_earlier
        {
            if !kernel.timing.is_finished() {
                index += 1;
            } else if let Some(kernel) = self.kernels.remove(index) {
                self.finish(kernel, *now.get_or_insert_with(clock::ticks));
            }
        }

        if self.may_be_outrun {
            self.collect_overtaken();
        }
        self.watch_oldest();
    }

    #[inline]
    fn collect_in_order(&mut self, now: u64) {
        for kernel in self.kernels.iter().take(LOOK_AHEAD) {
            os::prefetch_for_writing(kernel.timing.signal().handle());
        }
        while self
            .kernels
            .front()
            .is_some_and(|first| first.timing.is_finished())
        {
            if let Some(ahead) = self.kernels.get(LOOK_AHEAD) {
                os::prefetch_for_writing(ahead.timing.signal().handle());
            }
            if let Some(kernel) = self.kernels.pop_front() {
                self.finish(kernel, now);
            }
        }
    }

    /// If the last kernel waited for the others and has ended, then they have all run. One whose
    /// signal shows nothing was read by the GPU before it had that signal, and so has no times.
    #[cold]
    fn collect_overtaken(&mut self) {
        let last = self.kernels.back();
        if !last.is_some_and(|last| last.waits_for_earlier && last.timing.has_ended()) {
            return;
        }
        let now = clock::ticks();
        for _ in 0..self.kernels.len() {
            let Some(kernel) = self.kernels.pop_front() else {
                return;
            };
            if kernel.timing.is_finished() {
                self.finish(kernel, now);
            } else if kernel.timing.has_ended() {
                self.kernels.push_back(kernel);
            } else {
                self.release(&kernel.timing);
                self.report(kernel.key, None, kernel.is_recorded, now);
            }
        }
    }

    #[inline(always)]
    fn finish(&mut self, kernel: Kernel, now: u64) {
        let ticks = match kernel.timing {
            Timing::Pooled(own) => {
                let ticks = own.ticks();
                self.signals.give_back(own);
                Some(ticks)
            }
            Timing::Borrowed(borrowed) => {
                let ticks = borrowed.has_new_ticks().then(|| borrowed.signal.ticks());
                self.gpus.borrowed.remove(borrowed.signal.handle());
                ticks
            }
            Timing::Relayed { own, program } => {
                let ticks = own.ticks();
                self.relay(program, ticks);
                self.signals.give_back(own);
                Some(ticks)
            }
        };
        let written = ticks.filter(|ticks| ticks.start != 0 && ticks.end != 0);
        let times = written.and_then(|ticks| self.convert(ticks));
        self.report(kernel.key, times, kernel.is_recorded, now);
    }

    /// Does to the program's signal what the GPU would have done. A program that wakes then waits
    /// for this queue's lock, so it still cannot go on before the times are recorded.
    fn relay(&self, program: Signal, ticks: Ticks) {
        // Another kernel's times may be in the signal, waiting to be read.
        if !self.gpus.borrowed.contains(program.handle()) {
            program.set_ticks(ticks);
        }
        program.complete();
        self.gpus.poller.end_relay();
    }

    #[inline(always)]
    fn convert(&mut self, ticks: Ticks) -> Option<(u64, u64)> {
        let agent = self.agent;
        self.clock.convert(ticks, |tick| {
            let _errno = ErrnoGuard::new();
            agent.time_of_tick(tick)
        })
    }

    #[inline(always)]
    pub fn report(&mut self, key: u64, times: Option<(u64, u64)>, is_recorded: bool, now: u64) {
        let plugin_record = if self.plugin_records.is_empty() {
            None
        } else {
            self.take_plugin_record(key)
        };
        emit::work::done(Done { key, times }, is_recorded, plugin_record, now);
    }

    #[inline(never)]
    fn take_plugin_record(&mut self, key: u64) -> Option<PendingRecord> {
        let records = &mut self.plugin_records;
        let place = records.binary_search_by_key(&key, |(key, _)| *key).ok()?;
        records.remove(place).map(|(_, record)| record)
    }

    /// Undoes the claim that an unfinished kernel has on the program's signal.
    fn release(&self, timing: &Timing) {
        match timing {
            Timing::Pooled(_) => {}
            Timing::Borrowed(borrowed) => self.gpus.borrowed.remove(borrowed.signal.handle()),
            Timing::Relayed { .. } => self.gpus.poller.end_relay(),
        }
    }

    /// The program is about to destroy a signal, whether or not its kernel has finished.
    pub fn forget_signal(&mut self, handle: u64) {
        self.collect();
        self.oldest.set(None);
        for _ in 0..self.kernels.len() {
            let Some(mut kernel) = self.kernels.pop_front() else {
                return;
            };
            match kernel.timing {
                Timing::Borrowed(borrowed) if borrowed.signal.handle() == handle => {
                    self.gpus.borrowed.remove(handle);
                    emit::work::abandoned(kernel.key, kernel.is_recorded);
                    continue;
                }
                Timing::Relayed { own, program } if program.handle() == handle => {
                    self.gpus.poller.end_relay();
                    kernel.timing = Timing::Pooled(own);
                }
                _ => {}
            }
            self.kernels.push_back(kernel);
        }
    }

    /// Gives up on what is unfinished, which the trace then shows as such.
    pub fn close(mut self) {
        self.collect();
        self.oldest.set(None);
        for kernel in &self.kernels {
            self.release(&kernel.timing);
            emit::work::abandoned(kernel.key, kernel.is_recorded);
        }
        self.signals.destroy();
    }
}
