//! The mapped state file. While it is mapped it is locked, which tells readers that we are alive.

use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hsatap_format::state::{Counter, STATE_LEN, pack, unpack};
use hsatap_format::{files, frame};

use super::folder::create_mappable;
use crate::sys::Mapping;

pub struct State(Mapping);

impl State {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let file = create_mappable(&folder.join(files::STATE))?;
        // The mapping keeps the lock after the descriptor is closed, until exit or `exec`.
        // SAFETY: it takes no pointer.
        unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) };
        let mapping = Mapping::new(&file, 0, STATE_LEN)?;
        // SAFETY: the mapping is longer than a header.
        unsafe {
            mapping
                .start()
                .cast::<[u8; 16]>()
                .write(frame::file_header(frame::VERSION))
        };
        Ok(Self(mapping))
    }

    /// One of the futex words.
    pub fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: the offset is aligned and within the mapping.
        unsafe { AtomicU32::from_ptr(self.0.start().add((offset % STATE_LEN) & !3).cast()) }
    }

    fn counter(&self, counter: Counter) -> &AtomicU64 {
        // SAFETY: every counter's offset is aligned and within the mapping.
        unsafe { AtomicU64::from_ptr(self.0.start().add(Counter::offset(counter as usize)).cast()) }
    }

    pub fn get(&self, counter: Counter) -> u64 {
        unpack(self.counter(counter).load(Acquire)).unwrap_or(0)
    }

    pub fn set(&self, counter: Counter, value: u64) {
        self.counter(counter).store(pack(value), Release);
    }

    pub fn add(&self, counter: Counter, amount: u64) {
        self.take(counter, amount);
    }

    /// Adds to a counter and returns what it was.
    pub fn take(&self, counter: Counter, amount: u64) -> u64 {
        let add = |word| Some(pack(unpack(word).unwrap_or(0) + amount));
        self.counter(counter)
            .fetch_update(AcqRel, Acquire, add)
            .ok()
            .and_then(unpack)
            .unwrap_or(0)
    }

    /// Swaps a forked child's view of the file for private memory, so that the child does not keep
    /// its parent looking alive.
    pub fn release_in_child(&self) {
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the range is ours, and stays mapped.
        unsafe {
            libc::mmap(
                self.0.start().cast(),
                STATE_LEN,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            )
        };
    }
}
