//! A reference that threads share without a lock.

use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// It is to a value that is never freed, or to none.
pub struct AtomicRef<T>(AtomicPtr<T>);

impl<T: Sync> AtomicRef<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or was a `'static` reference.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: Option<&'static T>) {
        let pointer = value.map_or(null_mut(), |value| ptr::from_ref(value).cast_mut());
        self.0.store(pointer, Release);
    }
}
