//! Writes a compressed file: a process's `sealed`, or a schema.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use hsatap_format::entry::{Entry, Events, Packed, Seal};
use hsatap_format::frame;

/// zstd's level.
const LEVEL: i32 = 1;
/// Names are packed this many bytes at a time, which is also what one damaged byte costs.
const PACK_LEN: usize = 1 << 20;

/// Compresses the records of chunks.
pub(super) struct Compressor(zstd::bulk::Compressor<'static>);

impl Compressor {
    pub fn new() -> io::Result<Self> {
        zstd::bulk::Compressor::new(LEVEL).map(Self)
    }

    pub fn compress(&mut self, events: Events) -> io::Result<Events> {
        if events.compressed {
            return Ok(events);
        }
        Ok(Events {
            compressed: true,
            data: self.0.compress(&events.data)?,
            ..events
        })
    }
}

/// Writes a compressed file.
pub struct Sealer {
    out: BufWriter<File>,
    compressor: Compressor,
    /// The frames of the names that have not been packed yet.
    names: Vec<u8>,
}

impl Sealer {
    /// Starts an empty file.
    pub fn new(file: File) -> io::Result<Self> {
        let mut out = BufWriter::with_capacity(PACK_LEN, file);
        out.write_all(&frame::file_of(&[]))?;
        Ok(Self {
            out,
            compressor: Compressor::new()?,
            names: Vec::new(),
        })
    }

    /// The file that it writes.
    pub fn file(&self) -> &File {
        self.out.get_ref()
    }

    /// Adds an entry that is not a chunk. Such entries are compressed together.
    pub fn name(&mut self, entry: impl Into<Entry>) -> io::Result<()> {
        frame::put(&mut self.names, &entry.into());
        if self.names.len() >= PACK_LEN {
            self.pack_names()?;
        }
        Ok(())
    }

    /// Compresses a chunk, and adds it.
    pub fn events(&mut self, events: Events) -> io::Result<()> {
        let compressed = self.compressor.compress(events)?;
        self.compressed_events(compressed)
    }

    /// Adds a chunk that has been compressed.
    pub fn compressed_events(&mut self, events: Events) -> io::Result<()> {
        // Names go first, so a file that is cut short still explains the chunks that it has.
        if !self.names.is_empty() {
            self.pack_names()?;
        }
        self.write(events)
    }

    /// Ends a file that has no counters.
    pub fn finish(mut self) -> io::Result<File> {
        self.pack_names()?;
        self.into_file()
    }

    /// Ends a process's file with its counters.
    pub fn seal(mut self, counters: Vec<u64>) -> io::Result<File> {
        self.pack_names()?;
        self.write(Seal { counters })?;
        self.into_file()
    }

    fn pack_names(&mut self) -> io::Result<()> {
        let data = self.compressor.0.compress(&self.names)?;
        self.names.clear();
        self.write(Packed { data })
    }

    fn write(&mut self, entry: impl Into<Entry>) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, &entry.into());
        self.out.write_all(&bytes)
    }

    fn into_file(self) -> io::Result<File> {
        Ok(self.out.into_inner()?)
    }
}
