//! Decodes chunks on a thread of its own, a little ahead of the walk.
//!
//! The thread takes the chunks in the order of their starts, which is nearly always the order in
//! which the walk wants them. Any other chunk is decoded when it is asked for.

use std::collections::VecDeque;
use std::mem;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread;

use rustc_hash::FxHashSet;

use crate::store::{Chunk, Loader, Stored};

/// How many decoded chunks may wait for the walk. A process with fewer gets no thread.
const DEPTH: usize = 8;

/// What tells a chunk from the others of its process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ChunkId {
    ring: u32,
    sequence: u64,
}

impl ChunkId {
    fn of(chunk: &Chunk) -> Self {
        Self {
            ring: chunk.ring,
            sequence: chunk.start.sequence,
        }
    }
}

/// The records of a chunk, or `None` if they are damaged.
type Decoded = Option<Vec<u64>>;

pub(super) struct Prefetcher {
    /// The chunks that the thread has yet to deliver, in its order.
    coming: VecDeque<ChunkId>,
    /// Those among them that were wanted sooner, and so are not wanted now.
    unwanted: FxHashSet<ChunkId>,
    /// The thread ends when this is dropped.
    decoded: Receiver<Decoded>,
    /// Gives buffers back to the thread, so that it does not allocate one for each chunk.
    spent: Sender<Vec<u64>>,
    /// The chunk whose records are in `peeked_words`.
    peeked: Option<ChunkId>,
    peeked_words: Vec<u64>,
    loader: Loader,
}

impl Prefetcher {
    pub fn start(stored: &Stored) -> Self {
        let mut chunks: Vec<Chunk> = stored.chunks.values().cloned().collect();
        chunks.sort_by_key(|chunk| chunk.ticks);
        let mut coming: VecDeque<ChunkId> = chunks.iter().map(ChunkId::of).collect();

        let (deliver, decoded) = sync_channel(DEPTH);
        let (spent, buffers) = channel();
        let work = move || decode_all(&chunks, &buffers, &deliver);
        let has_thread = coming.len() >= DEPTH && thread::Builder::new().spawn(work).is_ok();
        if !has_thread {
            coming.clear();
        }

        Self {
            coming,
            unwanted: FxHashSet::default(),
            decoded,
            spent,
            peeked: None,
            peeked_words: Vec::new(),
            loader: Loader::default(),
        }
    }

    /// Puts a chunk's records in `words`. `None` means that they are damaged.
    pub fn load(&mut self, chunk: &Chunk, words: &mut Vec<u64>) -> Option<()> {
        let id = ChunkId::of(chunk);
        if self.peeked == Some(id) {
            self.peeked = None;
            mem::swap(words, &mut self.peeked_words);
            return Some(());
        }

        self.skip_unwanted();
        if self.coming.front() != Some(&id) {
            self.unwanted.insert(id);
            return self.loader.load(chunk, words);
        }

        self.coming.pop_front();
        let delivered = self.decoded.recv().ok().flatten()?;
        // The thread is gone once it has decoded the last chunk, and the buffer is then freed.
        let _ = self.spent.send(mem::replace(words, delivered));
        Some(())
    }

    /// The records of a chunk that is soon to be loaded. They are kept for that.
    pub fn peek(&mut self, chunk: &Chunk) -> Option<&[u64]> {
        let id = ChunkId::of(chunk);
        if self.peeked != Some(id) {
            self.peeked = None;
            let mut words = mem::take(&mut self.peeked_words);
            self.load(chunk, &mut words)?;
            self.peeked = Some(id);
            self.peeked_words = words;
        }
        Some(&self.peeked_words)
    }

    /// Decodes a chunk that is far ahead. The thread still delivers it in its turn.
    pub fn load_early(&mut self, chunk: &Chunk, words: &mut Vec<u64>) -> Option<()> {
        self.loader.load(chunk, words)
    }

    fn skip_unwanted(&mut self) {
        while let Some(next) = self.coming.front()
            && self.unwanted.remove(next)
        {
            self.coming.pop_front();
            let _unwanted = self.decoded.recv();
        }
    }
}

fn decode_all(chunks: &[Chunk], buffers: &Receiver<Vec<u64>>, deliver: &SyncSender<Decoded>) {
    let mut loader = Loader::default();
    for chunk in chunks {
        let mut words = buffers.try_recv().unwrap_or_default();
        let is_intact = loader.load(chunk, &mut words).is_some();
        if deliver.send(is_intact.then_some(words)).is_err() {
            // The walk has ended early.
            return;
        }
    }
}
