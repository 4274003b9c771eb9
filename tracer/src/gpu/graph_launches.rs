//! Whether any thread is launching a graph.
//!
//! A reader tells a graph's nodes by the order of their dispatches, which may be on several queues.
//! So during a launch, no doorbell leaves its packets for another thread to record later.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A child of `fork` may inherit too high a count, which only costs time.
static COUNT: AtomicU32 = AtomicU32::new(0);

/// It lives as long as a launch's call.
pub struct GraphLaunch(());

impl GraphLaunch {
    #[inline]
    pub fn begin() -> Self {
        COUNT.fetch_add(1, Relaxed);
        Self(())
    }

    pub(super) fn is_any_open() -> bool {
        COUNT.load(Relaxed) != 0
    }
}

impl Drop for GraphLaunch {
    #[inline]
    fn drop(&mut self) {
        COUNT.fetch_sub(1, Relaxed);
    }
}
