//! Events: what the runtime sleeps on, and what signals and faults set.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::raw::Shared;
use crate::{Status, lock};

/// Signal events take the IDs below this, except 0. Other kinds take those above.
const SIGNAL_LIMIT: usize = 4096;
const EVENT_LIMIT: usize = SIGNAL_LIMIT + 64;
const KIND_SIGNAL: u32 = 0;
const KIND_DEBUG: u32 = 5;
const KIND_MEMORY: u32 = 8;
/// The size of an item in a wait list, and the offset of its event ID.
const ITEM_SIZE: u64 = 48;
const ITEM_ID: u64 = 40;

/// The arguments of `CREATE_EVENT`.
#[repr(C)]
pub struct CreateArgs {
    page_offset: u64,
    trigger_data: u32,
    kind: u32,
    auto_reset: u32,
    node: u32,
    id: u32,
    slot: u32,
}

/// The arguments of `WAIT_EVENTS`.
#[repr(C)]
pub struct WaitArgs {
    list: u64,
    count: u32,
    wait_for_all: u32,
    timeout_ms: u32,
    timed_out: u32,
}

/// What a waiter on a memory event is told.
#[derive(Clone, Copy)]
#[repr(C)]
struct Fault {
    /// Not present, read-only, not executable, imprecise.
    reasons: [u32; 4],
    address: u64,
    gpu_id: u32,
    error_kind: u32,
}

#[derive(Clone, Copy, Default)]
struct Event {
    used: bool,
    auto_reset: bool,
    set: bool,
    kind: u32,
    waiters: u32,
    /// One more than the number of times it was set.
    age: u64,
    fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Set,
    Reset,
    Destroy,
}

pub struct Events {
    all: Mutex<Vec<Event>>,
    changed: Condvar,
}

impl Events {
    pub fn new() -> Self {
        Self {
            all: Mutex::new(vec![Event::default(); EVENT_LIMIT]),
            changed: Condvar::new(),
        }
    }

    pub fn create(&self, args: &mut CreateArgs) -> Status {
        let is_signal = [KIND_SIGNAL, KIND_DEBUG].contains(&args.kind);
        let mut ids = if is_signal {
            1..SIGNAL_LIMIT
        } else {
            SIGNAL_LIMIT..EVENT_LIMIT
        };
        let mut all = lock(&self.all);
        let id = ids
            .find(|&id| !all[id].used && all[id].waiters == 0)
            .ok_or(libc::ENOMEM)?;
        let (auto_reset, kind) = (args.auto_reset != 0, args.kind);
        all[id] = Event {
            used: true,
            auto_reset,
            kind,
            age: 1,
            ..Event::default()
        };
        (args.id, args.slot, args.trigger_data) = (id as u32, id as u32, id as u32);
        // The runtime owns the signal page. A non-zero offset makes it hand out mailbox slots.
        args.page_offset = if is_signal { 2 << 62 } else { 0 };
        Ok(())
    }

    pub fn change(&self, id: u32, change: Change) -> Status {
        let mut all = lock(&self.all);
        let event = all
            .get_mut(id as usize)
            .filter(|event| event.used)
            .ok_or(libc::EINVAL)?;
        let wake = event.waiters > 0;
        event.set = change == Change::Set && !(event.auto_reset && wake);
        event.age += u64::from(change == Change::Set);
        event.used = change != Change::Destroy;
        drop(all);
        if wake {
            self.changed.notify_all();
        }
        Ok(())
    }

    /// Reports an access to an unmapped page. Returns whether anyone listens.
    pub fn raise_fault(&self, gpu_id: u32, address: u64) -> bool {
        let mut all = lock(&self.all);
        let Some(id) = all.iter().position(|e| e.used && e.kind == KIND_MEMORY) else {
            return false;
        };
        let address = address & !4095;
        all[id].fault = Some(Fault {
            reasons: [1, 0, 0, 0],
            address,
            gpu_id,
            error_kind: 0,
        });
        drop(all);
        self.change(id as u32, Change::Set).is_ok()
    }

    pub fn wait(&self, args: &mut WaitArgs) -> Status {
        let deadline = Instant::now() + Duration::from_millis(args.timeout_ms.into());
        let mut all = lock(&self.all);
        let mut waits = Vec::new();
        for index in 0..u64::from(args.count) {
            // SAFETY: the caller passed a list of `count` items.
            let item = unsafe { Shared::new(args.list + index * ITEM_SIZE) };
            let id = item.at(ITEM_ID).read::<u32>() as usize;
            let event = all.get(id).filter(|event| event.used).ok_or(libc::EINVAL)?;
            // The first word of a signal's item is the age that the caller last saw, or 0.
            let seen = Some(item.read::<u64>()).filter(|age| id < SIGNAL_LIMIT && *age != 0);
            let old_age = if event.set {
                0
            } else {
                seen.unwrap_or(event.age)
            };
            waits.push((item, id, seen.is_some(), old_age));
        }
        for &(_, id, ..) in &waits {
            all[id].set &= !all[id].auto_reset;
            all[id].waiters += 1;
        }
        let (done, destroyed) = loop {
            let fired = waits
                .iter()
                .filter(|&&(_, id, _, age)| all[id].age != age)
                .count();
            let done = if args.wait_for_all != 0 {
                fired == waits.len()
            } else {
                fired > 0
            };
            let destroyed = waits.iter().any(|&(_, id, ..)| !all[id].used);
            let left = deadline.saturating_duration_since(Instant::now());
            if done || destroyed || left.is_zero() {
                break (done, destroyed);
            }
            all = self
                .changed
                .wait_timeout(all, left)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        };
        for (item, id, tracks_age, _) in waits {
            match all[id].fault {
                Some(fault) => item.write(fault),
                None if tracks_age && done => item.write(all[id].age),
                None => {}
            }
            all[id].waiters -= 1;
        }
        args.timed_out = (!done).into();
        if destroyed { Err(libc::EIO) } else { Ok(()) }
    }
}
