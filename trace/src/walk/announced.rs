//! Dispatches that a thread has announced, and has yet to record with their arguments.

use std::collections::VecDeque;

use hsatap_format::record::{Dispatch, Record};

/// The most that are kept. One doorbell is for no more packets than its queue holds.
const LIMIT: usize = 1 << 17;

#[derive(Default)]
pub(super) struct Announced {
    /// The ticks and the fixed words of each, the oldest first.
    waiting: VecDeque<(u64, [u64; Dispatch::WORDS])>,
}

impl Announced {
    pub fn add(&mut self, record: Record) {
        if let Some(words) = record.body.first_chunk()
            && self.waiting.len() < LIMIT
        {
            self.waiting.push_back((record.time, *words));
        }
    }

    /// The whole record of the dispatch with this key has come. They come nearly in the same order.
    #[inline]
    pub fn remove(&mut self, key: u64) {
        /// Between them can only be those of other queues, which the thread served on its way.
        const SEARCH_LIMIT: usize = 1024;

        let mut oldest = self.waiting.iter().take(SEARCH_LIMIT);
        if let Some(place) = oldest.position(|(_, words)| words[0] == key) {
            self.waiting.remove(place);
        }
    }

    /// Takes out those whose whole records never came.
    pub fn take(&mut self) -> VecDeque<(u64, [u64; Dispatch::WORDS])> {
        std::mem::take(&mut self.waiting)
    }
}
