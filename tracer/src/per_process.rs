//! State that a child of `fork` starts afresh, locks included.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A value that is made on first use, and never freed.
pub struct PerProcess<T>(AtomicPtr<T>);

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    /// The value, if it has been made.
    #[inline]
    pub fn peek(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or a leaked box.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    pub fn get(&self) -> &'static T {
        self.peek().unwrap_or_else(|| {
            let made: &'static T = Box::leak(Box::default());
            let pointer = std::ptr::from_ref(made).cast_mut();
            let _ =
                self.0
                    .compare_exchange(null_mut(), pointer, Ordering::AcqRel, Ordering::Acquire);
            self.peek().unwrap_or(made)
        })
    }

    /// Leaves the value to the parent, whose other threads may have been in the middle of it.
    pub fn forget(&self) {
        self.0.store(null_mut(), Ordering::Release);
    }
}
