//! Checked access to memory that the runtime shares with the driver or the GPU.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use bytemuck::Pod;

/// A range of the program's memory, which is mapped for the lifetime `'a`.
///
/// The program's threads may change the bytes at any time, so no reference to them is handed out.
/// Offsets are in bytes. An access outside the range, or a misaligned atomic one, panics.
#[derive(Clone, Copy, Debug)]
pub struct Shared<'a> {
    start: *mut u8,
    len: usize,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> Shared<'a> {
    /// The range of `len` bytes at an address. A null address gives an empty range.
    ///
    /// # Safety
    /// The range must be readable and writable for `'a`, and no Rust reference may point into it.
    #[inline]
    pub unsafe fn new(address: u64, len: u64) -> Self {
        let is_null = address == 0;
        Self {
            start: if is_null {
                std::ptr::dangling_mut()
            } else {
                address as *mut u8
            },
            len: if is_null { 0 } else { len as usize },
            lifetime: PhantomData,
        }
    }

    /// Shares a value of a test's own.
    #[cfg(test)]
    pub fn of<T: Pod>(value: &'a mut T) -> Self {
        // SAFETY: the value is borrowed for `'a`, and any bytes are valid for it.
        unsafe { Self::new(std::ptr::from_mut(value) as u64, size_of::<T>() as u64) }
    }

    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    fn pointer(self, offset: usize, len: usize) -> *mut u8 {
        let is_inside = offset <= self.len && len <= self.len - offset;
        assert!(is_inside, "an access is outside the shared range");
        self.start.wrapping_add(offset)
    }

    #[inline]
    fn aligned_pointer<T>(self, offset: usize) -> *mut T {
        let pointer = self.pointer(offset, size_of::<T>()).cast::<T>();
        assert!(pointer.is_aligned(), "an atomic access is misaligned");
        pointer
    }

    /// A part of the range.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Self {
        Self {
            start: self.pointer(offset, len),
            len,
            lifetime: PhantomData,
        }
    }

    #[inline]
    pub fn read<T: Pod>(self, offset: usize) -> T {
        let pointer = self.pointer(offset, size_of::<T>());
        // SAFETY: the bytes are in the range, and any bytes are valid for a `Pod`.
        unsafe { pointer.cast::<T>().read_unaligned() }
    }

    #[inline]
    pub fn write<T: Pod>(self, offset: usize, value: T) {
        let pointer = self.pointer(offset, size_of::<T>());
        // SAFETY: the bytes are in the range.
        unsafe { pointer.cast::<T>().write_unaligned(value) }
    }

    /// Fills as much of `bytes` as the range has.
    #[inline]
    pub fn read_bytes(self, bytes: &mut [u8]) {
        let len = bytes.len().min(self.len);
        // SAFETY: both sides have `len` bytes.
        unsafe { std::ptr::copy(self.start, bytes.as_mut_ptr(), len) }
    }

    /// Stores as much of `bytes` as the range has room for.
    #[inline]
    pub fn write_bytes(self, bytes: &[u8]) {
        let len = bytes.len().min(self.len);
        // SAFETY: both sides have `len` bytes.
        unsafe { std::ptr::copy(bytes.as_ptr(), self.start, len) }
    }

    /// Copies all of another range, which may overlap this one, to the start of this one.
    pub fn copy_from(self, source: Shared) {
        let destination = self.pointer(0, source.len);
        // SAFETY: both sides have `source.len` bytes.
        unsafe { std::ptr::copy(source.start, destination, source.len) }
    }

    /// Reads the struct of an ioctl. As in the kernel, fields that the caller lacks read as 0.
    pub fn read_struct<T: Pod>(self) -> T {
        let mut value = T::zeroed();
        self.read_bytes(bytemuck::bytes_of_mut(&mut value));
        value
    }

    /// Lets `change` work on a copy of the struct of an ioctl, and stores the copy back.
    pub fn edit_struct<T: Pod, R>(self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut value = self.read_struct();
        let result = change(&mut value);
        self.write_bytes(bytemuck::bytes_of(&value));
        result
    }

    /// Adds to an integer atomically, with wrapping.
    #[inline]
    pub fn add(self, offset: usize, amount: i64) {
        // SAFETY: the integer is in the range and aligned.
        let atomic = unsafe { AtomicU64::from_ptr(self.aligned_pointer(offset)) };
        atomic.fetch_add(amount as u64, SeqCst);
    }

    /// Loads an integer atomically, with acquire ordering.
    #[inline]
    pub fn load<T: Word>(self, offset: usize) -> T {
        // SAFETY: the integer is in the range and aligned.
        unsafe { T::load(self.aligned_pointer(offset)) }
    }

    /// Stores an integer atomically, with release ordering.
    #[inline]
    pub fn store<T: Word>(self, offset: usize, value: T) {
        // SAFETY: the integer is in the range and aligned.
        unsafe { T::store(self.aligned_pointer(offset), value) }
    }

    /// Changes an integer atomically, and returns what it was.
    pub fn update<T: Word>(self, offset: usize, change: impl Fn(T) -> T) -> T {
        // SAFETY: the integer is in the range and aligned.
        unsafe { T::update(self.aligned_pointer(offset), change) }
    }
}

/// An integer that has an atomic form. Each function needs a valid and aligned pointer.
pub trait Word: Pod {
    unsafe fn load(pointer: *mut Self) -> Self;
    unsafe fn store(pointer: *mut Self, value: Self);
    unsafe fn update(pointer: *mut Self, change: impl Fn(Self) -> Self) -> Self;
}

macro_rules! impl_word {
    ($integer:ty, $atomic:ty) => {
        impl Word for $integer {
            #[inline]
            unsafe fn load(pointer: *mut Self) -> Self {
                // SAFETY: the caller's pointer is valid and aligned.
                unsafe { <$atomic>::from_ptr(pointer) }.load(Acquire)
            }

            #[inline]
            unsafe fn store(pointer: *mut Self, value: Self) {
                // SAFETY: the caller's pointer is valid and aligned.
                unsafe { <$atomic>::from_ptr(pointer) }.store(value, Release)
            }

            unsafe fn update(pointer: *mut Self, change: impl Fn(Self) -> Self) -> Self {
                // SAFETY: the caller's pointer is valid and aligned.
                let atomic = unsafe { <$atomic>::from_ptr(pointer) };
                let (Ok(old) | Err(old)) =
                    atomic.fetch_update(SeqCst, SeqCst, |old| Some(change(old)));
                old
            }
        }
    };
}

impl_word!(u16, AtomicU16);
impl_word!(u32, AtomicU32);
impl_word!(u64, AtomicU64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_struct_is_extended_with_zeroes_and_stored_no_longer_than_it_was() {
        let mut words = [1u32, 2, 3];
        let first_two = Shared::of(&mut words).part(0, 8);

        let seen = first_two.edit_struct(|all: &mut [u32; 3]| std::mem::replace(all, [7, 8, 9]));

        assert_eq!(seen, [1, 2, 0]);
        assert_eq!(words, [7, 8, 3]);
    }

    #[test]
    #[should_panic(expected = "outside the shared range")]
    fn an_access_across_the_end_panics() {
        Shared::of(&mut [0u8; 8]).read::<u32>(5);
    }

    #[test]
    #[should_panic(expected = "misaligned")]
    fn a_misaligned_atomic_access_panics() {
        Shared::of(&mut [0u64; 2]).load::<u64>(4);
    }
}
