//! Answers questions about a trace, and converts it to and from other tools' formats.
//!
//! [`Trace::open`] reads everything but the events, and [`Trace::events`] and [`Trace::walk`] stream
//! those. They come from the crate `hsatap-trace`, whose modules are exported here too.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | [`report`] | The data of the HTML page, whose sources are in the top-level folder `report` |
//! | [`exchange`] | Other tools' formats |
//! | [`tables`] | Listings: their columns and rows |
//! | [`answers`] | A module for each question |
//! | [`selection`] | A part of a trace as users name it |
//! | [`filter`] | Which events a view is about |
//! | `parallel` | Works on processes with all cores |
//!
//! The only `unsafe` is in `parallel`, and in the virtual table of [`exchange::sqlite`].
#![deny(unsafe_code)]

pub mod answers;
pub mod exchange;
pub mod filter;
mod parallel;
pub mod report;
pub mod selection;
pub mod tables;

pub use hsatap_trace::store::seal::seal;
pub use hsatap_trace::store::{HeadStart, is_alive};
pub use hsatap_trace::{About, Error, Result, Trace};
pub use hsatap_trace::{
    api, call, code, collective, device, launch, memory, names, process, site, stacks, streams,
    trace, transfer, units, value, walk,
};

// Short paths to the layers' modules, which the first release made public.
pub use answers::{gemms, kernels, statistics, survey};
pub use exchange::{csv_text, draft, export, import};
pub use tables as listing;

/// The comparison of two runs, together with its listing.
pub mod diff {
    pub use crate::answers::diff::*;
    pub use crate::tables::changes::{CHANGES, change_row};
}
