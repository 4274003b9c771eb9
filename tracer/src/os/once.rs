//! A value that is made once, and that a child of `fork` never waits for in vain.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use once_cell::race::OnceBox;

use super::sync::Backoff;

const NOBODY: u32 = 0;

/// Like the standard `OnceLock`, which would wait for ever in a child that was forked while another
/// thread was making the value. Here the child makes the value itself.
pub struct Once<T> {
    value: OnceBox<T>,
    /// The process in which a thread is making the value.
    maker: AtomicU32,
}

/// Lets the next thread try, also if the maker panics.
struct Claim<'a>(&'a AtomicU32);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.store(NOBODY, Release);
    }
}

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self {
            value: OnceBox::new(),
            maker: AtomicU32::new(NOBODY),
        }
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        let _claim = self.claim();
        self.value.get_or_init(|| Box::new(make()))
    }

    #[cold]
    fn claim(&self) -> Claim<'_> {
        let process = std::process::id();
        let mut backoff = Backoff::new();
        while self.maker.swap(process, Acquire) == process {
            backoff.wait();
        }
        Claim(&self.maker)
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racing_threads_make_one_value() {
        let once = Once::new();
        let made = AtomicU32::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| once.get_or_init(|| made.fetch_add(1, Release)));
            }
        });
        assert_eq!(made.into_inner(), 1);
    }

    #[test]
    fn a_claim_that_was_inherited_from_a_parent_is_taken_over() {
        let once = Once::new();
        once.maker.store(std::process::id() + 1, Release);
        assert_eq!(*once.get_or_init(|| 7), 7);
    }
}
