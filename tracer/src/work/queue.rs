//! One queue: its shadow write index, and the publishing of its packets.

use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64};

use super::Work;
use super::busy::Busy;
use super::submit::{INVALID, Origin, Packet, Submitter};
use crate::recorder;
use crate::sync::this_thread;
use crate::turn::{Outcome, Turn};
use crate::{api, sys};

const OWNERS: usize = 128;

/// The start of `amd_queue_t`, whose layout the GPU's firmware fixes.
#[repr(C)]
pub struct RawQueue {
    kind_and_features: [u32; 2],
    ring: u64,
    pub doorbell: u64,
    pub size: u32,
    unused: [u32; 7],
    write_index: AtomicU64,
    more_unused: [u64; 8],
    read_index: AtomicU64,
}

const _: () = assert!(std::mem::offset_of!(RawQueue, write_index) == 56);
const _: () = assert!(std::mem::offset_of!(RawQueue, read_index) == 128);

/// Who reserved some packets. Another thread's doorbell may be the one to publish them.
#[derive(Default)]
struct Owner {
    first: AtomicU64,
    end: AtomicU64,
    thread: AtomicU64,
    call: AtomicU64,
    stream: AtomicU64,
    for_plugins: [AtomicU64; 3],
}

/// An [`Owner`], as it was read.
struct Reservation {
    end: u64,
    thread: u64,
    origin: Origin,
}

/// What only the holder of the turn touches.
pub struct Held {
    pub submitter: Submitter,
    /// `None` for another tool's intercept queue, which hands us its packets.
    shadowed: Option<&'static RawQueue>,
    /// Slots before this index hold no packet of an earlier lap.
    room_until: u64,
    /// The reservation that is being published.
    owner: Reservation,
}

/// It is never freed, but serves one queue after another, so a stale reference does no harm.
pub struct Queue {
    turn: Turn,
    held: UnsafeCell<Option<Held>>,
    /// The write index that the program sees.
    shadow: AtomicU64,
    /// The write index that the GPU sees.
    published: AtomicU64,
    /// The index after the last one that the doorbell was rung for.
    rung: AtomicU64,
    /// Whether the program's index operations come to us.
    is_shadowed: AtomicBool,
    is_busy: Busy,
    owners: [Owner; OWNERS],
}

// SAFETY: `held` is touched only by the holder of `turn`.
unsafe impl Sync for Queue {}

impl Default for Queue {
    fn default() -> Self {
        Self {
            turn: Turn::default(),
            held: UnsafeCell::new(None),
            shadow: AtomicU64::new(0),
            published: AtomicU64::new(0),
            rung: AtomicU64::new(0),
            is_shadowed: AtomicBool::new(false),
            is_busy: Busy::default(),
            owners: std::array::from_fn(|_| Owner::default()),
        }
    }
}

impl Queue {
    /// Runs `job` with the turn that the caller has just taken, and gives the turn up.
    #[inline]
    fn in_turn<R>(&self, work: &'static Work, job: impl FnOnce(&mut Option<Held>) -> R) -> R {
        // SAFETY: the caller holds the turn, and the reference is not used once that is given up.
        let held = || unsafe { &mut *self.held.get() };
        let note_state = || {
            let busy = held()
                .as_ref()
                .is_some_and(|held| held.submitter.lane.is_busy());
            self.is_busy.set(busy);
        };
        let result = job(held());
        note_state();
        self.turn.leave(|| {
            self.publish(work, held(), self.shadow.load(Acquire));
            note_state();
        });
        result
    }

    /// Waits for the turn, and runs `job` if the queue is open.
    pub fn with<R>(&self, work: &'static Work, job: impl FnOnce(&mut Held) -> R) -> Option<R> {
        self.turn
            .take()
            .then(|| self.in_turn(work, |held| held.as_mut().map(job)))?
    }

