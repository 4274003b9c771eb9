//! The program's signals whose timestamps are yet to be read. The next use of such a signal would
//! overwrite them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::api::hsa::Signal;
use crate::os::Mapping;

const GROUPS: usize = 4096;
const GROUP_LEN: usize = 8;
/// The runtime hands out signals this far apart.
const SIGNAL_SPACING: u64 = 128;

/// A set of handles of a fixed size, which takes no lock. It is mapped, so that its pages take no
/// memory until they are used. If that fails, nothing can be borrowed.
pub struct BorrowedSignals(Option<Mapping>);

impl Default for BorrowedSignals {
    fn default() -> Self {
        Self(Mapping::private(GROUPS * GROUP_LEN * 8).ok())
    }
}

impl BorrowedSignals {
    /// The places that a handle can be in.
    fn group(&self, handle: u64) -> &[AtomicU64] {
        let start = (handle / SIGNAL_SPACING) as usize % GROUPS * GROUP_LEN;
        let places = self.0.as_ref().map(Mapping::words).unwrap_or_default();
        places.get(start..start + GROUP_LEN).unwrap_or_default()
    }

    fn place_of(&self, handle: u64) -> Option<&AtomicU64> {
        self.group(handle)
            .iter()
            .find(|place| place.load(Acquire) == handle)
    }

    #[inline]
    pub fn contains(&self, handle: u64) -> bool {
        handle != 0 && self.place_of(handle).is_some()
    }

    /// Fails if the handle is already there, or there is no room.
    fn insert(&self, handle: u64) -> bool {
        let claim = |place: &AtomicU64| place.compare_exchange(0, handle, AcqRel, Acquire).is_ok();
        !self.contains(handle) && self.group(handle).iter().any(claim)
    }

    pub fn remove(&self, handle: u64) {
        if let Some(place) = self.place_of(handle) {
            place.store(0, Release);
        }
    }

    /// Borrows a signal that is about to be given to one piece of work.
    ///
    /// Most go from 1 to 0, and rocprofiler-sdk's from 0 to -1. Any other value is a count of
    /// several pieces, whose times would overwrite each other.
    pub fn borrow(&self, signal: Signal) -> Option<Borrowed> {
        let first_value = signal.value();
        if !matches!(first_value, 0 | 1) || !self.insert(signal.handle()) {
            return None;
        }
        Some(Borrowed {
            signal,
            first_value,
            old_end_tick: signal.end_tick(),
        })
    }
}

/// A signal of the program's, and what it held before the work.
#[derive(Clone, Copy)]
pub struct Borrowed {
    pub signal: Signal,
    first_value: i64,
    old_end_tick: u64,
}

impl Borrowed {
    #[inline]
    pub fn has_new_ticks(&self) -> bool {
        self.signal.end_tick() != self.old_end_tick
    }

    /// The program may raise the value again at any time, but a new end tick stays.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.signal.value() < self.first_value || self.has_new_ticks()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_is_borrowed_once_and_a_full_group_takes_no_more() {
        let set = BorrowedSignals::default();
        let handle = |number: usize| SIGNAL_SPACING * (1 + number * GROUPS) as u64;
        for number in 0..GROUP_LEN {
            assert!(set.insert(handle(number)));
            assert!(!set.insert(handle(number)));
        }
        assert!(!set.insert(handle(GROUP_LEN)));

        set.remove(handle(3));
        assert!(!set.contains(handle(3)));
        assert!(set.insert(handle(GROUP_LEN)));
        assert!(!set.contains(0));
    }
}
