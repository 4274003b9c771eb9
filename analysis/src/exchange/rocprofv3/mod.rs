//! The files of rocprofv3, AMD's own tracer. Its CSV files are written, and its CSV and JSON read.

mod export;
pub mod import;

use super::exporter::{Exporter, Output};

pub(super) static EXPORTER: Exporter = Exporter {
    name: "rocprofv3",
    help: "A folder of rocprofv3's CSV files",
    output: Output::Folder(export::write),
    advice: None,
};
