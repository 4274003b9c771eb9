//! A lock that a thread need not wait for: it can leave the holder a request instead.
//! `tests/protocols.rs` model-checks this file.
//!
//! A signal handler that calls `exit` never goes back to what it interrupted, and the exit handlers
//! then come here again. So a thread that finds itself to be the holder marks the lock as abandoned,
//! and from then on nobody waits for it.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::os::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::os::sync::{AtomicU64, Backoff, this_thread};

const FREE: u64 = 0;
const REQUESTED: u64 = 1;
const ABANDONED: u64 = 2;

#[derive(Default)]
#[repr(C)]
pub struct RequestLock<T> {
    /// [`FREE`], or the holder's thread with the two flags in its low bits.
    state: AtomicU64,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `Guard`, of which there is at most one.
unsafe impl<T: Send> Sync for RequestLock<T> {}

/// What came of [`RequestLock::lock_or_request`].
pub enum Attempt<'a, T> {
    Locked(Guard<'a, T>),
    /// The holder will serve the request before it unlocks.
    Requested,
    Abandoned,
}

impl<T> RequestLock<T> {
    pub fn new(value: T) -> Self {
        Self {
            state: AtomicU64::new(FREE),
            value: UnsafeCell::new(value),
        }
    }

    /// Only for the thread that has just taken the lock.
    fn guard(&self) -> Guard<'_, T> {
        Guard {
            lock: self,
            stays_on_its_thread: PhantomData,
        }
    }

    /// Takes the lock if it is free, and otherwise returns the state that it has.
    #[inline]
    fn take(&self) -> Result<Guard<'_, T>, u64> {
        let thread = this_thread();
        self.state
            .compare_exchange(FREE, thread, Acquire, Relaxed)?;
        Ok(self.guard())
    }

    fn is_abandoned(&self, state: u64) -> bool {
        let is_held_by_this_thread = state & !REQUESTED == this_thread();
        if is_held_by_this_thread {
            self.state.fetch_or(ABANDONED, Relaxed);
        }
        is_held_by_this_thread || state & ABANDONED != 0
    }

    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.take().ok()
    }

    /// Waits for the lock. Returns `None` if it is abandoned.
    pub fn lock(&self) -> Option<Guard<'_, T>> {
        let mut backoff = Backoff::new();
        loop {
            match self.take() {
                Ok(guard) => return Some(guard),
                Err(state) if self.is_abandoned(state) => return None,
                Err(_) => backoff.wait(),
            }
        }
    }

    /// Takes the lock, or else leaves a request. The holder then sees all that the caller has written.
    #[inline]
    pub fn lock_or_request(&self) -> Attempt<'_, T> {
        let mut state = FREE;
        loop {
            let wanted = if state == FREE {
                this_thread()
            } else {
                state | REQUESTED
            };
            match self.state.compare_exchange(state, wanted, AcqRel, Relaxed) {
                Ok(FREE) => return Attempt::Locked(self.guard()),
                Ok(_) => return Attempt::Requested,
                Err(found) if self.is_abandoned(found) => return Attempt::Abandoned,
                Err(found) => state = found,
            }
        }
    }
}

/// The right to the value. Dropping it forgets any request, so where requests are made, the holder
/// calls [`Guard::unlock`].
pub struct Guard<'a, T> {
    lock: &'a RequestLock<T>,
    stays_on_its_thread: PhantomData<*mut T>,
}

impl<T> Guard<'_, T> {
    /// Gives the lock up, after calling `serve` for the requests that were left meanwhile.
    #[inline]
    pub fn unlock(mut self, mut serve: impl FnMut(&mut T)) {
        let state = &self.lock.state;
        let thread = this_thread();
        while state
            .compare_exchange(thread, FREE, Release, Relaxed)
            .is_err()
        {
            state.swap(thread, Acquire);
            serve(&mut self);
        }
        std::mem::forget(self);
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.lock.state.store(FREE, Release);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the lock's only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the lock's only guard, and it is borrowed mutably.
        unsafe { &mut *self.lock.value.get() }
    }
}
