//! The shapes that HSA's `get_info` and `iterate` functions share.

use super::SUCCESS;
use crate::os::memory;

/// A value of a fixed size. `ask` gets the address to write it to. A failure gives the default.
pub fn value<T: Default>(ask: impl FnOnce(u64) -> u32) -> T {
    let mut value = T::default();
    if ask(&raw mut value as u64) == SUCCESS {
        value
    } else {
        T::default()
    }
}

/// The same for a string of at most `len` bytes.
pub fn text(len: usize, ask: impl FnOnce(u64) -> u32) -> String {
    // The runtime may add a NUL.
    let mut bytes = vec![0u8; len + 1];
    ask(bytes.as_mut_ptr() as u64);
    bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(len));
    memory::into_string(bytes)
}

/// The handles that an `iterate` function yields. `iterate` gets a callback and its data.
pub fn handles(iterate: impl FnOnce(u64, u64) -> u32) -> Vec<u64> {
    extern "C" fn push(handle: u64, all: &mut Vec<u64>) -> u32 {
        all.push(handle);
        SUCCESS
    }
    let mut all = Vec::new();
    iterate(push as *const () as u64, &raw mut all as u64);
    all
}

/// The same where the callback takes the executable first.
pub fn handles_in_executable(iterate: impl FnOnce(u64, u64) -> u32) -> Vec<u64> {
    extern "C" fn push(_executable: u64, handle: u64, all: &mut Vec<u64>) -> u32 {
        all.push(handle);
        SUCCESS
    }
    let mut all = Vec::new();
    iterate(push as *const () as u64, &raw mut all as u64);
    all
}
