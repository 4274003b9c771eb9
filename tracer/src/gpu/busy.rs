//! Whether there is work in flight, for one queue and for the whole process. While there is none, a
//! wait on a signal costs one load.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

/// How many flags are set. A child of `fork` may inherit too high a count, which only costs time.
static COUNT: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn is_anything_busy() -> bool {
    COUNT.load(Acquire) != 0
}

#[derive(Default)]
pub struct BusyFlag(AtomicBool);

impl BusyFlag {
    #[inline]
    pub fn get(&self) -> bool {
        self.0.load(Acquire)
    }

    /// Only the holder of the lock on the work calls this.
    #[inline]
    pub fn set(&self, is_busy: bool) {
        if self.0.load(Relaxed) == is_busy {
            return;
        }
        self.0.store(is_busy, Release);
        if is_busy {
            COUNT.fetch_add(1, AcqRel);
        } else {
            COUNT.fetch_sub(1, AcqRel);
        }
    }
}
