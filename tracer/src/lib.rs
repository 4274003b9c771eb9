//! `libhsatap.so`: the part of hsatap that runs inside the traced program.
//!
//! It links to no ROCm library, installs no signal handler, and keeps no descriptor that the program
//! can see. On any failure it counts what is lost and lets the program go on.
//!
//! A module uses only those below it:
//!
//! | Module | Its job | `unsafe` |
//! |---|---|---|
//! | `lifecycle` | Start, fork, exit and failure | Its two entry points |
//! | `attach` | Gets between the program and each runtime: tables, exports, `dlsym`, hooks | Yes |
//! | `gpu` | Queues, dispatches, copies, signals, the GPU's clock | No |
//! | `code` | Agents, code objects, kernels, HIP's modules | No |
//! | `api` | The generated wrappers, and HSA's handles as types | Yes |
//! | `emit` | The one place from which an event goes to the recorder and to plugins | No |
//! | `plugins` | Hosts plugins | Where it calls them, or they call it |
//! | `recorder` | Rings, the drain, segments | No |
//! | `config` | The options and the enable mask | No |
//! | `os` | System calls, the clock, the program's memory, locks that survive `fork` | Yes |
//!
//! Where a lower module must call a higher one, `lifecycle` hands it a function.
//! `docs/architecture.md` follows a launch through them all.
#![deny(unsafe_code)]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
compile_error!("hsatap runs on x86-64 Linux with glibc");

#[allow(unsafe_code)]
mod api;
#[allow(unsafe_code)]
mod attach;
mod code;
mod config;
mod emit;
mod gpu;
mod lifecycle;
#[allow(unsafe_code)]
mod os;
mod plugins;
mod recorder;

/// Gets the tracer ready to record. This one is handed down at link time, because another library's
/// constructor can call into `attach` before ours has run.
static START: fn() = lifecycle::start;
