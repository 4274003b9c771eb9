//! State that a child of `fork` starts afresh, locks included.

use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// A value that is made on first use, and never freed.
pub struct PerProcess<T>(AtomicPtr<T>);

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    /// The value, if it has been made.
    #[inline]
    pub fn existing(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or comes from a leaked box.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn get(&self) -> &'static T {
        if let Some(value) = self.existing() {
            return value;
        }
        // If another thread wins the race, this copy is leaked unused.
        let made: &'static T = Box::leak(Box::default());
        let pointer = ptr::from_ref(made).cast_mut();
        let _ = self
            .0
            .compare_exchange(null_mut(), pointer, AcqRel, Acquire);
        self.existing().unwrap_or(made)
    }

    /// Leaves the value to the parent, whose other threads may have been in the middle of it.
    pub fn forget(&self) {
        self.0.store(null_mut(), Release);
    }

    /// Takes over the value of `other`, which is left with none.
    pub fn take_from(&self, other: &Self) {
        self.0.store(other.0.swap(null_mut(), AcqRel), Release);
    }
}
