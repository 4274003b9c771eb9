//! Memory that is mapped from a file.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::file_system;

const READ_AND_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

/// A mapping that starts on a page. Each of its words is used at one width only.
pub struct Mapping {
    address: usize,
    len: usize,
    is_shared: bool,
}

impl Mapping {
    /// Maps part of a file. What is stored there outlives the process, however that ends.
    pub fn of_file(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        file_system::allocate(file, offset, len as u64)?;
        Self::new(len, libc::MAP_SHARED, file.as_raw_fd(), offset)
    }

    /// Maps zeroes that belong to no file, and end with the process.
    pub fn private(len: usize) -> io::Result<Self> {
        Self::new(len, ANONYMOUS, -1, 0)
    }

    fn new(len: usize, flags: c_int, descriptor: c_int, offset: u64) -> io::Result<Self> {
        let anywhere = std::ptr::null_mut();
        // SAFETY: this makes a new mapping, and replaces none.
        let address = unsafe {
            libc::mmap(
                anywhere,
                len,
                READ_AND_WRITE,
                flags,
                descriptor,
                offset as i64,
            )
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            address: address as usize,
            len,
            is_shared: flags == libc::MAP_SHARED,
        })
    }

    fn start(&self) -> *mut c_void {
        self.address as *mut c_void
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the range is aligned, and stays mapped while `self` is borrowed.
        unsafe { std::slice::from_raw_parts(self.start().cast(), self.len / 8) }
    }

    /// The same memory as futex words.
    pub fn half_words(&self) -> &[AtomicU32] {
        // SAFETY: as in `words`.
        unsafe { std::slice::from_raw_parts(self.start().cast(), self.len / 4) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range stays mapped, and nothing else in this process can refer to it now.
        unsafe { std::slice::from_raw_parts_mut(self.start().cast(), self.len) }
    }

    /// Gives the pages back to the system, if there is a file to keep their contents.
    pub fn release_pages(&self) {
        if self.is_shared {
            // SAFETY: the range is ours, and a shared mapping reads the same afterwards.
            unsafe { libc::madvise(self.start(), self.len, libc::MADV_DONTNEED) };
        }
    }

    /// Lets go of the file, and leaves private zeroes in its place.
    pub fn detach_from_file(&self) {
        let flags = ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the range is ours and stays mapped. With `self` shared, only atomics refer to it.
        unsafe { libc::mmap(self.start(), self.len, READ_AND_WRITE, flags, -1, 0) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and no reference into it outlives `self`.
        unsafe { libc::munmap(self.start(), self.len) };
    }
}

/// Takes now, and at once, the page faults that the first stores to some whole pages would take.
pub fn prefault(pages: &[AtomicU64]) {
    let start = pages.as_ptr().cast_mut().cast();
    // SAFETY: the range is mapped, and its contents do not change.
    unsafe { libc::madvise(start, size_of_val(pages), libc::MADV_POPULATE_WRITE) };
}

/// Copies words that no thread is storing to. If one is, the copy may have any mix of their bytes.
pub fn copy_words(from: &[AtomicU64], to: &mut Vec<u64>) {
    to.clear();
    to.reserve(from.len());
    // A loop of atomic loads cannot be vectorised. The compiler cannot see that this is `memcpy`, so
    // it assumes nothing about other threads' stores.
    let memcpy: unsafe extern "C" fn(_, _, _) -> _ = std::hint::black_box(libc::memcpy);
    // SAFETY: there is room for the words, and the copy initialises them.
    unsafe {
        memcpy(
            to.as_mut_ptr().cast(),
            from.as_ptr().cast(),
            size_of_val(from),
        );
        to.set_len(from.len());
    }
}

/// Starts to fetch a cache line that will soon be written.
#[inline(always)]
pub fn prefetch_for_writing(address: u64) {
    // SAFETY: a prefetch changes nothing and never faults. Every processor that ROCm runs on has it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
