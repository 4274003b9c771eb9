//! The virtual GPU: a stand-in for the `amdkfd` and `amdgpu` kernel drivers, loaded with
//! `LD_PRELOAD`. Unmodified ROCm runs on it. See `docs/virtual-gpu.md`.
//!
//! It knows nothing of the tracer, so its log is independent evidence of what a program did.
//!
//! | Module | Its job |
//! |---|---|
//! | `entry` | The C functions that the library replaces. It turns their pointers into checked types |
//! | `kfd`, `drm` | The ioctls of `/dev/kfd` and of the render nodes |
//! | `topology` | The files under `/sys` that describe the GPUs |
//! | `device` | The state that the driver keeps for one process |
//! | `sharing` | Memory that another process has exported |
//! | `buffer_objects` | Memory that is mapped at addresses of the runtime's choice |
//! | `queues` | The set of queues, and the thread that polls their doorbells |
//! | `engine` | What that thread does with a packet: kernels, barriers, copies, and the log |
//! | `events` | What the runtime sleeps on |
//! | `config`, `clock` | The settings, and the GPUs' clock |
//! | `lock`, `raw` | Locks; system calls, and checked access to memory that the runtime shares |
//! | `models` | The GPUs that can be presented |
//!
//! A module uses only those below it. Only `entry` and `raw` may use `unsafe`.
#![deny(unsafe_code)]

mod buffer_objects;
mod clock;
mod config;
mod device;
mod drm;
mod engine;
#[allow(unsafe_code)]
mod entry;
mod events;
mod kfd;
mod lock;
mod models;
mod queues;
#[allow(unsafe_code)]
mod raw;
mod sharing;
mod topology;

/// Why an ioctl failed.
type Errno = libc::c_int;
/// How an ioctl ended.
type Status = Result<(), Errno>;

/// Stops the process, for something that a program on a real GPU would not survive either.
#[cold]
fn die(message: impl std::fmt::Display) -> ! {
    eprintln!("hsatap virtual GPU: {message}");
    std::process::abort()
}
