//! Writes one imported process's kernels and copies, and describes what those refer to.

use std::fs::File;
use std::io;

use hsatap_format::entry::{self, Agent, Clock};
use hsatap_format::note::{self, Note};
use hsatap_format::record::{
    self, COPY, COUNTER_VALUES, DISPATCH, DONE, Dispatch, Done, FILL_SOURCE, MATRIX_PRODUCT,
    NO_STREAM, work_key,
};
use hsatap_format::state::{COUNTERS, Counter};
use hsatap_trace::store::Sealer;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::chunks::ChunkWriter;
use crate::exchange::staging::rows::{AgentRef, Kernel, Launch, Work, WorkKind};
use crate::exchange::staging::run::Run;
use crate::exchange::staging::stage::Names;

/// Two readings at which a tick is a nanosecond make it one everywhere.
const CLOCK_READINGS: [u64; 2] = [0, 1 << 40];
/// Copies are in no queue.
const NO_QUEUE: u32 = 0;
/// The most agents and queues of one process, of which machines have far fewer.
const AGENT_LIMIT: usize = 1 << 12;
const QUEUE_LIMIT: usize = 1 << 20;

/// A made-up handle, which is never 0. A CPU and a GPU can have the same number in the files.
fn agent_handle(node: u32, is_gpu: bool) -> u64 {
    2 * u64::from(node) + 2 + u64::from(is_gpu)
}

#[derive(PartialEq, Eq, Hash)]
struct QueueKey {
    agent: u64,
    /// The tool's number for it.
    number: u64,
}

/// What a thread knows of some work as it submits it.
pub struct Submission {
    pub time: u64,
    /// The ID of its call, or 0.
    pub call: u64,
    pub product: Option<[u64; 5]>,
}

pub struct ProcessWriter<'a> {
    pub chunks: ChunkWriter,
    /// The IDs of the stacks that have been described.
    pub stacks: FxHashSet<u64>,
    /// The IDs of the Python frames that have been described.
    pub frames: FxHashSet<u64>,
    run: &'a Run,
    names: &'a Names,
    described_agents: FxHashSet<u64>,
    kernel_ids: FxHashMap<Kernel, u32>,
    queue_ids: FxHashMap<QueueKey, u32>,
    serial: u64,
    thread_count: u32,
}

impl<'a> ProcessWriter<'a> {
    pub fn new(
        file: File,
        about: entry::Process,
        run: &'a Run,
        names: &'a Names,
    ) -> io::Result<Self> {
        let mut writer = Self {
            chunks: ChunkWriter::new(Sealer::new(file)?),
            stacks: FxHashSet::default(),
            frames: FxHashSet::default(),
            run,
            names,
            described_agents: FxHashSet::default(),
            kernel_ids: FxHashMap::default(),
            queue_ids: FxHashMap::default(),
            serial: 0,
            thread_count: 0,
        };
        writer.chunks.file.name(about)?;
        writer.describe_run()?;
        writer.describe_listed_agents()?;
        Ok(writer)
    }

    fn describe_run(&mut self) -> io::Result<()> {
        let run = self.run;
        let file = &mut self.chunks.file;
        for ticks in CLOCK_READINGS {
            let time = ticks.saturating_add(run.time_base);
            file.name(Clock { ticks, time })?;
        }
        for text in run.losses.iter().cloned() {
            file.name(entry::Notice { text })?;
        }
        // That is how the exports name the product.
        let is_virtual = |agent: &Agent| agent.is_gpu && agent.product.starts_with("Virtual ");
        if run.is_virtual || run.agents.values().any(is_virtual) {
            let description = "hsatap's virtual GPU".into();
            file.name(entry::VirtualDriver { description })?;
        }

        for (id, (text, ())) in (0..).zip(self.names.texts.iter()) {
            let text = text.into();
            self.note(note::Text { id, text })?;
        }
        for (number, group) in (1..).zip(&run.groups) {
            if let Some(rank) = group.own_rank {
                self.note(note::Communicator {
                    number,
                    id: group.id,
                    size: group.size,
                    rank,
                    ..Default::default()
                })?;
            }
        }
        Ok(())
    }

    fn describe_listed_agents(&mut self) -> io::Result<()> {
        let mut counts_by_type = [0; 2];
        for (&node, agent) in &self.run.agents {
            let count = &mut counts_by_type[usize::from(agent.is_gpu)];
            let handle = agent_handle(node, agent.is_gpu);
            self.chunks.file.name(Agent {
                index: *count,
                handle,
                ..agent.clone()
            })?;
            *count += 1;
            self.described_agents.insert(handle);
        }
        Ok(())
    }

    pub fn note(&mut self, note: impl Into<Note>) -> io::Result<()> {
        self.chunks.file.name(note.into().to_entry())
    }

    /// Starts a thread's records. Those of the previous thread must have been flushed.
    pub fn start_thread(&mut self, tid: u32) {
        self.chunks.start_thread(self.thread_count, tid);
        self.thread_count += 1;
    }

