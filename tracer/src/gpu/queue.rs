//! One queue: stands between the program's write index and doorbell, and the real ones.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::Gpus;
use super::busy::BusyFlag;
use super::dispatcher::Dispatcher;
use super::launch_calls;
use super::publisher::Publisher;
use super::registry::Registry;
use super::reservations::{self, Reservations};
use super::shadow::ShadowIndex;
use crate::api::hsa::{HsaQueue, Packet, QueueCell, SignalWatch};
use crate::emit;
use crate::emit::work::Origin;
use crate::os::request_lock::{Attempt, Guard};
use crate::os::{RequestLock, failure};

/// How the packets of a queue come to us. While a queue is attached, its mode only moves down.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The program has the shadow index, and the GPU sees only the packets that we have published.
    Shadowed,
    /// Another tool is between the program and us. rocprofiler-sdk starts a shadow of its own from
    /// the real index at any time, so we must keep none. We hold back only the doorbell.
    Direct,
    /// Indices and doorbells pass straight through.
    Untouched,
}

/// It is `None` while no program has the queue.
type State = Option<Publisher>;

/// It is never freed, but serves one queue after another, so a stale reference does no harm.
///
/// The fields that each launch needs come first, in one cache line.
#[repr(C, align(64))]
pub struct Queue {
    /// It is 0 while no program has the queue.
    pub(super) doorbell: AtomicU64,
    real: QueueCell,
    shadow: ShadowIndex,
    /// The index after the last packet that the GPU has been told of.
    published: AtomicU64,
    /// The index after the last packet that the program has rung for.
    rung: AtomicU64,
    gpus: &'static Gpus,
    /// Its place in the registry.
    pub(super) place: usize,
    mode: AtomicU8,
    is_busy: BusyFlag,
    /// A doorbell that finds this locked asks the holder to publish again.
    state: RequestLock<State>,
    reservations: Reservations,
    /// While this waits, none of its kernels has finished. Other threads read it, so it has a line of its own.
    pub(super) oldest: SignalWatch,
}

/// Its life, as the registry drives it.
impl Queue {
    pub(super) fn new(gpus: &'static Gpus, place: usize) -> Self {
        Self {
            doorbell: AtomicU64::new(0),
            gpus,
            state: RequestLock::new(None),
            real: QueueCell::default(),
            mode: AtomicU8::new(Mode::Untouched as u8),
            shadow: ShadowIndex::default(),
            published: AtomicU64::new(0),
            rung: AtomicU64::new(0),
            is_busy: BusyFlag::default(),
            place,
            oldest: SignalWatch::default(),
            reservations: Reservations::default(),
        }
    }

    #[inline(always)]
    pub(super) fn has_doorbell(&self, doorbell: u64) -> bool {
        doorbell != 0 && self.doorbell.load(Acquire) == doorbell
    }

    pub(super) fn registry(&self) -> &'static Registry {
        &self.gpus.queues
    }

    pub(super) fn open(&self, publisher: Publisher) {
        self.with_lock(|state| *state = Some(publisher));
    }

    /// Gets between the program and a hardware queue that nobody is writing to.
    pub(super) fn attach(&self, real: HsaQueue) {
        self.with_lock(|_| {
            let index = real.write_index();
            self.shadow.open(index);
            self.published.store(index, Relaxed);
            self.rung.store(index, Relaxed);
            self.reservations.clear();
            self.real.set(Some(real));
            self.mode.store(Mode::Shadowed as u8, Release);
        });
    }

    /// Stops touching the runtime's queue, which may be about to go. Its kernels stay in flight.
    pub(super) fn detach(&self) {
        self.with_lock(|state| {
            self.publish(state, self.rung.load(Relaxed));
            self.switch_to(Mode::Untouched);
            self.real.set(None);
        });
    }

    pub(super) fn close(&self) {
        self.with_lock(|state| {
            if let Some(publisher) = state.take() {
                publisher.dispatcher.close();
            }
        });
    }
}

/// What the program does to it.
impl Queue {
    /// Applies an operation to the shadow index. `None` means that the caller must use the real one.
    #[inline]
    pub fn on_shadow(&self, operation: impl FnOnce(&ShadowIndex) -> Option<u64>) -> Option<u64> {
        if self.checked_mode() != Mode::Shadowed {
            return None;
        }
        let result = operation(&self.shadow);
        if result.is_none() {
            // Another thread is switching modes. Once it unlocks, the real index is up to date.
            self.with_lock(|_| {});
        }
        result
    }

    /// The calling thread has reserved the packets from `first` up to `end`.
    #[inline]
    pub fn note_reservation(&self, first: u64, end: u64) {
        if end > first {
            self.reservations.note(first, end, &Origin::here());
        }
    }

    /// The program rings the doorbell for the packet with this index. Returns `false` if the caller
    /// must ring the real one itself.
    #[inline(never)]
    pub fn ring(&self, index: u64) -> bool {
        let end = index.wrapping_add(1);
        if self.checked_mode() == Mode::Shadowed
            && let Some(guard) = self.state.try_lock()
        {
            self.note_rung(end);
            self.run_and_unlock(
                guard,
                #[inline(always)]
                |state| self.publish_inline(state, self.reserved_until().max(end)),
            );
        } else if !self.ring_unusually(end) {
            return false;
        }
        if self.is_busy.get() || self.published.load(Relaxed) < end {
            self.gpus.poller.notice_work();
        }
        true
    }

