//! rocprofv3's domains: the kinds of event, each of which has a trace file and a statistics file.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use super::csv_file::CsvFile;
use super::statistics::Statistics;

/// One kind of event.
pub struct Domain {
    /// Its part of the files' names.
    file_name: &'static str,
    /// Its row in `domain_stats.csv`.
    name: &'static str,
    headings: &'static [&'static str],
}

const API_HEADINGS: &[&str] = &[
    "Domain",
    "Function",
    "Process_Id",
    "Thread_Id",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
];

pub const HIP_API: Domain = Domain {
    file_name: "hip_api",
    name: "HIP_API",
    headings: API_HEADINGS,
};

pub const HSA_API: Domain = Domain {
    file_name: "hsa_api",
    name: "HSA_API",
    headings: API_HEADINGS,
};

pub const RCCL_API: Domain = Domain {
    file_name: "rccl_api",
    name: "RCCL_API",
    headings: API_HEADINGS,
};

pub const MARKER_API: Domain = Domain {
    file_name: "marker_api",
    name: "MARKER_API",
    headings: API_HEADINGS,
};

pub const KERNEL_DISPATCH: Domain = Domain {
    file_name: "kernel",
    name: "KERNEL_DISPATCH",
    headings: &[
        "Kind",
        "Agent_Id",
        "Queue_Id",
        "Stream_Id",
        "Thread_Id",
        "Dispatch_Id",
        "Kernel_Id",
        "Kernel_Name",
        "Correlation_Id",
        "Start_Timestamp",
        "End_Timestamp",
        "LDS_Block_Size",
        "Scratch_Size",
        "VGPR_Count",
        "Accum_VGPR_Count",
        "SGPR_Count",
        "Workgroup_Size_X",
        "Workgroup_Size_Y",
        "Workgroup_Size_Z",
        "Grid_Size_X",
        "Grid_Size_Y",
        "Grid_Size_Z",
    ],
};

pub const MEMORY_COPY: Domain = Domain {
    file_name: "memory_copy",
    name: "MEMORY_COPY",
    headings: &[
        "Kind",
        "Direction",
        "Stream_Id",
        "Source_Agent_Id",
        "Destination_Agent_Id",
        "Correlation_Id",
        "Start_Timestamp",
        "End_Timestamp",
    ],
};

/// What the paths of one process's files start with, such as `out/host/1234`.
pub struct FilePrefix(pub PathBuf);

impl FilePrefix {
    /// The path of one of the files, such as `out/host/1234_agent_info.csv`.
    pub fn path_of(&self, name: &str) -> PathBuf {
        let mut path = OsString::from(&self.0);
        path.push(format!("_{name}.csv"));
        path.into()
    }
}

/// The two files of one domain in one process.
pub struct DomainFiles {
    domain: &'static Domain,
    /// The trace file, to which the caller adds a row's cells.
    pub rows: CsvFile,
    statistics: Statistics,
}

impl DomainFiles {
    pub fn new(domain: &'static Domain, prefix: &FilePrefix) -> Self {
        let path = prefix.path_of(&format!("{}_trace", domain.file_name));
        Self {
            domain,
            rows: CsvFile::new(path, domain.headings),
            statistics: Statistics::default(),
        }
    }

    /// Ends a row of the trace file, and counts it in the statistics.
    #[inline]
    pub fn end_row(&mut self, name: &str, duration: u64) -> io::Result<()> {
        self.statistics.add(name, duration);
        self.rows.end_row()
    }

    /// Finishes both files, and adds the domain's row to the statistics of all domains.
    pub fn finish(self, prefix: &FilePrefix, all_domains: &mut Statistics) -> io::Result<()> {
        self.rows.finish()?;
        if let Some(total) = self.statistics.total() {
            all_domains.add_all(self.domain.name, &total);
        }
        let path = prefix.path_of(&format!("{}_stats", self.domain.file_name));
        self.statistics.write(path)
    }
}
