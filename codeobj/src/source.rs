//! Where bytes come from.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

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
}

/// A range of a source.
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
            return Err(self.error(
                offset,
                format!("{what} needs {len} bytes, but {left} are left"),
            ));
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
            return Err(part.error(
                0,
                format!("{what} has {len} bytes; the limit is {READ_LIMIT}"),
            ));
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
        Ok(self
            .read(offset, size, what)?
            .iter()
            .rev()
            .fold(0, |n, &byte| n << 8 | u64::from(byte)))
    }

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