    /// The same where another thread has the lock, or the queue has no shadow.
    #[cold]
    #[inline(never)]
    fn ring_unusually(&self, end: u64) -> bool {
        let mode = self.mode();
        if mode == Mode::Untouched {
            return false;
        }
        let attempt = self.lock_for_doorbell(mode, end);
        self.note_rung(end);
        match attempt {
            Attempt::Locked(guard) => {
                self.run_and_unlock(guard, |state| {
                    if mode == Mode::Direct
                        && let Some(publisher) = state
                    {
                        publisher.note_ringer();
                    }
                    self.publish(state, self.reserved_until().max(end));
                });
            }
            // The holder serves the request before it unlocks.
            Attempt::Requested if launch_calls::is_any_graph_open() => self.with_lock(|_| {}),
            Attempt::Requested => {}
            Attempt::Abandoned => {
                self.switch_to(Mode::Untouched);
                return false;
            }
        }
        true
    }

    /// Only the poller goes by this, so a lost race costs less than a locked instruction. It comes
    /// after the lock, so that the poller does not publish what a thread is waiting to.
    #[inline(always)]
    fn note_rung(&self, end: u64) {
        if end > self.rung.load(Relaxed) {
            self.rung.store(end, Relaxed);
        }
    }

    #[inline]
    fn lock_for_doorbell(&self, mode: Mode, end: u64) -> Attempt<'_, State> {
        // A holder that has lost its core must not be outrun so far that reservations are forgotten.
        let unpublished = end.saturating_sub(self.published.load(Relaxed));
        let is_far_behind = unpublished >= reservations::REMEMBERED as u64 / 2;
        // Only this thread has the host's copy of such a call's arguments.
        if is_far_behind || mode == Mode::Direct || emit::work::is_in_launch_call() {
            self.state
                .lock()
                .map_or(Attempt::Abandoned, Attempt::Locked)
        } else {
            self.state.lock_or_request()
        }
    }

    /// An intercept queue is about to pass these packets on.
    pub fn intercept(&self, packets: &mut [Packet]) {
        self.with_dispatcher(|dispatcher| {
            for packet in packets {
                let original = *packet;
                dispatcher.submit(&original, &Origin::here(), |signal| {
                    packet.set_signal(signal)
                });
            }
            // The runtime writes the packets only when its handler has returned them.
            dispatcher.after_doorbell();
        });
        self.gpus.poller.notice_work();
    }
}

/// Collecting its kernels.
impl Queue {
    /// It takes the lock only if a kernel may have finished.
    #[inline]
    pub(super) fn collect(&self) {
        if !self.oldest.is_waiting() {
            self.lock_and_collect();
        }
    }

    /// It also waits for the thread that is recording a dispatch.
    pub(super) fn lock_and_collect(&self) {
        self.with_lock(collect_in);
    }

    /// For callers that hold another queue's lock, and so must not wait.
    pub(super) fn collect_if_free(&self) {
        if !self.oldest.is_waiting()
            && let Some(guard) = self.state.try_lock()
        {
            self.run_and_unlock(guard, collect_in);
        }
    }

    pub(super) fn forget_signal(&self, handle: u64) {
        self.with_dispatcher(|dispatcher| dispatcher.in_flight.forget_signal(handle));
    }

    /// For the poller. Returns whether the queue needs looking at again.
    pub(super) fn poll(&self) -> bool {
        let Some(guard) = self.state.try_lock() else {
            return true;
        };
        let mut has_packets_due = false;
        self.run_and_unlock(guard, |state| {
            self.follow_others();
            // A doorbell may be rung before its packet is valid. The GPU would wait for the packet.
            let due = self.rung.load(Relaxed).min(self.reserved_until());
            self.publish(state, due);
            has_packets_due = self.published.load(Relaxed) < due;
            collect_in(state);
        });
        has_packets_due || self.is_busy.get()
    }
}

fn collect_in(state: &mut State) {
    if let Some(publisher) = state {
        publisher.dispatcher.in_flight.collect();
    }
}

/// Its lock, its modes, and publishing.
impl Queue {
    /// Waits for the lock and runs `job`, unless the lock is abandoned.
    fn with_lock(&self, job: impl FnOnce(&mut State)) {
        if let Some(guard) = self.state.lock() {
            self.run_and_unlock(guard, job);
        }
    }

    fn with_dispatcher(&self, job: impl FnOnce(&mut Dispatcher)) {
        self.with_lock(|state| {
            if let Some(publisher) = state {
                job(&mut publisher.dispatcher);
            }
        });
    }

    /// Runs `job`, then publishes for the doorbells that were rung meanwhile, and unlocks.
    #[inline(always)]
    fn run_and_unlock(&self, mut guard: Guard<State>, job: impl FnOnce(&mut State)) {
        self.run_guarded(&mut guard, job);
        guard.unlock(|state| self.serve_request(state));
    }

