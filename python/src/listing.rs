//! Rows, as an Arrow stream or as JSON.

use std::io;
use std::sync::Mutex;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, SchemaRef};
use hsatap_analysis::tables::Row;
use hsatap_trace::Result;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::batches::{Batch, schema_of};
use crate::source::Source;
use crate::worker::{Outlet, Worker};

/// Rows go to Python's JSON parser in pieces of about this many bytes.
const JSON_PIECE_LEN: usize = 256 << 10;

#[pyclass(frozen, module = "hsatap._native")]
pub struct Listing(pub Source);

#[pymethods]
impl Listing {
    fn column_names(&self) -> Vec<&str> {
        let columns = self.0.columns.iter();
        columns.map(|column| column.name.as_str()).collect()
    }

    fn arrow_schema<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*schema_of(&self.0.columns));
        let schema = schema.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        PyCapsule::new(python, schema, Some(c"arrow_schema".into()))
    }

    fn arrow_stream<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let source = self.0.clone();
        let reader = BatchReader {
            schema: schema_of(&source.columns),
            worker: Worker::start(python, move |outlet| send_batches(&source, outlet))?,
        };
        let stream = FFI_ArrowArrayStream::new(Box::new(reader));
        PyCapsule::new(python, stream, Some(c"arrow_array_stream".into()))
    }

    fn json_rows(&self, python: Python) -> PyResult<JsonRows> {
        let source = self.0.clone();
        let worker = Worker::start(python, move |outlet| send_json(&source, outlet))?;
        Ok(JsonRows(Mutex::new(worker)))
    }
}

fn send_batches(source: &Source, outlet: &Outlet<RecordBatch>) -> Result {
    let mut batch = Batch::new(&source.columns);
    // Some consumers ask for a stream only to see its schema, so nothing is read until a first,
    // empty batch has been taken.
    outlet.send(batch.take()?)?;
    (source.each_row)(&mut |row: Row| {
        batch.push(&row);
        if batch.is_full() {
            outlet.send(batch.take()?)?;
        }
        Ok(())
    })?;
    if !batch.is_empty() {
        outlet.send(batch.take()?)?;
    }
    Ok(())
}

struct BatchReader {
    schema: SchemaRef,
    worker: Worker<RecordBatch>,
}

impl Iterator for BatchReader {
    type Item = std::result::Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.worker.next_for_c() {
                Ok(Some(batch)) if batch.num_rows() == 0 => {}
                Ok(batch) => return batch.map(Ok),
                // Arrow hands the message on as a C string.
                Err(cause) => return Some(Err(io::Error::other(cause.replace('\0', " ")).into())),
            }
        }
    }
}

impl RecordBatchReader for BatchReader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

fn send_json(source: &Source, outlet: &Outlet<String>) -> Result {
    let mut piece = String::new();
    let send = |piece: &mut String| {
        let list = format!("[{}]", piece.trim_end_matches(','));
        piece.clear();
        outlet.send(list)
    };
    let walked = (source.each_row)(&mut |row: Row| {
        piece += &serde_json::to_string(&row).map_err(io::Error::from)?;
        piece.push(',');
        if piece.len() >= JSON_PIECE_LEN {
            send(&mut piece)?;
        }
        Ok(())
    });
    send(&mut piece)?;
    walked
}

/// Gives JSON texts, each a list of rows. A row is a list of values.
#[pyclass(frozen, module = "hsatap._native")]
pub struct JsonRows(Mutex<Worker<String>>);

#[pymethods]
impl JsonRows {
    fn __iter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    fn __next__(&self, python: Python) -> PyResult<Option<String>> {
        // To wait for the lock while holding the GIL could block its owner for ever.
        match self.0.try_lock() {
            Ok(mut worker) => worker.next(python),
            Err(_) => Err(PyRuntimeError::new_err(
                "another thread is reading these rows",
            )),
        }
    }
}