    /// A number that nothing else in the process has, from 1.
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Seals the file as that of a process that exited.
    pub fn finish(self) -> io::Result<()> {
        let mut counters = vec![0; COUNTERS];
        counters[Counter::Exited as usize] = 1;
        self.chunks.file.seal(counters)?;
        Ok(())
    }

    /// Writes a launch or a copy, and at once its times.
    pub fn submit(&mut self, work: &Work, submission: &Submission) -> io::Result<()> {
        let stream = work.stream.unwrap_or(NO_STREAM);
        let key = match work.kind {
            WorkKind::Launch(ref launch) => self.write_dispatch(launch, stream, submission)?,
            WorkKind::Transfer {
                source,
                destination,
                bytes,
            } => {
                let source = match source {
                    Some(source) => self.handle_of(source)?,
                    None => FILL_SOURCE,
                };
                let record = record::Copy {
                    key: work_key(NO_QUEUE, self.next_serial()),
                    call: submission.call,
                    stream,
                    addresses: [0; 2],
                    agents: [source, self.handle_of(destination)?],
                    bytes: bytes.unwrap_or(record::ABSENT),
                };
                self.chunks
                    .push(COPY, submission.time, &record.to_words())?;
                record.key
            }
        };
        let based = |time: u64| time.saturating_add(self.run.time_base);
        let times = work.span.map(|span| (based(span.start), based(span.end)));
        let done = Done { key, times };
        self.chunks.push(DONE, submission.time, &done.to_words())
    }

    /// Returns its key.
    fn write_dispatch(
        &mut self,
        launch: &Launch,
        stream: u64,
        submission: &Submission,
    ) -> io::Result<u64> {
        let time = submission.time;
        let sizes = launch.sizes.unwrap_or_default();
        let key = work_key(self.queue_id(launch.gpu, launch.queue)?, self.next_serial());
        let record = Dispatch {
            key,
            kernel: self.kernel_id(launch.kernel)?,
            call: submission.call,
            stream,
            grid: sizes.grid,
            workgroup: sizes.workgroup,
            lds: sizes.lds,
            scratch: sizes.scratch,
            ..Dispatch::default()
        };
        self.chunks.push(DISPATCH, time, &record.to_words())?;

        if let Some(product) = &submission.product {
            let body = [&[key], &product[..]].concat();
            self.chunks.push(MATRIX_PRODUCT, time, &body)?;
        }
        if !launch.counters.is_empty() {
            let mut body = vec![key];
            for &(name, value) in &launch.counters {
                body.extend([name.into(), value.to_bits()]);
            }
            self.chunks.push(COUNTER_VALUES, time, &body)?;
        }
        Ok(key)
    }

    /// An agent's handle. One that no file listed is described now, with the tool's number for it.
    fn handle_of(&mut self, agent: AgentRef) -> io::Result<u64> {
        let node = self.run.node_of(agent);
        let is_gpu = agent.is_gpu;
        let handle = agent_handle(node, is_gpu);
        if self.described_agents.insert(handle) {
            check_limit(self.described_agents.len(), AGENT_LIMIT, "GPUs")?;
            let model = is_gpu.then(|| self.run.gpu_model.clone());
            self.chunks.file.name(Agent {
                handle,
                is_gpu,
                index: node,
                node,
                ..model.unwrap_or_default()
            })?;
        }
        Ok(handle)
    }

    /// A queue's ID. The first use describes it.
    fn queue_id(&mut self, gpu: AgentRef, number: u64) -> io::Result<u32> {
        let agent = self.handle_of(gpu)?;
        let key = QueueKey { agent, number };
        if let Some(&id) = self.queue_ids.get(&key) {
            return Ok(id);
        }
        let id = self.queue_ids.len() as u32 + 1;
        self.queue_ids.insert(key, id);
        check_limit(self.queue_ids.len(), QUEUE_LIMIT, "queues")?;
        self.chunks.file.name(entry::Queue {
            id,
            agent,
            ..Default::default()
        })?;
        Ok(id)
    }

    /// A kernel's ID. The first use describes it, in a code object of its own.
    fn kernel_id(&mut self, kernel: Kernel) -> io::Result<u32> {
        if let Some(&id) = self.kernel_ids.get(&kernel) {
            return Ok(id);
        }
        let id = self.kernel_ids.len() as u32 + 1;
        self.kernel_ids.insert(kernel, id);

        let name = self.names.kernels.name(kernel.name);
        let metadata = json!({
            "amdhsa.kernels": [{
                ".name": name,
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
            symbol: name.into(),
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

fn check_limit(count: usize, limit: usize, plural: &str) -> io::Result<()> {
    if count > limit {
        let cause = format!("a process has more than {limit} {plural}");
        return Err(io::Error::other(cause));
    }
    Ok(())
}
