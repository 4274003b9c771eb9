//! Follows which streams exist, so that one with an old handle gets a new number.

use rustc_hash::FxHashMap;

use crate::call::Call;
use crate::launch::Origin;
use crate::process::Process;
use crate::streams::StreamKey;

/// A stream, as a thread of the walk names it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Use {
    key: StreamKey,
    thread: usize,
}

#[derive(Default)]
pub(super) struct StreamLives {
    /// The streams that have had work and still exist, each with the thread that first used it.
    live: FxHashMap<StreamKey, usize>,
    /// It spares most launches the look-up.
    latest: Option<Use>,
    /// How many streams have had work.
    pub count: u64,
}

impl StreamLives {
    /// Numbers the stream of some work on a GPU, if this is its first.
    #[inline]
    pub fn add_work(
        &mut self,
        process: &Process,
        origin: &Origin,
        gpu: Option<u32>,
        thread: usize,
    ) {
        let Some(key) = origin.stream_key(process, gpu) else {
            return;
        };
        if self.latest == Some(Use { key, thread }) {
            return;
        }
        self.latest = Some(Use { key, thread });

        let is_known = match self.live.get(&key) {
            // Linux gives the ID of a thread that has ended to a later one.
            Some(first_user) if matches!(key, StreamKey::PerThread { .. }) => *first_user == thread,
            known => known.is_some(),
        };
        if !is_known {
            self.live.insert(key, thread);
            self.count += 1;
            process.streams.insert(key, origin.submitted, self.count);
        }
    }

    /// Follows a call that has created or destroyed a stream. Either one ends the life of an earlier
    /// stream with that handle, and a pause may have hidden the other.
    pub fn forget_handle(&mut self, call: &Call) {
        if let Some(handle) = call.arg(&["stream"]).as_u64() {
            self.live.remove(&StreamKey::Created { handle });
            self.latest = None;
        }
    }
}
