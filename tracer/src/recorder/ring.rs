//! Rings: mapped files that each belong to one thread at a time.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use hsatap_format::files::{RING_LEN, RING_PREFIX, RING_START};
use hsatap_format::frame;
use hsatap_format::record::{CHUNK_WORDS, RING_CHUNKS};
use hsatap_format::state::Counter;

use super::Process;
use super::folder::create_mappable;
use super::handoff::Handoff;
use crate::sync::lock;
use crate::sys::Mapping;

pub struct Ring {
    pub number: u32,
    pub mapping: Mapping,
    pub handoff: Handoff<{ RING_CHUNKS as u64 }>,
    /// Whether a thread has it.
    pub taken: AtomicBool,
    /// Whether all its pages are resident.
    pub prefaulted: AtomicBool,
}

impl Ring {
    /// The first word of the place that holds a chunk.
    pub fn chunk(&self, sequence: u64) -> *mut u64 {
        let place = sequence as usize % RING_CHUNKS;
        self.mapping
            .start()
            .wrapping_add(RING_START)
            .cast::<u64>()
            .wrapping_add(place * CHUNK_WORDS)
    }

    /// A number that grows as records are written. It is a hint: the writer does not pause for it.
    pub fn progress(&self) -> u64 {
        let sequence = self.handoff.ready().end;
        let mut at = 0;
        while self.taken.load(Acquire) && at < CHUNK_WORDS {
            // SAFETY: the word is within the chunk.
            let header = unsafe { AtomicU64::from_ptr(self.chunk(sequence).add(at)) }.load(Acquire);
            match (header >> 16) as u16 {
                0 => break,
                words => at += usize::from(words),
            }
        }
        sequence * CHUNK_WORDS as u64 + at as u64
    }
}

#[derive(Default)]
pub struct Rings(Mutex<Vec<&'static Ring>>);

impl Rings {
    pub fn all(&self) -> Vec<&'static Ring> {
        lock(&self.0).clone()
    }

    /// A ring that an ended thread gave back, or a new one.
    pub fn take(&self, process: &Process) -> io::Result<&'static Ring> {
        let mut all = lock(&self.0);
        if let Some(ring) = all.iter().find(|ring| !ring.taken.load(Acquire)) {
            ring.taken.store(true, Release);
            return Ok(ring);
        }
        let number = all.len() as u32;
        let path = process.folder.join(format!("{RING_PREFIX}{number}"));
        let mapping = Mapping::new(&create_mappable(&path)?, 0, RING_LEN);
        let mapping = mapping.inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        // SAFETY: the mapping is longer than a header.
        unsafe {
            mapping
                .start()
                .cast::<[u8; 16]>()
                .write(frame::file_header(frame::VERSION))
        };
        let (taken, prefaulted) = (AtomicBool::new(true), AtomicBool::new(false));
        let ring = Box::leak(Box::new(Ring {
            number,
            mapping,
            handoff: Handoff::default(),
            taken,
            prefaulted,
        }));
        all.push(ring);
        process.state.set(Counter::Rings, all.len() as u64);
        Ok(ring)
    }
}
