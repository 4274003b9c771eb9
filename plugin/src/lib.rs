//! Write hsatap plugins in safe Rust. Build a `cdylib` that has this in it:
//!
//! ```
//! use hsatap_plugin::{Domains, Host, Result};
//!
//! fn start(host: Host) -> Result {
//!     let context = host.context();
//!     context.on_calls(Domains::HIP, &["hipMalloc"], |call| eprintln!("{call}"))?;
//!     context.start()
//! }
//! hsatap_plugin::plugin!(start);
//! ```
//!
//! A panic in a callback is caught, so it does not reach the program.

pub mod abi;
mod call;

use std::ffi::{CStr, CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use abi::Record;
pub use call::{Argument, Call};

/// Why something could not be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// An unknown function, or a size out of range.
    Argument,
    /// Too many callbacks, buffers or external IDs.
    Limit,
    /// It cannot be done now, or on this thread.
    State,
}

/// The result of asking the host.
pub type Result<T = ()> = std::result::Result<T, Error>;

fn checked(status: c_int) -> Result {
    match status {
        abi::OK => Ok(()),
        abi::ERROR_ARGUMENT => Err(Error::Argument),
        abi::ERROR_LIMIT => Err(Error::Limit),
        _ => Err(Error::State),
    }
}

/// A set of domains. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domains(pub u32);

impl Domains {
    /// HSA calls.
    pub const HSA: Self = Self(abi::DOMAIN_HSA);
    /// HIP calls.
    pub const HIP: Self = Self(abi::DOMAIN_HIP);
    /// ROCTx calls.
    pub const ROCTX: Self = Self(abi::DOMAIN_ROCTX);
    /// Kernel dispatches, for buffers.
    pub const DISPATCH: Self = Self(abi::DOMAIN_DISPATCH);
    /// Copies, for buffers.
    pub const COPY: Self = Self(abi::DOMAIN_COPY);
}

impl std::ops::BitOr for Domains {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// An agent, a code object or a name has come or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)] // `include/hsatap.h` documents the fields.
pub enum Event<'a> {
    Agent {
        handle: u64,
        index: u32,
        target: &'a str,
    },
    ObjectLoad {
        id: u32,
        agent: u64,
        address: u64,
        bytes: u64,
        uri: &'a str,
    },
    ObjectUnload {
        id: u32,
    },
    Kernel {
        id: u32,
        object: u32,
        address: u64,
        symbol: &'a str,
    },
    HostSymbol {
        address: u64,
        symbol: &'a str,
    },
}

/// # Safety
/// `text` must be null, or a C string that lasts for `'a`.
unsafe fn text_at<'a>(text: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().ok())?
}

fn guarded(job: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(job));
}

/// hsatap, as a plugin sees it.
#[derive(Clone, Copy)]
pub struct Host(&'static abi::Api);

/// Callbacks and buffers that are started and stopped together.
#[derive(Clone, Copy)]
pub struct Context(Host, usize);

/// Records that are delivered in batches.
#[derive(Clone, Copy)]
pub struct Buffer(Host, usize);

impl Host {
    /// A new context, which is stopped.
    pub fn context(self) -> Context {
        Context(self, (self.0.create_context)() as usize)
    }

    /// The ID of a function.
    pub fn function_id(self, name: &str) -> Option<u32> {
        // SAFETY: it is a C string.
        Some(unsafe { (self.0.function_id)(CString::new(name).ok()?.as_ptr()) })
            .filter(|id| *id != abi::NO_FUNCTION)
    }

    /// The name of a function.
    pub fn function_name(self, function: u32) -> Option<&'static str> {
        // SAFETY: the host's names last.
        unsafe { text_at((self.0.function_name)(function)) }
    }

    /// The mangled name of a dispatch's kernel.
    pub fn kernel_name(self, kernel_id: u32) -> Option<&'static str> {
        // SAFETY: the host's names last.
        unsafe { text_at((self.0.kernel_name)(kernel_id)) }
    }

    /// Has this thread's calls, dispatches and copies carry an ID, until it is popped.
    pub fn push_external_id(self, id: u64) -> Result {
        checked((self.0.push_external_id)(id))
    }

    /// Undoes the latest push.
    pub fn pop_external_id(self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: `id` is a valid place for the result.
        checked(unsafe { (self.0.pop_external_id)(&mut id) }).map(|()| id)
    }

    /// Nanoseconds on the clock of the records.
    pub fn now_ns(self) -> u64 {
        (self.0.now_ns)()
    }

    fn ids(self, functions: &[&str]) -> Result<Vec<u32>> {
        functions
            .iter()
            .map(|name| self.function_id(name).ok_or(Error::Argument))
            .collect()
    }
}

/// Callbacks are never removed, so what they capture is never freed.
fn leak<T>(value: T) -> abi::Data {
    Box::into_raw(Box::new(value)).cast()
}

impl Context {
    /// Starts its callbacks and buffers.
    pub fn start(self) -> Result {
        // SAFETY: the handle is the host's own.
        checked(unsafe { (self.0.0.start_context)(self.1 as abi::Handle) })
    }

    /// Stops them.
    pub fn stop(self) -> Result {
        // SAFETY: the handle is the host's own.
        checked(unsafe { (self.0.0.stop_context)(self.1 as abi::Handle) })
    }

