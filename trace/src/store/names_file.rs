//! The names file of a process that drops old events can be written anew, without what has gone.
//! The process's counters go on counting every byte that it has ever appended.

use std::fs::File;
use std::os::unix::fs::FileExt;

use hsatap_format::note::Compacted;

/// How the offsets in an open names file relate to those counters.
pub struct NamesFile(Compacted);

impl NamesFile {
    pub fn of(file: &File) -> Self {
        let mut head = [0; Compacted::HEAD_LEN];
        let read = file.read_exact_at(&mut head, 0).ok();
        Self(
            read.and_then(|()| Compacted::in_head(&head))
                .unwrap_or_default(),
        )
    }

    /// Where the bytes after so many begin. It is `None` if some of those have been moved.
    pub fn offset_of(&self, count: u64) -> Option<u64> {
        let offset = count.checked_sub(self.0.removed)?;
        (offset >= self.0.len).then_some(offset)
    }

    /// The file's committed length, by a count that may have been read before it was written anew.
    pub fn len_for(&self, count: u64) -> u64 {
        self.offset_of(count).unwrap_or(self.0.len)
    }
}
