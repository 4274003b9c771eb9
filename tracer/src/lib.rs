//! `libhsatap.so`: the hooks and the recorder. See `docs/architecture.md`.
//!
//! This is the only code inside the traced program. It links to no ROCm library, installs no signal
//! handler, keeps no descriptor that the program can see, and on any failure counts what is lost
//! and lets the program go on.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
compile_error!("hsatap runs on x86-64 Linux with glibc");

mod api;
mod call;
mod clock;
mod control;
mod hip;
mod hsa;
mod libraries;
mod memory;
mod per_process;
mod plugins;
mod pointee;
mod recorder;
mod setup;
mod sync;
mod sys;
mod turn;
mod valgrind;
mod work;
