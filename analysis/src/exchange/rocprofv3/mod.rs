//! The files of rocprofv3, AMD's own tracer. Its CSV files are written, and its CSV and JSON read.

pub(super) mod agent;
pub(super) mod csv;
mod export;
pub(super) mod json;

pub(super) use self::export::api_domain_of;
use super::exporter::{Exporter, Output};

pub(super) const TOOL: &str = "rocprofv3";
/// What remarks call the rows of domains such as rocDecode's.
pub(super) const OTHER_APIS: &str = "rows of APIs other than HIP, HSA, RCCL and ROCTx";

pub(super) static EXPORTER: Exporter = Exporter {
    name: "rocprofv3",
    help: "A folder of rocprofv3's CSV files",
    output: Output::Folder(export::write),
    advice: None,
};
