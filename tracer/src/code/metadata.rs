//! Finds a kernel's metadata note in a loaded image, and in it the size of the kernel's arguments.
//!
//! That size is all that the tracer needs, so it searches the MessagePack and does not parse it.
//! The reader decodes the rest.

use hsatap_codeobj::Region;
use hsatap_codeobj::elf::Elf;
use memchr::memmem;

use crate::os::memory;

/// The note that describes a kernel. It may describe others too.
pub struct Note {
    /// Where it is in the image.
    pub offset: u64,
    pub bytes: Vec<u8>,
    pub kernarg_size: Option<u32>,
}

pub fn find(image_address: u64, image_size: u64, symbol: &str) -> Option<Note> {
    let image = memory::Image(image_address);
    let elf = Elf::new(Region::new(&image, image_size)).ok()?;
    let packed_symbol = packed_string(symbol);
    let finder = memmem::Finder::new(&packed_symbol);

    let mut found = None;
    // A later note that is malformed does not spoil the one that was found.
    let _ = elf.metadata_notes(|offset, bytes: &[u8]| {
        if found.is_none()
            && let Some(symbol_offset) = finder.find(bytes)
        {
            found = Some(Note {
                offset,
                bytes: bytes.into(),
                kernarg_size: kernarg_size_near(bytes, symbol_offset),
            });
        }
        Ok(())
    });
    found
}

/// A string as MessagePack ends it: the last byte of its length, and its text.
fn packed_string(text: &str) -> Vec<u8> {
    const SHORT_STRING: u8 = 0xa0;
    let length_byte = if text.len() < 32 {
        SHORT_STRING | text.len() as u8
    } else {
        text.len() as u8
    };
    [&[length_byte], text.as_bytes()].concat()
}

/// LLVM sorts a kernel's keys, so its size is the last one before its symbol. An assembler may keep
/// another order, but then writes one kernel to a note.
fn kernarg_size_near(note: &[u8], symbol_offset: usize) -> Option<u32> {
    const ONE_BYTE: u8 = 0xcc;
    const TWO_BYTES: u8 = 0xcd;

    let key = packed_string(".kernarg_segment_size");
    let key_offset =
        memmem::rfind(&note[..symbol_offset], &key).or_else(|| memmem::find(note, &key))?;
    match *note.get(key_offset + key.len()..)? {
        [small @ ..0x80, ..] | [ONE_BYTE, small, ..] => Some(small.into()),
        [TWO_BYTES, high, low, ..] => Some(u16::from_be_bytes([high, low]).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_of_a_note_gets_its_own_size() {
        let mut note = Vec::new();
        let mut symbol_offsets = Vec::new();
        for size in [&[24][..], &[0xcc, 200], &[0xcd, 1, 4]] {
            note.extend(packed_string(".kernarg_segment_size"));
            note.extend(size);
            symbol_offsets.push(note.len());
            note.extend(packed_string("kernel.kd"));
        }
        let sizes = symbol_offsets
            .iter()
            .map(|offset| kernarg_size_near(&note, *offset));
        assert_eq!(sizes.collect::<Vec<_>>(), [Some(24), Some(200), Some(260)]);
    }
}
