//! What a process's folder holds, and where the part that is read begins.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hsatap_format::checkpoint::{Checkpoint, NO_RING};
use hsatap_format::record::Records;
use hsatap_format::state::Counter;

use super::chunks::{Chunk, Chunks, Loader};
use super::liveness::Liveness;
use super::state_file::Counters;

/// How many checkpoints before a window its reading may begin, to have all that led to the work
/// that runs in it. What is still unfinished there is known from the checkpoint alone.
const STEPS_BACK: usize = 4;

/// How many bytes of a process's names, and of all its segments, have been read or written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub names: u64,
    pub events: u64,
}

/// What a folder holds besides its names.
#[derive(Default)]
pub struct Stored {
    pub path: PathBuf,
    pub liveness: Liveness,
    /// Whether the process is known to run.
    pub alive: bool,
    pub sealed: bool,
    pub(super) counters: Counters,
    pub chunks: Chunks,
    /// In the order of time. They are loaded as chunks are.
    pub checkpoints: Vec<Chunk>,
    /// The checkpoint at which its events begin, unless they begin with the process.
    pub cut: Option<Checkpoint>,
    /// How far its files were read.
    pub reached: Position,
    /// What is wrong with its files.
    pub damage: Vec<String>,
}

impl Stored {
    /// Files an entry that was read. A chunk replaces one with its key that was read earlier, when
    /// it may not have been full.
    pub(super) fn add(&mut self, chunk: Chunk) {
        if chunk.ring == NO_RING {
            self.checkpoints.push(chunk);
        } else {
            self.chunks.insert(chunk.key(), chunk);
        }
    }

    /// Leaves out all that comes before a checkpoint.
    pub(crate) fn begin_at(&mut self, checkpoint: Checkpoint) {
        let firsts = checkpoint.rings.iter().map(|cut| (cut.ring, cut.sequence));
        let firsts = BTreeMap::from_iter(firsts);
        self.chunks
            .retain(|(ring, sequence), _| firsts.get(ring).is_none_or(|first| sequence >= first));
        self.checkpoints
            .retain(|later| later.ticks >= checkpoint.ticks);
        self.cut = Some(checkpoint);
    }

    /// Begins at the first checkpoint, since the events before it are gone.
    pub(super) fn begin_at_first(&mut self) {
        let mut loader = Loader::default();
        let mut all = self.checkpoints.iter();
        if let Some(first) = all.find_map(|held| loader.load_checkpoint(held)) {
            self.begin_at(first);
        }
    }

    /// The last checkpoint that is not later than some ticks.
    pub(crate) fn checkpoint_before(&self, ticks: u64) -> Option<Checkpoint> {
        let mut loader = Loader::default();
        let mut earlier = self
            .checkpoints
            .iter()
            .rev()
            .filter(|held| held.ticks <= ticks);
        earlier.find_map(|held| loader.load_checkpoint(held))
    }

    /// Leaves out what a reader of the time from these ticks on does not need.
    pub(crate) fn begin_before(&mut self, ticks: u64) {
        let Some(latest) = self.checkpoint_before(ticks) else {
            return;
        };
        // The call of a graph's launch has to be seen from its start.
        let calls = latest.work.iter().map(|work| work.entered);
        let oldest = calls.filter(|entered| *entered > 0).min();

        let count = self
            .checkpoints
            .partition_point(|held| held.ticks < latest.ticks);
        let furthest = count
            .checked_sub(STEPS_BACK)
            .map(|place| self.checkpoints[place].ticks);
        let chosen = match oldest {
            Some(oldest) => self.checkpoint_before(oldest.max(furthest.unwrap_or(0))),
            None => Some(latest),
        };
        if let Some(chosen) = chosen {
            self.begin_at(chosen);
        }
    }

    /// The sequence number of a ring's first chunk that is wanted.
    fn first_sequence(&self, ring: u32) -> u64 {
        let cut = self.cut.as_ref().and_then(|cut| cut.cut_of(ring));
        cut.map_or(0, |cut| cut.sequence)
    }

    /// A counter, or 0 if it is lost.
    pub fn counter(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].unwrap_or(0)
    }

    /// All the counters, by their numbers.
    pub fn counters(&self) -> Vec<u64> {
        self.counters.map(|counter| counter.unwrap_or(0)).into()
    }

    /// How many chunks are missing before the last that each ring has.
    pub fn missing_chunks(&self) -> u64 {
        // The keys are in order, so each ring is left with its highest sequence number.
        let last_of_ring: BTreeMap<u32, u64> = self.chunks.keys().copied().collect();
        let mut expected: u64 = 0;
        for (ring, last) in last_of_ring {
            let count = last
                .saturating_add(1)
                .saturating_sub(self.first_sequence(ring));
            expected = expected.saturating_add(count);
        }
        expected.saturating_sub(self.chunks.len() as u64)
    }

    /// The ticks of its last record. Only the last chunk of each ring is read.
    pub(crate) fn last_ticks(&self) -> Option<u64> {
        // The chunks are in order, so each ring is left with its last.
        let last_of_ring =
            BTreeMap::from_iter(self.chunks.values().map(|chunk| (chunk.ring, chunk)));
        let mut loader = Loader::default();
        let mut words = Vec::new();
        let mut last = None;
        for chunk in last_of_ring.values() {
            last = last.max(Some(chunk.ticks));
            if loader.load(chunk, &mut words).is_some() {
                last = last.max(Records(&words).map(|record| record.time).max());
            }
        }
        last
    }

    /// The ticks within which missing chunks lie. Each hole includes the chunk before it, whose end
    /// is not known without reading it, and one at the start of a ring begins at 0.
    pub(crate) fn holes(&self) -> Vec<std::ops::Range<u64>> {
        let mut holes = Vec::from_iter(self.cut.as_ref().map(|cut| 0..cut.ticks));
        let mut previous: Option<&Chunk> = None;
        for chunk in self.chunks.values() {
            let before = previous.filter(|before| before.ring == chunk.ring);
            let expected = match before {
                Some(before) => before.start.sequence.wrapping_add(1),
                None => self.first_sequence(chunk.ring),
            };
            if chunk.start.sequence != expected {
                holes.push(before.map_or(0, |before| before.ticks)..chunk.ticks);
            }
            previous = Some(chunk);
        }
        holes
    }
}
