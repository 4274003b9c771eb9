//! Writes rocprofv3's CSV files, with its names, columns and statistics.
//!
//! There is a folder for each host, and a set of files for each process. What has no end is left
//! out, as rocprofv3 leaves it out.

mod agents;
mod csv_file;
mod domains;
mod resources;
mod statistics;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use hsatap_format::entry::Agent;
use hsatap_format::files::plain;
use hsatap_trace::call::Call;
use hsatap_trace::launch::Launch;
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::streams::Stream;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::walk::{Calls, Event, Range};
use hsatap_trace::{Result, Trace};

use self::domains::{DomainFiles, FilePrefix};
use self::resources::Resources;
use self::statistics::Statistics;
use crate::exchange::exporter::chosen_processes;
use crate::filter::Filter;

pub fn write(trace: &Trace, filter: &Filter, folder: &Path) -> Result {
    let names = ShortNames::new(&[trace]);
    let mut used_prefixes = BTreeSet::new();

    for process in chosen_processes(trace, filter) {
        let prefix = choose_prefix(folder, process, &mut used_prefixes)?;
        let mut files = ProcessFiles::new(process, prefix);
        trace.walk(process, Calls::ByEnd, |event| {
            match event {
                // ROCTx's calls are written as the ranges that they make.
                Event::Call(call) if filter.call(call) && call.function.api != "roctx" => {
                    files.write_call(call)?;
                }
                Event::Range(range) if filter.range(range) => {
                    files.write_range(range)?;
                }
                Event::Launch(launch) if filter.launch(launch, &names) => {
                    files.write_launch(launch)?;
                }
                // The copies that kernels do are among the kernels.
                Event::Transfer(copy) if copy.engine == "dma" && filter.transfer(copy) => {
                    files.write_copy(copy)?;
                }
                _ => {}
            }
            Ok(())
        })?;
        files.finish()?;
    }
    Ok(())
}

/// Makes the folder of a process's host, and chooses how the names of its files start.
fn choose_prefix(
    folder: &Path,
    process: &Process,
    used_prefixes: &mut BTreeSet<PathBuf>,
) -> io::Result<FilePrefix> {
    // The host's name comes from the trace, and `..` must not lead out of the folder.
    let host = plain(&process.about.host);
    let is_usable = !host.trim_matches('.').is_empty();
    let host_folder = folder.join(if is_usable { &host } else { "host" });
    std::fs::create_dir_all(&host_folder)?;

    let pid = process.about.pid;
    let by_pid = host_folder.join(pid.to_string());
    if used_prefixes.insert(by_pid.clone()) {
        return Ok(FilePrefix(by_pid));
    }
    // An `exec` keeps the PID, and containers repeat them.
    Ok(FilePrefix(
        host_folder.join(format!("{pid}-{}", process.index)),
    ))
}

/// The files of one process.
struct ProcessFiles<'t> {
    process: &'t Process,
    prefix: FilePrefix,
    hip_calls: DomainFiles,
    hsa_calls: DomainFiles,
    rccl_calls: DomainFiles,
    markers: DomainFiles,
    kernels: DomainFiles,
    copies: DomainFiles,
    dispatch_count: u64,
}

/// A row of a call or a marker. The two have the same columns.
struct ApiRow<'a> {
    domain: &'static str,
    name: &'a str,
    pid: u32,
    tid: u32,
    correlation: u64,
    start: u64,
    end: u64,
}

impl ApiRow<'_> {
    #[inline]
    fn write_to(&self, files: &mut DomainFiles) -> io::Result<()> {
        let row = &mut files.rows;
        row.text(self.domain);
        row.text(self.name);
        row.number(self.pid);
        row.number(self.tid);
        row.number(self.correlation);
        row.number(self.start);
        row.number(self.end);
        files.end_row(self.name, self.end.saturating_sub(self.start))
    }
}

impl<'t> ProcessFiles<'t> {
    fn new(process: &'t Process, prefix: FilePrefix) -> Self {
        Self {
            process,
            hip_calls: DomainFiles::new(&domains::HIP_API, &prefix),
            hsa_calls: DomainFiles::new(&domains::HSA_API, &prefix),
            rccl_calls: DomainFiles::new(&domains::RCCL_API, &prefix),
            markers: DomainFiles::new(&domains::MARKER_API, &prefix),
            kernels: DomainFiles::new(&domains::KERNEL_DISPATCH, &prefix),
            copies: DomainFiles::new(&domains::MEMORY_COPY, &prefix),
            prefix,
            dispatch_count: 0,
        }
    }

