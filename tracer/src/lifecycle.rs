//! The turning points of the tracer in a process: its start, `fork`, exit, and a failure of its own.

use std::ffi::c_void;

use hsatap_format::entry::Notice;

use crate::config::{self, mask};
use crate::os::{self, ErrnoGuard, Once, clock, failure, process};
use crate::{code, emit, gpu, plugins, recorder};

/// The drain thread has no standard error, so word of a failure there waits for the exit.
static UNDELIVERED_WARNING: Once<String> = Once::new();

/// This runs in every process of a job, so it does no more than it must.
#[allow(unsafe_code)]
#[ctor::ctor(unsafe)]
fn at_load() {
    failure::set_handler(stop_after_failure);
    failure::guard(plugins::check);
}

/// A library's destructors run after the program's exit handlers, which may still call ROCm. The
/// `dtor` crate would register one more such handler, and so run before some of them.
#[allow(unsafe_code)]
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

/// Gets ready to record. A process that never meets ROCm never comes here.
pub fn start() {
    static STARTED: Once<()> = Once::new();
    STARTED.get_or_init(|| {
        failure::set_handler(stop_after_failure);
        let environment = &config::get().environment;
        if let Some(checkpoint) = environment.text("HSATAP_FAIL_AT") {
            failure::plan(checkpoint);
        }
        clock::choose(environment.text("HSATAP_CLOCK").as_deref() != Some("boottime"));
        process::after_fork(in_parent_after_fork, in_child_after_fork);
        mask::start();
        recorder::window::follow_timetable();
    });
    plugins::start(gpu::collect_finished);
}

/// The trace does not depend on this running, and calls that come after it are still recorded.
extern "C" fn at_exit() {
    let _errno = ErrnoGuard::new();
    if let Some(warning) = UNDELIVERED_WARNING.get() {
        os::warn(warning);
    }
    failure::guard(recorder::note_exit);
    if recorder::existing().is_some() && !process::after_all_destructors(after_destructors) {
        failure::guard(recorder::close);
    }
}

extern "C" fn after_destructors(_: *mut c_void) {
    let _errno = ErrnoGuard::new();
    failure::guard(recorder::close);
}

extern "C" fn in_parent_after_fork() {
    recorder::note_fork();
}

/// The child has only the thread that forked, so any lock may be held by a thread that is gone. The
/// recorder goes first, so that not even a failure here is written to the parent's files.
extern "C" fn in_child_after_fork() {
    failure::guard(|| {
        recorder::forget_after_fork();
        emit::libraries::forget_after_fork();
        emit::stacks::forget_after_fork();
        code::objects::forget_after_fork();
        code::communicators::forget_after_fork();
        gpu::forget_after_fork();
        plugins::forget_after_fork();
    });
}

/// The tracer has panicked, so what it would record next cannot be trusted.
fn stop_after_failure(cause: &str) {
    let _errno = ErrnoGuard::new();
    mask::stop();
    // The reader knows a failure by the start of this text.
    let text = format!("recording stopped after a fault in hsatap itself: {cause}");
    let warning = format!("{text}; the program goes on untraced");
    if !os::warn(&warning) {
        UNDELIVERED_WARNING.get_or_init(|| warning);
    }
    if let Some(recorder) = recorder::get() {
        recorder.write(Notice { text });
    }
}
