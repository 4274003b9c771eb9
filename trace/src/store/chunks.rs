//! Where a chunk of records is, and how to get it back.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use hsatap_format::codec;
use hsatap_format::entry::{Entry, Events};
use hsatap_format::frame;
use hsatap_format::record::{CHUNK_WORDS, ChunkStart};

/// The most bytes that the codec makes of a chunk.
const CODED_LIMIT: usize = CHUNK_WORDS * 12;

/// One chunk of one thread's records.
#[derive(Clone)]
pub struct Chunk {
    pub ring: u32,
    pub start: ChunkStart,
    pub ticks: u64,
    pub place: Place,
}

#[derive(Clone)]
pub enum Place {
    /// A frame. The file stays open, so it can be read even if it is deleted meanwhile.
    Frame(Arc<File>, Range<u64>),
    /// It was still in its ring, and is held in coded form.
    Held(Arc<[u8]>),
}

impl Chunk {
    /// The entry that holds its records.
    pub fn entry(&self) -> Option<Events> {
        match &self.place {
            Place::Held(data) => {
                let (ring, start, ticks) = (self.ring, self.start.to_words().into(), self.ticks);
                Some(Events {
                    ring,
                    start,
                    ticks,
                    compressed: false,
                    data: data.to_vec(),
                })
            }
            Place::Frame(file, range) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.read_exact_at(&mut bytes, range.start).ok()?;
                let Entry::Events(events) = Entry::parse(frame::body_of(&bytes)?)? else {
                    return None;
                };
                Some(events)
            }
        }
    }
}

/// Decodes chunks, with buffers that it keeps.
#[derive(Default)]
pub struct Loader {
    decompressor: zstd::bulk::Decompressor<'static>,
    coded: Vec<u8>,
}

impl Loader {
    /// Puts a chunk's records in `words`. `None` means that they are damaged.
    pub fn load(&mut self, chunk: &Chunk, words: &mut Vec<u64>) -> Option<()> {
        let events = chunk.entry()?;
        if !events.compressed {
            return codec::decode(&events.data, events.ticks, words);
        }
        self.coded.clear();
        self.coded.reserve(CODED_LIMIT);
        self.decompressor
            .decompress_to_buffer(&events.data, &mut self.coded)
            .ok()?;
        codec::decode(&self.coded, events.ticks, words)
    }
}
