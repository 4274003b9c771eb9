//! Signals, read in place as the GPU writes them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::api;

const VALUE: u64 = 8;
const START: u64 = 32;
const END: u64 = 40;
/// DMA engines write their end here, past the public part of a signal.
const DMA_END: u64 = 96;
/// It raises no interrupt.
const GPU_ONLY: u64 = 1;

/// The handle of a live signal, which is the address of its `amd_signal_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signal(u64);

impl Signal {
    /// # Safety
    /// The signal must not be destroyed while the result is used.
    pub unsafe fn new(handle: u64) -> Self {
        Self(handle)
    }

    /// A signal of our own, with the value 1.
    pub fn create() -> Option<Self> {
        let mut handle = 0;
        // SAFETY: see the parent module. `handle` is a valid place for the result.
        let status = unsafe {
            api::hsa_amd_signal_create::real()(1, 0, 0, GPU_ONLY, &raw mut handle as u64)
        };
        (status == 0).then_some(Self(handle))
    }

    pub fn destroy(self) {
        // SAFETY: see the parent module.
        unsafe { api::hsa_signal_destroy::real()(self.0) };
    }

    pub fn handle(self) -> u64 {
        self.0
    }

    #[inline]
    fn word(&self, offset: u64) -> &AtomicU64 {
        // SAFETY: the signal is live, and every offset is within its 128 bytes.
        unsafe { AtomicU64::from_ptr((self.0 + offset) as *mut u64) }
    }

    #[inline]
    pub fn value(self) -> i64 {
        self.word(VALUE).load(Acquire) as i64
    }

    /// The GPU's start and end ticks.
    #[inline]
    pub fn ticks(self) -> (u64, u64) {
        let end = self.word(END).load(Acquire);
        (self.word(START).load(Relaxed), end)
    }

    pub fn dma_end(self) -> u64 {
        self.word(DMA_END).load(Acquire)
    }

    /// Readies one of our own for another kernel.
    #[inline]
    pub fn rearm(self) {
        self.word(END).store(0, Relaxed);
        self.word(VALUE).store(1, Relaxed);
    }

    /// Does to a program's signal what the GPU would have done.
    pub fn complete(self, (start, end): (u64, u64)) {
        self.word(START).store(start, Relaxed);
        self.word(END).store(end, Relaxed);
        // SAFETY: see the parent module.
        unsafe { api::hsa_signal_subtract_screlease::real()(self.0, 1) };
    }

    #[inline]
    pub fn prefetch(self) {
        // SAFETY: a prefetch changes nothing. Every processor that ROCm supports has this one.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) self.0, options(nostack, readonly, preserves_flags))
        };
    }
}
