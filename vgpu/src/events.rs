//! Events: what the runtime sleeps on, and what signals and memory faults set.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};

use crate::lock::lock;
use crate::raw::Shared;
use crate::{Errno, Status};

/// Signal events take the IDs below this, except 0. Other kinds take those from here up.
const SIGNAL_LIMIT: usize = 4096;
const EVENT_LIMIT: usize = SIGNAL_LIMIT + 64;

const KIND_SIGNAL: u32 = 0;
const KIND_DEBUG: u32 = 5;
const KIND_MEMORY: u32 = 8;

/// The size of an item in the list of events to wait for.
pub const WAIT_ITEM_BYTES: usize = 48;
const WAIT_ITEM_ID_OFFSET: usize = 40;

/// The runtime owns the page of mailboxes. Any offset but 0 makes it hand out that page's slots.
const MAILBOX_PAGE_OFFSET: u64 = 2 << 62;
const PAGE_BYTES: u64 = 4096;

/// The arguments of `CREATE_EVENT`.
#[derive(Clone, Copy, Pod, Zeroable)]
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
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WaitArgs {
    pub items_address: u64,
    pub item_count: u32,
    wait_for_all: u32,
    timeout_ms: u32,
    timed_out: u32,
}

/// What a thread that waits on a memory event is told.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Fault {
    not_present: u32,
    read_only: u32,
    not_executable: u32,
    imprecise: u32,
    address: u64,
    gpu_id: u32,
    error_kind: u32,
}

#[derive(Clone, Copy, Default)]
struct Event {
    exists: bool,
    kind: u32,
    /// Whether waking a thread clears `is_set`.
    auto_reset: bool,
    is_set: bool,
    waiters: u32,
    /// One more than the number of times that it was set.
    age: u64,
    fault: Option<Fault>,
}

/// What can be done to an event that exists.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Set,
    Reset,
    Destroy,
}

/// One event that a thread waits for.
struct Awaited<'a> {
    /// The caller's item, which gets the answer.
    item: Shared<'a>,
    id: usize,
    /// Whether the caller keeps track of the event's age. Runtimes since ROCm 5.7 do.
    tracks_age: bool,
    /// The event has fired once its age differs from this.
    known_age: u64,
}

impl<'a> Awaited<'a> {
    fn new(item: Shared<'a>, events: &[Event]) -> Result<Self, Errno> {
        let id = item.read::<u32>(WAIT_ITEM_ID_OFFSET) as usize;
        let event = events.get(id).filter(|event| event.exists);
        let event = event.ok_or(libc::EINVAL)?;

        // A signal's item starts with the age that the caller last saw, or with 0.
        let seen_age = item.read::<u64>(0);
        let tracks_age = id < SIGNAL_LIMIT && seen_age != 0;
        let known_age = if event.is_set {
            // No event has this age, so one that is set has fired already.
            0
        } else if tracks_age {
            seen_age
        } else {
            event.age
        };
        Ok(Self {
            item,
            id,
            tracks_age,
            known_age,
        })
    }

    fn has_fired(&self, events: &[Event]) -> bool {
        events[self.id].age != self.known_age
    }
}

/// The events of one process, by ID.
pub struct Events {
    all: Mutex<Vec<Event>>,
    changed: Condvar,
}

impl Default for Events {
    fn default() -> Self {
        Self {
            all: Mutex::new(vec![Event::default(); EVENT_LIMIT]),
            changed: Condvar::new(),
        }
    }
}

impl Events {
    pub fn create(&self, args: &mut CreateArgs) -> Status {
        let is_signal = matches!(args.kind, KIND_SIGNAL | KIND_DEBUG);
        let mut ids = if is_signal {
            1..SIGNAL_LIMIT
        } else {
            SIGNAL_LIMIT..EVENT_LIMIT
        };

        let mut events = lock(&self.all);
        // A destroyed event keeps its ID until its waiters have seen that it is gone.
        let free_id = ids.find(|&id| !events[id].exists && events[id].waiters == 0);
        let id = free_id.ok_or(libc::ENOMEM)?;
        events[id] = Event {
            exists: true,
            kind: args.kind,
            auto_reset: args.auto_reset != 0,
            age: 1,
            ..Event::default()
        };

        args.id = id as u32;
        args.slot = id as u32;
        args.trigger_data = id as u32;
        args.page_offset = if is_signal { MAILBOX_PAGE_OFFSET } else { 0 };
        Ok(())
    }

