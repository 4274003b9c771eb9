//! The names file. It is written through a mapped window, because a library can register tens of
//! thousands of kernels and no descriptor may be kept open for that.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hsatap_format::files;

use super::folder::create_mappable;
use crate::memory::PAGE;
use crate::sys::{self, Mapping};

const WINDOW: u64 = 256 << 10;

pub struct Names {
    path: PathBuf,
    len: u64,
    /// The window and its offset in the file.
    window: Option<(Mapping, u64)>,
}

impl Names {
    pub fn new(folder: &Path) -> Self {
        Self {
            path: folder.join(files::NAMES),
            len: 0,
            window: None,
        }
    }

    /// Appends whole frames, and returns the length in use.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let end = self.len + bytes.len() as u64;
        match &self.window {
            // SAFETY: the range is within the window, and the lock on `self` keeps others out.
            Some((window, start)) if end <= start + WINDOW => unsafe {
                let to = window.start().add((self.len - start) as usize);
                std::ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len());
            },
            _ => {
                let file = create_mappable(&self.path)?;
                sys::check_file_limit(end)?;
                file.write_all_at(bytes, self.len)?;
                let start = end / PAGE * PAGE;
                self.window = Mapping::new(&file, start, WINDOW as usize)
                    .ok()
                    .map(|map| (map, start));
            }
        }
        self.len = end;
        Ok(end)
    }
}
