//! Takes a sealed file apart, with none of the reader's code.

use std::path::Path;

use hsatap_format::entry::{Entry, Events};
use hsatap_format::{codec, frame};

/// The entries of a file, with nothing left compressed.
pub fn entries_in(path: &Path) -> Vec<Entry> {
    let bytes = std::fs::read(path).unwrap();
    unpack(&bytes[frame::FILE_HEADER_LEN..])
}

/// The words of a chunk's records.
pub fn words_of(events: &Events) -> Vec<u64> {
    let mut words = Vec::new();
    codec::decode(&events.data, events.ticks, &mut words).unwrap();
    words
}

fn unpack(mut frames: &[u8]) -> Vec<Entry> {
    let decompress = |data: &[u8]| zstd::decode_all(data).unwrap();
    let mut entries = Vec::new();
    while let Some(len) = frame::frame_len(frames) {
        let body = frame::body_of(frames.split_off(..len).unwrap()).unwrap();
        match Entry::parse(body).unwrap() {
            Entry::Packed(packed) => entries.extend(unpack(&decompress(&packed.data))),
            Entry::Events(events) => entries.push(Entry::Events(Events {
                compressed: false,
                data: decompress(&events.data),
                ..events
            })),
            other => entries.push(other),
        }
    }
    entries
}
