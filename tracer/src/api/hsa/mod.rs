//! HSA's handles as types, through which the tracer uses the runtime for its own ends. These calls
//! go to the functions behind the wrappers, so they are not recorded.
//!
//! Every value here descends from a [`Runtime`], which shows that those functions are bound. A handle
//! that comes from the program enters through an `unsafe` constructor, in a hook. The hook on the
//! matching destructor makes the tracer forget the handle first, so a value never outlives what it
//! stands for. The safety notes call the two facts together the module's terms.

mod agent;
mod executable;
mod packet;
mod query;
mod queue;
mod signal;

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

pub use agent::{Agent, AgentNumber};
pub use executable::{CodeObject, Executable, KernelSymbol};
pub use packet::{Kernarg, KernelLaunch, Packet, PacketKind};
pub use queue::{HsaQueue, QueueCell};
pub use signal::{OwnSignal, PacketSignal, Signal, SignalWatch, Ticks};

use super::functions::*;

const SUCCESS: u32 = 0;

/// The slot of `hsa_queue_add_write_index_relaxed` in the table that the program calls through.
static WRITE_INDEX_SLOT: AtomicPtr<AtomicUsize> = AtomicPtr::new(null_mut());

/// Shows that the functions of the core and AMD tables are bound.
#[derive(Clone, Copy)]
pub struct Runtime(());

/// A GPU touched memory that it may not.
pub struct MemoryFault {
    pub agent: u64,
    pub address: u64,
    pub reasons: u32,
}

impl Runtime {
    /// # Safety
    /// The core and AMD tables must be bound. HSA's hooks are bound only together with both.
    #[inline(always)]
    pub unsafe fn assume_bound() -> Self {
        Self(())
    }

    /// Names the slot that [`Self::has_tool_above`] looks at, or none.
    ///
    /// # Safety
    /// It must stay readable until it is replaced.
    pub unsafe fn set_write_index_slot(slot: Option<&AtomicUsize>) {
        let pointer = slot.map_or(null_mut(), |slot| std::ptr::from_ref(slot).cast_mut());
        WRITE_INDEX_SLOT.store(pointer, Release);
    }

    /// Whether another tool has put its own write-index functions between the program and ours.
    #[inline]
    pub fn has_tool_above(self) -> bool {
        // SAFETY: the promise of `set_write_index_slot`.
        let slot = unsafe { WRITE_INDEX_SLOT.load(Acquire).as_ref() };
        let wrapper = hsa_queue_add_write_index_relaxed::wrapper as *const () as usize;
        slot.is_some_and(|slot| slot.load(Relaxed) != wrapper)
    }

    pub fn agents(self) -> Vec<Agent> {
        // SAFETY: the module's terms, and the callback takes a handle and its data.
        let handles =
            query::handles(|callback, data| unsafe { hsa_iterate_agents::real()(callback, data) });
        // SAFETY: the runtime has just given these handles.
        let agent = |handle| unsafe { Agent::from_handle(self, handle) };
        handles.into_iter().map(agent).collect()
    }

    /// Has the DMA engines write times for the copies that are submitted from now on.
    pub fn enable_copy_timing(self) {
        // SAFETY: the module's terms.
        unsafe { hsa_amd_profiling_async_copy_enable::real()(1) };
    }

    /// Has `handler` called at each of the runtime's events, most of which are about to end the
    /// process. The runtime then goes on as it would without us.
    pub fn on_event(self, handler: fn(Option<MemoryFault>)) {
        /// `hsa_amd_event_t`, as it is for a memory fault.
        #[repr(C)]
        struct Event {
            kind: u32,
            agent: u64,
            address: u64,
            reasons: u32,
        }

        unsafe extern "C" fn callback(event: *const Event, handler: usize) -> u32 {
            const MEMORY_FAULT: u32 = 0;
            const NOT_HANDLED: u32 = 0x1000;
            // SAFETY: the runtime passes an event, whose kind says which fields it has, and the
            // data that it was given.
            unsafe {
                let fault = ((*event).kind == MEMORY_FAULT).then(|| MemoryFault {
                    agent: (*event).agent,
                    address: (*event).address,
                    reasons: (*event).reasons,
                });
                std::mem::transmute::<usize, fn(Option<MemoryFault>)>(handler)(fault);
            }
            NOT_HANDLED
        }

        let callback = callback as *const () as u64;
        // SAFETY: the module's terms, and the callback takes this kind of data.
        unsafe {
            hsa_amd_register_system_event_handler::real()(callback, handler as *const () as u64)
        };
    }
}
