//! The hooks on queues, signals and copies. Each passes the caller's arguments to the runtime's own
//! function, which is bound together with it: that is why each call through `real()` is sound.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use hsatap_format::record::Copy;

use super::queue::Queue;
use super::submit::Packet;
use super::{WORK, collect_finished};
use crate::api::{self, Slot, hooks};
use crate::memory::peek;
use crate::{hsa, plugins, setup, sys};

/// Makes hooks with one body for several functions. In the body, `real` calls through.
macro_rules! alike {
    ($($name:ident),+: $params:tt -> $result:ty, |$real:ident| $body:expr) => {
        [$(alike!(@one $name $params -> $result, |$real| $body)),+].as_slice()
    };
    (@one $name:ident ($($param:ident: $ty:ty),*) -> $result:ty, |$real:ident| $body:expr) => {{
        #[allow(clippy::unused_unit)]
        unsafe extern "C-unwind" fn hook($($param: $ty),*) -> $result {
            // SAFETY: see the module's comment.
            let $real = |$($param),*| unsafe { api::$name::real()($($param),*) };
            $body
        }
        hooks![$name => hook][0]
    }};
}

/// The hooks that the options call for. With neither kernels nor copies, queues are left alone.
pub fn hooks() -> Vec<Slot> {
    let options = setup::options();
    let groups = [
        (options.kernels, queue_hooks()),
        (options.copies, copy_hooks()),
    ];
    let mut all: Vec<Slot> = groups
        .into_iter()
        .filter(|group| group.0 || plugins::are_active())
        .flat_map(|group| group.1)
        .collect();
    if !all.is_empty() {
        all.extend(completion_hooks());
    }
    all
}

#[inline]
fn shadow_of(address: u64) -> Option<(&'static Queue, &'static AtomicU64)> {
    let (queue, raw) = WORK.peek()?.queues.by_address(address)?;
    Some((queue, queue.shadow_index(raw)?))
}

fn queue_hooks() -> Vec<Slot> {
    [
        alike!(hsa_queue_create:
        (agent: u64, size: u32, kind: u32, callback: u64, data: u64, scratch: u32, lds: u32, out: u64) -> u32,
        |real| {
            let status = real(agent, size, kind, callback, data, scratch, lds, out);
            adopt(status, agent, out, true);
            status
        }),
        alike!(hsa_amd_queue_intercept_create:
        (agent: u64, size: u32, kind: u32, callback: u64, data: u64, scratch: u32, lds: u32, out: u64) -> u32,
        |real| {
            let status = real(agent, size, kind, callback, data, scratch, lds, out);
            // Another tool makes this queue. The first handler runs last, and sees the final packets.
            if let Some(queue) = adopt(status, agent, out, false) {
                let (handler, queue) = (intercepted as *const () as u64, std::ptr::from_ref(queue) as u64);
                // SAFETY: see the module's comment. A `Queue` is never freed.
                unsafe { api::hsa_amd_queue_intercept_register::real()(peek(out), handler, queue) };
            }
            status
        }),
        alike!(hsa_queue_destroy: (address: u64) -> u32, |real| match WORK.peek() {
            Some(work) => work.queues.remove(work, address, || real(address)),
            None => real(address),
        }),
        alike!(hsa_amd_profiling_set_profiler_enabled: (address: u64, enable: i32) -> u32, |real| {
            let timed = WORK.peek().is_some_and(|work| work.queues.by_address(address).is_some());
            real(address, if timed { 1 } else { enable })
        }),
        alike!(hsa_queue_load_write_index_relaxed, hsa_queue_load_write_index_scacquire:
        (address: u64) -> u64,
        |real| shadow_of(address).map_or_else(|| real(address), |(_, index)| index.load(Acquire))),
        alike!(hsa_queue_store_write_index_relaxed, hsa_queue_store_write_index_screlease:
        (address: u64, value: u64) -> (),
        |real| {
            let Some((queue, index)) = shadow_of(address) else { return real(address, value) };
            queue.note_owner(index.load(Acquire), value);
            index.store(value, Release);
        }),
        alike!(
            hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_screlease,
            hsa_queue_add_write_index_scacquire, hsa_queue_add_write_index_scacq_screl:
            (address: u64, count: u64) -> u64,
        |real| {
            let Some((queue, index)) = shadow_of(address) else { return real(address, count) };
            let first = index.fetch_add(count, AcqRel);
            if count > 0 {
                queue.note_owner(first, first.wrapping_add(count));
            }
            first
        }),
        alike!(
            hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_screlease,
            hsa_queue_cas_write_index_scacquire, hsa_queue_cas_write_index_scacq_screl:
            (address: u64, expected: u64, value: u64) -> u64,
        |real| {
            let Some((queue, index)) = shadow_of(address) else { return real(address, expected, value) };
            let swapped = index.compare_exchange(expected, value, AcqRel, Acquire);
            swapped.inspect(|first| queue.note_owner(*first, value)).unwrap_or_else(|found| found)
        }),
        alike!(
            hsa_signal_store_relaxed, hsa_signal_store_screlease,
            hsa_signal_silent_store_relaxed, hsa_signal_silent_store_screlease:
            (signal: u64, value: i64) -> (),
        |real| if !ring(signal, value as u64) { real(signal, value) }),
    ]
    .concat()
}

