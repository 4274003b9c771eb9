//! The primitives that threads coordinate with. The model checker replaces this module.
//!
//! Slow paths use the standard `Mutex`, which is one word and nothing else. Each is in a
//! [`PerProcess`](super::PerProcess), so a child of `fork` gets a fresh one.

pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::syscall::syscall;

/// How often a waiter yields its core before it starts to sleep. A sleep takes far longer than a
/// lock is usually held, so it is kept for a holder that cannot run.
const YIELDS: u32 = 192;
const SLEEP: Duration = Duration::from_micros(50);

/// Sleeps while `word` holds `value`, or for `timeout`. Returns whether the time ran out.
pub fn wait(word: &AtomicU32, value: u32, timeout: Duration) -> bool {
    let timespec = [timeout.as_secs(), timeout.subsec_nanos().into()];
    let args = [
        word.as_ptr() as u64,
        libc::FUTEX_WAIT as u64,
        value.into(),
        timespec.as_ptr() as u64,
    ];
    // SAFETY: both addresses are live, and the kernel only reads them.
    let result = unsafe { syscall(libc::SYS_futex, args) };
    result == -i64::from(libc::ETIMEDOUT)
}

/// Wakes all who sleep on `word`, in any process.
pub fn wake(word: &AtomicU32) {
    let everyone = i32::MAX as u64;
    let args = [word.as_ptr() as u64, libc::FUTEX_WAKE as u64, everyone, 0];
    // SAFETY: the address is live, and the kernel does not write to it.
    unsafe { syscall(libc::SYS_futex, args) };
}

/// Sleeps. Unlike libc's, this sleep is no cancellation point and leaves `errno` alone.
pub fn sleep(time: Duration) {
    wait(&AtomicU32::new(0), 0, time);
}

/// A multiple of 8 that no other live thread has: the address of its control block.
#[inline(always)]
pub fn this_thread() -> u64 {
    let address;
    // SAFETY: the x86-64 ABI keeps the block's own address in its first word.
    unsafe {
        std::arch::asm!(
            "mov {}, fs:0",
            out(reg) address,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    address
}

/// Waits a little longer each time for another thread.
pub struct Backoff {
    spinning: crossbeam_utils::Backoff,
    yields: u32,
}

impl Backoff {
    pub fn new() -> Self {
        Self {
            spinning: crossbeam_utils::Backoff::new(),
            yields: 0,
        }
    }

    pub fn wait(&mut self) {
        if !self.spinning.is_completed() {
            self.spinning.snooze();
        } else if self.yields < YIELDS {
            self.yields += 1;
            std::thread::yield_now();
        } else {
            // Only a sleep lets a thread of lower real-time priority run.
            sleep(SLEEP);
        }
    }
}

/// Locks a mutex of a slow path. One that a panic has poisoned still serves, to wind things down.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
