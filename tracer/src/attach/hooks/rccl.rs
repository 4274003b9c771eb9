//! Hooks on RCCL. They learn its communicators, and number its operations.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

use hsatap_format::note;

use super::{SUCCESS, on_slow_path};
use crate::api::functions::{hipGetDevice, ncclCommCount, ncclCommUserRank};
use crate::api::{Hook, HookedCall, Signature, hook, real_address};
use crate::code::communicators::{self, Child, Communicator, Sequence};
use crate::emit::call::note_operation;
use crate::os::{clock, memory};

/// What a communicator that does not block returns in place of success.
const IN_PROGRESS: u32 = 7;
/// The color of a rank that takes no part in a split. It also stands for a shrinking's.
const NO_COLOR: i32 = -1;
const UNIQUE_ID_LEN: usize = 128;
/// The number of the operation that makes a communicator.
const FIRST_MEETING: u64 = 0;

thread_local! {
    /// Whether the thread is in a hooked call. RCCL builds some of its operations from others.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static GROUP_DEPTH: Cell<u32> = const { Cell::new(0) };
    /// A number that the operations share that RCCL will launch together.
    static BATCH: Cell<u64> = const { Cell::new(0) };
}

pub fn add(hooks: &mut Vec<Hook>) {
    add_operations(hooks);
    add_communicators(hooks);
}

fn add_operations(hooks: &mut Vec<Hook>) {
    hook!(
        hooks,
        [
            ncclAllGather,
            ncclAllReduce,
            ncclAllReduceWithBias,
            ncclAllToAll,
            ncclAllToAllv,
            ncclBcast,
            ncclBroadcast,
            ncclGather,
            ncclReduce,
            ncclReduceScatter,
            ncclScatter,
        ],
        |call| operation(call.comm, Sequence::Collectives, call)
    );
    hook!(hooks, [ncclSend], |call| {
        operation(call.comm, Sequence::SendsTo(call.peer), call)
    });
    hook!(hooks, [ncclRecv], |call| {
        operation(call.comm, Sequence::ReceivesFrom(call.peer), call)
    });
    hook!(hooks, [ncclGroupStart], |call| {
        if !IS_INSIDE.get() {
            begin_batch();
            GROUP_DEPTH.set(GROUP_DEPTH.get().saturating_add(1));
        }
        call.forward()
    });
    hook!(hooks, [ncclGroupEnd, ncclGroupSimulateEnd], |call| {
        if !IS_INSIDE.get() {
            GROUP_DEPTH.set(GROUP_DEPTH.get().saturating_sub(1));
        }
        forward_inside(call)
    });
}

fn add_communicators(hooks: &mut Vec<Hook>) {
    hook!(hooks, [ncclCommInitRank, ncclCommInitRankConfig], |call| {
        let unique_id = Some(call.commId.0);
        join(unique_id, call.nranks, call.rank, call.comm, call)
    });
    hook!(hooks, [ncclCommInitRankScalable], |call| {
        let unique_id = memory::read(call.commIds);
        join(unique_id, call.nranks, call.myrank, call.newcomm, call)
    });
    hook!(hooks, [ncclCommInitAll], |call| {
        let args = *call;
        let status = forward_inside(call);
        if status == SUCCESS {
            on_slow_path(|| learn_all(args.comm, args.ndev.cast_unsigned(), args.devlist));
        }
        status
    });
    hook!(hooks, [ncclCommSplit], |call| {
        derive(call.comm, call.color, call.newcomm, call)
    });
    hook!(hooks, [ncclCommShrink], |call| {
        derive(call.comm, NO_COLOR, call.newcomm, call)
    });
    hook!(hooks, [ncclCommDestroy, ncclCommAbort], |call| {
        communicators::unbind(call.comm);
        forward_inside(call)
    });
}

#[inline(always)]
fn forward_inside<Args: Signature>(call: HookedCall<Args>) -> Args::Result {
    let was_inside = IS_INSIDE.replace(true);
    let result = call.forward();
    IS_INSIDE.set(was_inside);
    result
}

#[inline(always)]
fn begin_batch() -> u64 {
    if GROUP_DEPTH.get() == 0 {
        BATCH.set(BATCH.get().wrapping_add(1));
    }
    BATCH.get()
}

fn is_accepted(status: u32) -> bool {
    status == SUCCESS || status == IN_PROGRESS
}

#[inline(always)]
fn operation<Args>(handle: u64, sequence: Sequence, call: HookedCall<Args>) -> u32
where
    Args: Signature<Result = u32>,
{
    if IS_INSIDE.get() {
        return call.forward();
    }
    let Some((communicator, count)) =
        communicator_of(handle).and_then(|found| Some((found, found.count_of(sequence)?)))
    else {
        return forward_inside(call);
    };
    // RCCL allows one thread at a time on a communicator, so this needs no locked instruction.
    let number = count.load(Relaxed).wrapping_add(1);
    count.store(number, Relaxed);
    note_operation(communicator.number, number, begin_batch());

    let status = forward_inside(call);
    if !is_accepted(status) {
        count.store(number.wrapping_sub(1), Relaxed);
    }
    status
}

