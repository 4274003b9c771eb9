//! What a plugin can ask of hsatap at any time.

use std::ffi::CString;

use crate::{Result, abi, checked, text_at};

/// hsatap, as a plugin sees it.
#[derive(Clone, Copy)]
pub struct Host {
    pub(crate) api: &'static abi::Api,
}

impl Host {
    /// The ID of a function.
    pub fn function_id(self, name: &str) -> Option<u32> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name is a C string, and outlives the call.
        let id = unsafe { (self.api.function_id)(name.as_ptr()) };
        (id != abi::NO_FUNCTION).then_some(id)
    }

    /// The name of a function.
    pub fn function_name(self, function: u32) -> Option<&'static str> {
        // SAFETY: the host gives null, or a name that lasts as long as the process.
        unsafe { text_at((self.api.function_name)(function)) }
    }

    /// The mangled name of a dispatch's kernel.
    pub fn kernel_name(self, kernel_id: u32) -> Option<&'static str> {
        // SAFETY: the host gives null, or a name that lasts as long as the process.
        unsafe { text_at((self.api.kernel_name)(kernel_id)) }
    }

    /// Has this thread's calls, dispatches and copies carry an ID, until it is popped.
    pub fn push_external_id(self, id: u64) -> Result {
        checked((self.api.push_external_id)(id))
    }

    /// Undoes the latest push, and returns its ID.
    pub fn pop_external_id(self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: `id` is a valid place for the result.
        checked(unsafe { (self.api.pop_external_id)(&mut id) })?;
        Ok(id)
    }

    /// Nanoseconds on the clock of the records.
    pub fn now_ns(self) -> u64 {
        (self.api.now_ns)()
    }
}
