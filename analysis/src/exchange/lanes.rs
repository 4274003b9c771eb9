//! Spreads slices that overlap over lanes, so that none hides another.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Past this many lanes on one track, slices share the last.
const LIMIT: usize = 32;

/// For each track, where each of its lanes is taken until.
pub struct Lanes<K>(FxHashMap<K, Vec<u64>>);

impl<K> Default for Lanes<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Eq> Lanes<K> {
    /// The first lane of a track that is free from `start` on.
    pub fn place(&mut self, track: K, start: u64, end: u64) -> usize {
        let ends = self.0.entry(track).or_default();
        let lane = ends
            .iter()
            .position(|taken| *taken <= start)
            .unwrap_or(ends.len().min(LIMIT - 1));
        ends.resize(ends.len().max(lane + 1), 0);
        ends[lane] = end;
        lane
    }
}

/// The name of the track of some work on a GPU.
pub fn gpu_track(
    process: &hsatap_trace::process::Process,
    gpu: Option<u32>,
    stream: Option<u64>,
    queue: Option<u32>,
) -> String {
    let kind = if process.virtual_driver.is_some() {
        "virtual GPU"
    } else {
        "GPU"
    };
    let place = match (stream, queue) {
        (Some(0), _) => "null stream".into(),
        (Some(stream), _) => format!("stream {stream:#x}"),
        (None, queue) => format!("queue {}", queue.unwrap_or(0)),
    };
    let gpu = gpu.map(|gpu| format!(" {gpu}")).unwrap_or_default();
    if queue.is_some() {
        format!("{kind}{gpu}, {place}")
    } else {
        format!("{kind}{gpu}, copies")
    }
}