    #[cold]
    #[inline(never)]
    fn serve_request(&self, state: &mut State) {
        self.run_guarded(state, |state| self.publish(state, self.reserved_until()));
    }

    /// After a panic the GPU still gets every packet, and the kernels in flight are still collected.
    #[inline(always)]
    fn run_guarded(&self, state: &mut State, job: impl FnOnce(&mut State)) {
        if failure::guard(
            #[inline(always)]
            || job(state),
        )
        .is_none()
        {
            self.switch_to(Mode::Untouched);
        }
        let is_busy = state
            .as_ref()
            .is_some_and(|publisher| publisher.dispatcher.in_flight.is_busy());
        self.set_busy(is_busy);
    }

    #[inline]
    fn set_busy(&self, is_busy: bool) {
        if self.is_busy.get() != is_busy {
            self.change_busy(is_busy);
        }
    }

    #[cold]
    #[inline(never)]
    fn change_busy(&self, is_busy: bool) {
        self.gpus.queues.busy.set(self.place, is_busy);
        self.is_busy.set(is_busy);
    }

    #[inline]
    fn mode(&self) -> Mode {
        match self.mode.load(Acquire) {
            mode if mode == Mode::Shadowed as u8 => Mode::Shadowed,
            mode => Self::other_mode(mode),
        }
    }

    #[cold]
    fn other_mode(mode: u8) -> Mode {
        if mode == Mode::Direct as u8 {
            Mode::Direct
        } else {
            Mode::Untouched
        }
    }

    /// The mode, after a look at whether the shadow can be kept.
    #[inline(always)]
    fn checked_mode(&self) -> Mode {
        if self.mode() == Mode::Shadowed
            && let Some(real) = self.real.get()
            && (real.runtime().has_tool_above() || self.is_bypassed(real))
        {
            self.lock_and_follow_others();
        }
        self.mode()
    }

    #[cold]
    fn lock_and_follow_others(&self) {
        self.with_lock(|_| self.follow_others());
    }

    /// `published` is stored first, so only someone else can put the real index ahead of it.
    #[inline]
    fn is_bypassed(&self, real: HsaQueue) -> bool {
        real.write_index() > self.published.load(Acquire)
    }

    /// Gives up the shadow if someone else has come to use the real index. The caller has the lock.
    #[cold]
    fn follow_others(&self) {
        let Some(real) = self.real.get().filter(|_| self.mode() == Mode::Shadowed) else {
            return;
        };
        if real.runtime().has_tool_above() {
            self.switch_to(Mode::Direct);
        } else if self.is_bypassed(real) || real.read_index() > self.published.load(Relaxed) {
            self.switch_to(Mode::Untouched);
            emit::notice(format!(
                "kernels on queue {:#x} are no longer traced: it is written without HSA's functions",
                real.address()
            ));
        }
    }

    /// Hands the real index back to the program. The caller has the lock, unless that is abandoned.
    #[cold]
    fn switch_to(&self, mode: Mode) {
        let real = self.real.get();
        if let Some(index) = self.shadow.close()
            && let Some(real) = real
        {
            real.raise_write_index(index);
        }
        let was_holding_doorbells = self.mode() != Mode::Untouched;
        self.mode.store(mode as u8, Release);
        if was_holding_doorbells
            && mode == Mode::Untouched
            && let Some(real) = real
        {
            self.release_doorbells(real);
        }
    }

    /// Tells the GPU of every packet, for the doorbells that we took before we let go of the queue.
    #[cold]
    fn release_doorbells(&self, real: HsaQueue) {
        let end = real.write_index();
        if end > self.published.swap(end, Relaxed) {
            real.ring_doorbell(end);
        }
    }

    /// The index after the last packet that the program has reserved.
    #[inline]
    fn reserved_until(&self) -> u64 {
        let real_index = || self.real.get().map_or(0, HsaQueue::write_index);
        self.shadow.load().unwrap_or_else(real_index)
    }

    /// Hands the GPU the packets before `limit`, up to the first that is not yet written.
    #[inline(never)]
    fn publish(&self, state: &mut State, limit: u64) {
        self.publish_inline(state, limit);
    }

    /// The same, for the doorbell.
    #[inline(always)]
    fn publish_inline(&self, state: &mut State, limit: u64) {
        let (Some(publisher), Some(real)) = (state, self.real.get()) else {
            return;
        };
        let mode = self.mode();
        let start = self.published.load(Relaxed);
        let end = match mode {
            _ if limit <= start => return,
            Mode::Shadowed => publisher.submit_hidden(real, &self.reservations, start, limit),
            Mode::Direct => publisher.submit_visible(real, &self.reservations, start, limit),
            Mode::Untouched => return self.release_doorbells(real),
        };
        if end == start {
            return;
        }
        // A wait that these packets end must find the queue busy.
        self.set_busy(publisher.dispatcher.in_flight.is_busy());
        self.published.store(end, Release);
        if mode == Mode::Shadowed {
            real.store_write_index(end);
        }
        real.ring_doorbell(end);
        publisher.dispatcher.after_doorbell();
    }
}
