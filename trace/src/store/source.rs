//! A file that chunks are read from, long after the trace was opened.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::process::{Resource, getrlimit};

use super::frames;

static KEPT_OPEN: AtomicU64 = AtomicU64::new(0);

/// It stays open, so that it can be read even if it is deleted meanwhile. But a large job has more
/// files than may be open at once, and those past half of that limit are opened for each read.
pub struct Source {
    path: PathBuf,
    file: Option<File>,
}

impl Source {
    pub fn new(path: PathBuf, file: &File) -> Self {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let has_room = KEPT_OPEN.load(Relaxed) < limit / 2;
        let file = has_room.then(|| file.try_clone().ok()).flatten();
        KEPT_OPEN.fetch_add(file.is_some().into(), Relaxed);
        Self { path, file }
    }

    pub fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.file {
            Some(file) => file.read_exact_at(bytes, offset),
            None => frames::open(&self.path)?.read_exact_at(bytes, offset),
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        KEPT_OPEN.fetch_sub(self.file.is_some().into(), Relaxed);
    }
}