    /// Calls `callback` at the entry and exit of these functions, or of all if none is named.
    pub fn on_calls<F: Fn(&mut Call) + Send + Sync + 'static>(
        self,
        domains: Domains,
        functions: &[&str],
        callback: F,
    ) -> Result {
        unsafe extern "C" fn relay<F: Fn(&mut Call)>(call: *const abi::Call, data: abi::Data) {
            // SAFETY: the host passes a live call, and the data that was leaked below.
            let ((host, callback), raw) = unsafe { (&*data.cast::<(Host, F)>(), &*call) };
            guarded(|| callback(&mut Call { host: *host, raw }));
        }
        let (ids, data) = (self.0.ids(functions)?, leak((self.0, callback)));
        // SAFETY: the list has this length, and the callback goes with the data.
        checked(unsafe {
            (self.0.0.add_call_callback)(
                self.1 as abi::Handle,
                domains.0,
                ids.as_ptr(),
                ids.len(),
                Some(relay::<F>),
                data,
            )
        })
    }

    /// Calls `callback` for each event from now on.
    pub fn on_events<F: Fn(Event) + Send + Sync + 'static>(self, callback: F) -> Result {
        unsafe extern "C" fn relay<F: Fn(Event)>(event: *const abi::Event, data: abi::Data) {
            // SAFETY: the host passes a live event, and the data that was leaked below.
            let (callback, event, name) = unsafe {
                (
                    &*data.cast::<F>(),
                    &*event,
                    text_at((*event).name).unwrap_or_default(),
                )
            };
            let abi::Event {
                id,
                object_id: object,
                agent,
                address,
                bytes,
                ..
            } = *event;
            let event = match event.kind {
                abi::EVENT_AGENT => Event::Agent {
                    handle: agent,
                    index: id,
                    target: name,
                },
                abi::EVENT_OBJECT_LOAD => Event::ObjectLoad {
                    id,
                    agent,
                    address,
                    bytes,
                    uri: name,
                },
                abi::EVENT_OBJECT_UNLOAD => Event::ObjectUnload { id },
                abi::EVENT_KERNEL => Event::Kernel {
                    id,
                    object,
                    address,
                    symbol: name,
                },
                abi::EVENT_HOST_SYMBOL => Event::HostSymbol {
                    address,
                    symbol: name,
                },
                _ => return,
            };
            guarded(|| callback(event));
        }
        // SAFETY: the callback goes with the data.
        checked(unsafe {
            (self.0.0.add_event_callback)(self.1 as abi::Handle, Some(relay::<F>), leak(callback))
        })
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
        unsafe extern "C" fn relay<F: Fn(&[&Record], u64)>(
            records: *const *const Record,
            count: usize,
            dropped: u64,
            data: abi::Data,
        ) {
            // SAFETY: the host passes `count` live records, and the data that was leaked below.
            let (callback, records) = unsafe {
                (
                    &*data.cast::<F>(),
                    std::slice::from_raw_parts(records.cast::<&Record>(), count),
                )
            };
            guarded(|| callback(records, dropped));
        }
        let (ids, add, mut buffer) = (
            self.0.ids(functions)?,
            self.0.0.add_buffer,
            std::ptr::null(),
        );
        // SAFETY: the list has this length, and the callback goes with the data.
        let status = unsafe {
            add(
                self.1 as abi::Handle,
                domains.0,
                ids.as_ptr(),
                ids.len(),
                capacity,
                Some(relay::<F>),
                leak(callback),
                &mut buffer,
            )
        };
        checked(status).map(|()| Buffer(self.0, buffer as usize))
    }
}

impl Buffer {
    /// Returns when all that has completed has been delivered.
    pub fn flush(self) -> Result {
        // SAFETY: the handle is the host's own.
        checked(unsafe { (self.0.0.flush_buffer)(self.1 as abi::Handle) })
    }

    /// The records that it has dropped in all.
    pub fn dropped(self) -> u64 {
        // SAFETY: the handle is the host's own.
        unsafe { (self.0.0.dropped_records)(self.1 as abi::Handle) }
    }
}

/// A plugin's two functions.
#[doc(hidden)]
pub struct Entry(pub fn(Host) -> Result, pub fn());

impl Entry {
    /// The description that `hsatap_configure` returns.
    pub const fn describe(&'static self) -> abi::Plugin {
        unsafe extern "C" fn initialize(api: *const abi::Api, entry: abi::Data) -> c_int {
            // SAFETY: the host's table lasts, and the data is the entry below.
            let (host, start) = unsafe { (Host(&*api), (*entry.cast::<Entry>()).0) };
            (!matches!(catch_unwind(|| start(host)), Ok(Ok(())))).into()
        }
        unsafe extern "C" fn finalize(entry: abi::Data) {
            // SAFETY: the data is the entry below.
            guarded(unsafe { (*entry.cast::<Entry>()).1 });
        }
        let (size, data) = (
            size_of::<abi::Plugin>() as u32,
            std::ptr::from_ref(self).cast_mut().cast(),
        );
        abi::Plugin {
            size,
            api_version: abi::API_VERSION,
            initialize: Some(initialize),
            finalize: Some(finalize),
            data,
        }
    }
}

/// Makes the library a plugin. The first function is called when the process first meets ROCm, and
/// the second, if given, at a normal exit.
#[macro_export]
macro_rules! plugin {
    ($start:expr) => {
        $crate::plugin!($start, || {});
    };
    ($start:expr, $finish:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn hsatap_configure(_: u32) -> &'static $crate::abi::Plugin {
            static ENTRY: $crate::Entry = $crate::Entry($start, $finish);
            static PLUGIN: $crate::abi::Plugin = ENTRY.describe();
            &PLUGIN
        }
    };
}
