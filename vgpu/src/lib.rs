//! The virtual GPU: a stand-in for the `amdkfd` and `amdgpu` kernel drivers, loaded with
//! `LD_PRELOAD`. Unmodified ROCm runs on it. See `docs/virtual-gpu.md`.
//!
//! It knows nothing of the tracer, so its log is independent evidence. GPU memory is the process's
//! own, and the addresses in ioctls and packets are trusted as far as a driver's caller trusts them.

mod aql;
mod clock;
mod compute;
mod config;
mod device;
mod dma;
mod drm;
mod events;
mod interpose;
mod kfd;
mod log;
mod memory;
mod models;
mod queues;
mod raw;
mod topology;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What an ioctl yields: nothing, or an `errno`.
type Status = Result<(), libc::c_int>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops the process, as for something that a real GPU would not survive either.
fn die(message: impl std::fmt::Display) -> ! {
    eprintln!("hsatap virtual GPU: {message}");
    std::process::abort()
}
