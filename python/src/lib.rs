//! `hsatap._native`, the half of the Python package that reads traces. The other half, with the
//! names that users see, is in `python/hsatap`.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `trace` | An open trace, and the questions that it takes |
//! | `listing` | Rows, as an Arrow stream or as JSON |
//! | `query` | Keeps the answer to an SQL query |
//! | `batches` | Collects rows into Arrow's batches |
//! | `source` | Columns, and something that makes rows for them |
//! | `worker` | Works on a thread of its own, so that Python can go on |
//! | `errors` | The exceptions |
#![forbid(unsafe_code)]

mod batches;
mod errors;
mod listing;
mod query;
mod source;
mod trace;
mod worker;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<trace::Trace>()?;
    module.add_class::<listing::Listing>()?;
    module.add_class::<listing::JsonRows>()
}