#[inline]
fn ring(signal: u64, index: u64) -> bool {
    let Some(work) = WORK.peek() else {
        return false;
    };
    work.queues
        .by_doorbell(signal)
        .is_some_and(|(queue, raw)| queue.ring(work, raw, index))
}

fn adopt(status: u32, agent: u64, out: u64, shadowed: bool) -> Option<&'static Queue> {
    let _discreet = sys::Discreet::new();
    // SAFETY: hooks are bound only with the core table.
    let on_gpu = status == 0 && unsafe { hsa::is_gpu(agent) };
    on_gpu.then(|| {
        WORK.get()
            .queues
            .add(WORK.get(), agent, peek(out), shadowed)
    })?
}

type PacketWriter = unsafe extern "C-unwind" fn(*const Packet, u64);

/// The writer must be called exactly once.
unsafe extern "C-unwind" fn intercepted(
    packets: *const Packet,
    count: u64,
    _: u64,
    queue: &Queue,
    write: PacketWriter,
) {
    // SAFETY: the runtime passes `count` packets, and its writer copies them.
    unsafe {
        let Some(work) = WORK.peek().filter(|_| count > 0) else {
            return write(packets, count);
        };
        let (mut one, mut many);
        let edited = if count == 1 {
            one = [*packets];
            &mut one[..]
        } else {
            many = std::slice::from_raw_parts(packets, count as usize).to_vec();
            &mut many[..]
        };
        queue.intercept(work, edited);
        write(edited.as_ptr(), count);
    }
}

