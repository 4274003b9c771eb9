//! Writes a compressed file: a process's `sealed`, or a schema.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use hsatap_format::entry::{Entry, Events, Packed, Seal};
use hsatap_format::frame;

/// zstd's level.
pub const LEVEL: i32 = 1;
/// Names are packed this many bytes at a time, which is also what one damaged byte costs.
const PACK: usize = 1 << 20;

pub struct Sealer {
    out: BufWriter<File>,
    compressor: zstd::bulk::Compressor<'static>,
    names: Vec<u8>,
}

impl Sealer {
    pub fn new(file: File) -> io::Result<Self> {
        let mut out = BufWriter::with_capacity(PACK, file);
        out.write_all(&frame::file_of(&[]))?;
        Ok(Self {
            out,
            compressor: zstd::bulk::Compressor::new(LEVEL)?,
            names: Vec::new(),
        })
    }

    pub fn file(&self) -> &File {
        self.out.get_ref()
    }

    fn write(&mut self, entry: impl Into<Entry>) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, &entry.into());
        self.out.write_all(&bytes)
    }

    pub fn name(&mut self, entry: impl Into<Entry>) -> io::Result<()> {
        frame::put(&mut self.names, &entry.into());
        if self.names.len() >= PACK {
            self.pack()
        } else {
            Ok(())
        }
    }

    fn pack(&mut self) -> io::Result<()> {
        let data = self.compressor.compress(&std::mem::take(&mut self.names))?;
        self.write(Packed { data })
    }

    pub fn events(&mut self, events: Events) -> io::Result<()> {
        let data = self.compressor.compress(&events.data)?;
        self.compressed_events(Events {
            compressed: true,
            data,
            ..events
        })
    }

    pub fn compressed_events(&mut self, events: Events) -> io::Result<()> {
        if !self.names.is_empty() {
            self.pack()?;
        }
        self.write(events)
    }

    pub fn finish(mut self) -> io::Result<File> {
        self.pack()?;
        self.out
            .into_inner()
            .map_err(io::IntoInnerError::into_error)
    }

    /// Ends a process's file with its counters.
    pub fn seal(mut self, counters: Vec<u64>) -> io::Result<File> {
        self.pack()?;
        self.write(Seal { counters })?;
        self.out
            .into_inner()
            .map_err(io::IntoInnerError::into_error)
    }
}
