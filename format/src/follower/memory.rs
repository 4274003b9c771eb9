//! The live allocations.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::functions::Space;
use crate::checkpoint::{Coded, KeptAllocation, KeptCall};

/// The most allocations that are followed at once.
const LIMIT: usize = 1 << 18;
/// The place of `memory_handle` among the arguments of `hsa_amd_vmem_map`.
const MAPPED_HANDLE: usize = 3;

struct Live {
    kept: KeptAllocation,
    /// When its call returned.
    made: u64,
    /// The pool and the size of what HSA gave out.
    taken: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Allocations {
    live: FxHashMap<(Space, u64), Live>,
    /// How many the program itself has made.
    pub count: u64,
    pub are_some_lacking: bool,
    /// The bytes that HSA has given out of each pool.
    pub pools: BTreeMap<u64, u64>,
}

impl Allocations {
    pub fn allocate(&mut self, space: Space, call: &KeptCall) {
        let is_numbered =
            call.enters_runtime() && !matches!(space, Space::Locked | Space::Physical);
        if key_of(space, call) == 0 {
            return;
        }
        self.count += u64::from(is_numbered);

        let mut calls = Vec::new();
        if space == Space::HsaMapping
            && let Some(memory) = self.live.get(&(Space::Physical, call.word(MAPPED_HANDLE)))
        {
            calls.clone_from(&memory.kept.calls);
        }
        calls.push(Coded::new(call));
        let number = if is_numbered { self.count } else { 0 };
        self.keep(space, call, KeptAllocation { number, calls });
    }

    pub fn keep(&mut self, space: Space, call: &KeptCall, kept: KeptAllocation) {
        let key = (space, key_of(space, call));
        self.remove(key);
        if self.live.len() == LIMIT {
            self.are_some_lacking = true;
            return;
        }
        let is_from_pool = matches!(space, Space::Hsa | Space::Physical);
        let taken = is_from_pool.then(|| (call.word(0), call.word(1)));
        if let Some((pool, size)) = taken {
            let bytes = self.pools.entry(pool).or_default();
            *bytes = bytes.saturating_add(size);
        }
        let made = call.end;
        self.live.insert(key, Live { kept, made, taken });
    }

    /// What another thread has made at that address while the call ran is not what it frees.
    pub fn free(&mut self, space: Space, call: &KeptCall) {
        let key = (space, call.word(0));
        if self
            .live
            .get(&key)
            .is_some_and(|live| live.made <= call.start)
        {
            self.remove(key);
        }
    }

    /// Follows `hipDeviceReset`.
    pub fn reset(&mut self) {
        let own = self.live.iter().filter(|(_, live)| live.kept.number > 0);
        for key in Vec::from_iter(own.map(|(key, _)| *key)) {
            self.remove(key);
        }
    }

    fn remove(&mut self, key: (Space, u64)) {
        if let Some((pool, size)) = self.live.remove(&key).and_then(|live| live.taken)
            && let Some(bytes) = self.pools.get_mut(&pool)
        {
            *bytes = bytes.saturating_sub(size);
        }
    }

    pub fn to_kept(&self) -> Vec<KeptAllocation> {
        let mut all = Vec::from_iter(self.live.values());
        all.sort_by_key(|live| (live.made, live.kept.number));
        all.into_iter().map(|live| live.kept.clone()).collect()
    }
}

/// The address or the handle by which a later call will free what this one has made.
fn key_of(space: Space, call: &KeptCall) -> u64 {
    match space {
        Space::Hip | Space::Hsa | Space::Physical => call.output(),
        Space::HipMapping | Space::HsaMapping | Space::Locked => call.word(0),
    }
}
