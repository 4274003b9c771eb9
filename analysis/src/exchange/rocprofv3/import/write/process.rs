//! Writes one imported process: its agents, queues and kernels, and the records of its threads.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use hsatap_format::entry::{self, Agent, Clock};
use hsatap_format::record::{self, COPY, DISPATCH, DONE, Dispatch, Done, NO_STREAM, work_key};
use hsatap_format::state::{COUNTERS, Counter};
use hsatap_trace::store::Sealer;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::chunks::ChunkWriter;
use super::schema::{MARK, Ops, RANGE_START, RANGE_STOP};
use super::steps::Step;
use crate::exchange::rocprofv3::import::run::{AgentRef, Kernel, Region, Work, WorkKind};

/// The most bytes of a marker's message that are kept, so that its record fits in a chunk.
const MESSAGE_LIMIT: usize = 8192;
/// Two readings at which ticks equal nanoseconds make them equal everywhere.
const CLOCK_READINGS: [u64; 2] = [0, 1 << 40];
/// The ID that a record has in place of a call's if no call submitted its work.
const NO_CALL: u64 = 0;
/// Copies are in no queue.
const NO_QUEUE: u32 = 0;

/// A made-up handle, which is never 0. A CPU and a GPU can have the same number in the files.
fn agent_handle(node: u32, is_gpu: bool) -> u64 {
    2 * u64::from(node) + 2 + u64::from(is_gpu)
}

#[derive(PartialEq, Eq, Hash)]
struct QueueKey {
    node: u32,
    /// rocprofv3's number for it.
    number: u64,
}

pub struct ProcessWriter<'a> {
    chunks: ChunkWriter,
    ops: &'a Ops<'a>,
    /// Whether each node that has been described is a GPU.
    is_gpu_by_node: BTreeMap<u32, bool>,
    kernel_ids: FxHashMap<&'a Kernel, u32>,
    queue_ids: FxHashMap<QueueKey, u32>,
    work_count: u64,
}

impl<'a> ProcessWriter<'a> {
    pub fn new(
        file: File,
        about: entry::Process,
        agents: &BTreeMap<u32, Agent>,
        ops: &'a Ops<'a>,
    ) -> io::Result<Self> {
        let mut file = Sealer::new(file)?;
        file.name(about)?;
        for time in CLOCK_READINGS {
            file.name(Clock { ticks: time, time })?;
        }

        let mut is_gpu_by_node = BTreeMap::new();
        for (&node, agent) in agents {
            let earlier_of_its_type = is_gpu_by_node
                .values()
                .filter(|is_gpu| **is_gpu == agent.is_gpu);
            file.name(Agent {
                index: earlier_of_its_type.count() as u32,
                handle: agent_handle(node, agent.is_gpu),
                ..agent.clone()
            })?;
            is_gpu_by_node.insert(node, agent.is_gpu);
        }

        Ok(Self {
            chunks: ChunkWriter::new(file),
            ops,
            is_gpu_by_node,
            kernel_ids: FxHashMap::default(),
            queue_ids: FxHashMap::default(),
            work_count: 0,
        })
    }

    /// Writes a thread's steps in the order of time. Calls nest where their times do.
    pub fn write_thread(
        &mut self,
        number: u32,
        tid: u32,
        mut steps: Vec<Step<'a>>,
    ) -> io::Result<()> {
        self.chunks.start_thread(number, tid);
        steps.sort_by_key(|step| (step.span().start, Reverse(step.span().end)));

        let mut open_calls: Vec<&Region> = Vec::new();
        let mut outermost_id = NO_CALL;
        for step in steps {
            while let Some(call) = open_calls.pop_if(|call| !encloses(call, &step)) {
                self.exit(call)?;
            }
            match step {
                Step::Call(call) => {
                    let id = self
                        .chunks
                        .enter(self.ops[&*call.name], call.span.start, &[])?;
                    if open_calls.is_empty() {
                        outermost_id = id;
                    }
                    open_calls.push(call);
                }
                Step::Mark(mark) => {
                    self.marker_call(MARK, mark.span.start, 0, &message_words(mark))?;
                }
                Step::RangeStart { range, id } => {
                    let results = [vec![id], message_words(range)].concat();
                    self.marker_call(RANGE_START, range.span.start, 0, &results)?;
                }
                Step::RangeStop { range, id } => {
                    self.marker_call(RANGE_STOP, range.span.end, id, &[])?;
                }
                Step::Submit { work, time } => {
                    let has_call = open_calls
                        .iter()
                        .any(|call| call.correlation == work.correlation);
                    self.submit(work, time, if has_call { outermost_id } else { NO_CALL })?;
                }
            }
        }
        while let Some(call) = open_calls.pop() {
            self.exit(call)?;
        }
        self.chunks.flush()
    }

    /// Seals the file as that of a process that exited and lost nothing.
    pub fn finish(self) -> io::Result<()> {
        let mut counters = vec![0; COUNTERS];
        counters[Counter::Exited as usize] = 1;
        self.chunks.file.seal(counters)?;
        Ok(())
    }

