//! HSA: getting into its dispatch tables, and what is learnt there about agents and code.

mod agents;
mod install;
mod metadata;
pub mod objects;
mod tables;

pub use agents::is_gpu;
pub use install::{REGISTER_SYMBOL, install};

pub fn forget_after_fork() {
    objects::forget_all();
}

/// Asks a `get_info` function, through `query`, for a value.
fn info<T: Default>(query: impl FnOnce(u64) -> u32) -> T {
    let mut value = T::default();
    if query(&raw mut value as u64) == 0 {
        value
    } else {
        T::default()
    }
}

/// The same for a string of a known length.
fn info_text(len: usize, query: impl FnOnce(u64) -> u32) -> String {
    // The runtime may add a NUL.
    let mut bytes = vec![0u8; len + 1];
    query(bytes.as_mut_ptr() as u64);
    crate::memory::string(&bytes[..memchr::memchr(0, &bytes).unwrap_or(len)])
}

/// Collects the handles that an `iterate` function yields. `iterate` gets a callback, which takes a
/// handle and its data, and the data.
fn collect(iterate: impl FnOnce(u64, u64) -> u32) -> Vec<u64> {
    extern "C" fn push(handle: u64, all: &mut Vec<u64>) -> u32 {
        all.push(handle);
        0
    }
    let mut all = Vec::new();
    iterate(push as *const () as u64, &raw mut all as u64);
    all
}

/// The same where the callback takes the executable first.
fn collect_in_executable(iterate: impl FnOnce(u64, u64) -> u32) -> Vec<u64> {
    extern "C" fn push(_executable: u64, handle: u64, all: &mut Vec<u64>) -> u32 {
        all.push(handle);
        0
    }
    collect(|_, all| iterate(push as *const () as u64, all))
}
