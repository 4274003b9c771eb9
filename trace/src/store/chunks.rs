//! Where a chunk of records is, and how to get it back.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hsatap_format::checkpoint::{self, Checkpoint, NO_RING};
use hsatap_format::codec;
use hsatap_format::entry::{Entry, Events};
use hsatap_format::frame;
use hsatap_format::record::{CHUNK_WORDS, ChunkStart};

use super::source::Source;

/// The most bytes that the codec makes of a chunk.
const CODED_LIMIT: usize = CHUNK_WORDS * 12;

/// A chunk's ring, and its sequence number in that ring.
pub type ChunkKey = (u32, u64);
/// The chunks of one process.
pub type Chunks = BTreeMap<ChunkKey, Chunk>;

/// One chunk of one thread's records, or a checkpoint, whose ring is [`NO_RING`].
#[derive(Clone)]
pub struct Chunk {
    /// The number of the ring that held it.
    pub ring: u32,
    /// Its first record, which says whose it is.
    pub start: ChunkStart,
    /// The time of that record.
    pub ticks: u64,
    /// Where the other records are.
    pub place: Place,
}

/// Where the records of a chunk are.
#[derive(Clone)]
pub enum Place {
    /// In a frame of a file.
    Frame(Arc<Source>, Range<u64>),
    /// In our own memory, coded but not compressed, because their file may be overwritten.
    Held(Arc<[u8]>),
}

impl Chunk {
    /// The chunk that an entry describes, unless the entry is malformed.
    pub fn of_events(events: &Events, place: Place) -> Option<Self> {
        Some(Self {
            ring: events.ring,
            start: match events.ring {
                NO_RING => ChunkStart::default(),
                _ => ChunkStart::from_words(&events.start)?,
            },
            ticks: events.ticks,
            place,
        })
    }

    /// What tells it from the process's other chunks.
    pub fn key(&self) -> ChunkKey {
        (self.ring, self.start.sequence)
    }

    /// The bytes that its records take where they are.
    pub fn stored_len(&self) -> u64 {
        match &self.place {
            Place::Held(data) => data.len() as u64,
            Place::Frame(_, range) => range.end - range.start,
        }
    }

    /// The entry that holds its records. `None` means that its frame is damaged.
    pub fn entry(&self) -> Option<Events> {
        match &self.place {
            Place::Held(data) => Some(Events {
                ring: self.ring,
                start: self.start.to_words().into(),
                ticks: self.ticks,
                compressed: false,
                data: data.to_vec(),
            }),
            Place::Frame(file, range) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.read_exact_at(&mut bytes, range.start).ok()?;
                match Entry::parse(frame::body_of(&bytes)?)? {
                    Entry::Events(events) => Some(events),
                    _ => None,
                }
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
    /// `None` means that it is damaged.
    pub fn load_checkpoint(&mut self, held: &Chunk) -> Option<Checkpoint> {
        let events = held.entry()?;
        if !events.compressed {
            return Checkpoint::parse(&events.data);
        }
        let bytes = self
            .decompressor
            .decompress(&events.data, checkpoint::SIZE_LIMIT);
        Checkpoint::parse(&bytes.ok()?)
    }

    /// Puts a chunk's records in `words`. `None` means that they are damaged.
    pub fn load(&mut self, chunk: &Chunk, words: &mut Vec<u64>) -> Option<()> {
        let events = chunk.entry()?;
        if !events.compressed {
            return codec::decode(&events.data, events.ticks, words);
        }

        // The buffer's capacity is the most that zstd will write.
        self.coded.clear();
        self.coded.reserve(CODED_LIMIT);
        self.decompressor
            .decompress_to_buffer(&events.data, &mut self.coded)
            .ok()?;
        codec::decode(&self.coded, events.ticks, words)
    }
}
