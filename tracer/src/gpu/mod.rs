//! Work on the GPU: sees kernels and copies as they are submitted, and collects their times.
//!
//! The program keeps the real queue, and is shown a shadow of its write index. At the doorbell each
//! new dispatch packet is given a completion signal in place, and only then is the real index
//! advanced. So no packet is added or moved, and ROCr's intercept queue is not involved.
//!
//! | Module | Its job |
//! |---|---|
//! | `registry` | Finds our state for a queue |
//! | `queue`, `shadow` | Stands between the program and a queue, with a write index of its own |
//! | `publisher` | Goes through the new packets of a ring |
//! | `reservations` | Which call wrote each packet |
//! | `dispatcher` | What happens to each packet |
//! | `arguments`, `launch_calls` | Where a kernel's arguments are taken from, and what HIP's call says of that |
//! | `in_flight`, `signal_pool` | A queue's unfinished kernels, and the signals that time them |
//! | `clock` | Turns a GPU's ticks into host time |
//! | [`copies`], `signal_list` | DMA copies, and the list of those in flight |
//! | `borrowed` | The program's signals whose times are yet to be read |
//! | `poller`, `busy` | The thread that collects what nobody waits for, and whether there is any |

mod arguments;
mod borrowed;
mod busy;
mod clock;
pub mod copies;
mod dispatcher;
mod in_flight;
mod launch_calls;
mod poller;
mod publisher;
mod queue;
mod registry;
mod reservations;
mod shadow;
mod signal_list;
mod signal_pool;

pub use launch_calls::{LaunchCall, forget_nodes};
pub use queue::Queue;
pub use registry::{QueueKind, queue_with_doorbell};

use self::signal_list::Look;
use crate::os::{PerProcess, failure};

/// The state of all a process's GPUs.
#[derive(Default)]
pub struct Gpus {
    pub queues: registry::Registry,
    pub copies: copies::Copies,
    borrowed: borrowed::BorrowedSignals,
    poller: poller::Poller,
}

static GPUS: PerProcess<Gpus> = PerProcess::new();

pub fn get() -> &'static Gpus {
    GPUS.get()
}

/// It is `None` until the process has made a queue or a copy.
#[inline]
pub fn existing() -> Option<&'static Gpus> {
    GPUS.existing()
}

/// Reports the kernels and the oldest copies that have finished. It is called before the program can learn
/// that anything has, so that a kill right after a synchronise loses no times.
#[inline(always)]
pub fn collect_finished() {
    collect_after(0);
}

/// The same where the program has waited for the signal with this handle. If that is a copy's, it is found
/// however many older ones are unfinished, and so are the copies just before it.
#[inline(always)]
pub fn collect_after(handle: u64) {
    if busy::is_anything_busy() {
        collect_everywhere(handle);
    }
}

/// The program is about to learn the value of a signal. One that is still 1 says that nothing has
/// finished, so a poll costs the same however much is in flight.
#[inline(always)]
pub fn collect_if_news(handle: u64, value: i64) {
    // The program may be polling for a completion that is ours to pass on.
    let is_relaying = || existing().is_some_and(|gpus| gpus.poller.is_relaying());
    if busy::is_anything_busy() && (value != 1 || is_relaying()) {
        collect_everywhere(handle);
    }
}

#[inline(never)]
fn collect_everywhere(awaited_handle: u64) {
    let Some(gpus) = existing() else {
        return;
    };
    gpus.queues.visit_busy(Queue::collect);
    if gpus.copies.is_busy() {
        failure::guard(|| {
            gpus.copies.collect(gpus, Look::Oldest);
            if gpus.borrowed.contains(awaited_handle) {
                gpus.copies.collect(gpus, Look::BackFrom(awaited_handle));
            }
        });
    }
}

/// The process is about to end. This also waits for the dispatches that other threads are recording.
pub fn collect_at_last() {
    if let Some(gpus) = existing() {
        gpus.queues.visit_busy(Queue::lock_and_collect);
        failure::guard(|| gpus.copies.collect(gpus, Look::All));
    }
}

/// The program is about to destroy the signal with this handle.
pub fn forget_signal(handle: u64) {
    let Some(gpus) = existing() else {
        return;
    };
    if gpus.borrowed.contains(handle) {
        collect_after(handle);
    }
    if gpus.borrowed.contains(handle) || gpus.poller.is_relaying() {
        gpus.copies.forget_signal(gpus, handle);
        for queue in gpus.queues.all() {
            queue.forget_signal(handle);
        }
    }
}

/// The runtime is about to shut down.
pub fn shut_down() {
    if let Some(gpus) = existing() {
        gpus.copies.close(gpus);
        gpus.queues.close_all();
    }
}

/// A child cannot use its parent's queues.
pub fn forget_after_fork() {
    if existing().is_some() {
        registry::Registry::empty_buckets();
    }
    GPUS.forget();
}
