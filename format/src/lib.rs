//! The records and files of a trace: all that the tracer and the reader share.
//!
//! `docs/trace-format.md` specifies the format.
#![forbid(unsafe_code)]

pub mod codec;
pub mod entry;
mod field;
pub mod files;
pub mod frame;
pub mod ops;
pub mod options;
pub mod record;
#[cfg(feature = "schema")]
pub mod schema;
pub mod state;
