//! Memory that is in a file, so that it can be mapped anywhere, and by other processes.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};

use super::{Shared, os};

/// The name of a file starts with this, and ends with the index of the GPU that owns it.
const NAME_PREFIX: &str = "virtual-gpu-";
const PAGE_BYTES: usize = 4096;
/// A file ends with a page of metadata, which the real driver keeps beside the memory.
const METADATA_BYTES: u64 = PAGE_BYTES as u64;

/// A file in memory, and the mapping through which the GPU reaches it.
pub struct Backing {
    file: File,
    start: u64,
    size: u64,
}

impl Backing {
    pub fn new(size: u64, gpu: usize) -> io::Result<Self> {
        let file = os::named_memory_file(&format!("{NAME_PREFIX}{gpu}"))?;
        file.set_len(size + METADATA_BYTES)?;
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
        let len = file.metadata()?.len();
        let size = len
            .checked_sub(METADATA_BYTES)
            .ok_or(io::ErrorKind::InvalidInput)?;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the mapping is new, so it replaces nothing.
        let start = unsafe { os::map(0, len, protection, libc::MAP_SHARED, file.as_raw_fd(), 0) };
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

    /// Takes on the contents of as much memory at an address, and then its place.
    ///
    /// # Safety
    /// That memory must be mapped and the caller's to replace, and no Rust reference may point into it.
    pub(super) unsafe fn replace(&self, address: u64) -> io::Result<()> {
        let mut page = [0; PAGE_BYTES];
        for offset in (0..self.size).step_by(PAGE_BYTES) {
            // SAFETY: both pages are mapped, and nothing refers to them.
            let (old, new) = unsafe {
                let page_at = |start: u64| Shared::new(start + offset, PAGE_BYTES as u64);
                (page_at(address), page_at(self.start))
            };
            old.read_bytes(&mut page);
            // A page that is never written takes no memory.
            if page != [0; PAGE_BYTES] {
                new.write_bytes(&page);
            }
        }
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_FIXED;
        // SAFETY: the caller gives the range up.
        match unsafe { os::map(address, self.size, protection, flags, self.descriptor(), 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// What every process that has the memory can read and write about it.
    pub fn metadata(&self) -> Shared<'_> {
        // SAFETY: the page is mapped for as long as this value lives.
        unsafe { Shared::new(self.start + self.size, METADATA_BYTES) }
    }

    /// The index of the GPU that owns it.
    pub fn gpu(&self) -> Option<u32> {
        let path = std::fs::read_link(format!("/proc/self/fd/{}", self.descriptor())).ok()?;
        let (_, rest) = path.to_str()?.split_once(NAME_PREFIX)?;
        rest.split(' ').next()?.parse().ok()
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
        unsafe { libc::munmap(self.start as _, (self.size + METADATA_BYTES) as usize) };
    }
}
