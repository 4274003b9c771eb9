//! A place in one thread's records.

use std::collections::BTreeMap;

use hsatap_format::ops::OP_LIMIT;
use hsatap_format::record::{CHUNK, ChunkStart, EXIT, Records};

use super::prefetch::Prefetcher;
use crate::store::{Chunk, Stored};

/// A chunk that a cursor has not come to yet.
struct LaterChunk<'t> {
    chunk: &'t Chunk,
    /// Whether the chunk before it in its ring is missing.
    follows_gap: bool,
    /// How many of its words come before the checkpoint at which the walk begins, if it was cut.
    cut: Option<usize>,
}

/// The chunk that a cursor has moved to.
pub(super) struct LoadedChunk<'t> {
    pub chunk: &'t Chunk,
    /// Whether its records could be decoded. If not, it counts as having none.
    pub is_intact: bool,
    /// Whether the cursor has begun in its middle, so that its first record is out of date.
    pub is_cut: bool,
}

pub(super) struct Cursor<'t> {
    /// The chunks to come, last first.
    later: Vec<LaterChunk<'t>>,
    /// The records of the current chunk.
    words: Vec<u64>,
    /// How many of those words have been read.
    position: usize,
}

impl<'t> Cursor<'t> {
    /// One for each thread, by its number.
    pub fn all(stored: &'t Stored) -> BTreeMap<u32, Self> {
        let mut chunks_of: BTreeMap<u32, Vec<&Chunk>> = BTreeMap::new();
        for chunk in stored.chunks.values() {
            chunks_of.entry(chunk.start.thread).or_default().push(chunk);
        }
        chunks_of
            .into_iter()
            .map(|(thread, chunks)| (thread, Self::new(stored, chunks)))
            .collect()
    }

    fn new(stored: &Stored, mut chunks: Vec<&'t Chunk>) -> Self {
        // A thread can move from one ring to another, so sequence numbers do not give the order.
        chunks.sort_by_key(|chunk| (chunk.start.last_call, chunk.ticks));

        let mut later = Vec::new();
        for chunk in chunks.into_iter().rev() {
            let follows_gap = match chunk.start.sequence.checked_sub(1) {
                Some(previous) => !stored.chunks.contains_key(&(chunk.ring, previous)),
                None => false,
            };
            let in_ring = stored.cut.as_ref().and_then(|cut| cut.cut_of(chunk.ring));
            let in_chunk = in_ring.filter(|cut| cut.sequence == chunk.start.sequence);
            later.push(LaterChunk {
                chunk,
                follows_gap: follows_gap && in_chunk.is_none(),
                cut: in_chunk
                    .and_then(|cut| (cut.words as usize).checked_sub(ChunkStart::RECORD_WORDS)),
            });
        }
        Self {
            later,
            words: Vec::new(),
            position: 0,
        }
    }

    /// The records of the current chunk that have not been read.
    #[inline]
    pub fn unread(&self) -> Records<'_> {
        Records(&self.words[self.position..])
    }

    /// Moves on within the current chunk, so that this many of its words are left.
    #[inline]
    pub fn leave_unread(&mut self, words: usize) {
        self.position = self.words.len() - words;
    }

    /// The ticks of the next record, or else of the start of the next chunk.
    #[inline]
    pub fn next_ticks(&self) -> Option<u64> {
        match ticks_of_first(&self.unread()) {
            Some(ticks) => Some(ticks),
            None => Some(self.later.last()?.chunk.ticks),
        }
    }

    /// Moves to the next chunk.
    pub fn advance(&mut self, prefetcher: &mut Prefetcher) -> Option<LoadedChunk<'t>> {
        let LaterChunk { chunk, cut, .. } = self.later.pop()?;
        let is_intact = prefetcher.load(chunk, &mut self.words).is_some();
        if !is_intact {
            self.words.clear();
        }
        // A process can have thousands of threads with one short chunk each.
        if self.later.is_empty() {
            self.words.shrink_to_fit();
        }
        self.position = cut.unwrap_or(0).min(self.words.len());
        Some(LoadedChunk {
            chunk,
            is_intact,
            is_cut: cut.is_some(),
        })
    }

    /// Frees the records of a thread that has been read to its end.
    pub fn close(&mut self) {
        self.words = Vec::new();
        self.position = 0;
    }

    /// Looks ahead for the return of the open call that has `inner` others open in it, first in `rest`
    /// of the current chunk. Gives the return's ticks, and leaves its body in `body`.
    pub fn find_exit(
        &self,
        rest: Records,
        inner: u32,
        prefetcher: &mut Prefetcher,
        body: &mut Vec<u64>,
    ) -> Option<u64> {
        let mut search = ExitSearch { depth: inner, body };
        if let Some(ticks) = search.look_in(rest) {
            return Some(ticks);
        }

        // Past a gap, entries and returns no longer pair up.
        let later = self.later.iter().rev();
        let mut unbroken = later.take_while(|later| !later.follows_gap);
        let next_words = prefetcher.peek(unbroken.next()?.chunk)?;
        if let Some(ticks) = search.look_in(Records(next_words)) {
            return Some(ticks);
        }

        let mut words = Vec::new();
        for later in unbroken {
            prefetcher.load_early(later.chunk, &mut words)?;
            if let Some(ticks) = search.look_in(Records(&words)) {
                return Some(ticks);
            }
        }
        None
    }
}

/// The time of the first of some records, which is its second word.
#[inline(always)]
pub(super) fn ticks_of_first(records: &Records) -> Option<u64> {
    records.0.get(1).copied()
}

/// A search for a call's return, which can go on from one chunk to the next.
struct ExitSearch<'a> {
    /// How many calls are open inside the one whose return is wanted.
    depth: u32,
    body: &'a mut Vec<u64>,
}

impl ExitSearch<'_> {
    fn look_in(&mut self, records: Records) -> Option<u64> {
        for record in records {
            match record.op {
                ..OP_LIMIT => self.depth += 1,
                EXIT..CHUNK if self.depth > 0 => self.depth -= 1,
                EXIT..CHUNK => {
                    record.body.clone_into(self.body);
                    return Some(record.time);
                }
                _ => {}
            }
        }
        None
    }
}
