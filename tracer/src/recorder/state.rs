//! The mapped state file: counters, the words that `hsatap ctl` uses, and the signs of life.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hsatap_format::state::{COUNTERS, Counter, Gauge, Owner, pack, unpack};
use hsatap_format::state::{LIFE_OFFSET, OWNER_OFFSET, REPLY_OFFSET, REQUEST_OFFSET, WAKE_OFFSET};

use super::storage::write_header;
use crate::os::{Mapping, clock};

pub struct State(Mapping);

fn value_in(word: u64) -> u64 {
    unpack(word).unwrap_or(0)
}

impl State {
    pub fn new(mut mapping: Mapping, owner: &Owner) -> Self {
        let owner_bytes = owner.to_words().map(u64::to_le_bytes);
        let owner_bytes = owner_bytes.as_flattened();
        mapping.bytes_mut()[OWNER_OFFSET..][..owner_bytes.len()].copy_from_slice(owner_bytes);
        write_header(&mut mapping);

        let state = Self(mapping);
        state.set_gauge(Gauge::InMemory, (owner.memory_token != 0).into());
        state.beat();
        state
    }

    fn word_at(&self, offset: usize) -> &AtomicU64 {
        &self.0.words()[offset / 8]
    }

    fn counter(&self, counter: Counter) -> &AtomicU64 {
        self.word_at(Counter::offset(counter as usize))
    }

    pub fn get(&self, counter: Counter) -> u64 {
        value_in(self.counter(counter).load(Acquire))
    }

    pub fn set(&self, counter: Counter, value: u64) {
        self.counter(counter).store(pack(value), Release);
    }

    /// Adds to a counter, and returns what it was.
    pub fn add(&self, counter: Counter, amount: u64) -> u64 {
        let add = |word| Some(pack(value_in(word) + amount));
        let (Ok(before) | Err(before)) = self.counter(counter).fetch_update(AcqRel, Acquire, add);
        value_in(before)
    }

    /// Every counter, by its number.
    pub fn counters(&self) -> Vec<u64> {
        let words = (0..COUNTERS).map(|number| self.word_at(Counter::offset(number)));
        words.map(|word| value_in(word.load(Acquire))).collect()
    }

    pub fn set_gauge(&self, gauge: Gauge, value: u64) {
        self.word_at(gauge.offset()).store(pack(value), Release);
    }

    /// Shows a reader on another host that the process runs.
    pub fn beat(&self) {
        self.set_gauge(Gauge::Heartbeat, clock::wall_time() / 1_000_000_000);
    }

    /// The futex on which the drain thread sleeps.
    pub fn wake_word(&self) -> &AtomicU32 {
        &self.0.half_words()[WAKE_OFFSET / 4]
    }

    pub fn request_word(&self) -> &AtomicU32 {
        &self.0.half_words()[REQUEST_OFFSET / 4]
    }

    pub fn reply_word(&self) -> &AtomicU32 {
        &self.0.half_words()[REPLY_OFFSET / 4]
    }

    /// The word that the kernel marks when the process ends.
    pub fn life_word(&self) -> &AtomicU32 {
        &self.0.half_words()[LIFE_OFFSET / 4]
    }

    /// A copy of the whole file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for word in &self.0.words()[..WAKE_OFFSET / 8] {
            bytes.extend(word.load(Acquire).to_le_bytes());
        }
        for word in &self.0.half_words()[WAKE_OFFSET / 4..] {
            bytes.extend(word.load(Acquire).to_le_bytes());
        }
        bytes
    }

    /// A child of `fork` must not hold its parent's lock, and so keep it looking alive.
    pub fn detach_in_child(&self) {
        self.0.detach_from_file();
    }
}
