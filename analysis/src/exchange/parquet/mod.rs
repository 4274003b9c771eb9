//! Parquet: a folder for each listing, partitioned as `host=NAME/process=NUMBER`.
//!
//! | Module | Its job |
//! |---|---|
//! | `file` | Writes one file, a group of rows at a time |
//! | `column` | Holds one column of a group |
//! | `integers`, `texts` | Encode the two usual kinds of column |
//! | `pages` | Compresses and writes what they have encoded |
//! | `bit_packing` | Gives numbers only the bits that they need |

mod bit_packing;
mod column;
mod file;
mod integers;
mod pages;
#[cfg(test)]
mod tests;
mod texts;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use hsatap_format::files::plain;
use hsatap_trace::process::Process;
use hsatap_trace::{Result, Trace};

use self::file::TableFile;
use super::exporter::{Exporter, Output};
use crate::filter::Filter;
use crate::tables::{Batch, Columns, Request, TABLES, read_batches};

pub(super) static EXPORTER: Exporter = Exporter {
    name: "parquet",
    help: "A folder of Parquet files, partitioned by host and process",
    output: Output::Folder(write),
    advice: None,
};

/// Readers take these columns from a file's path, so the file does not hold them.
const PARTITION_COLUMNS: [&str; 2] = ["host", "process"];

fn write(trace: &Trace, filter: &Filter, folder: &Path) -> Result {
    let mut writers = Vec::new();
    for &table in TABLES {
        let listing = table.listing();
        let columns = Columns::of(listing, |_, name| !PARTITION_COLUMNS.contains(&name));
        writers.push(TableWriter {
            folder: folder.join(listing.name),
            request: Request { table, columns },
            file: None,
            process: None,
        });
    }

    let requests = Vec::from_iter(writers.iter().map(|writer| writer.request));
    read_batches(trace, filter, &requests, |deliveries| {
        for delivery in deliveries {
            let delivery = delivery?;
            let process = delivery.process.map(|index| &trace.processes[index]);
            writers[delivery.table].push(process, &delivery.batch)?;
        }
        Ok(())
    })?;

    for writer in writers {
        writer.finish(trace)?;
    }
    Ok(())
}

/// Writes one listing, with a file for each process. A listing of totals has one file.
struct TableWriter {
    folder: PathBuf,
    request: Request,
    /// The file of the latest rows. One process's rows all come before those of the next.
    file: Option<TableFile>,
    /// The index of that file's process.
    process: Option<usize>,
}

impl TableWriter {
    fn push(&mut self, process: Option<&Process>, batch: &Batch) -> io::Result<()> {
        let index = process.map(|process| process.index);
        if let Some(earlier) = self.file.take_if(|_| self.process != index) {
            earlier.finish().map_err(io::Error::other)?;
        }
        self.process = index;
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.create_file(process)?),
        };
        file.push(batch).map_err(io::Error::other)
    }

    fn finish(mut self, trace: &Trace) -> io::Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            // A table with no rows still gets a file, so that queries on it find its columns.
            None => {
                let mut names = self.request.table.listing().column_names();
                let is_partitioned = names.any(|name| name == "process");
                self.create_file(trace.processes.first().filter(|_| is_partitioned))?
            }
        };
        file.finish().map_err(io::Error::other)
    }

    fn create_file(&self, process: Option<&Process>) -> io::Result<TableFile> {
        let mut folder = self.folder.clone();
        if let Some(process) = process {
            let host = plain(&process.about.host);
            let host = if host.is_empty() { "unknown" } else { &host };
            folder.push(format!("host={host}/process={}", process.index));
        }
        fs::create_dir_all(&folder)?;
        let file = File::create(folder.join("part-0.parquet"))?;
        TableFile::new(file, &self.request).map_err(io::Error::other)
    }
}
