//! The names file. It is written through a mapping, because a library can register tens of thousands
//! of kernels and no descriptor may be kept open for that.

use std::io;
use std::path::{Path, PathBuf};

use hsatap_format::files::{self, NAMES_TAIL_LEN};
use hsatap_format::state::{Counter, Gauge};

use super::state::State;
use crate::os::memory::PAGE;
use crate::os::{Mapping, file_system};

const WINDOW_LEN: usize = 256 << 10;

pub struct Names {
    path: PathBuf,
    /// The bytes that have ever been appended. Offsets count those, unless they are a window's.
    len: u64,
    /// How many of them compaction has taken out of the file.
    removed: u64,
    buffer: Buffer,
}

enum Buffer {
    /// It is `None` while the end of the file could not be mapped.
    Window(Option<Window>),
    Tail(Tail),
}

/// The end of the file itself, mapped.
struct Window {
    mapping: Mapping,
    start: u64,
}

/// The latest bytes, in memory. Each is at its offset in the file, modulo the tail's length.
struct Tail {
    mapping: Mapping,
    /// How many bytes the file has.
    copied: u64,
}

/// Bytes that the file does not have yet.
pub struct Uncopied {
    /// Where in the file they belong.
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Names {
    pub fn in_trace(folder: &Path) -> Self {
        Self::new(folder, Buffer::Window(None))
    }

    pub fn in_memory(folder: &Path, mapping: Mapping) -> Self {
        Self::new(folder, Buffer::Tail(Tail { mapping, copied: 0 }))
    }

    fn new(folder: &Path, buffer: Buffer) -> Self {
        Self {
            path: folder.join(files::NAMES),
            len: 0,
            removed: 0,
            buffer,
        }
    }

    /// Appends whole frames, and commits them by raising the length in the state.
    pub fn append(&mut self, frames: &[u8], state: &State) -> io::Result<()> {
        let fitted = match &mut self.buffer {
            Buffer::Window(Some(window)) => window.store(self.len - self.removed, frames),
            Buffer::Window(None) => false,
            Buffer::Tail(tail) => tail.store(self.len, frames),
        };
        if !fitted {
            self.write_to_file(frames, state)?;
        }
        self.len += frames.len() as u64;
        state.set(Counter::NamesLen, self.len);
        Ok(())
    }

    fn write_to_file(&mut self, frames: &[u8], state: &State) -> io::Result<()> {
        let mut uncopied = self.uncopied();
        uncopied.bytes.extend(frames);
        file_system::write_at(&self.path, uncopied.offset, &uncopied.bytes)?;

        let end = uncopied.offset + uncopied.bytes.len() as u64;
        match &mut self.buffer {
            Buffer::Window(window) => *window = Window::at(&self.path, end).ok(),
            Buffer::Tail(_) => self.note_copied(end, state),
        }
        Ok(())
    }

    pub fn uncopied(&mut self) -> Uncopied {
        let offset = self.file_len();
        let bytes = match &mut self.buffer {
            Buffer::Window(_) => Vec::new(),
            Buffer::Tail(tail) => tail.uncopied(self.len),
        };
        Uncopied { offset, bytes }
    }

    /// How many of the file's bytes are in use.
    pub fn file_len(&self) -> u64 {
        match &self.buffer {
            Buffer::Window(_) => self.len - self.removed,
            Buffer::Tail(tail) => tail.copied - self.removed,
        }
    }

    pub fn removed(&self) -> u64 {
        self.removed
    }

    /// The file has been replaced with one that lacks this many bytes in all.
    pub fn note_compacted(&mut self, removed: u64) {
        self.removed = removed;
        if let Buffer::Window(window) = &mut self.buffer {
            *window = None;
        }
    }

    /// The file now has every byte before `end`, so the tail may be overwritten up to there.
    pub fn note_copied(&mut self, end: u64, state: &State) {
        if let Buffer::Tail(tail) = &mut self.buffer {
            tail.copied = tail.copied.max(end + self.removed);
            state.set_gauge(Gauge::NamesCopied, tail.copied);
        }
    }
}

impl Window {
    fn at(path: &Path, offset: u64) -> io::Result<Self> {
        let file = file_system::open_or_create(path)?;
        let start = offset / PAGE * PAGE;
        let mapping = Mapping::of_file(&file, start, WINDOW_LEN)?;
        Ok(Self { mapping, start })
    }

    /// Returns whether there was room.
    fn store(&mut self, offset: u64, bytes: &[u8]) -> bool {
        let start = (offset - self.start) as usize;
        let Some(place) = self.mapping.bytes_mut().get_mut(start..start + bytes.len()) else {
            return false;
        };
        place.copy_from_slice(bytes);
        true
    }
}

impl Tail {
    /// Returns whether there was room.
    fn store(&mut self, offset: u64, bytes: &[u8]) -> bool {
        let uncopied_len = (offset - self.copied) as usize;
        if uncopied_len + bytes.len() > NAMES_TAIL_LEN {
            return false;
        }
        let start = offset as usize % NAMES_TAIL_LEN;
        let (to_the_end, wrapped) = bytes.split_at(bytes.len().min(NAMES_TAIL_LEN - start));
        let tail = self.mapping.bytes_mut();
        tail[start..][..to_the_end.len()].copy_from_slice(to_the_end);
        tail[..wrapped.len()].copy_from_slice(wrapped);
        true
    }

    fn uncopied(&mut self, end: u64) -> Vec<u8> {
        let start = self.copied as usize % NAMES_TAIL_LEN;
        let (wrapped, to_the_end) = self.mapping.bytes_mut().split_at(start);
        let in_order = to_the_end.iter().chain(wrapped).copied();
        in_order.take((end - self.copied) as usize).collect()
    }
}

#[cfg(test)]
mod tests {
    use hsatap_format::state::{Owner, STATE_LEN};

    use super::*;

    /// Appends pieces that wrap around the buffer and outgrow it, and compares the file with them.
    fn assert_keeps_every_byte(make: impl Fn(&Path) -> Names) {
        let folder = tempfile::tempdir().unwrap();
        let state = State::new(Mapping::private(STATE_LEN).unwrap(), &Owner::default());
        let mut names = make(folder.path());
        let mut expected = Vec::new();
        let lengths = [
            10,
            NAMES_TAIL_LEN,
            NAMES_TAIL_LEN - 100,
            50,
            3 * NAMES_TAIL_LEN + 7,
            9,
        ];
        for (number, len) in lengths.into_iter().enumerate() {
            let piece: Vec<u8> = (0..len).map(|index| (index % 251 + number) as u8).collect();
            names.append(&piece, &state).unwrap();
            expected.extend(piece);
        }

        let uncopied = names.uncopied();
        let mut found = std::fs::read(folder.path().join(files::NAMES)).unwrap();
        found.truncate(uncopied.offset as usize);
        found.extend(uncopied.bytes);
        assert!(found == expected);
        assert_eq!(state.get(Counter::NamesLen), expected.len() as u64);
    }

    #[test]
    fn a_window_on_the_file_keeps_every_byte() {
        assert_keeps_every_byte(Names::in_trace);
    }

    #[test]
    fn a_tail_in_memory_keeps_every_byte() {
        let mapping = || Mapping::private(NAMES_TAIL_LEN).unwrap();
        assert_keeps_every_byte(|folder| Names::in_memory(folder, mapping()));
    }
}
