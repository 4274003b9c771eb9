//! The program's signals whose timestamps are yet to be read.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

const GROUPS: usize = 4096;
const WAYS: usize = 8;

/// A set of handles of a fixed size, which takes no lock.
pub struct Borrowed(Box<[AtomicU64]>);

impl Default for Borrowed {
    fn default() -> Self {
        // SAFETY: zeroes are valid atomics. Zeroed pages take no memory until they are used.
        Self(unsafe {
            let zeroes = Box::into_raw(vec![0u64; GROUPS * WAYS].into_boxed_slice());
            Box::from_raw(zeroes as *mut [AtomicU64])
        })
    }
}

impl Borrowed {
    /// The runtime hands out signals 128 bytes apart.
    fn group(&self, handle: u64) -> &[AtomicU64] {
        self.0
            .get((handle >> 7) as usize % GROUPS * WAYS..)
            .and_then(|rest| rest.get(..WAYS))
            .unwrap_or_default()
    }

    pub fn contains(&self, handle: u64) -> bool {
        handle != 0
            && self
                .group(handle)
                .iter()
                .any(|way| way.load(Acquire) == handle)
    }

    /// Fails if the signal is already borrowed, or there is no room.
    pub fn insert(&self, handle: u64) -> bool {
        !self.contains(handle)
            && self
                .group(handle)
                .iter()
                .any(|way| way.compare_exchange(0, handle, AcqRel, Acquire).is_ok())
    }

    pub fn remove(&self, handle: u64) {
        if let Some(way) = self
            .group(handle)
            .iter()
            .find(|way| way.load(Acquire) == handle)
        {
            way.store(0, Release);
        }
    }
}
