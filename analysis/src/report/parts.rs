//! The bulk of a page's data, in compressed parts that the page unpacks only when it needs them.
//!
//! They wait in a temporary file, so that a trace of any size takes little memory.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use hsatap_trace::{About, Result};
use serde::Serialize;

/// What a part holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// The times and the kinds of events.
    Events,
    /// The sizes and the arguments of work on a GPU.
    WorkDetails,
    /// The arguments of calls, and the names of ranges that have no kind of their own.
    HostDetails,
}

/// What decides whether a part goes into a file that has no room for all.
#[derive(Clone, Copy)]
pub struct Purpose {
    pub content: Content,
    /// The start of the first event that needs it.
    pub time: i64,
    /// How many events would be left out with it.
    pub event_count: u64,
}

pub struct Part {
    pub purpose: Purpose,
    pub offset: u64,
    pub len: usize,
}

/// Parts are known by their numbers, which count from 0.
pub struct Parts {
    file: File,
    pub all: Vec<Part>,
}

impl Parts {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().about(&std::env::temp_dir())?,
            all: Vec::new(),
        })
    }

    /// Adds a part that unpacks to these pieces in a row, and returns its number.
    pub fn add(&mut self, purpose: Purpose, pieces: &[Vec<u8>]) -> Result<usize> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        for piece in pieces {
            encoder.write_all(piece)?;
            // This gives each piece a Huffman code of its own.
            encoder.flush()?;
        }
        let packed = encoder.finish()?;

        let last = self.all.last();
        let offset = last.map_or(0, |last| last.offset + last.len as u64);
        let written = self.file.write_all_at(&packed, offset);
        written.about(&std::env::temp_dir())?;
        self.all.push(Part {
            purpose,
            offset,
            len: packed.len(),
        });
        Ok(self.all.len() - 1)
    }

    /// The compressed bytes of one of them.
    pub fn read(&self, part: &Part) -> Result<Vec<u8>> {
        let mut packed = vec![0; part.len];
        let read = self.file.read_exact_at(&mut packed, part.offset);
        read.about(&std::env::temp_dir())?;
        Ok(packed)
    }
}