    pub fn change(&self, id: u32, change: Change) -> Status {
        let mut events = lock(&self.all);
        let event = events.get_mut(id as usize).filter(|event| event.exists);
        let event = event.ok_or(libc::EINVAL)?;

        let has_waiters = event.waiters > 0;
        match change {
            Change::Set => {
                event.is_set = !(event.auto_reset && has_waiters);
                event.age += 1;
            }
            Change::Reset => event.is_set = false,
            Change::Destroy => event.exists = false,
        }

        drop(events);
        if has_waiters {
            self.changed.notify_all();
        }
        Ok(())
    }

    /// Sets an event, as the GPU does. An interrupt can name an event that has gone, or none.
    pub fn interrupt(&self, id: u32) {
        let _ = self.change(id, Change::Set);
    }

    /// Reports an access to an unmapped page. Returns whether the runtime has an event for that.
    pub fn raise_fault(&self, gpu_id: u32, address: u64) -> bool {
        let mut events = lock(&self.all);
        let is_for_faults = |event: &Event| event.exists && event.kind == KIND_MEMORY;
        let Some(id) = events.iter().position(is_for_faults) else {
            return false;
        };
        events[id].fault = Some(Fault {
            not_present: 1,
            // The hardware tells only the page.
            address: address & !(PAGE_BYTES - 1),
            gpu_id,
            ..Fault::zeroed()
        });

        drop(events);
        self.change(id as u32, Change::Set).is_ok()
    }

    /// Sleeps until one or all of the events in `items` have fired, or the time is up.
    pub fn wait(&self, args: &mut WaitArgs, items: Shared) -> Status {
        let deadline = Instant::now() + Duration::from_millis(args.timeout_ms.into());
        let mut events = lock(&self.all);

        let mut awaited = Vec::new();
        for offset in (0..items.len()).step_by(WAIT_ITEM_BYTES) {
            awaited.push(Awaited::new(items.part(offset, WAIT_ITEM_BYTES), &events)?);
        }
        for one in &awaited {
            let event = &mut events[one.id];
            event.is_set &= !event.auto_reset;
            event.waiters += 1;
        }

        let is_done = |events: &[Event]| match args.wait_for_all {
            0 => awaited.iter().any(|one| one.has_fired(events)),
            _ => awaited.iter().all(|one| one.has_fired(events)),
        };
        let any_is_gone = |events: &[Event]| awaited.iter().any(|one| !events[one.id].exists);
        while !is_done(&events) && !any_is_gone(&events) {
            let time_left = deadline.saturating_duration_since(Instant::now());
            if time_left.is_zero() {
                break;
            }
            let woken = self.changed.wait_timeout(events, time_left);
            (events, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }

        let has_fired = is_done(&events);
        for one in &awaited {
            let event = &mut events[one.id];
            event.waiters -= 1;
            if let Some(fault) = event.fault {
                one.item.write(0, fault);
            } else if one.tracks_age && has_fired {
                one.item.write(0, event.age);
            }
        }
        args.timed_out = u32::from(!has_fired);
        if any_is_gone(&events) {
            return Err(libc::EIO);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Item = [u64; WAIT_ITEM_BYTES / 8];

    fn create(events: &Events, kind: u32) -> u32 {
        let mut args = CreateArgs {
            kind,
            auto_reset: 1,
            ..CreateArgs::zeroed()
        };
        events.create(&mut args).unwrap();
        args.id
    }

    /// Waits for no time at all. Returns the item if the event has fired.
    fn poll(events: &Events, id: u32, seen_age: u64) -> Option<Item> {
        let mut item = [seen_age, 0, 0, 0, 0, id.into()];
        let mut args = WaitArgs::zeroed();
        events.wait(&mut args, Shared::of(&mut item)).unwrap();
        (args.timed_out == 0).then_some(item)
    }

    #[test]
    fn an_event_that_resets_itself_fires_once() {
        let events = Events::default();
        let id = create(&events, KIND_SIGNAL);
        assert!(poll(&events, id, 0).is_none());

        events.interrupt(id);
        assert!(poll(&events, id, 0).is_some());
        assert!(poll(&events, id, 0).is_none());
    }

    #[test]
    fn a_caller_that_tracks_the_age_misses_nothing_that_another_took() {
        let events = Events::default();
        let id = create(&events, KIND_SIGNAL);
        events.interrupt(id);
        poll(&events, id, 0).unwrap();

        assert_eq!(poll(&events, id, 1).unwrap()[0], 2);
        assert!(poll(&events, id, 2).is_none());
    }

    #[test]
    fn a_fault_tells_its_page_and_its_gpu() {
        let events = Events::default();
        assert!(!events.raise_fault(1000, 0x7123));

        let id = create(&events, KIND_MEMORY);
        assert!(events.raise_fault(1000, 0x7123));
        assert_eq!(poll(&events, id, 0).unwrap()[..4], [1, 0, 0x7000, 1000]);
    }
}
