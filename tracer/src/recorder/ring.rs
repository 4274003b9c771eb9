//! Rings of chunks. Each belongs to one thread at a time.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{array, io};

use hsatap_format::files::RING_START;
use hsatap_format::record::{self, CHUNK_WORDS, ChunkStart, RING_CHUNKS, Records};
use hsatap_format::state::Counter;

use super::Recorder;
use super::handoff::Handoff;
use crate::os::sync::lock;
use crate::os::{self, Mapping, valgrind};

pub type Chunk = [AtomicU64; CHUNK_WORDS];

pub struct Ring {
    pub number: u32,
    pub handoff: Handoff<{ RING_CHUNKS as u64 }>,
    mapping: Mapping,
    /// Whether a thread has it.
    is_taken: AtomicBool,
    /// Whether all its pages are resident.
    is_prefaulted: AtomicBool,
    /// For each place, how many records its chunk has if that could not be written to a segment.
    /// A reader still finds them here, so they are not lost until the place is used again.
    unsaved: [AtomicU64; RING_CHUNKS],
}

impl Ring {
    /// The place that holds the chunk with this sequence number.
    pub fn chunk(&self, sequence: u64) -> &Chunk {
        let (places, _) = self.mapping.words()[RING_START / 8..].as_chunks();
        &places[sequence as usize % RING_CHUNKS]
    }

    /// The count of unsaved records in the place of this chunk. The hand-off orders its uses.
    pub fn unsaved(&self, sequence: u64) -> &AtomicU64 {
        &self.unsaved[sequence as usize % RING_CHUNKS]
    }

    /// Copies a chunk that its writer has handed over.
    pub fn copy_sealed(&self, sequence: u64, words: &mut Vec<u64>) {
        copy_words(self.chunk(sequence), words);
    }

    /// Copies the whole records of a chunk from one that starts at this word. Its writer may still be
    /// adding to it.
    pub fn copy_committed(&self, sequence: u64, start: usize, words: &mut Vec<u64>) {
        let rest = self.chunk(sequence).get(start..).unwrap_or_default();
        copy_words(&rest[..committed_len(rest)], words);
    }

    /// Whether the writer has started this chunk. Until then its place holds one of the lap before.
    pub fn has_started(&self, sequence: u64) -> bool {
        let chunk = self.chunk(sequence);
        // The header is read first, because it is stored last.
        let words: [u64; ChunkStart::RECORD_WORDS] = array::from_fn(|at| chunk[at].load(Acquire));
        let (intact, _) = record::verified(&words);
        let first = Records(intact).next();
        let start = first.and_then(|first| ChunkStart::from_words(first.body));
        start.is_some_and(|start| start.sequence == sequence)
    }

    /// A number that grows as records are written. It is a hint: the writer does not pause for it.
    pub fn progress(&self) -> u64 {
        let sequence = self.handoff.ready().end;
        let in_current_chunk = if self.is_taken.load(Acquire) {
            committed_len(self.chunk(sequence))
        } else {
            0
        };
        sequence * CHUNK_WORDS as u64 + in_current_chunk as u64
    }

    pub fn is_prefaulted(&self) -> bool {
        self.is_prefaulted.load(Relaxed)
    }

    /// Spares a busy thread the page faults of its first lap.
    pub fn prefault_if_taken(&self) {
        if self.is_taken.load(Acquire) && !self.is_prefaulted.swap(true, Relaxed) {
            os::prefault(self.mapping.words());
        }
    }

    pub fn release_pages_if_free(&self) {
        if !self.is_taken.load(Acquire) {
            self.is_prefaulted.store(false, Relaxed);
            self.mapping.release_pages();
        }
    }

    /// Lets another thread have it.
    pub fn give_back(&self) {
        self.is_taken.store(false, Release);
    }
}

fn copy_words(from: &[AtomicU64], to: &mut Vec<u64>) {
    os::copy_words(from, to);
    valgrind::mark_defined(to);
}

/// How many words the whole records at the start of a chunk take.
fn committed_len(chunk: &[AtomicU64]) -> usize {
    let mut len = 0;
    while let Some(header) = chunk.get(len) {
        let record_len = (header.load(Acquire) >> 16) as u16;
        if record_len == 0 {
            break;
        }
        len += usize::from(record_len);
    }
    len.min(chunk.len())
}

#[derive(Default)]
pub struct Rings(Mutex<Vec<&'static Ring>>);

impl Rings {
    pub fn all(&self) -> Vec<&'static Ring> {
        lock(&self.0).clone()
    }

    /// A ring that an ended thread gave back, or a new one.
    pub fn take(&self, recorder: &Recorder) -> io::Result<&'static Ring> {
        let mut all = lock(&self.0);
        if let Some(ring) = all.iter().find(|ring| !ring.is_taken.load(Acquire)) {
            ring.is_taken.store(true, Release);
            return Ok(ring);
        }

        let number = all.len() as u32;
        let ring = Box::leak(Box::new(Ring {
            number,
            handoff: Handoff::default(),
            mapping: recorder.storage.map_ring(number)?,
            is_taken: AtomicBool::new(true),
            is_prefaulted: AtomicBool::new(false),
            unsaved: Default::default(),
        }));
        all.push(ring);
        recorder.state.set(Counter::Rings, all.len() as u64);
        Ok(ring)
    }
}
