//! The primitives that threads coordinate with. The model checker replaces this module.

pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sys::syscall;

/// Sleeps while `word` holds `value`, or for `timeout`. Returns whether the time ran out.
pub fn wait(word: &AtomicU32, value: u32, timeout: Duration) -> bool {
    let time = [timeout.as_secs(), timeout.subsec_nanos().into()];
    let args = [
        word.as_ptr() as u64,
        libc::FUTEX_WAIT as u64,
        value.into(),
        time.as_ptr() as u64,
    ];
    // SAFETY: both addresses are live.
    unsafe { syscall(libc::SYS_futex, args) == -i64::from(libc::ETIMEDOUT) }
}

/// Wakes all who sleep on `word`, in any process.
pub fn wake(word: &AtomicU32) {
    let args = [
        word.as_ptr() as u64,
        libc::FUTEX_WAKE as u64,
        i32::MAX as u64,
        0,
    ];
    // SAFETY: the address is live.
    unsafe { syscall(libc::SYS_futex, args) };
}

/// A multiple of 8 that no other live thread has: the address of its control block.
#[inline(always)]
pub fn this_thread() -> u64 {
    let address;
    // SAFETY: the x86-64 ABI keeps the block's own address in its first word.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) address, options(pure, nomem, nostack, preserves_flags))
    };
    address
}

/// Lets the thread that is being waited for run, even one of lower priority.
pub fn back_off(attempt: u32) {
    match attempt {
        0..64 => std::hint::spin_loop(),
        64..256 => std::thread::yield_now(),
        _ => drop(wait(&AtomicU32::new(0), 0, Duration::from_micros(50))),
    }
}

/// Locks a mutex of a slow path.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
