//! Tells what a CSV file holds, and which run it belongs to.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use crate::exchange::rocprof::{self, KernelReader};
use crate::exchange::rocprofv3::{self, csv};
use crate::exchange::sheet::{Header, RoundingCheck, Row, Sheet};
use crate::exchange::staging::{RunId, Stage};

/// How a file's name goes on after the prefix that the files of one process share.
const FILE_KINDS: [&str; 11] = [
    "kernel_",
    "hip_api_",
    "hip_",
    "hsa_api_",
    "rccl_api_",
    "marker_api_",
    "memory_copy_",
    "counter_",
    "regions_",
    "agent_",
    "domain_",
];

/// What the paths of one process's files start with.
pub struct Prefix {
    pub path: PathBuf,
    /// The process ID, which is rocprofv3's default for the start of a name.
    pub pid: Option<u32>,
}

impl Prefix {
    pub fn of(file: &Path) -> Self {
        let name = file.file_name().unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let kind_start = FILE_KINDS.iter().filter_map(|kind| name.rfind(kind)).max();
        let prefix = &name[..kind_start.unwrap_or(0)];
        let first_word = prefix.split(['_', '-']).next().unwrap_or_default();
        Self {
            path: file.with_file_name(prefix),
            pid: first_word.parse().ok(),
        }
    }
}

type AddRow = dyn Fn(&Row, RunId, &mut Stage) -> io::Result<()>;

/// What the rows under a header are.
pub enum Content {
    /// Rows that each stand alone, with the tool that writes them.
    Rows(&'static str, &'static AddRow),
    /// The kernels of rocprof or rocprofv2, whose other columns are counters.
    OlderKernels(&'static str),
}

impl Content {
    /// If nothing in such a file can be imported, the error says what it holds.
    pub fn under(header: &Header) -> Result<Self, &'static str> {
        let v3 = |add_row: &'static AddRow| Ok(Self::Rows(rocprofv3::TOOL, add_row));
        let has = |heading| header.has(heading);
        if has("TotalDurationNs") {
            Err("it holds only statistics, and no events")
        } else if has("ROCTX_ID") {
            Err("it holds rocprofv2's markers, which have no ends and no threads")
        } else if has("Agent_Type") {
            v3(&csv::add_agent)
        } else if has("Counter_Name") && has("Agent_Id") {
            v3(&csv::add_counter)
        } else if has("Kernel_Name") && has("gpu-id") {
            let is_v2 = has("Dispatch_ID");
            Ok(Self::OlderKernels(if is_v2 {
                rocprof::V2_TOOL
            } else {
                rocprof::TOOL
            }))
        } else if has("Operation") && has("Stop_Timestamp") {
            Ok(Self::Rows(rocprof::V2_TOOL, &rocprof::add_v2_activity))
        } else if has("Function") && !has("Thread_Id") {
            Ok(Self::Rows(rocprof::V2_TOOL, &csv::add_region))
        } else if has("Kernel_Name") && (has("Agent_Id") || has("Start_Timestamp")) {
            v3(&csv::add_launch)
        } else if has("Direction") {
            v3(&csv::add_copy)
        } else if has("Domain") || has("Category") {
            v3(&csv::add_region)
        } else {
            Err("it holds no calls, kernels, copies, counters or markers")
        }
    }

    pub fn tool(&self) -> &'static str {
        match self {
            Self::Rows(tool, _) | Self::OlderKernels(tool) => tool,
        }
    }

    pub fn read(self, sheet: Sheet<impl BufRead>, run: RunId, stage: &mut Stage) -> io::Result<()> {
        let add_row: Box<AddRow> = match self {
            Self::Rows(_tool, add_row) => Box::new(add_row),
            Self::OlderKernels(_tool) => {
                let kernels = KernelReader::new(&sheet.header, stage)?;
                Box::new(move |row, run, stage| kernels.add(row, run, stage))
            }
        };
        let mut rounding = RoundingCheck::default();
        let read = sheet.for_each_row(|row| {
            rounding.add(row);
            add_row(row, run, stage)
        });
        if let Some(remark) = rounding.remark() {
            stage.remark(remark);
        }
        read
    }
}
