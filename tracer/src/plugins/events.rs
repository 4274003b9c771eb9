//! Tells plugins of agents, code objects and names. Events are learnt under the tracer's locks, so
//! a thread holds them until its hook is over.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::mem::ManuallyDrop;
use std::sync::{Mutex, PoisonError, RwLock};

use hsatap_format::entry::Entry;
use hsatap_plugin::abi::{self, Event, EventCallback};

use super::{calls, contexts};
use crate::sync::lock;

static CALLBACKS: RwLock<Vec<(EventCallback, usize)>> = RwLock::new(Vec::new());
static KERNEL_NAMES: Mutex<BTreeMap<u32, &'static CStr>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// Objects are unloaded from destructors, so this must have none of its own.
    static HELD: Cell<ManuallyDrop<Vec<(Event, CString)>>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

pub fn subscribe(callback: EventCallback, data: usize) {
    CALLBACKS
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .push((callback, data));
}

pub extern "C" fn kernel_name(id: u32) -> *const c_char {
    lock(&KERNEL_NAMES)
        .get(&id)
        .map_or(std::ptr::null(), |name| name.as_ptr())
}

/// Takes note of an entry, if plugins hear of its kind.
pub fn announce(entry: &Entry) {
    if !super::are_active() {
        return;
    }
    let blank = Event {
        size: size_of::<Event>() as u32,
        kind: 0,
        id: 0,
        object_id: 0,
        agent: 0,
        address: 0,
        bytes: 0,
        name: std::ptr::null(),
    };
    let (event, name) = match entry {
        Entry::Agent(agent) => (
            Event {
                kind: abi::EVENT_AGENT,
                id: agent.index,
                agent: agent.handle,
                ..blank
            },
            &*agent.target,
        ),
        Entry::Object(o) => (
            Event {
                kind: abi::EVENT_OBJECT_LOAD,
                id: o.id,
                agent: o.agent,
                address: o.address,
                bytes: o.size,
                ..blank
            },
            &*o.uri,
        ),
        Entry::Unload(unload) => (
            Event {
                kind: abi::EVENT_OBJECT_UNLOAD,
                id: unload.object,
                ..blank
            },
            "",
        ),
        Entry::Kernel(k) => (
            Event {
                kind: abi::EVENT_KERNEL,
                id: k.id,
                object_id: k.object,
                address: k.address,
                ..blank
            },
            &*k.symbol,
        ),
        Entry::Registered(name) => (
            Event {
                kind: abi::EVENT_HOST_SYMBOL,
                address: name.address,
                ..blank
            },
            &*name.symbol,
        ),
        _ => return,
    };
    let name = CString::new(name).unwrap_or_default();
    if event.kind == abi::EVENT_KERNEL {
        lock(&KERNEL_NAMES).insert(event.id, Box::leak(name.clone().into_boxed_c_str()));
    }
    let mut held = HELD.take();
    held.push((event, name));
    HELD.set(held);
}

/// Delivers what this thread holds. The caller has none of the tracer's locks.
pub fn deliver() {
    if !super::are_active() {
        return;
    }
    let callbacks = CALLBACKS
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    for (event, name) in ManuallyDrop::into_inner(HELD.take())
        .into_iter()
        .filter(|_| !contexts::have_finished())
    {
        let event = Event {
            name: name.as_ptr(),
            ..event
        };
        calls::in_runtime(|| {
            callbacks
                .iter()
                // SAFETY: these are the plugins' own functions and data, and a live event.
                .for_each(|(callback, data)| unsafe { callback(&event, *data as abi::Data) })
        });
    }
}
