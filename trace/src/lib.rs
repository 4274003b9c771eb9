//! Opens a trace and streams its events.
//!
//! [`Trace::open`] reads everything but the events, and [`Trace::walk`] streams those.
#![forbid(unsafe_code)]

pub mod api;
pub mod call;
mod clock;
pub mod code;
pub mod error;
pub mod launch;
pub mod memory;
pub mod names;
pub mod process;
pub mod stacks;
pub mod store;
pub mod trace;
pub mod transfer;
mod types;
pub mod units;
pub mod value;
pub mod walk;

pub use error::{About, Error, Result};
pub use trace::Trace;
pub use types::integer;
