//! Whether there is work in flight: for one queue, and for the whole process. While there is none, a
//! wait on a signal costs one load, and an idle queue never costs it anything.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

/// The most queues at one time. Programs have a few for each GPU.
pub const QUEUE_LIMIT: usize = 1024;
const WORD_BITS: usize = u64::BITS as usize;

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

/// The places in the registry whose queues are busy.
#[derive(Default)]
pub struct BusyPlaces([AtomicU64; QUEUE_LIMIT / WORD_BITS]);

impl BusyPlaces {
    pub fn set(&self, place: usize, is_busy: bool) {
        let word = &self.0[place / WORD_BITS];
        let bit = 1 << (place % WORD_BITS);
        if is_busy {
            word.fetch_or(bit, AcqRel);
        } else {
            word.fetch_and(!bit, AcqRel);
        }
    }

    /// Visits those below `end`.
    #[inline]
    pub fn visit(&self, end: usize, mut visit: impl FnMut(usize)) {
        for (number, word) in self.0.iter().take(end.div_ceil(WORD_BITS)).enumerate() {
            let mut bits = word.load(Acquire);
            while bits != 0 {
                visit(number * WORD_BITS + bits.trailing_zeros() as usize);
                // This clears the lowest bit.
                bits &= bits - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_busy_places_are_visited() {
        let places = BusyPlaces::default();
        for place in [0, 5, 63, 64, QUEUE_LIMIT - 1] {
            places.set(place, true);
        }
        places.set(5, false);

        let mut visited = Vec::new();
        places.visit(QUEUE_LIMIT, |place| visited.push(place));
        assert_eq!(visited, [0, 63, 64, QUEUE_LIMIT - 1]);
    }
}
