//! The functions that plugins call.
//!
//! Each trusts a plugin's pointers to be as `include/hsatap.h` describes them, and its handles to
//! be null or ours, which are never freed. The safety notes call that the header's terms.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{self, null};

use hsatap_format::ops::ApiId;
use hsatap_plugin::abi::{self, Api, Data, Handle};
use hsatap_plugin::abi::{ArgumentCallback, BufferCallback, CallCallback, EventCallback};

use super::arguments::{Values, number_in};
use super::buffers::{self, Buffer};
use super::callbacks::Callback;
use super::signatures::{self, Field};
use super::subscriptions::{self, Context, Sink};
use super::{COLLECT_FINISHED, calls, events};
use crate::os::{clock, failure};

/// The most records in a buffer.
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
    push_external_id,
    pop_external_id,
    function_name,
    function_id,
    kernel_name,
    iterate_arguments,
    format_call,
    now_ns,
};

/// Runs the body of a function that returns a status. The body gives `None` for a bad argument.
fn status_of(body: impl FnOnce() -> Option<c_int>) -> c_int {
    match failure::guard(body) {
        Some(status) => status.unwrap_or(abi::ERROR_ARGUMENT),
        None => abi::ERROR_STATE,
    }
}

/// # Safety
/// The handle must be null, or one that was given out for a `T`.
unsafe fn object<T>(handle: Handle) -> Option<&'static T> {
    // SAFETY: the caller's promise.
    unsafe { handle.cast::<T>().as_ref() }
}

/// # Safety
/// The pointer must be null, or lead to this many IDs.
unsafe fn id_list<'a>(ids: *const u32, count: usize) -> Option<&'a [u32]> {
    if count == 0 {
        return Some(&[]);
    }
    // SAFETY: the caller's promise.
    (!ids.is_null()).then(|| unsafe { std::slice::from_raw_parts(ids, count) })
}

extern "C" fn create_context() -> Handle {
    Box::into_raw(Box::<Context>::default()).cast()
}

unsafe extern "C" fn set_started<const IS_STARTED: bool>(context: Handle) -> c_int {
    status_of(|| {
        // SAFETY: the header's terms.
        let context = unsafe { object::<Context>(context) }?;
        context.set_started(IS_STARTED);
        Some(abi::OK)
    })
}

unsafe extern "C" fn add_call_callback(
    context: Handle,
    domains: u32,
    functions: *const u32,
    count: usize,
    callback: Option<CallCallback>,
    data: Data,
) -> c_int {
    // SAFETY: the header's terms.
    status_of(|| unsafe {
        let context = object::<Context>(context)?;
        let functions = id_list(functions, count)?;
        let callback = Callback::new(callback?, data);
        Some(context.subscribe(domains, functions, Sink::Callback(callback)))
    })
}

unsafe extern "C" fn add_event_callback(
    context: Handle,
    callback: Option<EventCallback>,
    data: Data,
) -> c_int {
    // SAFETY: the header's terms.
    status_of(|| unsafe {
        object::<Context>(context)?;
        events::subscribe(Callback::new(callback?, data));
        Some(abi::OK)
    })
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
    if !(1..=CAPACITY_LIMIT).contains(&capacity) {
        return abi::ERROR_ARGUMENT;
    }
    // SAFETY: the header's terms.
    status_of(|| unsafe {
        let context = object::<Context>(context)?;
        let functions = id_list(functions, count)?;
        let buffer = Buffer::new(capacity, Callback::new(callback?, data));
        let status = context.subscribe(domains, functions, Sink::Buffer(buffer));
        if status == abi::OK && !out.is_null() {
            *out = ptr::from_ref(buffer).cast();
        }
        Some(status)
    })
}

extern "C" fn flush_buffer(buffer: Handle) -> c_int {
    status_of(|| {
        if buffer.is_null() {
            return None;
        }
        // A buffer's callback may be waiting for a lock of HIP's, which this thread may hold.
        if calls::is_inside_hip() {
            return Some(abi::ERROR_STATE);
        }
        if subscriptions::have_ended() {
            return Some(abi::OK);
        }
        if let Some(collect_finished) = COLLECT_FINISHED.get() {
            collect_finished();
        }
        let is_flushed = buffers::flush();
        Some(if is_flushed {
            abi::OK
        } else {
            abi::ERROR_STATE
        })
    })
}

