//! Hooks on asynchronous copies.

use std::collections::BTreeMap;

use hsatap_format::record;

use super::{SUCCESS, batch, on_slow_path, runtime};
use crate::api::functions::hsa_amd_memory_async_copy_rect;
use crate::api::hsa::{Agent, Signal};
use crate::api::{Hook, HookedCall, Signature, hook};
use crate::gpu::copies::Transfer;
use crate::os::Once;
use crate::os::memory::{self, peek};
use crate::{emit, gpu};

/// A copy as a call's arguments give it.
#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    /// Its addresses, agents and size.
    pub copy: record::Copy,
    pub signal: u64,
}

pub fn add(hooks: &mut Vec<Hook>) {
    hook!(
        hooks,
        [
            hsa_amd_memory_async_copy,
            hsa_amd_memory_async_copy_on_engine
        ],
        |call| {
            forward_copies(call, |args| {
                let copy = record::Copy {
                    addresses: [args.src, args.dst],
                    agents: [args.src_agent, args.dst_agent],
                    bytes: args.size,
                    ..record::Copy::default()
                };
                let signal = args.completion_signal;
                Some(vec![Request { copy, signal }])
            })
        }
    );
    hook!(hooks, [hsa_amd_memory_async_copy_rect], |call| {
        forward_copies(call, |args| Some(vec![request_of_rectangle(args)]))
    });
    hook!(hooks, [hsa_amd_memory_async_batch_copy], |call| {
        forward_copies(call, |args| {
            batch::requests(args.copy_ops, args.num_copy_ops)
        })
    });

    // HIP turns timing off again after its own use of it.
    hook!(hooks, [hsa_amd_profiling_async_copy_enable], |call| {
        if !gpu::existing().is_some_and(|gpus| gpus.copies.is_timing_enabled()) {
            return call.forward();
        }
        // SAFETY: either value of the flag is acceptable.
        unsafe { call.forward_changed(|args| args.enable = 1) }
    });
}

fn request_of_rectangle(args: hsa_amd_memory_async_copy_rect::Args) -> Request {
    const TO_GPU: u32 = 1;
    const FROM_GPU: u32 = 2;
    let agent_if = |side| {
        if args.dir & side != 0 {
            args.copy_agent
        } else {
            0
        }
    };

    // The range is three `u32`s, of which the first is in bytes.
    let range: [u8; 12] = memory::read(args.range).unwrap_or_default();
    let (sides, _) = range.as_chunks();
    let lengths = sides
        .iter()
        .map(|side| u64::from(u32::from_le_bytes(*side)));
    let copy = record::Copy {
        // Each side is a struct that starts with its base address.
        addresses: [peek(args.src), peek(args.dst)],
        agents: [agent_if(FROM_GPU), agent_if(TO_GPU)],
        bytes: lengths.fold(1, u64::saturating_mul),
        ..record::Copy::default()
    };
    let signal = args.completion_signal;
    Request { copy, signal }
}

/// Passes on a call that submits copies, and follows them if the runtime takes them. `read` gives
/// `None` for arguments that it does not understand.
fn forward_copies<Args: Signature<Result = u32>>(
    call: HookedCall<Args>,
    read: impl FnOnce(Args) -> Option<Vec<Request>>,
) -> u32 {
    let gpus = gpu::get();
    let requests = on_slow_path(|| read(*call)).flatten();
    let submission = on_slow_path(|| {
        let requests = requests.as_ref()?;
        for request in requests {
            gpus.copies.before_reuse(gpus, request.signal);
        }
        gpus.copies
            .begin(gpus, runtime(), || transfers_of(requests))
    });

    let status = call.forward();
    on_slow_path(|| match (submission.flatten(), status) {
        (Some(submission), SUCCESS) => gpus.copies.accept(gpus, submission),
        (Some(submission), _) => gpus.copies.reject(gpus, submission),
        (None, SUCCESS) if requests.is_none() => report_unknown_batch(),
        (None, _) => {}
    });
    status
}

fn transfers_of(requests: &[Request]) -> Vec<Transfer> {
    let mut uses_of_signal: BTreeMap<u64, usize> = BTreeMap::new();
    for request in requests {
        *uses_of_signal.entry(request.signal).or_default() += 1;
    }
    // SAFETY: a copy that the runtime turns down is dropped, and only the others' agents are used.
    let agent = |handle| (handle != 0).then(|| unsafe { Agent::from_handle(runtime(), handle) });

    let mut transfers = Vec::new();
    for request in requests {
        // A signal has one start and one end, which say little about any one of several transfers.
        let signal = if uses_of_signal[&request.signal] == 1 {
            // SAFETY: as for the agents, and the hook on `hsa_signal_destroy` makes us forget it.
            unsafe { Signal::from_unchecked_handle(runtime(), request.signal) }
        } else {
            None
        };
        transfers.push(Transfer {
            copy: request.copy,
            agents: request.copy.agents.map(agent),
            signal,
        });
    }
    transfers
}

fn report_unknown_batch() {
    static REPORTED: Once<()> = Once::new();
    REPORTED.get_or_init(|| {
        emit::notice("some batched copies are not traced: they are newer than this hsatap".into());
    });
}
