//! Tells code objects apart, and names a place in one.

use hsatap_format::note::PythonFrame;

use super::layout::{BYTES_DATA, Layout, OBJECT_LEN, TEXT_STATE};
use super::lines;
use crate::os::hash::mix;
use crate::os::memory::{self, load};

/// The most characters that are kept of a name or a path.
const TEXT_LIMIT: u64 = 4096;
/// The most bytes that are read of a table of lines.
const TABLE_LIMIT: u64 = 16 << 20;
/// How many bytes at each end of a name, a path or a table go into a code object's identity.
const SAMPLE_LEN: u64 = 32;

/// A code object that one of the calling thread's frames is running, and so keeps alive.
#[derive(Clone, Copy)]
pub struct Code {
    address: u64,
    layout: &'static Layout,
}

/// The contents of a `str` or of `bytes`.
struct Contents {
    address: u64,
    /// The bytes in one item.
    width: u64,
    count: u64,
}

impl Code {
    /// # Safety
    /// It must be a code object of this layout, and stay alive while the result is used.
    pub unsafe fn new(address: u64, layout: &'static Layout) -> Self {
        Self { address, layout }
    }

    #[inline]
    fn field<T: Copy>(self, offset: u64) -> T {
        // SAFETY: the offsets come from the layout, and so are within the live object.
        unsafe { load(self.address + offset) }
    }

    /// The address of its first instruction, from 3.11.
    #[inline]
    pub fn instructions(self) -> u64 {
        self.address + self.layout.code.size
    }

    /// The instructions before this one only set a frame up, from 3.11.
    #[inline]
    pub fn first_traceable(self) -> i64 {
        self.field::<i32>(self.layout.code.first_traceable).into()
    }

    /// A hash that tells it from other code. The address is not enough: `exec` frees its code, and
    /// the next code gets the same memory.
    #[inline]
    pub fn identity(self) -> u64 {
        let code = &self.layout.code;
        let version = code.version.map_or(0, |offset| self.field::<u32>(offset));
        if version != 0 {
            return mix(self.address, version.into());
        }
        // Before 3.12, code objects are not numbered.
        let first_line = self.field::<u32>(code.first_line);
        let names = mix(self.text(code.name).sample(), self.text(code.file).sample());
        let lines = mix(self.table().sample(), first_line.into());
        mix(mix(names, lines), self.address)
    }

    /// The function, file and line of one of its instructions.
    pub fn describe(self, id: u64, instruction: u64) -> PythonFrame {
        let code = &self.layout.code;
        let first_line = self.field(code.first_line);
        let table = self.table().copy(TABLE_LIMIT);
        let line = match self.layout.minor {
            10 => lines::line_in_3_10(&table, first_line, instruction),
            _ => lines::line_from_3_11(&table, first_line, instruction),
        };
        PythonFrame {
            id,
            function: self.text(code.name).to_text(),
            file: self.text(code.file).to_text(),
            line,
            first_line,
        }
    }

    #[inline]
    fn table(self) -> Contents {
        let bytes: u64 = self.field(self.layout.code.lines);
        Contents {
            address: bytes + BYTES_DATA,
            width: 1,
            // SAFETY: the code object keeps its table alive.
            count: unsafe { load(bytes + OBJECT_LEN) },
        }
    }

    /// The string in one of its fields.
    #[inline]
    fn text(self, offset: u64) -> Contents {
        const IS_COMPACT: u32 = 0x20;
        const IS_ASCII: u32 = 0x40;
        let (ascii_header, header) = self.layout.text_headers;
        let text: u64 = self.field(offset);
        // SAFETY: the code object keeps its strings alive. One that is not compact has a pointer to
        // its characters after the header.
        unsafe {
            let state: u32 = load(text + TEXT_STATE);
            let address = if state & IS_COMPACT == 0 {
                load(text + header)
            } else if state & IS_ASCII == 0 {
                text + header
            } else {
                text + ascii_header
            };
            Contents {
                address,
                width: u64::from(state >> 2 & 7),
                count: load(text + OBJECT_LEN),
            }
        }
    }
}

impl Contents {
    /// A hash of the length and both ends.
    #[inline]
    fn sample(&self) -> u64 {
        let len = self.count * self.width;
        let mut hash = len;
        if len < 8 {
            for offset in 0..len {
                // SAFETY: the byte is one of the live contents.
                hash = hash << 8 | u64::from(unsafe { load::<u8>(self.address + offset) });
            }
            return hash;
        }
        let last_word = len - 8;
        for offset in (0..SAMPLE_LEN.min(len / 2)).step_by(8) {
            // SAFETY: `offset` is at most `last_word`, so both words are within the live contents.
            let (front, back): (u64, u64) = unsafe {
                (
                    load(self.address + offset),
                    load(self.address + last_word - offset),
                )
            };
            hash = mix(hash ^ front, back);
        }
        hash
    }

    fn copy(&self, item_limit: u64) -> Vec<u8> {
        let len = self.count.min(item_limit) * self.width;
        memory::copy(self.address, len as usize).unwrap_or_default()
    }

    fn to_text(&self) -> String {
        let bytes = self.copy(TEXT_LIMIT);
        let mut text = String::new();
        for character in bytes.chunks(self.width.max(1) as usize) {
            let high_first = character.iter().rev();
            let number = high_first.fold(0, |number, byte| number << 8 | u32::from(*byte));
            text.push(char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        text
    }
}
