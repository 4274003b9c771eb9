//! Reads a trace as a stream, and answers questions about it.
//!
//! [`Trace::open`] reads everything but the events, and [`Trace::walk`] streams those. Every view
//! is built on a walk.
#![forbid(unsafe_code)]

pub mod api;
pub mod call;
mod clock;
pub mod code;
pub mod csv_text;
pub mod diff;
pub mod draft;
mod error;
pub mod export;
pub mod filter;
pub mod gemms;
pub mod import;
pub mod kernels;
mod lanes;
pub mod launch;
pub mod listing;
pub mod memory;
pub mod names;
pub mod process;
pub mod report;
pub mod stacks;
pub mod statistics;
mod store;
pub mod survey;
pub mod trace;
pub mod transfer;
mod types;
pub mod units;
pub mod value;
pub mod walk;

pub use error::{About, Error, Result};
pub use store::seal::seal;
pub use store::{HeadStart, is_alive};
pub use trace::Trace;