    fn exit(&mut self, call: &Region) -> io::Result<()> {
        self.chunks.exit(self.ops[&*call.name], call.span.end, &[])
    }

    /// Writes a ROCTx call that takes no time.
    fn marker_call(
        &mut self,
        op: u16,
        time: u64,
        argument: u64,
        results: &[u64],
    ) -> io::Result<()> {
        self.chunks.enter(op, time, &[argument])?;
        self.chunks.exit(op, time, results)
    }

    /// Writes a launch or a copy, and at once its times.
    fn submit(&mut self, work: &'a Work, time: u64, call: u64) -> io::Result<()> {
        let stream = work.stream.unwrap_or(NO_STREAM);
        self.work_count += 1;
        let key = match work.kind {
            WorkKind::Launch {
                ref kernel,
                gpu,
                queue,
                dispatch,
            } => {
                let record = Dispatch {
                    key: work_key(self.queue_id(gpu, queue)?, self.work_count),
                    kernel: self.kernel_id(kernel)?,
                    call,
                    stream,
                    ..dispatch
                };
                self.chunks.push(DISPATCH, time, &record.to_words())?;
                record.key
            }
            WorkKind::Copy {
                source,
                destination,
                bytes,
            } => {
                let record = record::Copy {
                    key: work_key(NO_QUEUE, self.work_count),
                    call,
                    stream,
                    addresses: [0; 2],
                    agents: [self.handle_of(source)?, self.handle_of(destination)?],
                    bytes: bytes.unwrap_or(record::ABSENT),
                };
                self.chunks.push(COPY, time, &record.to_words())?;
                record.key
            }
        };
        let times = Some((work.span.start, work.span.end));
        self.chunks
            .push(DONE, time, &Done { key, times }.to_words())
    }

    /// An agent's handle. One that no file listed is described now, with rocprofv3's number for it.
    fn handle_of(&mut self, agent: AgentRef) -> io::Result<u64> {
        let AgentRef {
            number: node,
            is_gpu,
            ..
        } = agent;
        let handle = agent_handle(node, is_gpu);
        if self.is_gpu_by_node.get(&node) != Some(&is_gpu) {
            self.chunks.file.name(Agent {
                handle,
                is_gpu,
                index: node,
                node,
                ..Agent::default()
            })?;
            self.is_gpu_by_node.entry(node).or_insert(is_gpu);
        }
        Ok(handle)
    }

    /// A queue's ID. The first use describes it.
    fn queue_id(&mut self, gpu: AgentRef, number: u64) -> io::Result<u32> {
        let agent = self.handle_of(gpu)?;
        let key = QueueKey {
            node: gpu.number,
            number,
        };
        if let Some(&id) = self.queue_ids.get(&key) {
            return Ok(id);
        }
        let id = self.queue_ids.len() as u32 + 1;
        self.queue_ids.insert(key, id);
        self.chunks.file.name(entry::Queue {
            id,
            agent,
            ..Default::default()
        })?;
        Ok(id)
    }

    /// A kernel's ID. The first use describes it, in a code object of its own.
    fn kernel_id(&mut self, kernel: &'a Kernel) -> io::Result<u32> {
        if let Some(&id) = self.kernel_ids.get(kernel) {
            return Ok(id);
        }
        let id = self.kernel_ids.len() as u32 + 1;
        self.kernel_ids.insert(kernel, id);

        let metadata = json!({
            "amdhsa.kernels": [{
                ".name": *kernel.name,
                ".vgpr_count": kernel.vgprs,
                ".agpr_count": kernel.agprs,
                ".sgpr_count": kernel.sgprs,
            }],
        });
        let file = &mut self.chunks.file;
        file.name(entry::Object {
            id,
            ..Default::default()
        })?;
        file.name(entry::Kernel {
            id,
            object: id,
            address: 0,
            symbol: kernel.name.to_string(),
        })?;
        // A kernel counts as launched once it has a descriptor, even an empty one.
        file.name(entry::Descriptor {
            kernel: id,
            bytes: Vec::new(),
        })?;
        file.name(entry::Metadata {
            object: id,
            bytes: rmp_serde::to_vec(&metadata).map_err(io::Error::other)?,
        })?;
        Ok(id)
    }
}

/// Whether a step that starts no earlier than a call happens inside it.
fn encloses(call: &Region, step: &Step) -> bool {
    let span = step.span();
    // Work is often put at the very end of its call. Anything else that starts there comes after it.
    let is_submission = matches!(step, Step::Submit { .. });
    span.end <= call.span.end && (span.start < call.span.end || is_submission)
}

/// A marker's message as a record holds text: its length, and then its bytes.
fn message_words(marker: &Region) -> Vec<u64> {
    let bytes = marker.name.as_bytes();
    let kept = &bytes[..bytes.len().min(MESSAGE_LIMIT)];
    let mut words = vec![kept.len() as u64];
    words.extend(kept.chunks(size_of::<u64>()).map(hsatap_trace::integer));
    words
}
