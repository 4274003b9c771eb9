//! How the chunks of a ring pass from the thread that fills them to the one that drains them.
//! `tests/protocols.rs` model-checks this file.

use std::ops::Range;
use std::time::Duration;

use crate::os::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::os::sync::{AtomicU32, AtomicU64, fence, wait, wake};

/// Counts chunks for a ring of `N`. Chunk `n` is in place `n % N`.
#[derive(Default)]
pub struct Handoff<const N: u64> {
    sealed: AtomicU64,
    drained: AtomicU64,
    writer_waits: AtomicU32,
}

impl<const N: u64> Handoff<N> {
    /// For the writer: the chunk that it may fill, unless the ring is full.
    pub fn next(&self) -> Option<u64> {
        let sealed = self.sealed.load(Relaxed);
        (sealed - self.drained.load(Acquire) < N).then_some(sealed)
    }

    /// For the writer: hands its chunk over. Returns how many now wait to be drained.
    pub fn seal(&self) -> u64 {
        let sealed = self.sealed.load(Relaxed) + 1;
        self.sealed.store(sealed, Release);
        sealed - self.drained.load(Relaxed)
    }

    /// For the writer: sleeps while the ring is full. Returns whether the time ran out.
    pub fn wait_for_room(&self, timeout: Duration) -> bool {
        // A store would do, but loom does not order one against the drain's swap.
        self.writer_waits.swap(1, Relaxed);
        fence(SeqCst);
        self.next().is_none() && wait(&self.writer_waits, 1, timeout)
    }

    /// For the drain: the chunks that it may read.
    pub fn ready(&self) -> Range<u64> {
        self.drained.load(Relaxed)..self.sealed.load(Acquire)
    }

    /// For the drain: gives back all chunks before `end`.
    pub fn release(&self, end: u64) {
        self.drained.store(end, Release);
        fence(SeqCst);
        if self.writer_waits.swap(0, Relaxed) == 1 {
            wake(&self.writer_waits);
        }
    }
}
