//! A file for each command, which parses, calls and prints.

pub mod check;
pub mod convert;
pub mod ctl;
pub mod diff;
pub mod gemms;
pub mod headers;
pub mod interrupt;
pub mod listings;
pub mod making;
pub mod manual;
pub mod objects;
pub mod record;
pub mod selection;
pub mod sql;
pub mod summary;
pub mod tensile;
