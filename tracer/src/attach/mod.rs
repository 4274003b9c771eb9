//! Gets between the program and each runtime.
//!
//! | Module | Its job |
//! |---|---|
//! | `hsa_entry` | Receives HSA's tables, by `OnLoad` or from rocprofiler-register |
//! | `hsa_tables` | Puts the wrappers in them |
//! | `exports` | The symbols that stand in front of HIP, ROCTx and any other library |
//! | `binding` | Finds the function behind each of those |
//! | `dlsym` | Gives the same wrappers to a program that looks functions up |
//! | `sdk_tables` | Receives the tables that rocprofiler-sdk hands over |
//! | `markers` | Ranges, marks and pauses for the Python package |
//! | `hooks` | What the tracer does at particular calls, besides recording them |

mod binding;
mod dlsym;
mod exports;
mod hooks;
mod hsa_entry;
mod hsa_tables;
mod markers;
mod sdk_tables;

use crate::emit;
use crate::os::{ErrnoGuard, failure};

/// Does slow work of the tracer's on a program's thread, and then tells plugins what was learnt.
/// It returns `None` after a panic.
fn on_slow_path<R>(job: impl FnOnce() -> R) -> Option<R> {
    let _errno = ErrnoGuard::new();
    failure::guard(|| {
        let result = job();
        emit::deliver();
        result
    })
}
