//! A place in one thread's records.

use std::collections::BTreeMap;

use hsatap_format::ops::OP_LIMIT;
use hsatap_format::record::{CHUNK, EXIT, Record, Records};

use super::ahead::Ahead;
use crate::store::{Chunk, Stored};

/// A chunk, and whether none is missing between the thread's previous one and it.
type Link<'t> = (&'t Chunk, bool);

pub struct Cursor<'t> {
    /// The chunks to come, last first.
    chunks: Vec<Link<'t>>,
    pub words: Vec<u64>,
    pub at: usize,
}

impl<'t> Cursor<'t> {
    /// One for each thread, by its number.
    pub fn all(stored: &'t Stored) -> BTreeMap<u32, Self> {
        let mut threads: BTreeMap<u32, Vec<&Chunk>> = BTreeMap::new();
        stored
            .chunks
            .values()
            .for_each(|chunk| threads.entry(chunk.start.thread).or_default().push(chunk));
        let cursor = |mut chunks: Vec<&'t Chunk>| {
            chunks.sort_by_key(|chunk| (chunk.start.last_call, chunk.ticks));
            let follows = |chunk: &Chunk| {
                chunk
                    .start
                    .sequence
                    .checked_sub(1)
                    .is_none_or(|n| stored.chunks.contains_key(&(chunk.ring, n)))
            };
            Self {
                chunks: chunks
                    .into_iter()
                    .rev()
                    .map(|chunk| (chunk, follows(chunk)))
                    .collect(),
                words: Vec::new(),
                at: 0,
            }
        };
        threads
            .into_iter()
            .map(|(number, chunks)| (number, cursor(chunks)))
            .collect()
    }

    /// The ticks of the next record, or of the start of the next chunk.
    #[inline]
    pub fn next_ticks(&self) -> Option<u64> {
        self.words
            .get(self.at + 1)
            .copied()
            .or_else(|| Some(self.chunks.last()?.0.ticks))
    }

    /// Moves to the next chunk, and says whether it could be read.
    pub fn advance(&mut self, loader: &mut Ahead) -> Option<(&'t Chunk, bool)> {
        let (chunk, _) = self.chunks.pop()?;
        let intact = loader.load(chunk, &mut self.words).is_some();
        self.words.truncate(if intact { usize::MAX } else { 0 });
        if self.chunks.is_empty() {
            self.words.shrink_to_fit();
        }
        self.at = 0;
        Some((chunk, intact))
    }

    /// Looks ahead from `at` for the return of the call that has just been entered. Gives its ticks,
    /// and leaves its body in `body`.
    pub fn find_exit(&self, at: usize, ahead: &mut Ahead, body: &mut Vec<u64>) -> Option<u64> {
        let mut depth = 0u32;
        let mut search = |words: &[u64]| {
            let found = Records(words).find(|record| match record.op {
                ..OP_LIMIT => (depth += 1, false).1,
                EXIT..CHUNK => depth.checked_sub(1).map(|less| depth = less).is_none(),
                _ => false,
            });
            found.map(
                |Record {
                     time, body: found, ..
                 }| (found.clone_into(body), time).1,
            )
        };
        let mut words = Vec::new();
        search(&self.words[at..]).or_else(|| {
            let mut later = self.chunks.iter().rev().take_while(|(_, follows)| *follows);
            search(ahead.peek(later.next()?.0)?).or_else(|| {
                let load = |(chunk, _): &Link| {
                    ahead
                        .loader
                        .load(chunk, &mut words)
                        .map(|()| search(&words))
                };
                later.map_while(load).flatten().next()
            })
        })
    }
}