fn copy_hooks() -> Vec<Slot> {
    fn follow(
        addresses: [u64; 2],
        agents: [u64; 2],
        bytes: u64,
        signal: u64,
        submit: impl FnOnce() -> u32,
    ) -> u32 {
        let copy = Copy {
            addresses,
            agents,
            bytes,
            ..Copy::default()
        };
        WORK.get().copies.follow(WORK.get(), copy, signal, submit)
    }
    [
        alike!(hsa_amd_memory_async_copy:
        (to: u64, to_agent: u64, from: u64, from_agent: u64, bytes: u64, count: u32, waits: u64, signal: u64) -> u32,
        |real| follow([from, to], [from_agent, to_agent], bytes, signal, || {
            real(to, to_agent, from, from_agent, bytes, count, waits, signal)
        })),
        alike!(hsa_amd_memory_async_copy_on_engine: (
            to: u64, to_agent: u64, from: u64, from_agent: u64, bytes: u64, count: u32, waits: u64,
            signal: u64, engine: u32, force: u8
        ) -> u32,
        |real| follow([from, to], [from_agent, to_agent], bytes, signal, || {
            real(to, to_agent, from, from_agent, bytes, count, waits, signal, engine, force)
        })),
        alike!(hsa_amd_memory_async_copy_rect: (
            to: u64, to_offset: u64, from: u64, from_offset: u64, range: u64, agent: u64,
            direction: u32, count: u32, waits: u64, signal: u64
        ) -> u32,
        |real| {
            let sides = crate::memory::bytes(range, 12).unwrap_or_default().as_chunks().0.iter();
            let bytes = sides.fold(1u64, |bytes, side| bytes.saturating_mul(u32::from_le_bytes(*side).into()));
            // Bit 1 of the direction says that the source is on the GPU, and bit 0 the destination.
            let agents = [2, 1].map(|bit| if direction & bit != 0 { agent } else { 0 });
            follow([peek(from), peek(to)], agents, bytes, signal, || {
                real(to, to_offset, from, from_offset, range, agent, direction, count, waits, signal)
            })
        }),
        // HIP turns timing off again after its own use of it.
        alike!(hsa_amd_profiling_async_copy_enable: (enable: u8) -> u32, |real| {
            real(enable | u8::from(WORK.peek().is_some_and(|work| work.copies.timing.load(Acquire))))
        }),
    ]
    .concat()
}

/// Every way in which HSA tells a program that work has finished.
fn completion_hooks() -> Vec<Slot> {
    #[inline]
    fn then_collect<T>(result: T) -> T {
        collect_finished();
        result
    }
    [
        alike!(hsa_signal_load_relaxed, hsa_signal_load_scacquire: (signal: u64) -> i64,
        |real| then_collect(real(signal))),
        alike!(hsa_signal_wait_relaxed, hsa_signal_wait_scacquire:
        (signal: u64, condition: u32, value: i64, timeout: u64, hint: u32) -> i64,
        |real| then_collect(real(signal, condition, value, timeout, hint))),
        alike!(hsa_signal_group_wait_any_relaxed, hsa_signal_group_wait_any_scacquire:
        (group: u64, conditions: u64, values: u64, hint: u32, signal: u64, value: u64) -> u32,
        |real| then_collect(real(group, conditions, values, hint, signal, value))),
        alike!(hsa_amd_signal_wait_any, hsa_amd_signal_wait_all:
        (count: u32, signals: u64, conditions: u64, values: u64, timeout: u64, hint: u32, out: u64) -> u32,
        |real| then_collect(real(count, signals, conditions, values, timeout, hint, out))),
        alike!(hsa_amd_signal_async_handler: (signal: u64, condition: u32, value: i64, handler: u64, data: u64) -> u32,
        |real| {
            if handler == 0 {
                return real(signal, condition, value, handler, data);
            }
            let own = Box::into_raw(Box::new((handler, data)));
            let status = real(signal, condition, value, collect_then_handle as *const () as u64, own as u64);
            if status != 0 {
                // SAFETY: the runtime did not take it.
                drop(unsafe { Box::from_raw(own) });
            }
            status
        }),
        alike!(hsa_signal_destroy: (signal: u64) -> u32, |real| {
            if let Some(work) = WORK.peek().filter(|work| work.borrowed.contains(signal) || work.poller.is_relaying()) {
                work.copies.forget(work, signal);
                for queue in work.queues.all() { queue.with(work, |held| held.submitter.lane.forget_signal(work, signal)); }
            }
            real(signal)
        }),
    ]
    .concat()
}

unsafe extern "C-unwind" fn collect_then_handle(value: i64, own: *mut (u64, u64)) -> bool {
    type Handler = unsafe extern "C-unwind" fn(i64, u64) -> bool;
    collect_finished();
    // SAFETY: the box holds the program's handler and data, and is freed once the runtime drops it.
    unsafe {
        let again = std::mem::transmute::<u64, Handler>((*own).0)(value, (*own).1);
        if !again {
            drop(Box::from_raw(own));
        }
        again
    }
}
