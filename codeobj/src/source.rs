//! Where bytes come from.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use object::Pod;

/// The most bytes that are read at once: a table, or the notes of one object.
const READ_LIMIT: u64 = 256 << 20;

/// What is wrong with the input, and where.
#[derive(Debug, thiserror::Error)]
#[error("at offset {offset:#x}: {cause}")]
pub struct Error {
    /// The offset in the source.
    pub offset: u64,
    /// What was expected and found.
    pub cause: String,
}

/// The result of reading.
pub type Result<T> = std::result::Result<T, Error>;

/// A way to read bytes by offset.
pub trait Source {
    /// Exactly `len` bytes.
    fn bytes(&self, offset: u64, len: usize) -> io::Result<Cow<'_, [u8]>>;

    /// The file that holds the bytes, if one does. A library names its kpack archives by paths
    /// that start from its own folder.
    fn path(&self) -> Option<PathBuf> {
        None
    }
}

impl Source for &[u8] {
    fn bytes(&self, offset: u64, len: usize) -> io::Result<Cow<'_, [u8]>> {
        let found = self.get(offset as usize..).and_then(|rest| rest.get(..len));
        found
            .map(Cow::Borrowed)
            .ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

impl Source for File {
    fn bytes(&self, offset: u64, len: usize) -> io::Result<Cow<'_, [u8]>> {
        let mut bytes = vec![0; len];
        self.read_exact_at(&mut bytes, offset)?;
        Ok(Cow::Owned(bytes))
    }

    /// The path has its symbolic links resolved, as has the one from which HIP starts.
    fn path(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/self/fd/{}", self.as_raw_fd())).ok()
    }
}

/// A range of a source. Every read is checked against it, and every error gives its offset.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    source: &'a dyn Source,
    start: u64,
    len: u64,
}

impl<'a> Region<'a> {
    /// The first `len` bytes of a source.
    pub fn new(source: &'a dyn Source, len: u64) -> Self {
        Self {
            source,
            start: 0,
            len,
        }
    }

    /// A source whose length is not known, such as memory of which only the start is.
    pub fn unbounded(source: &'a dyn Source) -> Self {
        Self::new(source, u64::MAX)
    }

    /// Its offset in the source.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Its length.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// The file that it is part of, if its source is one.
    pub fn path(&self) -> Option<PathBuf> {
        self.source.path()
    }

    /// An error at an offset within the region.
    pub fn error(&self, offset: u64, cause: impl Into<String>) -> Error {
        Error {
            offset: self.start.saturating_add(offset),
            cause: cause.into(),
        }
    }

    /// A part of the region. `what` names it in the error.
    pub fn part(&self, offset: u64, len: u64, what: &str) -> Result<Self> {
        if offset > self.len || len > self.len - offset {
            let left = self.len.saturating_sub(offset);
            let cause = format!("{what} needs {len} bytes, but {left} are left");
            return Err(self.error(offset, cause));
        }
        Ok(Self {
            source: self.source,
            start: self.start + offset,
            len,
        })
    }

    /// What follows an offset.
    pub fn after(&self, offset: u64) -> Self {
        let offset = offset.min(self.len);
        Self {
            source: self.source,
            start: self.start + offset,
            len: self.len - offset,
        }
    }

    /// Reads a part of the region.
    pub fn read(&self, offset: u64, len: u64, what: &str) -> Result<Cow<'a, [u8]>> {
        let part = self.part(offset, len, what)?;
        if len > READ_LIMIT {
            let cause = format!("{what} has {len} bytes; the limit is {READ_LIMIT}");
            return Err(part.error(0, cause));
        }
        let bytes = self.source.bytes(part.start, len as usize);
        bytes.map_err(|error| part.error(0, format!("cannot read {what}: {error}")))
    }

    /// Whether the region starts with these bytes.
    pub fn starts_with(&self, magic: &[u8]) -> bool {
        self.read(0, magic.len() as u64, "")
            .is_ok_and(|bytes| *bytes == *magic)
    }

    /// Reads a little-endian integer of `size` bytes, at most 8.
    pub(crate) fn integer(&self, offset: u64, size: u64, what: &str) -> Result<u64> {
        let bytes = self.read(offset, size, what)?;
        let mut value = 0;
        for byte in bytes.iter().rev() {
            value = value << 8 | u64::from(*byte);
        }
        Ok(value)
    }

    /// Reads an array of `count` structs.
    pub(crate) fn table<T: Pod>(&self, offset: u64, count: u64, what: &str) -> Result<Vec<T>> {
        let bytes = self.read(offset, count.saturating_mul(size_of::<T>() as u64), what)?;
        let items = object::slice_from_all_bytes(&bytes);
        items
            .map(<[T]>::to_vec)
            .map_err(|()| self.error(offset, format!("{what} is malformed")))
    }
}

/// Reading a region as a stream consumes it.
impl io::Read for Region<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.len.min(buffer.len() as u64) as usize;
        buffer[..len].copy_from_slice(&self.source.bytes(self.start, len)?);
        *self = self.after(len as u64);
        Ok(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: &[u8] = &[1, 2, 3, 4, 5, 6];

    #[test]
    fn offsets_count_from_the_start_of_the_part() {
        let part = Region::new(&BYTES, 6).part(2, 3, "the middle").unwrap();
        assert_eq!(part.integer(1, 2, "a number").unwrap(), 0x0504);
        assert!(part.starts_with(&[3, 4]));
        assert_eq!(part.after(9).size(), 0);
    }

    #[test]
    fn a_read_stays_within_its_region() {
        let part = Region::new(&BYTES, 6).part(2, 3, "the middle").unwrap();
        let error = part.read(2, 2, "the tail").unwrap_err();
        assert_eq!(
            error.to_string(),
            "at offset 0x4: the tail needs 2 bytes, but 1 are left"
        );
        assert!(part.read(u64::MAX, 2, "the tail").is_err());
    }

    #[test]
    fn a_huge_read_is_refused_before_it_is_tried() {
        let error = Region::unbounded(&BYTES)
            .read(0, 1 << 40, "a table")
            .unwrap_err();
        assert_eq!(
            error.cause,
            "a table has 1099511627776 bytes; the limit is 268435456"
        );
    }
}
