//! Whether there is work in flight, for one queue and for the whole process.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

/// How many flags are set. A child of `fork` may inherit too high a count, which only costs time.
static COUNT: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn anywhere() -> bool {
    COUNT.load(Acquire) != 0
}

#[derive(Default)]
pub struct Busy(AtomicBool);

impl Busy {
    #[inline]
    pub fn get(&self) -> bool {
        self.0.load(Acquire)
    }

    /// Only the holder of a turn calls this.
    #[inline]
    pub fn set(&self, is_busy: bool) {
        if self.0.load(Relaxed) != is_busy {
            self.0.store(is_busy, Release);
            COUNT.fetch_add(if is_busy { 1 } else { u32::MAX }, AcqRel);
        }
    }
}