unsafe extern "C" fn dropped_records(buffer: Handle) -> u64 {
    // SAFETY: the header's terms.
    unsafe { object::<Buffer>(buffer) }.map_or(0, Buffer::dropped)
}

extern "C" fn push_external_id(id: u64) -> c_int {
    if calls::push_external_id(id) {
        abi::OK
    } else {
        abi::ERROR_LIMIT
    }
}

unsafe extern "C" fn pop_external_id(out: *mut u64) -> c_int {
    let Some(id) = calls::pop_external_id() else {
        return abi::ERROR_STATE;
    };
    if !out.is_null() {
        // SAFETY: the header's terms.
        unsafe { *out = id };
    }
    abi::OK
}

extern "C" fn function_name(id: u32) -> *const c_char {
    let name = failure::guard(|| signatures::function_name(id));
    name.flatten().map_or(null(), CStr::as_ptr)
}

unsafe extern "C" fn function_id(name: *const c_char) -> u32 {
    if name.is_null() {
        return abi::NO_FUNCTION;
    }
    // SAFETY: the header's terms.
    let name = unsafe { CStr::from_ptr(name) };
    let id = name.to_str().ok().and_then(ApiId::from_name);
    id.map_or(abi::NO_FUNCTION, |id| id as u32)
}

extern "C" fn kernel_name(id: u32) -> *const c_char {
    events::kernel_name(id).map_or(null(), CStr::as_ptr)
}

/// # Safety
/// The call must be one that a callback has been given, and has not returned from.
unsafe fn values_of(call: &abi::Call) -> Values<'_> {
    // SAFETY: the caller's promise.
    let data = unsafe { &*call.data };
    let argument = |field: &Field| {
        let start = data.args.as_ptr().cast::<u8>();
        // SAFETY: the generator's offsets are those of the wrapper's struct of arguments, which is
        // checked at compile time, and the frame holds that struct.
        unsafe { std::slice::from_raw_parts(start.add(field.offset), field.ty.size) }
    };
    // SAFETY: the words are initialised, and any bytes can be read as bytes.
    let result = unsafe {
        std::slice::from_raw_parts(data.result.as_ptr().cast(), size_of_val(&data.result))
    };
    let has_returned = call.phase == abi::PHASE_EXIT;
    Values::new(call.signature, argument, has_returned.then_some(result))
}

unsafe extern "C" fn iterate_arguments(
    call: *const abi::Call,
    callback: Option<ArgumentCallback>,
    data: Data,
) -> c_int {
    status_of(|| {
        let callback = callback?;
        // SAFETY: the header's terms.
        let values = unsafe { values_of(call.as_ref()?) };
        for value in values.arguments.iter().chain(&values.result) {
            let argument = abi::Argument {
                size: size_of::<abi::Argument>() as u32,
                kind: value.field.ty.kind,
                name: value.field.name.as_ptr(),
                r#type: value.field.spelling.as_ptr(),
                value: value.bytes.as_ptr().cast(),
                value_size: value.bytes.len() as u32,
                has_output: value.output.is_some().into(),
                output: value.output.as_deref().map_or(0, number_in),
            };
            // SAFETY: these are the plugin's own function and data.
            let wants_no_more = unsafe { callback(&argument, data) } != 0;
            if wants_no_more {
                break;
            }
        }
        Some(abi::OK)
    })
}

/// Like `snprintf`, it returns the length of the whole line.
unsafe extern "C" fn format_call(call: *const abi::Call, out: *mut c_char, size: usize) -> usize {
    let line = failure::guard(|| {
        // SAFETY: the header's terms.
        let call = unsafe { call.as_ref() }?;
        // SAFETY: the header's terms.
        let values = unsafe { values_of(call) };
        let name = signatures::function_name(call.function).unwrap_or_default();
        Some(format!("{}{values}", name.to_string_lossy()))
    });
    let line = line.flatten().unwrap_or_default();
    if size > 0 && !out.is_null() {
        let len = line.len().min(size - 1);
        // SAFETY: by the header's terms there is room for `size` bytes.
        unsafe {
            ptr::copy_nonoverlapping(line.as_ptr(), out.cast(), len);
            *out.add(len) = 0;
        }
    }
    line.len()
}

extern "C" fn now_ns() -> u64 {
    clock::now()
}
