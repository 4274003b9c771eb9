//! Access to memory that the runtime shares with the GPU.

use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

/// An address that the runtime gave to the driver or put in a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shared(u64);

impl Shared {
    /// # Safety
    /// The address must be mapped and aligned for every access that is made through the result.
    pub unsafe fn new(address: u64) -> Self {
        Self(address)
    }

    pub fn address(self) -> u64 {
        self.0
    }

    pub fn at(self, offset: u64) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    pub fn u16(self) -> &'static AtomicU16 {
        // SAFETY: `new` requires it.
        unsafe { AtomicU16::from_ptr(self.0 as *mut u16) }
    }

    pub fn u32(self) -> &'static AtomicU32 {
        // SAFETY: `new` requires it.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }

    pub fn u64(self) -> &'static AtomicU64 {
        // SAFETY: `new` requires it.
        unsafe { AtomicU64::from_ptr(self.0 as *mut u64) }
    }

    /// Reads plain data.
    pub fn read<T: Copy>(self) -> T {
        // SAFETY: `new` requires it, and callers use types for which all bytes are valid.
        unsafe { (self.0 as *const T).read_unaligned() }
    }

    pub fn write<T: Copy>(self, value: T) {
        // SAFETY: `new` requires it.
        unsafe { (self.0 as *mut T).write_unaligned(value) }
    }

    pub fn read_bytes(self, bytes: &mut [u8]) {
        // SAFETY: `new` requires it, and `bytes` are ours.
        unsafe { std::ptr::copy(self.0 as *const u8, bytes.as_mut_ptr(), bytes.len()) }
    }

    pub fn write_bytes(self, bytes: &[u8]) {
        // SAFETY: `new` requires it, and `bytes` are ours.
        unsafe { std::ptr::copy(bytes.as_ptr(), self.0 as *mut u8, bytes.len()) }
    }

    pub fn copy_from(self, source: Self, len: u64) {
        // SAFETY: `new` requires it of both.
        unsafe { std::ptr::copy(source.0 as *const u8, self.0 as *mut u8, len as usize) }
    }

    /// The address that is stored here, unless it is null.
    pub fn follow(self) -> Option<Self> {
        Some(Self(self.read())).filter(|target| target.0 != 0)
    }
}
