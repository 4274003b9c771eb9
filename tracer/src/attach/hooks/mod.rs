//! What the tracer does at particular calls, besides recording them. Hooks run even while the
//! recording is paused.
//!
//! This is where the program's raw handles become the types of `api::hsa`. The modules below then
//! need no `unsafe`.

mod batch;
mod copies;
mod descriptors;
mod executables;
mod hip;
mod indices;
mod queues;
mod rccl;
mod signals;

use super::on_slow_path;
use crate::api::hsa::Runtime;
use crate::api::{Hook, HookedCall, Signature};
use crate::{config, plugins};

/// It is the same in HSA and in HIP.
pub const SUCCESS: u32 = 0;

/// The hooks in HSA's tables. With neither kernels nor copies wanted, the GPU's work is left alone.
pub fn of_hsa() -> Vec<Hook> {
    let follows_kernels = config::options().kernels || plugins::are_active();
    let follows_copies = config::options().copies || plugins::are_active();

    let mut hooks = Vec::new();
    executables::add(&mut hooks);
    if follows_kernels {
        queues::add(&mut hooks);
        indices::add(&mut hooks);
    }
    if follows_copies {
        copies::add(&mut hooks);
    }
    if follows_kernels || follows_copies {
        signals::add(&mut hooks);
    }
    hooks
}

/// The hooks behind the exports.
pub fn of_libraries() -> Vec<Hook> {
    let mut hooks = Vec::new();
    hip::add(&mut hooks);
    rccl::add(&mut hooks);
    hooks
}

/// For the hooks of [`of_hsa`] only.
#[inline(always)]
fn runtime() -> Runtime {
    // SAFETY: HSA's hooks are bound only together with the core and AMD tables.
    unsafe { Runtime::assume_bound() }
}

/// Passes a call on, and then has `learn` look at its arguments and its result.
fn forward_then<Args: Signature<Result: Copy>>(
    call: HookedCall<Args>,
    learn: impl FnOnce(Args, Args::Result),
) -> Args::Result {
    let args = *call;
    let result = call.forward();
    on_slow_path(|| learn(args, result));
    result
}

/// The same, but only if the call succeeds.
fn after_success<Args: Signature<Result = u32>>(
    call: HookedCall<Args>,
    learn: impl FnOnce(Args),
) -> u32 {
    forward_then(call, |args, status| {
        if status == SUCCESS {
            learn(args);
        }
    })
}