#[inline(always)]
fn communicator_of(handle: u64) -> Option<&'static Communicator> {
    communicators::find(handle).or_else(|| learn_awaited(handle))
}

/// The program uses a communicator, so it is ready to be asked about.
#[cold]
fn learn_awaited(handle: u64) -> Option<&'static Communicator> {
    let child = on_slow_path(|| communicators::take_awaited(handle))??;
    learn_child(handle, child)
}

/// Makes a communicator known before the call, which waits for all its ranks and may hang.
fn join<Args>(
    unique_id: Option<[u8; UNIQUE_ID_LEN]>,
    size: i32,
    rank: i32,
    place: u64,
    call: HookedCall<Args>,
) -> u32
where
    Args: Signature<Result = u32>,
{
    let is_valid = !IS_INSIDE.get() && (0..size).contains(&rank);
    let Some(unique_id) = unique_id.filter(|_| is_valid) else {
        return forward_inside(call);
    };
    let device = current_device();
    let announced = on_slow_path(|| {
        communicators::announce(note::Communicator {
            id: communicators::id_from(&unique_id, rank.cast_unsigned()),
            size: size.cast_unsigned(),
            rank: rank.cast_unsigned(),
            device,
            ..note::Communicator::default()
        })
    });
    let Some(communicator) = announced.flatten() else {
        return forward_inside(call);
    };
    note_operation(communicator.number, FIRST_MEETING, begin_batch());

    let status = forward_inside(call);
    if is_accepted(status) {
        on_slow_path(|| communicators::bind(memory::peek(place), communicator));
    }
    status
}

/// Learns the communicators of `ncclCommInitAll`, which has no unique ID.
fn learn_all(handles: u64, size: u32, devices: u64) {
    let id = RandomState::new().hash_one((std::process::id(), clock::now()));
    for rank in 0..size {
        let listed = memory::read(devices + 4 * u64::from(rank)).filter(|_| devices != 0);
        let announced = communicators::announce(note::Communicator {
            id,
            size,
            rank,
            device: listed.map_or(rank, u32::from_le_bytes),
            ..note::Communicator::default()
        });
        if let Some(communicator) = announced {
            communicators::bind(memory::peek(handles + 8 * u64::from(rank)), communicator);
        }
    }
}

/// Follows a split or a shrinking.
fn derive<Args>(parent: u64, color: i32, place: u64, call: HookedCall<Args>) -> u32
where
    Args: Signature<Result = u32>,
{
    let Some(parent) = communicator_of(parent).filter(|_| !IS_INSIDE.get()) else {
        return forward_inside(call);
    };
    let id = parent.next_child_id(color);
    let child = Child { parent, id, place };

    let status = forward_inside(call);
    let handle = memory::peek(place);
    if status == SUCCESS && GROUP_DEPTH.get() == 0 && handle != 0 {
        learn_child(handle, child);
    } else if is_accepted(status) {
        // To ask about a communicator that is not ready would put it into a state of error.
        on_slow_path(|| communicators::await_handle(child));
    }
    status
}

fn learn_child(handle: u64, child: Child) -> Option<&'static Communicator> {
    let ops = [ncclCommCount::FUNCTION.op, ncclCommUserRank::FUNCTION.op];
    if ops.map(real_address).contains(&0) {
        return None;
    }
    let mut size = 0_u32;
    let mut rank = 0_u32;
    // SAFETY: both are bound, the handle is that of a communicator, and each writes one `int`.
    let is_answered = unsafe {
        ncclCommCount::real()(handle, &raw mut size as u64) == SUCCESS
            && ncclCommUserRank::real()(handle, &raw mut rank as u64) == SUCCESS
    };
    if !is_answered {
        return None;
    }
    on_slow_path(|| {
        let communicator = communicators::announce(note::Communicator {
            id: child.id,
            size,
            rank,
            device: child.parent.device,
            parent: child.parent.id,
            ..note::Communicator::default()
        })?;
        communicators::bind(handle, communicator);
        Some(communicator)
    })?
}

/// HIP's number for the thread's device, which RCCL is about to ask for too.
fn current_device() -> u32 {
    let mut device = 0_u32;
    if real_address(hipGetDevice::FUNCTION.op) != 0 {
        // SAFETY: it is bound, and writes one `int`.
        unsafe { hipGetDevice::real()(&raw mut device as u64) };
    }
    device
}
