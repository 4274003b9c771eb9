//! Signals, as the GPU sees them: the handle of one is the address of its `amd_signal_t`.

use super::Gpu;
use crate::raw::Shared;

const SIGNAL_BYTES: u64 = 64;
pub const VALUE_OFFSET: usize = 8;
const MAILBOX_OFFSET: usize = 16;
const EVENT_ID_OFFSET: usize = 24;
pub const START_TICKS_OFFSET: usize = 32;
pub const END_TICKS_OFFSET: usize = 40;

/// When a packet started and ended, in the host's nanoseconds.
#[derive(Clone, Copy)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

pub struct Signal<'a> {
    gpu: &'a Gpu<'a>,
    fields: Shared<'a>,
}

impl<'a> Signal<'a> {
    /// The signal with this handle. A handle of 0 stands for none.
    pub fn find(gpu: &'a Gpu<'a>, handle: u64) -> Option<Self> {
        if handle == 0 {
            return None;
        }
        let fields = gpu.reach(handle, SIGNAL_BYTES);
        Some(Self { gpu, fields })
    }

    pub fn value(&self) -> i64 {
        self.fields.load::<u64>(VALUE_OFFSET) as i64
    }

    pub fn set_times(&self, times: Times) {
        let clock = self.gpu.config.clock;
        self.fields
            .store(START_TICKS_OFFSET, clock.ticks_at(times.start));
        self.fields
            .store(END_TICKS_OFFSET, clock.ticks_at(times.end));
    }

    /// Takes one from the value, and wakes the threads that sleep on the signal.
    pub fn decrement(self) {
        // These are read first, because the signal may be destroyed as soon as its value drops.
        let mailbox = self.fields.read::<u64>(MAILBOX_OFFSET);
        let event_id = self.fields.read::<u32>(EVENT_ID_OFFSET);
        self.fields.add(VALUE_OFFSET, -1);

        // A signal that can only be polled has no mailbox.
        if mailbox != 0 {
            self.gpu.reach(mailbox, 8).store(0, u64::from(event_id));
            self.gpu.events.interrupt(event_id);
        }
    }
}
