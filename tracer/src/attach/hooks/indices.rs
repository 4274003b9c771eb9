//! Hooks on a queue's write index and its doorbell. They are on the path of every launch.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{on_slow_path, runtime};
use crate::api::hsa::{HsaQueue, Signal};
use crate::api::{Hook, hook};
use crate::emit;
use crate::gpu::{self, Queue};

/// Our state for a queue, if it is followed.
///
/// # Safety
/// The handle must be one that the program passed to an index function. Those read through it
/// without a check, as this does.
#[inline]
unsafe fn followed(handle: u64) -> Option<&'static Queue> {
    // SAFETY: the caller's promise.
    gpu::queue_with_doorbell(unsafe { HsaQueue::doorbell_of(handle) })
}

pub fn add(hooks: &mut Vec<Hook>) {
    hook!(
        hooks,
        [
            hsa_queue_load_write_index_relaxed,
            hsa_queue_load_write_index_scacquire
        ],
        |call| {
            // SAFETY: this is an index function.
            let queue = unsafe { followed(call.queue) };
            let index = queue.and_then(|queue| queue.on_shadow(|shadow| shadow.load()));
            index.unwrap_or_else(|| call.forward())
        }
    );
    hook!(
        hooks,
        [
            hsa_queue_store_write_index_relaxed,
            hsa_queue_store_write_index_screlease
        ],
        |call| {
            let end = call.value;
            // SAFETY: this is an index function.
            if let Some(queue) = unsafe { followed(call.queue) }
                && let Some(first) = queue.on_shadow(|shadow| shadow.store(end))
            {
                queue.note_reservation(first, end);
            } else {
                call.forward();
            }
        }
    );
    hook!(
        hooks,
        [
            hsa_queue_add_write_index_relaxed,
            hsa_queue_add_write_index_screlease,
            hsa_queue_add_write_index_scacquire,
            hsa_queue_add_write_index_scacq_screl,
        ],
        |call| {
            // SAFETY: this is an index function.
            let Some(queue) = (unsafe { followed(call.queue) }) else {
                return call.forward();
            };
            let count = call.value;
            let first = queue.on_shadow(|shadow| shadow.add(count));
            let first = first.unwrap_or_else(|| call.forward());
            queue.note_reservation(first, first.wrapping_add(count));
            first
        }
    );
    hook!(
        hooks,
        [
            hsa_queue_cas_write_index_relaxed,
            hsa_queue_cas_write_index_screlease,
            hsa_queue_cas_write_index_scacquire,
            hsa_queue_cas_write_index_scacq_screl,
        ],
        |call| {
            // SAFETY: this is an index function.
            let Some(queue) = (unsafe { followed(call.queue) }) else {
                return call.forward();
            };
            let args = *call;
            let found =
                queue.on_shadow(|shadow| shadow.compare_and_swap(args.expected, args.value));
            let found = found.unwrap_or_else(|| call.forward());
            if found == args.expected {
                queue.note_reservation(found, args.value);
            }
            found
        }
    );

    hook!(
        hooks,
        [
            hsa_signal_store_relaxed,
            hsa_signal_store_screlease,
            hsa_signal_silent_store_relaxed,
            hsa_signal_silent_store_screlease,
        ],
        |call| match gpu::queue_with_doorbell(call.signal) {
            Some(queue) if queue.ring(call.value.cast_unsigned()) => {}
            Some(_) => call.forward(),
            None => {
                if call.signal != 0 {
                    // SAFETY: the runtime is about to store to this signal without a check.
                    check_for_unknown_queue(unsafe { Signal::from_handle(runtime(), call.signal) });
                }
                call.forward();
            }
        }
    );
}

/// A newer runtime may have a way to make queues that we have no hook on. Their doorbells still come
/// here, so the trace is never empty in silence.
#[inline]
fn check_for_unknown_queue(signal: Signal) {
    static HAS_REPORTED: AtomicBool = AtomicBool::new(false);
    if let Some(address) = signal.hardware_queue()
        && !HAS_REPORTED.swap(true, Relaxed)
    {
        on_slow_path(|| {
            emit::notice(format!(
                "work on queue {address:#x} is not traced: it was made in a way that this hsatap \
                 does not follow"
            ));
        });
    }
}
