//! The functions that plugins call. Each trusts a plugin's pointers as `include/hsatap.h` describes
//! them, and its handles to be null or ours, which are never freed: that is why they are sound.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;

use hsatap_format::ops::ApiId;
use hsatap_plugin::abi::{self, Api, BufferCallback, CallCallback, Data, EventCallback, Handle};

use super::buffers::{self, Buffer};
use super::contexts::{Context, Sink};
use super::{arguments, calls, events};
use crate::{clock, work};

const CAPACITY_LIMIT: usize = 1 << 24;

pub static API: Api = Api {
    size: size_of::<Api>() as u32,
    version: abi::API_VERSION,
    create_context,
    start_context: set_started::<true>,
    stop_context: set_started::<false>,
    add_call_callback,
    add_event_callback,
    add_buffer,
    flush_buffer,
    dropped_records,
    push_external_id: calls::push_external_id,
    pop_external_id: calls::pop_external_id,
    function_name: arguments::function_name,
    function_id,
    kernel_name: events::kernel_name,
    iterate_arguments: arguments::iterate,
    format_call: arguments::format,
    now_ns,
};

unsafe fn object<T>(handle: Handle) -> Option<&'static T> {
    // SAFETY: see the module's comment.
    unsafe { handle.cast::<T>().as_ref() }
}

unsafe fn list<'a>(functions: *const u32, count: usize) -> Option<&'a [u32]> {
    if count == 0 {
        Some(&[])
    } else {
        // SAFETY: see the module's comment.
        (!functions.is_null()).then(|| unsafe { std::slice::from_raw_parts(functions, count) })
    }
}

extern "C" fn create_context() -> Handle {
    Box::into_raw(Box::<Context>::default()).cast()
}

unsafe extern "C" fn set_started<const STARTED: bool>(context: Handle) -> c_int {
    // SAFETY: see the module's comment.
    let Some(context) = (unsafe { object::<Context>(context) }) else {
        return abi::ERROR_ARGUMENT;
    };
    context.set_started(STARTED);
    abi::OK
}

unsafe extern "C" fn add_call_callback(
    context: Handle,
    domains: u32,
    functions: *const u32,
    count: usize,
    callback: Option<CallCallback>,
    data: Data,
) -> c_int {
    // SAFETY: see the module's comment.
    match unsafe { (object::<Context>(context), list(functions, count), callback) } {
        (Some(context), Some(functions), Some(callback)) => {
            context.subscribe(domains, functions, Sink::Callback(callback, data as usize))
        }
        _ => abi::ERROR_ARGUMENT,
    }
}

unsafe extern "C" fn add_event_callback(
    context: Handle,
    callback: Option<EventCallback>,
    data: Data,
) -> c_int {
    let Some(callback) = callback.filter(|_| !context.is_null()) else {
        return abi::ERROR_ARGUMENT;
    };
    events::subscribe(callback, data as usize);
    abi::OK
}

unsafe extern "C" fn add_buffer(
    context: Handle,
    domains: u32,
    functions: *const u32,
    count: usize,
    capacity: usize,
    callback: Option<BufferCallback>,
    data: Data,
    out: *mut Handle,
) -> c_int {
    // SAFETY: see the module's comment.
    let (context, functions, out) = unsafe {
        (
            object::<Context>(context),
            list(functions, count),
            out.as_mut(),
        )
    };
    let (Some(context), Some(functions), Some(callback), 1..=CAPACITY_LIMIT) =
        (context, functions, callback, capacity)
    else {
        return abi::ERROR_ARGUMENT;
    };
    let buffer = Buffer::new(capacity, callback, data as usize);
    let status = context.subscribe(domains, functions, Sink::Buffer(buffer));
    if let (abi::OK, Some(out)) = (status, out) {
        *out = std::ptr::from_ref(buffer).cast();
    }
    status
}

/// A buffer's callback may be waiting for a lock of HIP's, so nobody who may hold one waits for it.
unsafe extern "C" fn flush_buffer(buffer: Handle) -> c_int {
    match () {
        () if buffer.is_null() => abi::ERROR_ARGUMENT,
        () if calls::is_in_hip() => abi::ERROR_STATE,
        () if super::contexts::have_finished() => abi::OK,
        () => {
            work::collect_finished();
            if buffers::flush() {
                abi::OK
            } else {
                abi::ERROR_STATE
            }
        }
    }
}

unsafe extern "C" fn dropped_records(buffer: Handle) -> u64 {
    // SAFETY: see the module's comment.
    unsafe { object::<Buffer>(buffer) }.map_or(0, |buffer| buffer.dropped.load(Relaxed))
}

unsafe extern "C" fn function_id(name: *const c_char) -> u32 {
    // SAFETY: see the module's comment.
    let name = (!name.is_null())
        .then(|| unsafe { CStr::from_ptr(name) }.to_str().ok())
        .flatten();
    name.and_then(ApiId::from_name)
        .map_or(abi::NO_FUNCTION, |id| id as u32)
}

extern "C" fn now_ns() -> u64 {
    clock::now()
}
