//! rocprofv3's JSON, which has an object for each process.
//!
//! Records refer to lists that may come after them, so they wait on disk until the object ends. They
//! are sorted by correlation ID there, which brings each marker together with its message.

use std::io::{self, BufRead};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::agent::{Agent, Handle};
use crate::exchange::json_stream::{JsonStream, is_cut};
use crate::exchange::staging::{
    AgentRef, Api, Call, Format, Kernel, Launch, Listing, Range, Request, Run, RunId, Sizes,
    Sorter, Span, Stage, Thread, Work, WorkKind,
};

/// The file's only key.
pub const KEY: &str = "rocprofiler-sdk-tool";

/// Reads the value of [`KEY`].
pub fn read(json: &mut JsonStream<impl BufRead>, stage: &mut Stage) -> io::Result<()> {
    if !json.enter_list()? {
        return Ok(());
    }
    while json.has_item()? {
        let mut process = Process::default();
        let mut waiting = Sorter::new(stage.scratch())?;
        let read = process.read(json, &mut waiting, stage);
        if read.as_ref().err().is_none_or(is_cut) {
            process.add_rows(waiting, stage)?;
        }
        read?;
    }
    Ok(())
}

// The fields below have rocprofv3's names. Most may be left out, since its versions differ.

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
struct Counter {
    id: Handle,
    name: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    kind: usize,
    operation: usize,
    thread_id: u32,
    correlation_id: Correlation,
    start_timestamp: Option<u64>,
    end_timestamp: Option<u64>,
    stream_id: Option<Handle>,
    dispatch_info: Option<DispatchInfo>,
    src_agent_id: Option<Handle>,
    dst_agent_id: Option<Handle>,
    bytes: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CounterRecord {
    thread_id: u32,
    stream_id: Option<Handle>,
    dispatch_data: Record,
    records: Vec<CounterValue>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct CounterValue {
    counter_id: Handle,
    value: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Correlation {
    internal: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct DispatchInfo {
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    dispatch_id: u64,
    private_segment_size: u32,
    group_segment_size: u32,
    workgroup_size: Axes,
    grid_size: Axes,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Axes {
    x: u32,
    y: u32,
    z: u32,
}

/// What waits on disk.
#[derive(Serialize, Deserialize)]
enum Waiting {
    Message(String),
    Hip(Record),
    Hsa(Record),
    Rccl(Record),
    Marker(Record),
    Launch(Record),
    Copy(Record),
    Counters(Record, Vec<CounterValue>),
}

/// Its keys are a correlation ID, and then 0 for a message or 1 for a record.
type WaitingRows = Sorter<Waiting, 2>;

/// The lists that records refer to.
#[derive(Default)]
struct Process {
    metadata: Metadata,
    agents: Vec<Agent>,
    /// A record's `kind` is a place in this list.
    kinds: Vec<Kind>,
    kernels: FxHashMap<u64, Kernel>,
    counter_names: FxHashMap<Handle, String>,
}

/// Reading the object.
impl Process {
    fn read(
        &mut self,
        json: &mut JsonStream<impl BufRead>,
        waiting: &mut WaitingRows,
        stage: &mut Stage,
    ) -> io::Result<()> {
        if !json.enter_object()? {
            return Ok(());
        }
        while let Some(key) = json.next_key()? {
            match key.as_str() {
                "metadata" => self.metadata = json.parse()?,
                "agents" => json.for_each_item(|agent| {
                    self.agents.push(agent);
                    Ok(())
                })?,
                "counters" => json.for_each_item(|counter: Counter| {
                    self.counter_names.insert(counter.id, counter.name);
                    Ok(())
                })?,
                "kernel_symbols" => json.for_each_item(|symbol| self.add_symbol(&symbol, stage))?,
                "strings" => self.read_strings(json, waiting)?,
                "buffer_records" | "callback_records" => read_records(json, waiting, stage)?,
                _ => json.skip()?,
            }
        }
        Ok(())
    }

    fn add_symbol(&mut self, symbol: &Symbol, stage: &mut Stage) -> io::Result<()> {
        let kernel = Kernel {
            vgprs: symbol.arch_vgpr_count,
            agprs: symbol.accum_vgpr_count,
            sgprs: symbol.sgpr_count,
            ..stage.kernel(&symbol.kernel_name)?
        };
        self.kernels.insert(symbol.kernel_id, kernel);
        Ok(())
    }

    fn read_strings(
        &mut self,
        json: &mut JsonStream<impl BufRead>,
        waiting: &mut WaitingRows,
    ) -> io::Result<()> {
        if !json.enter_object()? {
            return Ok(());
        }
        while let Some(key) = json.next_key()? {
            match key.as_str() {
                "buffer_records" => self.kinds = json.parse()?,
                "marker_api" => json.for_each_item(|message: Message| {
                    waiting.push([message.key, 0], &Waiting::Message(message.value))
                })?,
                _ => json.skip()?,
            }
        }
        Ok(())
    }
}

fn read_records(
    json: &mut JsonStream<impl BufRead>,
    waiting: &mut WaitingRows,
    stage: &mut Stage,
) -> io::Result<()> {
    if !json.enter_object()? {
        return Ok(());
    }
    while let Some(key) = json.next_key()? {
        let as_waiting = match key.as_str() {
            "hip_api" => Waiting::Hip,
            "hsa_api" => Waiting::Hsa,
            "rccl_api" => Waiting::Rccl,
            "marker_api" => Waiting::Marker,
            "kernel_dispatch" => Waiting::Launch,
            "memory_copy" => Waiting::Copy,
            "counter_collection" => {
                json.for_each_item(|counters| add_counters(counters, waiting))?;
                continue;
            }
            _ => {
                json.for_each_item(|_: serde::de::IgnoredAny| {
                    stage.skip("records of allocations, samples and other APIs");
                    Ok(())
                })?;
                continue;
            }
        };
        json.for_each_item(|record: Record| {
            waiting.push([record.correlation_id.internal, 1], &as_waiting(record))
        })?;
    }
    Ok(())
}

fn add_counters(counters: CounterRecord, waiting: &mut WaitingRows) -> io::Result<()> {
    let record = Record {
        thread_id: counters.thread_id,
        stream_id: counters.stream_id,
        ..counters.dispatch_data
    };
    let key = [record.correlation_id.internal, 1];
    waiting.push(key, &Waiting::Counters(record, counters.records))
}

/// Making rows of the records.
impl Process {
    fn add_rows(self, waiting: WaitingRows, stage: &mut Stage) -> io::Result<()> {
        let run = stage.add_run(Run::new(super::TOOL, Format::Json));
        let mut waiting = waiting.into_sorted()?;
        let mut message = None;
        while let Some(([correlation, _], row)) = waiting.take_next()? {
            match row {
                Waiting::Message(text) => message = Some((correlation, text)),
                Waiting::Hip(record) => self.add_call(Api::Hip, &record, run, stage)?,
                Waiting::Hsa(record) => self.add_call(Api::Hsa, &record, run, stage)?,
                Waiting::Rccl(record) => self.add_call(Api::Rccl, &record, run, stage)?,
                Waiting::Marker(record) => {
                    let name = match &message {
                        Some((key, text)) if *key == correlation => text,
                        _ => self.function_name(&record)?,
                    };
                    stage.add_range(run, &self.range(name, &record)?)?;
                }
                Waiting::Launch(record) => {
                    let launch = self.launch(&record)?;
                    stage.add_work(run, self.work(&record, WorkKind::Launch(launch)))?;
                }
                Waiting::Copy(record) => stage.add_work(run, self.copy(&record)?)?,
                Waiting::Counters(record, values) => {
                    let launch = Launch {
                        counters: self.counters(&values, stage)?,
                        listing: Listing::Counters,
                        ..self.launch(&record)?
                    };
                    stage.add_work(run, self.work(&record, WorkKind::Launch(launch)))?;
                }
            }
        }

        let about = &mut stage.runs[run];
        about.host = self.metadata.node.hostname;
        about.pid = Some(self.metadata.pid);
        about.command = self.metadata.command;
        for agent in self.agents.into_iter().map(Agent::into_entry) {
            about.agents.insert(agent.node, agent);
        }
        Ok(())
    }

    fn thread(&self, record: &Record) -> Thread {
        Thread {
            pid: self.metadata.pid,
            tid: record.thread_id,
        }
    }

    fn add_call(&self, api: Api, record: &Record, run: RunId, stage: &mut Stage) -> io::Result<()> {
        let call = Call {
            api,
            name: self.function_name(record)?,
            thread: self.thread(record),
            correlation: record.correlation_id.internal,
            span: record.required_span()?,
            request: Request::default(),
        };
        stage.add_call(run, &call)
    }

    fn range<'a>(&self, name: &'a str, record: &Record) -> io::Result<Range<'a>> {
        Ok(Range {
            name,
            thread: self.thread(record),
            span: record.required_span()?,
            product: None,
        })
    }

    fn function_name(&self, record: &Record) -> io::Result<&str> {
        let Record {
            kind, operation, ..
        } = *record;
        let names = self.kinds.get(kind);
        match names.and_then(|names| names.operations.get(operation)) {
            Some(name) => Ok(name),
            None => Err(io::Error::other(format!(
                "operation {operation} of kind {kind} has no name among the strings"
            ))),
        }
    }

    fn agent(&self, handle: Option<Handle>) -> io::Result<AgentRef> {
        match self.agents.iter().find(|agent| Some(agent.id) == handle) {
            Some(agent) => Ok(agent.reference()),
            None => Err(io::Error::other(
                "a record names an agent that is not listed",
            )),
        }
    }

    fn launch(&self, record: &Record) -> io::Result<Launch> {
        let Some(info) = &record.dispatch_info else {
            return Err(io::Error::other("a dispatch has no dispatch_info"));
        };
        let Some(kernel) = self.kernels.get(&info.kernel_id) else {
            let cause = format!("kernel {} is not among the kernel_symbols", info.kernel_id);
            return Err(io::Error::other(cause));
        };
        let gpu = AgentRef::gpu(self.agent(Some(info.agent_id))?.number);
        let workgroup = &info.workgroup_size;
        let grid = &info.grid_size;
        Ok(Launch {
            queue: info.queue_id.handle,
            dispatch: info.dispatch_id,
            sizes: Some(Sizes {
                workgroup: [workgroup.x as u16, workgroup.y as u16, workgroup.z as u16],
                grid: [grid.x, grid.y, grid.z],
                lds: info.group_segment_size,
                scratch: info.private_segment_size,
            }),
            ..Launch::new(*kernel, gpu)
        })
    }

    fn counters(&self, values: &[CounterValue], stage: &mut Stage) -> io::Result<Vec<(u32, f64)>> {
        let mut sums: Vec<(u32, f64)> = Vec::new();
        for CounterValue { counter_id, value } in values {
            let Some((name, value)) = self.counter_names.get(counter_id).zip(*value) else {
                stage.skip("values of counters that are not listed");
                continue;
            };
            let name = stage.text(name)?;
            match sums.iter_mut().rfind(|(known, _)| *known == name) {
                Some((_, sum)) => *sum += value,
                None => sums.push((name, value)),
            }
        }
        Ok(sums)
    }

    fn copy(&self, record: &Record) -> io::Result<Work> {
        let kind = WorkKind::Transfer {
            source: Some(self.agent(record.src_agent_id)?),
            destination: self.agent(record.dst_agent_id)?,
            bytes: record.bytes,
        };
        Ok(self.work(record, kind))
    }

    fn work(&self, record: &Record, kind: WorkKind) -> Work {
        Work {
            kind,
            pid: Some(self.metadata.pid),
            tid: Some(record.thread_id),
            correlation: record.correlation_id.internal,
            stream: record.stream_id.map(|stream| stream.handle),
            span: record.span(),
        }
    }
}

impl Record {
    fn span(&self) -> Option<Span> {
        Some(Span {
            start: self.start_timestamp?,
            end: self.end_timestamp?,
        })
    }

    fn required_span(&self) -> io::Result<Span> {
        self.span()
            .ok_or_else(|| io::Error::other("a call has no timestamps"))
    }
}