    pub fn open(
        &self,
        work: &'static Work,
        id: u32,
        agent: u64,
        shadowed: Option<&'static RawQueue>,
    ) {
        let index = shadowed.map_or(0, |raw| raw.write_index.load(Acquire));
        if !self.turn.take() {
            return;
        }
        self.in_turn(work, |held| {
            [&self.shadow, &self.published, &self.rung]
                .iter()
                .for_each(|word| word.store(index, Relaxed));
            self.owners
                .iter()
                .for_each(|owner| owner.end.store(0, Relaxed));
            let submitter = Submitter::new(id, agent);
            let owner = Reservation {
                end: 0,
                thread: 0,
                origin: Origin::UNKNOWN,
            };
            *held = Some(Held {
                submitter,
                shadowed,
                room_until: 0,
                owner,
            });
            self.is_shadowed.store(shadowed.is_some(), Release);
        });
    }

    /// Stops touching the runtime's queue, which is about to go.
    pub fn detach(&self, work: &'static Work) {
        self.with(work, |held| {
            if let Some(raw) = held.shadowed.take() {
                self.unshadow(raw);
            }
        });
        self.is_shadowed.store(false, Release);
    }

    pub fn close(&self, work: &'static Work, queue_is_gone: bool) {
        if self.turn.take() {
            self.in_turn(work, |held| {
                held.take()
                    .map(|mut held| held.submitter.lane.close(work, queue_is_gone))
            });
        }
    }

    fn unshadow(&self, raw: &RawQueue) -> bool {
        let was_shadowed = self.is_shadowed.swap(false, AcqRel);
        if was_shadowed {
            raw.write_index.fetch_max(self.shadow.load(Acquire), AcqRel);
        }
        was_shadowed
    }

    /// The shadow write index, unless the queue has turned out to have a writer that bypasses HSA.
    #[inline]
    pub fn shadow_index(&self, raw: &RawQueue) -> Option<&AtomicU64> {
        if !self.is_shadowed.load(Acquire) {
            return None;
        }
        // `published` is stored first, so only someone else can put the real index ahead of it.
        if raw.write_index.load(Acquire) > self.published.load(Acquire) {
            self.give_up(raw);
            return None;
        }
        Some(&self.shadow)
    }

    #[cold]
    fn give_up(&self, raw: &RawQueue) {
        if self.unshadow(raw) {
            let _discreet = sys::Discreet::new();
            recorder::notice(format!(
                "kernels on queue {raw:p} are no longer traced: it is written without HSA's functions"
            ));
        }
    }

    /// The calling thread has reserved packets.
    #[inline]
    pub fn note_owner(&self, first: u64, end: u64) {
        let owner = &self.owners[first as usize % OWNERS];
        let Origin {
            call,
            stream,
            for_plugins,
        } = Origin::here();
        owner
            .for_plugins
            .iter()
            .zip(for_plugins)
            .for_each(|(word, value)| word.store(value, Relaxed));
        owner.thread.store(this_thread(), Relaxed);
        owner.call.store(call, Relaxed);
        owner.stream.store(stream, Relaxed);
        owner.end.store(end, Relaxed);
        owner.first.store(first, Release);
    }

