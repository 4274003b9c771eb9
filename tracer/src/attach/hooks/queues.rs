//! Hooks on every way to make a queue, and to be rid of one.

use super::{SUCCESS, after_success, descriptors, forward_then, on_slow_path, runtime};
use crate::api::functions::hsa_amd_queue_intercept_register;
use crate::api::hsa::{Agent, HsaQueue, Packet};
use crate::api::{Hook, HookedCall, Signature, hook};
use crate::emit;
use crate::gpu::{self, Queue, QueueKind};
use crate::os::memory::peek;

pub fn add(hooks: &mut Vec<Hook>) {
    hook!(hooks, [hsa_queue_create], |call| {
        // SAFETY: the runtime has accepted the agent, and made the queue.
        after_success(call, |args| unsafe {
            adopt(args.agent, peek(args.queue), QueueKind::Plain)
        })
    });
    hook!(hooks, [hsa_amd_counted_queue_acquire], |call| {
        // SAFETY: as above.
        after_success(call, |args| unsafe {
            adopt(args.agent, peek(args.queue), QueueKind::Counted)
        })
    });
    // Another tool makes this queue. Its handlers run in reverse order, so ours will be the last.
    hook!(hooks, [hsa_amd_queue_intercept_create], |call| {
        // SAFETY: as above.
        after_success(call, |args| unsafe {
            adopt(
                args.agent_handle,
                peek(args.queue),
                QueueKind::InterceptedLast,
            );
        })
    });
    hook!(hooks, [hsa_amd_queue_create], |call| {
        let agent = call.agent;
        // SAFETY: as above.
        descriptors::create_queues(call, |queue| unsafe {
            adopt(agent, queue, QueueKind::Plain)
        })
    });

    hook!(
        hooks,
        [hsa_queue_destroy, hsa_amd_counted_queue_release],
        |call| {
            let handle = call.queue;
            forward_removal(call, handle)
        }
    );

    // HIP turns timing off on the queues that it does not profile itself.
    hook!(hooks, [hsa_amd_profiling_set_profiler_enabled], |call| {
        if gpu::queue_with_doorbell(HsaQueue::doorbell_if_readable(call.queue)).is_none() {
            return call.forward();
        }
        // SAFETY: either value of the flag is acceptable.
        unsafe { call.forward_changed(|args| args.enable = 1) }
    });
}

/// Starts to follow a queue.
///
/// # Safety
/// The runtime must have just given this handle, for this agent.
unsafe fn adopt(agent: u64, handle: u64, mut kind: QueueKind) {
    // SAFETY: the caller's promise.
    let agent = unsafe { Agent::from_handle(runtime(), agent) };
    if !agent.is_gpu() {
        return;
    }
    // SAFETY: the caller's promise, and the hooks that remove a queue make us forget it.
    let Some(real) = (unsafe { HsaQueue::from_handle(runtime(), handle) }) else {
        return;
    };

    if kind != QueueKind::InterceptedLast && !real.is_hardware() {
        // A tool under us has made an intercept queue. If it did so through us, we have it already.
        if gpu::queue_with_doorbell(real.doorbell()).is_some() {
            return;
        }
        kind = QueueKind::InterceptedFirst;
    }
    let gpus = gpu::get();
    if let Some(queue) = gpus.queues.add(gpus, agent, real, kind)
        && matches!(
            kind,
            QueueKind::InterceptedLast | QueueKind::InterceptedFirst
        )
    {
        intercept(real, queue, kind);
    }
}

fn intercept(real: HsaQueue, queue: &'static Queue, kind: QueueKind) {
    let address = real.address();
    let handler = on_intercepted_packets as *const () as u64;
    let data = std::ptr::from_ref(queue) as u64;
    // SAFETY: the AMD table is bound, and the handler takes a `Queue`, which is never freed.
    let status = unsafe { hsa_amd_queue_intercept_register::real()(address, handler, data) };
    if status != SUCCESS {
        emit::notice(format!(
            "kernels on queue {address:#x} are not traced: it is of a kind that hsatap does not know"
        ));
    } else if kind == QueueKind::InterceptedFirst {
        emit::notice(format!(
            "kernels on queue {address:#x} have no GPU times: another tool rewrites their packets \
             after hsatap has seen them"
        ));
    }
}

/// The runtime's `write` must be called exactly once.
unsafe extern "C-unwind" fn on_intercepted_packets(
    packets: *const Packet,
    count: u64,
    _first_index: u64,
    queue: &Queue,
    write: unsafe extern "C-unwind" fn(*const Packet, u64),
) {
    let mut one;
    let mut many;
    // SAFETY: the runtime passes `count` packets, which it is about to give the GPU.
    let edited: &mut [Packet] = unsafe {
        match count {
            0 => return write(packets, count),
            // This is the usual case, and it needs no allocation.
            1 => {
                one = [*packets];
                &mut one
            }
            _ => {
                many = std::slice::from_raw_parts(packets, count as usize).to_vec();
                &mut many
            }
        }
    };
    queue.intercept(edited);
    // SAFETY: these are `count` packets, and the runtime copies them.
    unsafe { write(edited.as_ptr(), count) };
}

/// Passes on a call that takes a queue's handle away. We let go of the queue first, because the
/// poller could otherwise read it after it has been freed.
fn forward_removal<Args: Signature<Result = u32>>(call: HookedCall<Args>, handle: u64) -> u32 {
    let Some(gpus) = gpu::existing() else {
        return call.forward();
    };
    let doorbell = HsaQueue::doorbell_if_readable(handle);
    let Some(leaving) = on_slow_path(|| gpus.queues.begin_removal(doorbell)).flatten() else {
        return call.forward();
    };
    forward_then(call, |_, status| {
        if status == SUCCESS {
            gpus.queues.finish_removal(leaving);
        // SAFETY: the handle had a followed queue's doorbell, and the runtime has left it as it was.
        } else if let Some(real) = unsafe { HsaQueue::from_handle(runtime(), handle) } {
            gpus.queues.undo_removal(leaving, real);
        }
    })
}