    #[inline]
    fn write_call(&mut self, call: &Call) -> io::Result<()> {
        let Some(end) = call.end else {
            return Ok(());
        };
        let row = ApiRow {
            domain: api_domain_of(&call.function.name),
            name: &call.function.name,
            pid: self.process.about.pid,
            tid: call.tid,
            correlation: call.id,
            start: call.start,
            end,
        };
        row.write_to(match call.function.api.as_str() {
            "hsa" => &mut self.hsa_calls,
            "rccl" => &mut self.rccl_calls,
            _ => &mut self.hip_calls,
        })
    }

    fn write_range(&mut self, range: &Range) -> io::Result<()> {
        let Some(end) = range.end else {
            return Ok(());
        };
        let row = ApiRow {
            domain: "MARKER_CORE_API",
            name: &range.name,
            pid: self.process.about.pid,
            tid: range.tid,
            correlation: range.call,
            start: range.start,
            end,
        };
        row.write_to(&mut self.markers)
    }

    fn write_launch(&mut self, launch: &Launch) -> io::Result<()> {
        let Some((start, end)) = launch.ending.span() else {
            return Ok(());
        };
        let packet = &launch.packet;
        let name = launch.name().unwrap_or("(unknown kernel)");
        let stream = stream_id(launch.stream());
        let resources = Resources::of(launch);
        self.dispatch_count += 1;

        let row = &mut self.kernels.rows;
        row.text("KERNEL_DISPATCH");
        row.text(&agent_name(launch.gpu));
        row.number(launch.queue());
        row.number(stream);
        row.number(launch.origin.tid);
        row.number(self.dispatch_count);
        row.number(packet.kernel);
        row.text(name);
        row.number(launch.origin.call.unwrap_or(0));
        row.number(start);
        row.number(end);
        row.number(resources.lds);
        row.number(packet.scratch);
        row.number(resources.vgprs);
        row.number(resources.agprs);
        row.number(resources.sgprs);
        for size in packet.workgroup {
            row.number(size);
        }
        for size in packet.grid {
            row.number(size);
        }
        self.kernels.end_row(name, end - start)
    }

    fn write_copy(&mut self, copy: &Transfer) -> io::Result<()> {
        let Some((start, end)) = copy.ending.span() else {
            return Ok(());
        };
        let direction = copy.direction.unwrap_or("none").to_uppercase();
        let name = format!("MEMORY_COPY_{direction}");
        let stream = stream_id(copy.stream());
        let [source, destination] = copy.gpus.map(|gpu| self.process.gpu(gpu?));

        let row = &mut self.copies.rows;
        row.text("MEMORY_COPY");
        row.text(&name);
        row.number(stream);
        row.text(&agent_name(source));
        row.text(&agent_name(destination));
        row.number(copy.origin.call.unwrap_or(0));
        row.number(start);
        row.number(end);
        self.copies.end_row(&name, end - start)
    }

    fn finish(self) -> io::Result<()> {
        let mut all_domains = Statistics::default();
        for files in [
            self.hip_calls,
            self.hsa_calls,
            self.rccl_calls,
            self.markers,
            self.kernels,
            self.copies,
        ] {
            files.finish(&self.prefix, &mut all_domains)?;
        }
        all_domains.write(self.prefix.path_of("domain_stats"))?;
        agents::write(self.process, self.prefix.path_of("agent_info"))
    }
}

/// rocprofv3 gives 0 to a GPU's null stream, and to work that came from no stream.
fn stream_id(stream: Option<Stream>) -> u64 {
    stream
        .filter(|stream| !stream.is_null)
        .map_or(0, |stream| stream.id)
}

/// rocprofv3 names an agent by its node. What is on no GPU is put on node 0, which is a CPU.
fn agent_name(gpu: Option<&Agent>) -> String {
    format!("Agent {}", gpu.map_or(0, |gpu| gpu.node))
}

/// What rocprofv3 has in the column `Domain` for a function.
#[inline]
pub fn api_domain_of(function: &str) -> &'static str {
    const BY_PREFIX: [(&str, &str); 6] = [
        ("nccl", "RCCL_API"),
        ("__hip", "HIP_COMPILER_API_EXT"),
        ("hip", "HIP_RUNTIME_API_EXT"),
        ("hsa_amd", "HSA_AMD_EXT_API"),
        ("hsa_ext_program", "HSA_FINALIZE_EXT_API"),
        ("hsa_ext", "HSA_IMAGE_EXT_API"),
    ];
    for (prefix, domain) in BY_PREFIX {
        if function.starts_with(prefix) {
            return domain;
        }
    }
    "HSA_CORE_API"
}
