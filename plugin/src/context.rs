//! Asking for calls, events and records.
//!
//! The host takes a C function and a pointer for each. The pointer is to the plugin's closure, and
//! the function is a `relay_*` of this module, which calls that closure.

use std::{ptr, slice};

use crate::{
    Call, Domains, Error, Event, Host, Record, Result, abi, catch_panic, checked, text_at,
};

/// Callbacks and buffers that are started and stopped together.
#[derive(Clone, Copy)]
pub struct Context {
    host: Host,
    /// The host's pointer. As a number it can go to other threads, which the host allows.
    handle: usize,
}

/// Records that are delivered in batches.
#[derive(Clone, Copy)]
pub struct Buffer {
    host: Host,
    handle: usize,
}

impl Host {
    /// A new context, which is stopped.
    pub fn context(self) -> Context {
        let handle = (self.api.create_context)() as usize;
        Context { host: self, handle }
    }
}

impl Context {
    /// Starts its callbacks and buffers.
    pub fn start(self) -> Result {
        // SAFETY: the handle came from the host, and lasts as long as the process.
        checked(unsafe { (self.host.api.start_context)(self.handle()) })
    }

    /// Stops them.
    pub fn stop(self) -> Result {
        // SAFETY: the handle came from the host, and lasts as long as the process.
        checked(unsafe { (self.host.api.stop_context)(self.handle()) })
    }

    /// Calls `callback` at the entry and exit of these functions, or of all if none is named.
    pub fn on_calls<F: Fn(&mut Call) + Send + Sync + 'static>(
        self,
        domains: Domains,
        functions: &[&str],
        callback: F,
    ) -> Result {
        let ids = self.ids_of(functions)?;
        let data = leak(CallWatcher {
            host: self.host,
            callback,
        });
        // SAFETY: the list has this length, and the data is of the type that the relay expects.
        let status = unsafe {
            (self.host.api.add_call_callback)(
                self.handle(),
                domains.0,
                ids.as_ptr(),
                ids.len(),
                Some(relay_call::<F>),
                data,
            )
        };
        checked(status)
    }

    /// Calls `callback` for each event from now on.
    pub fn on_events<F: Fn(Event) + Send + Sync + 'static>(self, callback: F) -> Result {
        let add = self.host.api.add_event_callback;
        // SAFETY: the data is of the type that the relay expects.
        checked(unsafe { add(self.handle(), Some(relay_event::<F>), leak(callback)) })
    }

    /// Collects records. `callback` gets each batch, and how many were dropped since the last.
    pub fn buffer<F>(
        self,
        domains: Domains,
        functions: &[&str],
        capacity: usize,
        callback: F,
    ) -> Result<Buffer>
    where
        F: Fn(&[&Record], u64) + Send + Sync + 'static,
    {
        let ids = self.ids_of(functions)?;
        let mut handle = ptr::null();
        // SAFETY: the list has this length, the data is of the type that the relay expects, and
        // `handle` is a valid place for the result.
        let status = unsafe {
            (self.host.api.add_buffer)(
                self.handle(),
                domains.0,
                ids.as_ptr(),
                ids.len(),
                capacity,
                Some(relay_batch::<F>),
                leak(callback),
                &mut handle,
            )
        };
        checked(status)?;
        Ok(Buffer {
            host: self.host,
            handle: handle as usize,
        })
    }

    fn handle(self) -> abi::Handle {
        self.handle as abi::Handle
    }

    fn ids_of(self, functions: &[&str]) -> Result<Vec<u32>> {
        functions
            .iter()
            .map(|name| self.host.function_id(name).ok_or(Error::Argument))
            .collect()
    }
}

impl Buffer {
    /// Returns when all that has completed has been delivered.
    pub fn flush(self) -> Result {
        // SAFETY: the handle came from the host, and lasts as long as the process.
        checked(unsafe { (self.host.api.flush_buffer)(self.handle as abi::Handle) })
    }

    /// The records that it has dropped in all.
    pub fn dropped(self) -> u64 {
        // SAFETY: the handle came from the host, and lasts as long as the process.
        unsafe { (self.host.api.dropped_records)(self.handle as abi::Handle) }
    }
}

/// Callbacks are never removed, so what they capture is never freed.
fn leak<T>(value: T) -> abi::Data {
    Box::into_raw(Box::new(value)).cast()
}

/// A callback for calls, with the host that a [`Call`] asks for its name and arguments.
struct CallWatcher<F> {
    host: Host,
    callback: F,
}

unsafe extern "C" fn relay_call<F: Fn(&mut Call)>(call: *const abi::Call, data: abi::Data) {
    // SAFETY: the data is what `on_calls` leaked.
    let watcher = unsafe { &*data.cast::<CallWatcher<F>>() };
    // SAFETY: the host's call is valid until this returns.
    let raw = unsafe { &*call };

    let mut call = Call {
        host: watcher.host,
        raw,
    };
    catch_panic(|| (watcher.callback)(&mut call));
}

unsafe extern "C" fn relay_event<F: Fn(Event)>(event: *const abi::Event, data: abi::Data) {
    // SAFETY: the data is what `on_events` leaked.
    let callback = unsafe { &*data.cast::<F>() };
    // SAFETY: the host's event is valid until this returns.
    let raw = unsafe { &*event };
    // SAFETY: so is its name, unless that is null.
    let name = unsafe { text_at(raw.name) }.unwrap_or_default();

    if let Some(event) = Event::new(raw, name) {
        catch_panic(|| callback(event));
    }
}

unsafe extern "C" fn relay_batch<F: Fn(&[&Record], u64)>(
    records: *const *const Record,
    count: usize,
    dropped: u64,
    data: abi::Data,
) {
    // SAFETY: the data is what `buffer` leaked.
    let callback = unsafe { &*data.cast::<F>() };
    // SAFETY: the host passes `count` pointers to records, which are valid until this returns.
    let records = unsafe { slice::from_raw_parts(records.cast::<&Record>(), count) };
    catch_panic(|| callback(records, dropped));
}
