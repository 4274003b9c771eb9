//! The locks. They are the standard library's, which keep no global state that `fork` could break.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, whether or not a thread has panicked while it held it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A mutex that the program's threads get ahead of the engine's thread.
///
/// The engine polls, so it would take a plain mutex again before a sleeping thread had woken.
#[derive(Default)]
pub struct PriorityLock<T> {
    mutex: Mutex<T>,
    waiting_threads: AtomicU32,
}

impl<T> PriorityLock<T> {
    /// Locks for a thread of the program.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.waiting_threads.fetch_add(1, Relaxed);
        let guard = lock(&self.mutex);
        self.waiting_threads.fetch_sub(1, Relaxed);
        guard
    }

    /// Locks for the engine, once no thread of the program waits.
    pub fn lock_last(&self) -> MutexGuard<'_, T> {
        while self.is_wanted() {
            std::thread::yield_now();
        }
        lock(&self.mutex)
    }

    /// Locks for the engine, for work that may be long.
    pub fn hold(&self) -> Held<'_, T> {
        Held {
            lock: self,
            guard: Some(self.lock_last()),
        }
    }

    fn is_wanted(&self) -> bool {
        self.waiting_threads.load(Relaxed) > 0
    }
}

/// The engine's hold on a [`PriorityLock`], which it can interrupt.
pub struct Held<'a, T> {
    lock: &'a PriorityLock<T>,
    /// This is `None` only inside `give_way`.
    guard: Option<MutexGuard<'a, T>>,
}

impl<T> Held<'_, T> {
    /// Lets the threads that wait for the lock have it, and then takes it back.
    #[inline]
    pub fn give_way(&mut self) {
        if self.lock.is_wanted() {
            self.guard = None;
            self.guard = Some(self.lock.lock_last());
        }
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.guard.as_ref().expect("the lock is held")
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.guard.as_mut().expect("the lock is held")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn giving_way_lets_a_waiting_thread_in() {
        let number = PriorityLock::<u32>::default();
        let mut held = number.hold();

        std::thread::scope(|scope| {
            scope.spawn(|| *number.lock() = 7);
            while !number.is_wanted() {
                std::thread::yield_now();
            }
            assert_eq!(*held, 0);

            held.give_way();
            assert_eq!(*held, 7);
        });
    }
}
