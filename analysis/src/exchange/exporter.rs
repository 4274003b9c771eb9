//! What an export is: its name, its help and the function that writes it.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use hsatap_trace::process::Process;
use hsatap_trace::{Result, Trace};

use super::new_output::{make_file, make_folder, name_output_error, write_new};
use crate::filter::Filter;

/// One format that a trace can be exported to. [`EXPORTERS`](super::EXPORTERS) lists them all.
#[non_exhaustive]
pub struct Exporter {
    /// Its value of `--to`.
    pub name: &'static str,
    /// Its line in `hsatap export --help`.
    pub help: &'static str,
    pub(super) output: Output,
    pub(super) advice: Option<Advice>,
}

/// What an export makes, with the function that fills it. The function applies the filter itself.
///
/// It writes under a temporary name, which becomes the user's path only if it succeeds.
pub(super) enum Output {
    /// One file, written from start to end through a buffer.
    Stream(fn(&Trace, &Filter, &mut BufWriter<File>) -> Result),
    /// One file, which the function opens itself. It exists, and is empty.
    File(fn(&Trace, &Filter, &Path) -> Result),
    /// A folder of files. It exists, and is empty.
    Folder(fn(&Trace, &Filter, &Path) -> Result),
}

/// Finds what the user should be told about an export, if there is anything.
pub(super) type Advice = fn(&Trace, &Filter) -> Option<&'static str>;

impl Exporter {
    /// Exports what passes a filter, to a path that must not exist yet.
    pub fn export(&self, trace: &Trace, filter: &Filter, path: &Path) -> Result {
        let exported = match self.output {
            Output::Stream(write) => write_new(path, |out| write(trace, filter, out)),
            Output::File(write) => make_file(path, |file| write(trace, filter, file)),
            Output::Folder(write) => make_folder(path, |folder| write(trace, filter, folder)),
        };
        exported.map_err(|error| name_output_error(error, path))
    }

    /// What the user should be told about this export of a trace, if there is anything.
    pub fn advice(&self, trace: &Trace, filter: &Filter) -> Option<&'static str> {
        let find_advice = self.advice?;
        find_advice(trace, filter)
    }
}

/// The processes of a trace that pass a filter.
pub(super) fn chosen_processes<'t>(trace: &'t Trace, filter: &Filter) -> Vec<&'t Process> {
    let all = trace.processes.iter();
    all.filter(|process| filter.process(process)).collect()
}
