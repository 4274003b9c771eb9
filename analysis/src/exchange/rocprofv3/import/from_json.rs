//! rocprofv3's JSON. Only what is needed is kept, as it streams past.

use std::collections::BTreeMap;
use std::io::BufRead;

use hsatap_format::entry;
use hsatap_format::record::Dispatch;
use serde::Deserialize;

use super::run::{AgentRef, Api, Kernel, Names, Region, Run, Span, Work, WorkKind, pci_address};

type Result<T> = std::result::Result<T, String>;

/// `ROCPROFILER_AGENT_TYPE_GPU`.
const GPU_AGENT_TYPE: u32 = 2;

/// Reads a file, which has a run for each process.
pub fn read(input: impl BufRead, names: &mut Names) -> Result<Vec<Run>> {
    let file: File =
        serde_json::from_reader(input).map_err(|error| format!("not rocprofv3's JSON: {error}"))?;
    let mut runs = Vec::new();
    for process in file.processes {
        runs.push(process.into_run(names)?);
    }
    Ok(runs)
}

// The fields below have rocprofv3's names. Most may be left out, since its versions differ.

#[derive(Deserialize)]
struct File {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Process {
    metadata: Metadata,
    agents: Vec<Agent>,
    strings: Strings,
    kernel_symbols: Vec<Symbol>,
    buffer_records: Records,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    node: Node,
    pid: u32,
    command: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    hostname: String,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Handle {
    handle: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    id: Handle,
    r#type: u32,
    logical_node_id: u32,
    name: String,
    product_name: String,
    cu_count: u32,
    wave_front_size: u32,
    domain: u32,
    location_id: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strings {
    /// A record's `kind` is a place in this list.
    buffer_records: Vec<Kind>,
    marker_api: Vec<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    /// A record's `operation` is a place in this list.
    operations: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    /// The correlation ID of its marker.
    key: u64,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    arch_vgpr_count: Option<u32>,
    accum_vgpr_count: Option<u32>,
    sgpr_count: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Records {
    kernel_dispatch: Vec<Record>,
    memory_copy: Vec<Record>,
    hip_api: Vec<Record>,
    hsa_api: Vec<Record>,
    marker_api: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    kind: usize,
    operation: usize,
    thread_id: u32,
    correlation_id: Correlation,
    start_timestamp: u64,
    end_timestamp: u64,
    stream_id: Option<Handle>,
    dispatch_info: Option<Box<DispatchInfo>>,
    src_agent_id: Option<Handle>,
    dst_agent_id: Option<Handle>,
    bytes: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Correlation {
    internal: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DispatchInfo {
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    private_segment_size: u32,
    group_segment_size: u32,
    workgroup_size: Sizes,
    grid_size: Sizes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sizes {
    x: u32,
    y: u32,
    z: u32,
}

impl Process {
    fn into_run(self, names: &mut Names) -> Result<Run> {
        let mut work = self.launches(names)?;
        work.extend(self.copies()?);
        let regions = self.regions(names)?;
        let agents = self.agents.into_iter().map(Agent::into_entry);
        Ok(Run {
            host: self.metadata.node.hostname,
            pid: Some(self.metadata.pid),
            command: self.metadata.command,
            agents: agents.map(|agent| (agent.node, agent)).collect(),
            regions,
            work,
        })
    }

    fn agent(&self, handle: Option<Handle>) -> Result<AgentRef> {
        let found = self.agents.iter().find(|agent| Some(agent.id) == handle);
        let agent = found.ok_or("a record names an agent that is not listed")?;
        Ok(AgentRef {
            is_gpu: agent.r#type == GPU_AGENT_TYPE,
            number: agent.logical_node_id,
            counts_by_type: false,
        })
    }

    fn launches(&self, names: &mut Names) -> Result<Vec<Work>> {
        let symbols = self.kernel_symbols.iter();
        let symbols: BTreeMap<u64, &Symbol> =
            symbols.map(|symbol| (symbol.kernel_id, symbol)).collect();

        let mut launches = Vec::new();
        for record in &self.buffer_records.kernel_dispatch {
            let Some(info) = &record.dispatch_info else {
                return Err("a dispatch has no dispatch_info".into());
            };
            let Some(symbol) = symbols.get(&info.kernel_id) else {
                return Err(format!(
                    "kernel {} is not among the kernel_symbols",
                    info.kernel_id
                ));
            };
            let agent = self.agent(Some(info.agent_id))?;
            launches.push(record.work(WorkKind::Launch {
                kernel: symbol.kernel(names),
                gpu: AgentRef {
                    is_gpu: true,
                    ..agent
                },
                queue: info.queue_id.handle,
                dispatch: info.dispatch(),
            }));
        }
        Ok(launches)
    }

    fn copies(&self) -> Result<Vec<Work>> {
        let mut copies = Vec::new();
        for record in &self.buffer_records.memory_copy {
            copies.push(record.work(WorkKind::Copy {
                source: self.agent(record.src_agent_id)?,
                destination: self.agent(record.dst_agent_id)?,
                bytes: record.bytes,
            }));
        }
        Ok(copies)
    }

    fn regions(&self, names: &mut Names) -> Result<Vec<Region>> {
        let messages = self.strings.marker_api.iter();
        let messages: BTreeMap<u64, &str> = messages
            .map(|message| (message.key, &*message.value))
            .collect();
        let records_by_api = [
            (Api::Hip, &self.buffer_records.hip_api),
            (Api::Hsa, &self.buffer_records.hsa_api),
            (Api::Marker, &self.buffer_records.marker_api),
        ];

        let mut regions = Vec::new();
        for (api, records) in records_by_api {
            for record in records {
                let correlation = record.correlation_id.internal;
                let name = match messages.get(&correlation) {
                    Some(message) if api == Api::Marker => message,
                    _ => self.function_name(record)?,
                };
                regions.push(Region {
                    api,
                    name: names.get(name),
                    pid: self.metadata.pid,
                    tid: record.thread_id,
                    correlation,
                    span: record.span(),
                });
            }
        }
        Ok(regions)
    }

    fn function_name(&self, record: &Record) -> Result<&str> {
        let Record {
            kind, operation, ..
        } = *record;
        let names = self.strings.buffer_records.get(kind);
        match names.and_then(|names| names.operations.get(operation)) {
            Some(name) => Ok(name),
            None => Err(format!(
                "operation {operation} of kind {kind} has no name among the strings"
            )),
        }
    }
}

impl Agent {
    fn into_entry(self) -> entry::Agent {
        let is_gpu = self.r#type == GPU_AGENT_TYPE;
        entry::Agent {
            is_gpu,
            node: self.logical_node_id,
            target: if is_gpu { self.name } else { String::new() },
            product: self.product_name,
            compute_units: self.cu_count,
            wave_size: self.wave_front_size,
            pci: pci_address(self.domain, self.location_id),
            ..Default::default()
        }
    }
}

impl Symbol {
    fn kernel(&self, names: &mut Names) -> Kernel {
        Kernel {
            name: names.get(self.kernel_name.trim_end_matches(".kd")),
            vgprs: self.arch_vgpr_count,
            agprs: self.accum_vgpr_count,
            sgprs: self.sgpr_count,
        }
    }
}

impl Record {
    fn span(&self) -> Span {
        Span {
            start: self.start_timestamp,
            end: self.end_timestamp,
        }
    }

    fn work(&self, kind: WorkKind) -> Work {
        Work {
            kind,
            tid: Some(self.thread_id),
            correlation: self.correlation_id.internal,
            stream: self.stream_id.map(|stream| stream.handle),
            span: self.span(),
        }
    }
}

impl DispatchInfo {
    fn dispatch(&self) -> Dispatch {
        let workgroup = &self.workgroup_size;
        let grid = &self.grid_size;
        Dispatch {
            workgroup: [workgroup.x as u16, workgroup.y as u16, workgroup.z as u16],
            grid: [grid.x, grid.y, grid.z],
            lds: self.group_segment_size,
            scratch: self.private_segment_size,
            ..Dispatch::default()
        }
    }
}
