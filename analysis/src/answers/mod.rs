//! A module for each question that is asked of a trace.

pub mod diff;
pub mod gemms;
pub mod kernels;
pub mod statistics;
pub mod survey;
