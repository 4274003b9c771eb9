//! A queue's stock of the tracer's own signals. It grows only when more kernels are in flight than
//! ever before.

use crate::api::hsa::{OwnSignal, Runtime};
use crate::os::ErrnoGuard;

/// Signals are made this many at a time.
const BATCH: usize = 64;

#[derive(Default)]
pub struct SignalPool {
    free: Vec<OwnSignal>,
    /// Those whose kernels have ended, but whose values have not dropped yet. rocprofiler-sdk raises
    /// a packet's signal by one, and takes that off again only when it has read the times itself.
    still_held: Vec<OwnSignal>,
}

impl SignalPool {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.free.is_empty()
    }

    #[inline]
    pub fn take(&mut self) -> Option<OwnSignal> {
        self.free.pop()
    }

    #[inline]
    pub fn give_back(&mut self, signal: OwnSignal) {
        if signal.is_complete() {
            signal.rearm();
            self.free.push(signal);
        } else {
            self.still_held.push(signal);
        }
    }

    fn reclaim(&mut self) {
        for signal in self
            .still_held
            .extract_if(.., |signal| signal.is_complete())
        {
            signal.rearm();
            self.free.push(signal);
        }
    }

    /// Makes more signals if few are left, and room for `in_use` others to come back. Returns how
    /// many are free.
    pub fn restock(&mut self, runtime: Runtime, in_use: usize) -> usize {
        self.reclaim();
        // With only a few in hand, every few launches would come back here and miss the cache.
        if self.free.len() < BATCH / 4 {
            let _errno = ErrnoGuard::new();
            self.free
                .extend((0..BATCH).map_while(|_| OwnSignal::create(runtime)));
            self.free.reserve(in_use + self.still_held.len());
        }
        self.free.len()
    }

    /// Those that someone else may still write to are leaked.
    pub fn destroy(mut self) {
        self.reclaim();
        for signal in self.free {
            signal.destroy();
        }
    }
}
