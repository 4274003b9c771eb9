//! The cluster sizes of a process's launches, as far as walks have met them.
//!
//! They are kept here, and not in each [`Launch`](crate::launch::Launch), because that struct's
//! fields are all public: a new one would break the code that builds it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

/// The launches of a queue have consecutive keys, so pages of them take three bytes for each.
const PAGE_LEN: u64 = 64;
/// What a page holds for a launch with no cluster.
const NO_CLUSTER: [u8; 3] = [0; 3];

type Page = Box<[[u8; 3]; PAGE_LEN as usize]>;

/// Cluster sizes by the key of the dispatch. It stays empty for a process that launches no cluster.
#[derive(Default)]
pub(crate) struct Clusters {
    pages: Mutex<FxHashMap<u64, Page>>,
}

impl Clusters {
    pub fn insert(&self, key: u64, cluster: [u8; 3]) {
        let mut pages = self.pages();
        let page = pages
            .entry(key / PAGE_LEN)
            .or_insert_with(|| Box::new([NO_CLUSTER; PAGE_LEN as usize]));
        page[(key % PAGE_LEN) as usize] = cluster;
    }

    pub fn get(&self, key: u64) -> Option<[u8; 3]> {
        let cluster = self.pages().get(&(key / PAGE_LEN))?[(key % PAGE_LEN) as usize];
        (cluster != NO_CLUSTER).then_some(cluster)
    }

    fn pages(&self) -> MutexGuard<'_, FxHashMap<u64, Page>> {
        // No change to the pages has two steps, so a panic cannot leave one half made.
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
