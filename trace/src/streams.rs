//! The numbers of a process's streams, as far as walks have met them.
//!
//! A handle is no identity: HIP reuses it, and each GPU and each thread has a default stream with
//! the same one. Like cluster sizes, the numbers are kept here because `Origin` can get no new field.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

const NULL_HANDLE: u64 = 0;
/// `hipStreamLegacy`, which is another name for the null stream.
const LEGACY_HANDLE: u64 = 1;
/// `hipStreamPerThread`.
const PER_THREAD_HANDLE: u64 = 2;

/// What tells a stream from the others that exist at the same time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum StreamKey {
    Null { gpu: u32 },
    PerThread { gpu: u32, tid: u32 },
    Created { handle: u64 },
}

impl StreamKey {
    /// It is `None` for a default stream whose GPU is unknown. Other tools number streams from 1, so
    /// only 0 is special in an imported trace.
    #[inline]
    pub fn new(handle: u64, gpu: Option<u32>, tid: u32, is_imported: bool) -> Option<Self> {
        Some(match handle {
            NULL_HANDLE => Self::Null { gpu: gpu? },
            LEGACY_HANDLE if !is_imported => Self::Null { gpu: gpu? },
            PER_THREAD_HANDLE if !is_imported => Self::PerThread { gpu: gpu?, tid },
            _ => Self::Created { handle },
        })
    }
}

/// A stream, from its creation to its destruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Stream {
    /// Its number in the process, from 1, in the order in which streams first had work.
    pub id: u64,
    /// Whether it is a GPU's null stream, which waits for the others and holds them up.
    pub is_null: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FirstUse {
    key: StreamKey,
    time: u64,
}

#[derive(Default)]
pub(crate) struct Streams {
    ids: Mutex<BTreeMap<FirstUse, u64>>,
}

impl Streams {
    /// From `time` on, the key means the stream with this number.
    pub fn insert(&self, key: StreamKey, time: u64, id: u64) {
        self.ids().insert(FirstUse { key, time }, id);
    }

    /// The stream that a key meant at some time.
    pub fn get(&self, key: StreamKey, time: u64) -> Option<Stream> {
        let ids = self.ids();
        let earlier = FirstUse { key, time: 0 }..=FirstUse { key, time };
        let (_first_use, &id) = ids.range(earlier).next_back()?;
        let is_null = matches!(key, StreamKey::Null { .. });
        Some(Stream { id, is_null })
    }

    fn ids(&self) -> MutexGuard<'_, BTreeMap<FirstUse, u64>> {
        // No change to the map has two steps, so a panic cannot leave one half made.
        self.ids.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