    /// Where a packet came from.
    #[inline]
    fn origin_of<'a>(&self, current: &'a mut Reservation, index: u64) -> Cow<'a, Origin> {
        let owner = &self.owners[index as usize % OWNERS];
        if owner.first.load(Acquire) == index {
            let [end, thread, call, stream] =
                [&owner.end, &owner.thread, &owner.call, &owner.stream].map(|w| w.load(Relaxed));
            let for_plugins = owner.for_plugins.each_ref().map(|word| word.load(Relaxed));
            *current = Reservation {
                end,
                thread,
                origin: Origin {
                    call,
                    stream,
                    for_plugins,
                },
            };
        }
        if index >= current.end {
            return Cow::Owned(Origin::UNKNOWN);
        }
        // In a plain HSA program it is the doorbell that submits, not the reservation.
        if !current.origin.has_stream() && current.thread == this_thread() {
            return Cow::Owned(Origin::here());
        }
        Cow::Borrowed(&current.origin)
    }

    /// The program rings the doorbell. Returns `false` if the caller must ring the real one itself.
    #[inline]
    pub fn ring(&self, work: &'static Work, raw: &RawQueue, index: u64) -> bool {
        let Some(shadow) = self.shadow_index(raw) else {
            return false;
        };
        let end = index.wrapping_add(1);
        if end > self.rung.load(Relaxed) {
            self.rung.store(end, Relaxed);
        }
        // A holder that has lost its core must not be outrun so far that owners are overwritten.
        let is_far_behind = end.saturating_sub(self.published.load(Relaxed)) >= OWNERS as u64 / 2;
        match if is_far_behind && self.turn.take() {
            Outcome::Taken
        } else {
            self.turn.take_or_ask()
        } {
            Outcome::Taken => self.in_turn(work, |held| {
                self.publish(work, held, shadow.load(Acquire).max(end))
            }),
            Outcome::Asked => {}
            Outcome::Deserted => {
                self.unshadow(raw);
                return false;
            }
        }
        if self.is_busy.get() || self.published.load(Relaxed) < end {
            work.poller.notice_work();
        }
        true
    }

    /// Hands the GPU the packets before `limit`, up to the first that is not yet written.
    #[inline]
    fn publish(&self, work: &'static Work, held: &mut Option<Held>, limit: u64) {
        let Some(Held {
            submitter,
            shadowed: Some(raw),
            room_until,
            owner,
        }) = held
        else {
            return;
        };
        let (start, size) = (self.published.load(Relaxed), u64::from(raw.size));
        let mut index = start;
        while index < limit && self.is_shadowed.load(Relaxed) {
            if index >= *room_until {
                *room_until = raw.read_index.load(Acquire) + size;
                if index >= *room_until {
                    break;
                }
            }
            let slot = (raw.ring + (index & (size - 1)) * 64) as *mut Packet;
            // SAFETY: the slot is in the ring. Once its header is valid the program has finished
            // with it, and the GPU does not look before the real write index passes it.
            unsafe {
                if AtomicU16::from_ptr(slot.cast()).load(Acquire) as u8 == INVALID {
                    break;
                }
                let signal = submitter.submit(work, &*slot, &self.origin_of(owner, index));
                if signal != (*slot).signal {
                    (*slot).signal = signal;
                }
            }
            index += 1;
        }
        if index > start {
            // A wait that these packets end must find the queue busy.
            self.is_busy.set(submitter.lane.is_busy());
            self.published.store(index, Release);
            raw.write_index.store(index, Release);
            // SAFETY: see the parent module.
            unsafe { api::hsa_signal_store_screlease::real()(raw.doorbell, index as i64 - 1) };
        }
    }

    /// Another tool's intercept queue is about to pass these packets on.
    pub fn intercept(&self, work: &'static Work, packets: &mut [Packet]) {
        self.with(work, |held| {
            for packet in packets {
                packet.signal = held.submitter.submit(work, packet, &Origin::here());
            }
        });
        work.poller.notice_work();
    }

    #[inline]
    pub fn collect(&self, work: &'static Work) {
        if self.is_busy.get() {
            self.with(work, |held| held.submitter.lane.collect(work));
        }
    }

    /// For callers that hold another queue's turn, and so must not wait.
    pub fn try_collect(&self, work: &'static Work) {
        if self.is_busy.get() && self.turn.try_take() {
            self.in_turn(work, |held| {
                held.as_mut().map(|held| held.submitter.lane.collect(work))
            });
        }
    }

    /// For the poller. Returns whether the queue needs looking at again.
    pub fn poll(&self, work: &'static Work) -> bool {
        if !self.turn.try_take() {
            return true;
        }
        self.in_turn(work, |held| {
            // A doorbell may be rung before its packet is valid. The GPU would wait for the packet.
            let due = self.rung.load(Relaxed).min(self.shadow.load(Acquire));
            self.publish(work, held, due);
            let Some(held) = held else { return false };
            held.submitter.lane.collect(work);
            if let Some(raw) = held
                .shadowed
                .filter(|raw| raw.read_index.load(Acquire) > self.published.load(Relaxed))
            {
                self.give_up(raw);
            }
            let stuck = self.is_shadowed.load(Relaxed) && self.published.load(Relaxed) < due;
            stuck || held.submitter.lane.is_busy()
        })
    }
}
