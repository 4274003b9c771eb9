//! Writes a trace in the formats that other tools read. Every export streams, and appears whole or
//! not at all.

mod behind;
mod chrome;
mod parquet;
mod perfetto;
mod protobuf;
mod rocprofv3;
pub mod sqlite;

use std::path::Path;

use hsatap_trace::error::{Error, Result};
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;

use crate::exchange::draft::{make_file, make_folder, write_new};
use crate::filter::Filter;

/// A format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Perfetto's protobuf.
    Perfetto,
    /// Chrome's JSON, as Kineto writes it.
    Chrome,
    /// A folder of rocprofv3's CSV files.
    Rocprofv3,
    /// A database with a table for each listing.
    Sqlite,
    /// A folder of Parquet files for each listing.
    Parquet,
}

/// Exports what passes a filter, to a path that must not exist yet.
pub fn export(trace: &Trace, filter: &Filter, format: Format, path: &Path) -> Result {
    let exported = match format {
        Format::Perfetto => write_new(path, |out| {
            perfetto::write(trace, filter, out.get_ref().try_clone()?)
        }),
        Format::Chrome => write_new(path, |out| chrome::write(trace, filter, out)),
        Format::Rocprofv3 => make_folder(path, |folder| rocprofv3::write(trace, filter, folder)),
        Format::Sqlite => make_file(path, |file| sqlite::write(trace, filter, file)),
        Format::Parquet => make_folder(path, |folder| parquet::write(trace, filter, folder)),
    };
    exported.map_err(|error| {
        if let Error::Output(cause) = error {
            Error::file(path, cause)
        } else {
            error
        }
    })
}

/// Viewers take an ID to mean one process or thread, and hosts and containers repeat IDs. This is
/// what to add to a process's.
fn id_offset(trace: &Trace, process: &Process) -> u64 {
    let others = trace.processes[..process.index].iter();
    let clashes = others
        .filter(|other| {
            other.about.pid == process.about.pid || other.about.host != process.about.host
        })
        .count();
    if clashes == 0 {
        0
    } else {
        process.index as u64 % 200 * 10_000_000
    }
}
