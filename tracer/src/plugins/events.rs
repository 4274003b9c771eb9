//! Tells plugins of agents, code objects and names.
//!
//! Events are learnt under the tracer's locks, so a thread holds them until its hook is over. A
//! child of `fork` keeps the callbacks and the names, so they are in structures that have no lock.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::mem::ManuallyDrop;

use hsatap_format::entry::Entry;
use hsatap_plugin::abi::{self, Event, EventCallback};
use once_cell::race::OnceBox;

use super::callbacks::Callback;
use super::{calls, subscriptions};

/// The kernel names are in this many pages of this many each.
const NAMES_PER_PAGE: usize = 4096;

/// A link in the list of callbacks, which only ever grows.
struct Listener {
    callback: Callback<EventCallback>,
    next: OnceBox<Listener>,
}

struct HeldEvent {
    event: Event,
    name: CString,
}

static LISTENERS: OnceBox<Listener> = OnceBox::new();
static KERNEL_NAMES: [OnceBox<Vec<OnceBox<CString>>>; NAMES_PER_PAGE] =
    [const { OnceBox::new() }; NAMES_PER_PAGE];

thread_local! {
    /// Objects are unloaded from destructors, so this must have none of its own.
    static HELD: Cell<ManuallyDrop<Vec<HeldEvent>>> =
        const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

pub fn subscribe(callback: Callback<EventCallback>) {
    let next = OnceBox::new();
    let mut listener = Box::new(Listener { callback, next });
    let mut link = &LISTENERS;
    while let Err(rejected) = link.set(listener) {
        listener = rejected;
        if let Some(earlier) = link.get() {
            link = &earlier.next;
        }
    }
}

pub fn kernel_name(id: u32) -> Option<&'static CStr> {
    let page = KERNEL_NAMES.get(id as usize / NAMES_PER_PAGE)?.get()?;
    let name = page.get(id as usize % NAMES_PER_PAGE)?.get()?;
    Some(name)
}

fn keep_kernel_name(id: u32, name: &CStr) {
    let new_page = || Box::new((0..NAMES_PER_PAGE).map(|_| OnceBox::new()).collect());
    if let Some(page) = KERNEL_NAMES.get(id as usize / NAMES_PER_PAGE) {
        let place = &page.get_or_init(new_page)[id as usize % NAMES_PER_PAGE];
        place.get_or_init(|| Box::new(name.into()));
    }
}

/// The event that plugins get for an entry, if they hear of its kind.
fn event_of(entry: &Entry) -> Option<HeldEvent> {
    let mut event = Event {
        size: size_of::<Event>() as u32,
        kind: 0,
        id: 0,
        object_id: 0,
        agent: 0,
        address: 0,
        bytes: 0,
        name: std::ptr::null(),
    };
    let name = match entry {
        Entry::Agent(agent) => {
            event.kind = abi::EVENT_AGENT;
            event.id = agent.index;
            event.agent = agent.handle;
            agent.target.as_str()
        }
        Entry::Object(object) => {
            event.kind = abi::EVENT_OBJECT_LOAD;
            event.id = object.id;
            event.agent = object.agent;
            event.address = object.address;
            event.bytes = object.size;
            &object.uri
        }
        Entry::Unload(unload) => {
            event.kind = abi::EVENT_OBJECT_UNLOAD;
            event.id = unload.object;
            ""
        }
        Entry::Kernel(kernel) => {
            event.kind = abi::EVENT_KERNEL;
            event.id = kernel.id;
            event.object_id = kernel.object;
            event.address = kernel.address;
            &kernel.symbol
        }
        Entry::Registered(registered) => {
            event.kind = abi::EVENT_HOST_SYMBOL;
            event.address = registered.address;
            &registered.symbol
        }
        _ => return None,
    };
    let name = CString::new(name).unwrap_or_default();
    Some(HeldEvent { event, name })
}

/// Holds an entry until [`deliver`], if plugins hear of its kind.
pub fn hold(entry: &Entry) {
    if !super::are_active() {
        return;
    }
    let Some(held_event) = event_of(entry) else {
        return;
    };
    if held_event.event.kind == abi::EVENT_KERNEL {
        keep_kernel_name(held_event.event.id, &held_event.name);
    }
    let mut held = HELD.take();
    held.push(held_event);
    HELD.set(held);
}

/// Delivers what this thread holds.
pub fn deliver() {
    if !super::are_active() {
        return;
    }
    for HeldEvent { mut event, name } in ManuallyDrop::into_inner(HELD.take()) {
        if subscriptions::have_ended() {
            return;
        }
        event.name = name.as_ptr();
        for listener in std::iter::successors(LISTENERS.get(), |listener| listener.next.get()) {
            calls::as_callback_inside_runtime(|| listener.callback.call(&event));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_name_is_found_only_by_its_own_id() {
        keep_kernel_name(5000, c"scale");
        keep_kernel_name(u32::MAX, c"beyond the last page");
        assert_eq!(kernel_name(5000), Some(c"scale"));
        assert_eq!(kernel_name(5001), None);
        assert_eq!(kernel_name(5000 - NAMES_PER_PAGE as u32), None);
        assert_eq!(kernel_name(u32::MAX), None);
    }
}
