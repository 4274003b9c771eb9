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
//!
//! | Module | Its job |
//! |---|---|
//! | `entry` | [`plugin!`]: what hsatap looks for in the library |
//! | `context` | [`Context`] and [`Buffer`]: asking for calls, events and records |
//! | `call` | [`Call`] and [`Argument`]: a call, as a callback sees it |
//! | `event` | [`Event`]: agents, code objects and names |
//! | `host` | [`Host`]: names, the clock and external IDs |
//! | [`abi`] | The C interface under all of these |

pub mod abi;
mod call;
mod context;
mod entry;
mod event;
mod host;

use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use abi::Record;
pub use call::{Argument, Call};
pub use context::{Buffer, Context};
#[doc(hidden)]
pub use entry::Entry;
pub use event::Event;
pub use host::Host;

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

/// Turns a status of the C interface into a result.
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

// There is a constant for each API, such as `Domains::HIP`.
include!("../generated/domains.rs");

impl Domains {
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

/// The text of a C string, or `None` if it is null or not UTF-8.
///
/// # Safety
/// `text` must be null, or a C string that lasts for `'a`.
unsafe fn text_at<'a>(text: *const c_char) -> Option<&'a str> {
    if text.is_null() {
        return None;
    }
    // SAFETY: the caller promises that a pointer that is not null is to such a string.
    unsafe { CStr::from_ptr(text) }.to_str().ok()
}

/// Runs a plugin's code. A panic ends there, once Rust's hook has printed it.
fn catch_panic(job: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(job));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generated_domains_are_those_of_the_c_header() {
        assert_eq!(Domains::HSA, Domains(abi::DOMAIN_HSA));
        assert_eq!(Domains::HIP, Domains(abi::DOMAIN_HIP));
        assert_eq!(Domains::ROCTX, Domains(abi::DOMAIN_ROCTX));
    }
}
