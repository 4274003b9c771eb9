//! Work on the GPU: sees kernels and copies as they are submitted, and collects their times.
//!
//! The program keeps the real queue, and is shown a shadow of its write index. At the doorbell each
//! new dispatch packet is given a completion signal in place, and only then is the real index
//! advanced. So no packet is added or moved, and ROCr's intercept queue is not involved.
//!
//! Everything here runs only after the core and AMD tables have been bound, which is what makes
//! the calls through `real()` sound.

mod borrowed;
mod busy;
mod copies;
mod gpu_clock;
mod hooks;
mod lane;
mod poller;
mod queue;
mod registry;
mod signal;
mod submit;

pub use hooks::hooks;

use crate::per_process::PerProcess;

#[derive(Default)]
struct Work {
    queues: registry::Registry,
    copies: copies::Copies,
    borrowed: borrowed::Borrowed,
    poller: poller::Poller,
}

static WORK: PerProcess<Work> = PerProcess::new();

/// Records every kernel and copy that has finished. It is called before the program can learn that
/// anything has, so that a kill right after a synchronise loses no times.
#[inline(always)]
pub fn collect_finished() {
    if busy::anywhere() {
        collect_all();
    }
}

#[inline(never)]
fn collect_all() {
    if let Some(work) = WORK.peek() {
        work.queues.all().for_each(|queue| queue.collect(work));
        work.copies.collect(work);
    }
}

/// The runtime is about to shut down.
pub fn shut_down() {
    if let Some(work) = WORK.peek() {
        work.copies.close(work);
        work.queues.close_all(work);
    }
}

pub fn forget_after_fork() {
    WORK.forget();
}
