//! rocprofv3's JSON. Only what is needed is kept, as it streams past.

use std::collections::BTreeMap;
use std::io::BufRead;

use hsatap_format::entry;
use hsatap_format::record::Dispatch;
use serde::Deserialize;

use super::{Group, Job, Names, Region, Work};

const GPU: u32 = 2;

#[derive(Deserialize)]
struct File {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Process>,
}

/// Defines structs in which every field may be left out.
macro_rules! lenient {
    ($($name:ident { $($(#[$how:meta])* $field:ident: $ty:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct $name { $($(#[$how])* $field: $ty),* }
    )*};
}

lenient! {
    Process { metadata: Metadata, agents: Vec<Agent>, strings: Strings, kernel_symbols: Vec<Symbol>, buffer_records: Records }
    Metadata { node: Node, pid: u32, command: Vec<String> }
    Node { hostname: String }
    Handle { handle: u64 }
    Agent { id: Handle, #[serde(rename = "type")] kind: u32, logical_node_id: u32, name: String, product_name: String, cu_count: u32, wave_front_size: u32 }
    Strings { buffer_records: Vec<Kind>, marker_api: Vec<Message> }
    Kind { operations: Vec<String> }
    Message { key: u64, value: String }
    Symbol { kernel_id: u64, kernel_name: String, arch_vgpr_count: Option<u32>, accum_vgpr_count: Option<u32>, sgpr_count: Option<u32> }
    Records { kernel_dispatch: Vec<Record>, memory_copy: Vec<Record>, hip_api: Vec<Record>, hsa_api: Vec<Record>, marker_api: Vec<Record> }
    Correlation { internal: u64 }
    Sizes { x: u32, y: u32, z: u32 }
    Info { agent_id: Handle, queue_id: Handle, kernel_id: u64, private_segment_size: u32, group_segment_size: u32, workgroup_size: Sizes, grid_size: Sizes }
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
    dispatch_info: Option<Box<Info>>,
    src_agent_id: Option<Handle>,
    dst_agent_id: Option<Handle>,
    bytes: Option<u64>,
}

impl Record {
    fn work(&self, job: Job) -> Work {
        let (tid, stream) = (
            Some(self.thread_id),
            self.stream_id.as_ref().map(|stream| stream.handle),
        );
        Work {
            job,
            tid,
            correlation: self.correlation_id.internal,
            stream,
            span: (self.start_timestamp, self.end_timestamp),
        }
    }
}

fn group(
    Process {
        metadata,
        agents,
        strings,
        kernel_symbols,
        buffer_records: records,
    }: Process,
    names: &mut Names,
) -> Result<Group, String> {
    let agent = |handle: Option<&Handle>| {
        let found = agents
            .iter()
            .find(|agent| Some(agent.id.handle) == handle.map(|handle| handle.handle));
        found
            .map(|agent| (agent.logical_node_id, agent.kind == GPU))
            .ok_or("a record names an agent that is not listed")
    };
    let symbols: BTreeMap<u64, &Symbol> = kernel_symbols
        .iter()
        .map(|symbol| (symbol.kernel_id, symbol))
        .collect();
    let mut group = Group {
        host: metadata.node.hostname,
        pid: Some(metadata.pid),
        command: metadata.command,
        ..Group::default()
    };
    for record in &records.kernel_dispatch {
        let info = record
            .dispatch_info
            .as_ref()
            .ok_or("a dispatch has no dispatch_info")?;
        let symbol = symbols
            .get(&info.kernel_id)
            .ok_or_else(|| format!("kernel {} is not among the kernel_symbols", info.kernel_id))?;
        let kernel = (
            names.get(symbol.kernel_name.trim_end_matches(".kd")),
            [
                symbol.arch_vgpr_count,
                symbol.accum_vgpr_count,
                symbol.sgpr_count,
            ],
        );
        let [workgroup, grid] =
            [&info.workgroup_size, &info.grid_size].map(|sizes| [sizes.x, sizes.y, sizes.z]);
        let sizes = Dispatch {
            workgroup: workgroup.map(|size| size as u16),
            grid,
            lds: info.group_segment_size,
            scratch: info.private_segment_size,
            ..Dispatch::default()
        };
        group.work.push(record.work(Job::Launch(
            kernel,
            agent(Some(&info.agent_id))?.0,
            info.queue_id.handle,
            sizes,
        )));
    }
    for record in &records.memory_copy {
        group.work.push(record.work(Job::Copy(
            [
                agent(record.src_agent_id.as_ref())?,
                agent(record.dst_agent_id.as_ref())?,
            ],
            record.bytes,
        )));
    }
    let messages: BTreeMap<u64, &String> = strings
        .marker_api
        .iter()
        .map(|message| (message.key, &message.value))
        .collect();
    for (api, records) in [
        ("hip", records.hip_api),
        ("hsa", records.hsa_api),
        ("marker", records.marker_api),
    ] {
        for Record {
            kind,
            operation,
            thread_id: tid,
            correlation_id,
            start_timestamp,
            end_timestamp,
            ..
        } in records
        {
            let function = strings
                .buffer_records
                .get(kind)
                .and_then(|kind| kind.operations.get(operation));
            let name = messages
                .get(&correlation_id.internal)
                .copied()
                .filter(|_| api == "marker")
                .or(function);
            let name = names.get(name.ok_or_else(|| {
                format!("operation {operation} of kind {kind} has no name among the strings")
            })?);
            group.regions.push(Region {
                api,
                name,
                pid: metadata.pid,
                tid,
                correlation: correlation_id.internal,
                span: (start_timestamp, end_timestamp),
            });
        }
    }
    for Agent {
        kind,
        logical_node_id: node,
        name,
        product_name: product,
        cu_count: compute_units,
        wave_front_size: wave_size,
        ..
    } in agents
    {
        let (is_gpu, target) = (kind == GPU, if kind == GPU { name } else { String::new() });
        group.agents.insert(
            node,
            entry::Agent {
                is_gpu,
                node,
                target,
                product,
                compute_units,
                wave_size,
                ..Default::default()
            },
        );
    }
    Ok(group)
}

pub fn read(input: impl BufRead, names: &mut Names) -> Result<Vec<Group>, String> {
    let file: File =
        serde_json::from_reader(input).map_err(|error| format!("not rocprofv3's JSON: {error}"))?;
    file.processes
        .into_iter()
        .map(|process| group(process, names))
        .collect()
}
