//! The exceptions, which `hsatap/_errors.py` defines.

use hsatap_trace::Error;
use pyo3::PyErr;

pyo3::import_exception!(hsatap, TraceError);
pyo3::import_exception!(hsatap, QueryError);

/// An error about the trace, or about what was asked of it.
pub fn exception(error: Error) -> PyErr {
    match error {
        Error::File { .. } => TraceError::new_err(error.to_string()),
        Error::Output(_) => QueryError::new_err(error.to_string()),
    }
}
