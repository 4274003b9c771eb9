//! Makes a trace of rocprofv3's output, so that every command works on an old baseline.
//!
//! | Module | Its job |
//! |---|---|
//! | `write` | Writes runs as the records that the tracer would have made |
//! | `from_csv`, `from_json` | Read one file into runs |
//! | `input` | Finds the files, and opens each as text |
//! | `run` | What is kept of the files' rows |

mod from_csv;
mod from_json;
mod input;
mod run;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use hsatap_trace::{About, Error, Result};

pub use self::input::files_in;
use self::run::{Names, Run};
use crate::exchange::new_output::make_folder;

/// Imports files into a new trace. `progress` gets bytes as they are read. Returns remarks for the user.
pub fn import(files: &[PathBuf], output: &Path, progress: &dyn Fn(u64)) -> Result<Vec<String>> {
    make_folder(output, |folder| {
        let mut reader = Reader::default();
        for path in files {
            reader.read_file(path, progress)?;
        }
        let runs = reader.take_runs();
        if runs.is_empty() {
            return Err(nothing_to_import(files, &reader.remarks));
        }
        write::write(&runs, folder).about(output)?;
        Ok(reader.remarks.iter().map(Remark::message).collect())
    })
}

/// Something that the user should know about a file.
struct Remark {
    /// The file's path, or a pattern for several.
    subject: String,
    text: String,
}

impl Remark {
    fn message(&self) -> String {
        format!("{}: {}", self.subject, self.text)
    }
}

/// What has been read so far.
#[derive(Default)]
struct Reader {
    json_runs: Vec<Run>,
    /// A run has several CSV files, whose paths start alike. The key is that start.
    csv_runs: BTreeMap<PathBuf, Run>,
    names: Names,
    remarks: Vec<Remark>,
}

impl Reader {
    fn read_file(&mut self, path: &Path, progress: &dyn Fn(u64)) -> Result {
        let mut text = input::open(path, progress)?;
        let start = text.fill_buf().about(path)?;
        if start.trim_ascii_start().starts_with(b"{") {
            let runs = from_json::read(text, &mut self.names).about(path)?;
            self.json_runs.extend(runs);
            return Ok(());
        }

        let prefix = from_csv::Prefix::of(path);
        let run = self.csv_runs.entry(prefix.path).or_insert_with(|| Run {
            pid: prefix.pid,
            ..Run::default()
        });
        if let Some(text) = from_csv::read(text, run, &mut self.names).about(path)? {
            let subject = path.display().to_string();
            self.remarks.push(Remark { subject, text });
        }
        Ok(())
    }

    /// The runs that have any events. One that was saved in both formats is taken once.
    fn take_runs(&mut self) -> Vec<Run> {
        let mut runs = std::mem::take(&mut self.json_runs);
        let json_count = runs.len();
        for (prefix, mut run) in std::mem::take(&mut self.csv_runs) {
            if runs[..json_count].iter().any(|json| run.repeats(json)) {
                self.remarks.push(Remark {
                    subject: format!("{}*.csv", prefix.display()),
                    text: "skipped, because a JSON file holds the same run".into(),
                });
            } else {
                run.resolve_agents();
                runs.push(run);
            }
        }
        runs.retain(|run| !run.work.is_empty() || !run.regions.is_empty());
        runs
    }
}

fn nothing_to_import(files: &[PathBuf], remarks: &[Remark]) -> Error {
    let path = files
        .first()
        .map_or(Path::new("the folder"), PathBuf::as_path);
    match remarks.first() {
        Some(remark) => Error::file(path, &remark.text),
        None => Error::file(path, "there is no call, kernel or copy to import"),
    }
}
