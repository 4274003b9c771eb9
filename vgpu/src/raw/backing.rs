//! Memory that has no GPU address of its own, which virtual memory management maps anywhere.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};

use super::os;

/// A file in memory, and the mapping through which the GPU reaches it.
pub struct Backing {
    file: File,
    start: u64,
    size: u64,
}

impl Backing {
    pub fn new(size: u64) -> io::Result<Self> {
        let file = os::memory_file()?;
        file.set_len(size)?;
        Self::of_file(file)
    }

    /// The memory that a descriptor was exported from. Its allocation may have been freed since.
    pub fn import(fd: c_int) -> io::Result<Self> {
        // SAFETY: it takes no pointer, and fails if the descriptor is not open.
        let own_fd = unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 0) };
        if own_fd == -1 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        Self::of_file(unsafe { File::from_raw_fd(own_fd) })
    }

    fn of_file(file: File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the mapping is new, so it replaces nothing.
        let start = unsafe { os::map(0, size, protection, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = start as u64;
        Ok(Self { file, start, size })
    }

    /// The CPU address of a part of it, if it has all of that part.
    pub(super) fn address_of(&self, offset: u64, len: u64) -> Option<u64> {
        (offset.checked_add(len)? <= self.size).then(|| self.start + offset)
    }

    pub fn descriptor(&self) -> c_int {
        self.file.as_raw_fd()
    }

    /// A new descriptor, which stands for a DMA buffer.
    pub fn export(&self) -> io::Result<c_int> {
        Ok(self.file.try_clone()?.into_raw_fd())
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and every buffer that lies in it shares the value.
        unsafe { libc::munmap(self.start as _, self.size as usize) };
    }
}
