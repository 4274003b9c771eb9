//! `include/hsatap.h` in Rust, which the tracer uses too. The header documents each field.
#![allow(missing_docs)]

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

pub const API_VERSION: u32 = 1;

pub const OK: c_int = 0;
pub const ERROR_ARGUMENT: c_int = 1;
pub const ERROR_LIMIT: c_int = 2;
pub const ERROR_STATE: c_int = 3;

pub const DOMAIN_HSA: u32 = 1;
pub const DOMAIN_HIP: u32 = 2;
pub const DOMAIN_ROCTX: u32 = 4;
pub const DOMAIN_DISPATCH: u32 = 8;
pub const DOMAIN_COPY: u32 = 16;

pub const PHASE_ENTER: u32 = 0;
pub const PHASE_EXIT: u32 = 1;
pub const NO_FUNCTION: u32 = u32::MAX;

pub const VALUE_UNSIGNED: u32 = 0;
pub const VALUE_SIGNED: u32 = 1;
pub const VALUE_FLOAT: u32 = 2;
pub const VALUE_POINTER: u32 = 3;
pub const VALUE_HANDLE: u32 = 4;
pub const VALUE_ENUM: u32 = 5;
pub const VALUE_STRUCT: u32 = 6;
pub const VALUE_STRING: u32 = 7;
pub const VALUE_NONE: u32 = 8;

pub const EVENT_AGENT: u32 = 0;
pub const EVENT_OBJECT_LOAD: u32 = 1;
pub const EVENT_OBJECT_UNLOAD: u32 = 2;
pub const EVENT_KERNEL: u32 = 3;
pub const EVENT_HOST_SYMBOL: u32 = 4;

/// The padded sizes of the two unions in [`ApiData`], in words.
pub const RESULT_WORDS: usize = 4;
pub const ARGUMENT_WORDS: usize = 48;

/// `hsa_api_data_t`, `hip_api_data_t` and `roctx_api_data_t`.
#[repr(C)]
pub struct ApiData {
    pub correlation_id: u64,
    pub phase: u32,
    pub result: [u64; RESULT_WORDS],
    pub args: MaybeUninit<[u64; ARGUMENT_WORDS]>,
    pub phase_data: *mut u64,
}

#[repr(C)]
pub struct Call {
    pub size: u32,
    pub domain: u32,
    pub function: u32,
    pub phase: u32,
    pub correlation_id: u64,
    pub external_id: u64,
    pub word: *mut u64,
    pub data: *const ApiData,
    pub depth: u32,
    pub signature: u32,
}

#[repr(C)]
pub struct Argument {
    pub size: u32,
    pub kind: u32,
    pub name: *const c_char,
    pub r#type: *const c_char,
    pub value: *const c_void,
    pub value_size: u32,
    pub has_output: u32,
    pub output: u64,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
#[non_exhaustive]
pub struct Record {
    pub size: u32,
    pub domain: u32,
    pub correlation_id: u64,
    pub external_id: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub function: u32,
    pub thread_id: u32,
    pub result: u64,
    pub stream: u64,
    pub agent: u64,
    pub kernel_id: u32,
    pub queue_id: u32,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub lds: u32,
    pub scratch: u32,
    pub source_agent: u64,
    pub source: u64,
    pub destination: u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct Event {
    pub size: u32,
    pub kind: u32,
    pub id: u32,
    pub object_id: u32,
    pub agent: u64,
    pub address: u64,
    pub bytes: u64,
    pub name: *const c_char,
}

pub type Data = *mut c_void;
pub type Handle = *const c_void;
pub type CallCallback = unsafe extern "C" fn(*const Call, Data);
pub type EventCallback = unsafe extern "C" fn(*const Event, Data);
pub type BufferCallback = unsafe extern "C" fn(*const *const Record, usize, u64, Data);
pub type ArgumentCallback = unsafe extern "C" fn(*const Argument, Data) -> c_int;

#[repr(C)]
pub struct Api {
    pub size: u32,
    pub version: u32,
    pub create_context: extern "C" fn() -> Handle,
    pub start_context: unsafe extern "C" fn(Handle) -> c_int,
    pub stop_context: unsafe extern "C" fn(Handle) -> c_int,
    pub add_call_callback:
        unsafe extern "C" fn(Handle, u32, *const u32, usize, Option<CallCallback>, Data) -> c_int,
    pub add_event_callback: unsafe extern "C" fn(Handle, Option<EventCallback>, Data) -> c_int,
    pub add_buffer: unsafe extern "C" fn(
        Handle,
        u32,
        *const u32,
        usize,
        usize,
        Option<BufferCallback>,
        Data,
        *mut Handle,
    ) -> c_int,
    pub flush_buffer: unsafe extern "C" fn(Handle) -> c_int,
    pub dropped_records: unsafe extern "C" fn(Handle) -> u64,
    pub push_external_id: extern "C" fn(u64) -> c_int,
    pub pop_external_id: unsafe extern "C" fn(*mut u64) -> c_int,
    pub function_name: extern "C" fn(u32) -> *const c_char,
    pub function_id: unsafe extern "C" fn(*const c_char) -> u32,
    pub kernel_name: extern "C" fn(u32) -> *const c_char,
    pub iterate_arguments:
        unsafe extern "C" fn(*const Call, Option<ArgumentCallback>, Data) -> c_int,
    pub format_call: unsafe extern "C" fn(*const Call, *mut c_char, usize) -> usize,
    pub now_ns: extern "C" fn() -> u64,
}

#[repr(C)]
pub struct Plugin {
    pub size: u32,
    pub api_version: u32,
    pub initialize: Option<unsafe extern "C" fn(*const Api, Data) -> c_int>,
    pub finalize: Option<unsafe extern "C" fn(Data)>,
    pub data: Data,
}

// SAFETY: nothing writes to a description, and `data` is only handed back to its owner.
unsafe impl Sync for Plugin {}
