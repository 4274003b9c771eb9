//! What the tracer needs from the system, in forms that are safe to use and leave no mark on the
//! program.

mod atomic_ref;
pub mod bus;
pub mod clock;
mod errno;
pub mod failure;
pub mod file_system;
pub mod hash;
pub mod libraries;
pub mod loader;
mod mapping;
pub mod memory;
mod once;
mod per_process;
pub mod process;
pub mod python;
pub mod quick_local;
pub mod request_lock;
mod stderr;
pub mod sync;
mod syscall;
pub mod thread;
pub mod unwind;
pub mod valgrind;

pub use atomic_ref::AtomicRef;
pub use errno::{ErrnoGuard, ThreadErrno};
pub use mapping::{Mapping, copy_words, prefault, prefetch_for_writing};
pub use once::Once;
pub use per_process::PerProcess;
pub use request_lock::RequestLock;
pub use stderr::{remember_stderr, warn};
