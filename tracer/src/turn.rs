//! Whose turn it is to work on something. If a queue's turn is taken, a doorbell asks its holder to
//! look again, and waits only when many packets are due. `tests/protocols.rs` model-checks this file.
//!
//! A signal handler that calls `exit` never goes back to what it interrupted. So a thread that meets
//! its own turn marks it as deserted, and from then on nobody waits for it.

use std::cell::UnsafeCell;

use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{AtomicU64, back_off, this_thread};

const FREE: u64 = 0;
const ASKED: u64 = 1;
const DESERTED: u64 = 2;

/// The holder's thread, and the flags.
#[derive(Default)]
pub struct Turn(AtomicU64);

#[derive(PartialEq, Eq)]
pub enum Outcome {
    Taken,
    Asked,
    Deserted,
}

impl Turn {
    #[inline]
    pub fn try_take(&self) -> bool {
        self.0
            .compare_exchange(FREE, this_thread(), Acquire, Relaxed)
            .is_ok()
    }

    fn is_deserted(&self, seen: u64) -> bool {
        let is_own = seen & !ASKED == this_thread();
        if is_own {
            self.0.fetch_or(DESERTED, Relaxed);
        }
        is_own || seen & DESERTED != 0
    }

    /// Waits for the turn. Returns `false` if it is deserted.
    #[must_use]
    pub fn take(&self) -> bool {
        let mut attempt = 0;
        while let Err(seen) = self
            .0
            .compare_exchange(FREE, this_thread(), Acquire, Relaxed)
        {
            if self.is_deserted(seen) {
                return false;
            }
            back_off(attempt);
            attempt = attempt.saturating_add(1);
        }
        true
    }

    /// Takes the turn, or else leaves its holder a request, with all that the caller has written.
    #[inline]
    pub fn take_or_ask(&self) -> Outcome {
        let mut seen = FREE;
        loop {
            let wanted = if seen == FREE {
                this_thread()
            } else {
                seen | ASKED
            };
            match self.0.compare_exchange(seen, wanted, AcqRel, Relaxed) {
                Ok(FREE) => return Outcome::Taken,
                Ok(_) => return Outcome::Asked,
                Err(now) if self.is_deserted(now) => return Outcome::Deserted,
                Err(now) => seen = now,
            }
        }
    }

    /// Gives the turn up, after calling `serve` for the requests that were left meanwhile.
    #[inline]
    pub fn leave(&self, mut serve: impl FnMut()) {
        while self
            .0
            .compare_exchange(this_thread(), FREE, Release, Relaxed)
            .is_err()
        {
            self.0.swap(this_thread(), Acquire);
            serve();
        }
    }
}

/// A value that threads use in turns, and that exit handlers need.
#[derive(Default)]
pub struct InTurns<T>(Turn, UnsafeCell<T>);

// SAFETY: only the holder of the turn touches the value.
unsafe impl<T: Send> Sync for InTurns<T> {}

impl<T> InTurns<T> {
    pub fn new(value: T) -> Self {
        Self(Turn::default(), UnsafeCell::new(value))
    }

    /// Runs `job`, unless the turn is deserted.
    pub fn with<R>(&self, job: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.0.take().then(|| {
            // SAFETY: this thread holds the turn.
            let result = job(unsafe { &mut *self.1.get() });
            self.0.leave(|| {});
            result
        })
    }
}
