//! The listings: their columns, what each column means, and their rows.
//!
//! A listing is defined once, and text, CSV, JSON, SQL, Parquet and `docs/columns.md` are all views
//! of that definition.
//!
//! | Module | Its job |
//! |---|---|
//! | `reference` | Writes `docs/columns.md` |
//! | `batches` | Makes rows on a thread of its own, for exports and queries |
//! | [`calls`] | The calls that are outermost, or that failed |
//! | `of_trace/` | A file for each listing of a trace, and the list of them, [`TABLES`] |
//! | `summary` | The object that `summary --format json` prints |
//! | [`changes`], [`items`], [`places`], [`memory`], [`status`] | The listings of `diff`, `check`, `kernels --by`, `memory` and `status` |
//! | [`object_files`], [`libraries`] | The listings of code object files and of Tensile libraries |
//! | `table` | Where a listing's rows come from, and the one pass that makes them |
//! | `stack` | A call stack as a cell |
//! | `text` | How a row is shown to people |
//! | `batch_writer` | Turns the values of columns into the cells of a batch |
//! | `batch` | Many rows in a few flat buffers |
//! | `memo` | Saves encoding the same arguments again |
//! | `columns` | Columns and rows, and the `listing!` macro that defines them together |

mod batch;
mod batch_writer;
mod batches;
pub mod calls;
pub mod changes;
mod columns;
pub mod items;
pub mod libraries;
pub(crate) mod memo;
pub mod memory;
pub mod object_files;
mod of_trace;
pub mod places;
#[cfg(test)]
mod reference;
mod stack;
pub mod status;
mod summary;
mod table;
mod text;

pub(crate) use batch::{Batch, Scalar, TextId};
pub(crate) use batch_writer::{BatchWriter, IntoCell};
pub(crate) use batches::{Request, read_batches};
pub(crate) use columns::{Columns, listing};
pub use columns::{Definition, Kind, Listing, Row};
pub use of_trace::TABLES;
pub use of_trace::calls::call_row;
pub use of_trace::copies::{copy_row, copy_row_at};
pub use of_trace::gemms::{gemm_row, gemm_row_with, gemms_in_full, gemms_of};
pub use of_trace::kernels::{kernel_row, kernels_of};
pub use of_trace::launches::{launch_row, launch_row_at};
pub use of_trace::object_kernels::object_kernel_rows;
pub use of_trace::objects::object_rows;
pub use of_trace::processes::process_row;
pub use of_trace::ranges::range_row;
pub use of_trace::ranks::rank_row;
pub use table::{Command, Scope, Table, each_row, table_names};
pub use text::{
    Align, Cell, Heading, TextColumn, duration_or_state, or_dash, plain_cell, seconds_since,
};

/// The definitions of the listings below, which say what each of their columns means.
pub mod definitions {
    pub use super::of_trace::calls::DEFINITION as CALLS;
    pub use super::of_trace::copies::DEFINITION as COPIES;
    pub use super::of_trace::gemms::DEFINITION as GEMMS;
    pub use super::of_trace::kernels::DEFINITION as KERNELS;
    pub use super::of_trace::launches::DEFINITION as LAUNCHES;
    pub use super::of_trace::object_kernels::DEFINITION as OBJECT_KERNELS;
    pub use super::of_trace::objects::DEFINITION as OBJECTS;
    pub use super::of_trace::ranks::DEFINITION as RANKS;
}

/// API calls.
pub const CALLS: Listing = of_trace::calls::DEFINITION.listing;
/// Kernel dispatches.
pub const LAUNCHES: Listing = of_trace::launches::DEFINITION.listing;
/// Copies and fills.
pub const COPIES: Listing = of_trace::copies::DEFINITION.listing;
/// ROCTx ranges and marks.
pub const RANGES: Listing = of_trace::ranges::DEFINITION.listing;
/// Processes. The other listings refer to them by `process`, because PIDs can repeat.
pub const PROCESSES: Listing = of_trace::processes::DEFINITION.listing;
/// The code objects that were loaded.
pub const OBJECTS: Listing = of_trace::objects::DEFINITION.listing;
/// The kernels in those code objects.
pub const OBJECT_KERNELS: Listing = of_trace::object_kernels::DEFINITION.listing;
/// The kernels that were launched.
pub const KERNELS: Listing = of_trace::kernels::DEFINITION.listing;
/// GEMM problems, each on one kernel.
pub const GEMMS: Listing = of_trace::gemms::DEFINITION.listing;
