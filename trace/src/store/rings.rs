//! Reads the chunks that have not reached a segment: from a ring file, or from the file `recent`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hsatap_format::codec::Encoder;
use hsatap_format::entry::Entry;
use hsatap_format::files::{RING_LEN, RING_START};
use hsatap_format::record::{self, CHUNK, CHUNK_WORDS, ChunkStart, RING_CHUNKS, Records};

use super::chunks::{Chunk, Place};
use super::frames::{Flaw, Scan, WordFile};
use crate::error::Result;

/// For each ring, a chunk's sequence number and how many of its words have been read.
pub type Places = BTreeMap<u32, (u64, usize)>;

/// What a ring file holds.
pub struct RingFile {
    pub chunks: Vec<Chunk>,
    pub flaw: Option<Flaw>,
}

impl RingFile {
    /// Reads a newly opened file, which is the ring with this number.
    pub fn read(path: &Path, file: &File, number: u32) -> Result<Self> {
        let WordFile { words, mut flaw } = WordFile::read(path, file, RING_LEN)?;
        let places = words.get(RING_START / 8..).unwrap_or_default();

        let mut encoder = Encoder::default();
        let mut chunks = Vec::new();
        for (index, place) in places.chunks(CHUNK_WORDS).enumerate() {
            let (intact, is_whole) = record::verified(place);
            if !is_whole {
                let offset = (RING_START + (index * CHUNK_WORDS + intact.len()) * 8) as u64;
                flaw.get_or_insert(Flaw::Damaged { offset });
            }
            chunks.extend(hold(intact, number, &mut encoder));
        }
        Ok(Self { chunks, flaw })
    }

    /// Reads only those chunks of a live ring that have records after its place.
    pub fn read_after(file: &File, number: u32, seen: &Places) -> io::Result<Self> {
        let (seen_sequence, seen_words) = seen.get(&number).copied().unwrap_or_default();
        let mut encoder = Encoder::default();
        let mut chunks = Vec::new();
        for index in 0..RING_CHUNKS {
            let read = |start: usize, count: usize| {
                let mut bytes = vec![0; 8 * count];
                let offset = RING_START + 8 * (index * CHUNK_WORDS + start);
                file.read_exact_at(&mut bytes, offset as u64)?;
                let (words, _) = bytes.as_chunks();
                io::Result::Ok(Vec::from_iter(
                    words.iter().copied().map(u64::from_le_bytes),
                ))
            };
            let head = read(0, ChunkStart::RECORD_WORDS)?;
            let first = Records(&head).next();
            let Some(start) = first.and_then(|first| ChunkStart::from_words(first.body)) else {
                continue;
            };
            let has_more = start.sequence == seen_sequence && read(seen_words, 1)? != [0];
            if has_more || start.sequence > seen_sequence {
                let words = read(0, CHUNK_WORDS)?;
                chunks.extend(hold(record::verified(&words).0, number, &mut encoder));
            }
        }
        Ok(Self { chunks, flaw: None })
    }
}

/// The chunk with these records, unless the place was never used.
fn hold(words: &[u64], ring: u32, encoder: &mut Encoder) -> Option<Chunk> {
    let mut records = Records(words);
    let first = records.next().filter(|first| first.op == CHUNK)?;
    Some(Chunk {
        ring,
        start: ChunkStart::from_words(first.body)?,
        ticks: first.time,
        place: Place::Held(encoder.encode(records.0, first.time).into()),
    })
}

/// What the file `recent` holds: a copy of a process's rings and counters, taken at one moment.
#[derive(Default)]
pub struct RecentFile {
    /// They are held in memory, because a live process replaces the file, and on NFS that takes it
    /// away even from those who have it open.
    pub chunks: Vec<Chunk>,
    /// They come last, so they are missing if the file was cut.
    pub counters: Option<Vec<u64>>,
    /// Notices of what could not be recovered.
    pub other_entries: Vec<Entry>,
    pub flaw: Option<Flaw>,
}

impl RecentFile {
    pub fn read(path: &Path, file: &File) -> Result<Self> {
        let mut recent = Self::default();
        recent.flaw = Scan::default().run(path, file, |entry, _| match entry {
            Entry::Events(events) => {
                let place = Place::Held(events.data.as_slice().into());
                recent.chunks.extend(Chunk::of_events(&events, place));
            }
            Entry::Seal(seal) => recent.counters = Some(seal.counters),
            other => recent.other_entries.push(other),
        })?;
        Ok(recent)
    }
}
