//! Whose turn it is to work on a queue. If the turn is taken, a doorbell asks its holder to look
//! again, and waits only when many packets are due. `tests/protocols.rs` model-checks this file.

use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{AtomicU32, back_off};

const FREE: u32 = 0;
const HELD: u32 = 1;
const ASKED: u32 = 2;

#[derive(Default)]
pub struct Turn(AtomicU32);

impl Turn {
    #[inline]
    pub fn try_take(&self) -> bool {
        self.0.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
    }

    pub fn take(&self) {
        let mut attempt = 0;
        while !self.try_take() {
            back_off(attempt);
            attempt = attempt.saturating_add(1);
        }
    }

    /// Takes the turn, or else leaves its holder a request, with all that the caller has written.
    #[inline]
    pub fn take_or_ask(&self) -> bool {
        let mut seen = FREE;
        loop {
            let wanted = if seen == FREE { HELD } else { ASKED };
            match self.0.compare_exchange(seen, wanted, AcqRel, Relaxed) {
                Ok(_) => return wanted == HELD,
                Err(now) => seen = now,
            }
        }
    }

    /// Gives the turn up, after calling `serve` for the requests that were left meanwhile.
    #[inline]
    pub fn leave(&self, mut serve: impl FnMut()) {
        while self.0.compare_exchange(HELD, FREE, Release, Relaxed).is_err() {
            self.0.swap(HELD, Acquire);
            serve();
        }
    }
}
