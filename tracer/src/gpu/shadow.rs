//! The write index that the program sees, while the GPU sees an earlier one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// Set once the shadow has been given up. No index ever comes near this bit.
const CLOSED: u64 = 1 << 63;

/// Each operation gives the index as it was, or `None` if the shadow is closed. So a reservation is
/// either in the value that [`Self::close`] returns, or has to be made on the real index.
#[derive(Default)]
pub struct ShadowIndex(AtomicU64);

fn if_open(word: u64) -> Option<u64> {
    (word & CLOSED == 0).then_some(word)
}

impl ShadowIndex {
    pub fn open(&self, index: u64) {
        self.0.store(index, Release);
    }

    pub fn close(&self) -> Option<u64> {
        if_open(self.0.fetch_or(CLOSED, AcqRel))
    }

    #[inline]
    pub fn load(&self) -> Option<u64> {
        if_open(self.0.load(Acquire))
    }

    #[inline]
    pub fn add(&self, count: u64) -> Option<u64> {
        if_open(self.0.fetch_add(count, AcqRel))
    }

    #[inline]
    pub fn store(&self, index: u64) -> Option<u64> {
        let replace = |word| if_open(word).map(|_| index);
        self.0.fetch_update(AcqRel, Acquire, replace).ok()
    }

    #[inline]
    pub fn compare_and_swap(&self, expected: u64, index: u64) -> Option<u64> {
        let (Ok(found) | Err(found)) = self.0.compare_exchange(expected, index, AcqRel, Acquire);
        if_open(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_can_be_reserved_once_it_is_closed() {
        let shadow = ShadowIndex::default();
        assert_eq!(shadow.add(3), Some(0));
        assert_eq!(shadow.compare_and_swap(2, 9), Some(3));
        assert_eq!(shadow.store(5), Some(3));
        assert_eq!(shadow.close(), Some(5));

        assert_eq!(shadow.store(6), None);
        assert_eq!(shadow.compare_and_swap(5, 6), None);
        assert_eq!(shadow.add(1), None);
        assert_eq!(shadow.load(), None);
        assert_eq!(shadow.close(), None);
    }
}
