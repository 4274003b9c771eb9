//! The listings of a trace, with a file for each. `docs/extending.md` says how to add one.

pub(super) mod calls;
pub(super) mod collectives;
pub(super) mod copies;
pub(super) mod gemms;
pub(super) mod kernels;
pub(super) mod launches;
pub(super) mod object_kernels;
pub(super) mod objects;
pub(super) mod processes;
pub(super) mod ranges;
pub(super) mod ranks;
#[cfg(test)]
mod tests;

use super::table::Table;

/// Every listing of a trace, in the order of `hsatap sql --schema`.
///
/// A line here gives a listing its SQL table, its Parquet files, its part of `docs/columns.md` and,
/// if it asks for one, its command.
pub static TABLES: &[&Table] = &[
    &calls::TABLE,
    &launches::TABLE,
    &copies::TABLE,
    &ranges::TABLE,
    &processes::TABLE,
    &objects::TABLE,
    &object_kernels::TABLE,
    &kernels::TABLE,
    &gemms::TABLE,
    &collectives::TABLE,
    &ranks::TABLE,
];
