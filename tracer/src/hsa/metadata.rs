//! Finds the metadata note of a kernel in a loaded image. The reader decodes it.

use std::collections::BTreeSet;

use hsatap_codeobj::Region;
use hsatap_codeobj::elf::Elf;
use hsatap_format::entry::Metadata;
use memchr::memmem;

use crate::{memory, recorder};

/// Records the note that names `symbol`, unless its offset is among those `written`. Returns the
/// size that it gives for the kernel's arguments.
pub fn record(
    object: u32,
    (image, size): (u64, u64),
    symbol: &str,
    written: &mut BTreeSet<u64>,
) -> Option<u32> {
    let source = memory::At(image);
    let needle = packed_string(symbol);
    let (finder, mut kernarg_size) = (memmem::Finder::new(&needle), None);
    let mut found = false;
    let visit = |offset, note: &[u8]| {
        if let Some(at) = (!found).then(|| finder.find(note)).flatten() {
            (found, kernarg_size) = (true, kernarg_size_near(note, at));
            if written.insert(offset) {
                recorder::write(Metadata {
                    object,
                    bytes: note.into(),
                });
            }
        }
        Ok(())
    };
    Elf::new(Region::new(&source, size))
        .and_then(|elf| elf.metadata_notes(visit))
        .ok()?;
    kernarg_size
}

/// A string as MessagePack ends it: the last byte of its length, and its text.
fn packed_string(text: &str) -> Vec<u8> {
    let length = if text.len() < 32 {
        0xa0 | text.len() as u8
    } else {
        text.len() as u8
    };
    [&[length], text.as_bytes()].concat()
}

/// LLVM sorts a kernel's keys, so its size is the last one before its symbol.
fn kernarg_size_near(note: &[u8], symbol_at: usize) -> Option<u32> {
    let key = packed_string(".kernarg_segment_size");
    let at = memmem::rfind(&note[..symbol_at], &key).or_else(|| memmem::find(note, &key))?;
    match *note.get(at + key.len()..)? {
        [small @ ..0x80, ..] | [0xcc, small, ..] => Some(small.into()),
        [0xcd, high, low, ..] => Some(u16::from_be_bytes([high, low]).into()),
        _ => None,
    }
}
