//! Keeps a panic in the tracer from reaching the program.
//!
//! Every way into the tracer's own code passes through [`guard`]. A call of the runtime on the
//! program's behalf never does, because C++ exceptions and thread cancellation must unwind through
//! it untouched.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;

/// Is called with the cause of the first panic.
static HANDLER: OnceBox<fn(&str)> = OnceBox::new();
static FIRST_CAUSE: OnceBox<String> = OnceBox::new();
static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

/// The name of the checkpoint that is to fail, and whether it has.
static PLANNED: OnceBox<String> = OnceBox::new();
static HAS_FAILED_AS_PLANNED: AtomicBool = AtomicBool::new(false);

/// Says what to do after a panic.
pub fn set_handler(handler: fn(&str)) {
    if HANDLER.set(Box::new(handler)).is_err() {
        return;
    }
    // The default hook writes to descriptor 2, which may be one of the program's files by now. This
    // library has its own copy of the standard library, so a Rust program keeps its hook.
    panic::set_hook(Box::new(|info| {
        FIRST_CAUSE.get_or_init(|| Box::new(info.to_string().replace('\n', " ")));
    }));
}

/// Runs a part of the tracer. Returns `None` if it panicked, and then the handler has run.
#[inline(always)]
pub fn guard<R>(job: impl FnOnce() -> R) -> Option<R> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(job));
    outcome.map_err(report).ok()
}

#[cold]
#[inline(never)]
fn report(_payload: Box<dyn std::any::Any + Send>) {
    if HAS_REPORTED.swap(true, Relaxed) {
        return;
    }
    let cause = FIRST_CAUSE.get().map_or("a panic", String::as_str);
    if let Some(handler) = HANDLER.get() {
        // If the handler fails too, there is nobody left to tell.
        let _ = panic::catch_unwind(|| handler(cause));
    }
}

/// Makes the [`checkpoint`] with this name panic, once. The tests of [`guard`] rely on it.
pub fn plan(checkpoint: String) {
    let _ = PLANNED.set(Box::new(checkpoint));
}

/// A place on a slow path where a test can have the tracer fail.
pub fn checkpoint(name: &str) {
    let is_planned = PLANNED.get().is_some_and(|planned| planned == name);
    if is_planned && !HAS_FAILED_AS_PLANNED.swap(true, Relaxed) {
        panic!("HSATAP_FAIL_AT={name}");
    }
}
