//! Hooks on every way in which HSA tells a program that work has finished, and on the end of a
//! signal's life.

use super::SUCCESS;
use crate::api::{Hook, hook};
use crate::gpu;
use crate::os::failure;

pub fn add(hooks: &mut Vec<Hook>) {
    hook!(
        hooks,
        [
            hsa_signal_load_relaxed,
            hsa_signal_load_scacquire,
            hsa_signal_wait_relaxed,
            hsa_signal_wait_scacquire,
        ],
        |call| {
            let handle = call.signal;
            let value = call.forward();
            gpu::collect_if_news(handle, value);
            value
        }
    );
    hook!(
        hooks,
        [
            hsa_signal_group_wait_any_relaxed,
            hsa_signal_group_wait_any_scacquire,
            hsa_amd_signal_wait_any,
            hsa_amd_signal_wait_all,
        ],
        |call| {
            let result = call.forward();
            gpu::collect_finished();
            result
        }
    );

    hook!(hooks, [hsa_amd_signal_async_handler], |call| {
        if call.handler == 0 {
            return call.forward();
        }
        let program = Box::into_raw(Box::new(ProgramHandler {
            signal: call.signal,
            function: call.handler,
            data: call.arg,
        }));
        // SAFETY: our handler has the same signature, and takes this kind of data.
        let status = unsafe {
            call.forward_changed(|args| {
                args.handler = collect_then_handle as *const () as u64;
                args.arg = program as u64;
            })
        };
        if status != SUCCESS {
            // SAFETY: the runtime did not take it.
            drop(unsafe { Box::from_raw(program) });
        }
        status
    });

    hook!(hooks, [hsa_signal_destroy], |call| {
        failure::guard(|| gpu::forget_signal(call.signal));
        call.forward()
    });
}

struct ProgramHandler {
    signal: u64,
    function: u64,
    data: u64,
}

/// Returns whether the handler wants to be called again.
unsafe extern "C-unwind" fn collect_then_handle(value: i64, program: *mut ProgramHandler) -> bool {
    type Handler = unsafe extern "C-unwind" fn(i64, u64) -> bool;
    // SAFETY: the box is live, and holds the program's own handler and data.
    let stays = unsafe {
        gpu::collect_after((*program).signal);
        let handler = std::mem::transmute::<u64, Handler>((*program).function);
        handler(value, (*program).data)
    };
    if !stays {
        // SAFETY: the runtime forgets a handler that returns false.
        drop(unsafe { Box::from_raw(program) });
    }
    stays
}
