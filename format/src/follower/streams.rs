//! The streams that have had work and still exist, so that they keep their numbers.

use rustc_hash::FxHashMap;

use crate::checkpoint::StreamUse;

/// `hipStreamLegacy`. It and 0 are both the null stream.
const LEGACY: u64 = 1;
/// `hipStreamPerThread`.
pub const PER_THREAD: u64 = 2;
/// The most streams that are followed. Only those that were destroyed unseen come near it.
const LIMIT: usize = 1 << 14;
/// The most ways to a null stream that are followed. HIP can give one a new queue again and again.
const NULL_LIMIT: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// Only the reader knows which queues and agents are of one GPU.
    Null {
        queue: u32,
        agents: Vec<u64>,
    },
    PerThread {
        thread: u32,
    },
    Created {
        handle: u64,
    },
}

impl Key {
    fn of(first: &StreamUse) -> Self {
        match first.stream {
            ..=LEGACY => Self::Null {
                queue: first.queue,
                agents: first.agents.clone(),
            },
            PER_THREAD => Self::PerThread {
                thread: first.thread,
            },
            handle => Self::Created { handle },
        }
    }
}

#[derive(Default)]
pub struct Streams {
    live: FxHashMap<Key, StreamUse>,
    null_count: usize,
    /// How many have had work, apart from null streams.
    pub count: u64,
}

impl Streams {
    pub fn add_work(&mut self, work: StreamUse) {
        if self.live.contains_key(&Key::of(&work)) {
            return;
        }
        let earlier = self.count;
        self.count += u64::from(work.stream > LEGACY);
        self.keep(StreamUse { earlier, ..work });
    }

    pub fn keep(&mut self, first: StreamUse) {
        let is_null = first.stream <= LEGACY;
        if self.live.len() < LIMIT && (!is_null || self.null_count < NULL_LIMIT) {
            self.null_count += usize::from(is_null);
            self.live.insert(Key::of(&first), first);
        }
    }

    pub fn forget_handle(&mut self, handle: u64) {
        self.live.remove(&Key::Created { handle });
    }

    pub fn forget_thread(&mut self, thread: u32) {
        self.live.remove(&Key::PerThread { thread });
    }

    pub fn to_kept(&self) -> Vec<StreamUse> {
        let mut all = Vec::from_iter(self.live.values().cloned());
        all.sort_by_key(|first| first.ticks);
        all
    }
}
