//! Signals, which are read in place as the GPU writes them. A handle is the address of an
//! `amd_signal_t`, whose layout the GPU's firmware fixes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Runtime, SUCCESS};
use crate::api::functions::*;
use crate::os::memory;

const KIND: u64 = 0;
const VALUE: u64 = 8;
const START_TICK: u64 = 32;
const END_TICK: u64 = 40;
/// In a doorbell: the address of its queue.
const QUEUE: u64 = 48;
/// DMA engines write their end here, past the public part of a signal.
const DMA_END_TICK: u64 = 96;
const SIGNAL_LEN: usize = 128;

const KIND_DOORBELL: i64 = -1;
const KIND_LEGACY_DOORBELL: i64 = -2;
/// The attribute of a signal that raises no interrupt.
const GPU_ONLY: u64 = 1;

/// When a GPU started and ended a piece of work, on its own clock.
#[derive(Clone, Copy)]
pub struct Ticks {
    pub start: u64,
    pub end: u64,
}

/// A live signal's handle, which may be put in a packet.
#[derive(Clone, Copy)]
pub struct PacketSignal(u64);

impl PacketSignal {
    #[inline]
    pub fn handle(self) -> u64 {
        self.0
    }
}

#[derive(Clone, Copy)]
pub struct Signal(u64);

impl Signal {
    /// # Safety
    /// It must be a signal's handle, and the result must not be used once that is destroyed.
    #[inline]
    pub unsafe fn from_handle(_: Runtime, handle: u64) -> Self {
        Self(handle)
    }

    /// The same for a handle that the runtime has not checked yet, and may turn down.
    ///
    /// # Safety
    /// The result must not be used once the runtime has turned it down or destroyed it.
    pub unsafe fn from_unchecked_handle(_: Runtime, handle: u64) -> Option<Self> {
        let is_plausible = handle.is_multiple_of(8) && memory::can_read(handle, SIGNAL_LEN);
        is_plausible.then_some(Self(handle))
    }

    #[inline]
    pub fn handle(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn for_packet(self) -> PacketSignal {
        PacketSignal(self.0)
    }

    #[inline]
    fn word(&self, offset: u64) -> &AtomicU64 {
        // SAFETY: the module's terms, and every offset is within the signal.
        unsafe { AtomicU64::from_ptr((self.0 + offset) as *mut u64) }
    }

    #[inline]
    pub fn value(self) -> i64 {
        self.word(VALUE).load(Acquire).cast_signed()
    }

    #[inline]
    pub fn end_tick(self) -> u64 {
        self.word(END_TICK).load(Acquire)
    }

    #[inline]
    pub fn ticks(self) -> Ticks {
        // The end is written last, so it is read first.
        let end = self.end_tick();
        let start = self.word(START_TICK).load(Relaxed);
        Ticks { start, end }
    }

    pub fn dma_end_tick(self) -> u64 {
        self.word(DMA_END_TICK).load(Acquire)
    }

    /// The start and end, in nanoseconds, of the last copy that the runtime gave this signal.
    pub fn copy_times(self) -> Option<(u64, u64)> {
        let mut times = [0u64; 2];
        let out = times.as_mut_ptr() as u64;
        // SAFETY: the module's terms, and the result is two words.
        let status = unsafe { hsa_amd_profiling_get_async_copy_time::real()(self.0, out) };
        (status == SUCCESS).then_some(times.into())
    }

    /// The address of the hardware queue, if this is the doorbell of one.
    #[inline]
    pub fn hardware_queue(self) -> Option<u64> {
        let kind = self.word(KIND).load(Relaxed).cast_signed();
        let is_doorbell = matches!(kind, KIND_DOORBELL | KIND_LEGACY_DOORBELL);
        is_doorbell.then(|| self.word(QUEUE).load(Relaxed))
    }

    /// Writes the ticks that the GPU would have written.
    pub fn set_ticks(self, ticks: Ticks) {
        self.word(START_TICK).store(ticks.start, Relaxed);
        self.word(END_TICK).store(ticks.end, Relaxed);
    }

    /// Lowers the value as the GPU would have, and wakes whoever waits.
    pub fn complete(self) {
        // SAFETY: the module's terms.
        unsafe { hsa_signal_subtract_screlease::real()(self.0, 1) };
    }
}

/// A signal that the tracer made. Dropping it leaks it, which is right while a GPU may write to it.
pub struct OwnSignal(Signal);

impl OwnSignal {
    /// Its value is 1.
    pub fn create(_: Runtime) -> Option<Self> {
        let mut handle = 0u64;
        // SAFETY: the module's terms, and `handle` is a valid place for the result.
        let status =
            unsafe { hsa_amd_signal_create::real()(1, 0, 0, GPU_ONLY, &raw mut handle as u64) };
        (status == SUCCESS).then_some(Self(Signal(handle)))
    }

    #[inline]
    pub fn for_packet(&self) -> PacketSignal {
        self.0.for_packet()
    }

    /// Whether the GPU, and any tool under us, has let go of it.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.0.value() < 1
    }

    /// Whether the GPU has written to it.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.is_complete() || self.0.end_tick() != 0
    }

    /// The end is 0 until the GPU has written it.
    #[inline]
    pub fn ticks(&self) -> Ticks {
        self.0.ticks()
    }

    /// Readies it for another kernel.
    #[inline]
    pub fn rearm(&self) {
        self.0.word(END_TICK).store(0, Release);
        self.0.word(VALUE).store(1, Release);
    }

    pub fn destroy(self) {
        // SAFETY: the module's terms, and this is the only value with its handle.
        unsafe { hsa_signal_destroy::real()(self.0.handle()) };
    }
}

/// One of the tracer's signals or none, which any thread can look at without a lock. It must be cleared
/// before that signal is readied for another kernel.
#[derive(Default)]
pub struct SignalWatch(AtomicU64);

impl SignalWatch {
    #[inline]
    pub fn set(&self, signal: Option<&OwnSignal>) {
        let handle = signal.map_or(0, |signal| signal.0.handle());
        // A store of the same value would still take the line from the threads that look.
        if self.0.load(Relaxed) != handle {
            self.0.store(handle, Release);
        }
    }

    /// Whether it has a signal that the GPU has not written to.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        let handle = self.0.load(Acquire);
        // If the signal has just been destroyed, its memory is still in the runtime's pool. The second
        // load tells that, and a signal that has been readied again, from one that is still watched.
        handle != 0 && !OwnSignal(Signal(handle)).has_ended() && self.0.load(Acquire) == handle
    }
}
