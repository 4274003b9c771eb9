//! Builds a trace in memory, for tests of code that reads one.
//!
//! Times are nanoseconds, and each thread's records must be added in the order of time.
//!
//! ```
//! use hsatap_trace::builder::{self, ProcessBuilder};
//! use hsatap_trace::walk::OwnedEvent;
//!
//! let mut process = ProcessBuilder::new(7);
//! process.launch("scale", 1000, 1500..4000);
//! let trace = builder::trace_of([process]);
//!
//! let duration = trace.events().find_map(|event| match event {
//!     OwnedEvent::Launch(launch) => launch.ending.duration(),
//!     _ => None,
//! });
//! assert_eq!(duration, Some(2500));
//! ```
//!
//! # Panics
//!
//! These functions panic when they are misused, such as with a function that the schema lacks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use hsatap_format::codec::Encoder;
use hsatap_format::entry::{self, Entry};
use hsatap_format::ops::{OP_LIMIT, SCHEMA};
use hsatap_format::record::{
    self, CALLS_PER_THREAD, CHUNK_WORDS, COPY, ChunkStart, DISPATCH, DONE, Dispatch, Done, EXIT,
    NO_STREAM, work_key,
};
use hsatap_format::state::Counter;

use crate::api::Api;
use crate::code::Interner;
use crate::process::Process;
use crate::store::{Chunk, Liveness, Place};
use crate::trace::Trace;

/// The handle of the agent of the host.
pub const CPU_AGENT: u64 = 0x100;
/// The handle of the agent of GPU 0. GPU 1 has the next one.
pub const GPU_AGENT: u64 = 0x200;
/// How long a call of [`ProcessBuilder::launch`] takes, before its dispatch and again after it.
pub const LAUNCH_HALF_NS: u64 = 10;

const GPU_COUNT: u32 = 2;
/// The words before the body of a record.
const RECORD_HEADER_WORDS: usize = 2;

static API: LazyLock<Arc<Api>> = LazyLock::new(|| {
    let schema = serde_json::from_str(SCHEMA).expect("this build's schema is valid");
    Arc::new(Api::new(&schema))
});

static OPS: LazyLock<BTreeMap<&str, u16>> = LazyLock::new(|| {
    let functions = (0..OP_LIMIT).filter_map(|op| API.get(op));
    functions
        .map(|function| (&*function.name, function.op))
        .collect()
});

/// A trace of some processes on one host.
pub fn trace_of(processes: impl IntoIterator<Item = ProcessBuilder>) -> Trace {
    let mut trace = Trace::empty(Path::new("memory"));
    trace.processes = processes.into_iter().map(ProcessBuilder::finish).collect();
    trace.sort_processes();
    trace
        .connect_processes(&mut Interner::default())
        .expect("each process has a clock");
    trace
}

/// The words in which the record of a call's return holds what a pointer led to.
pub fn pointee(bytes: &[u8]) -> Vec<u64> {
    let mut words = vec![bytes.len() as u64];
    words.extend(bytes.chunks(size_of::<u64>()).map(crate::types::integer));
    words
}

/// The records of one thread. It has a ring to itself.
#[derive(Default)]
struct Thread {
    /// The start of the chunk that is being filled.
    start: ChunkStart,
    words: Vec<u64>,
    last_call: u64,
    /// The ops of its open calls, outermost first.
    open_ops: Vec<u16>,
    /// The ID of the outermost of those.
    outermost: u64,
}

/// A process that exits normally, with HSA and HIP traced.
///
/// It has two gfx90a GPUs: queue 1 is on GPU 0, and queue 2 on GPU 1. Records go to thread 0 and
/// queue 1 until others are chosen. A thread's `tid` is the process's ID plus its number.
pub struct ProcessBuilder {
    process: Process,
    names: Interner,
    threads: BTreeMap<u32, Thread>,
    current_thread: u32,
    queue: u32,
    stream: u64,
    submitted: u64,
}

/// What is known of the process apart from its records.
impl ProcessBuilder {
    /// A process with no records yet.
    pub fn new(pid: u32) -> Self {
        Self::with_gpus(pid, "gfx90a")
    }

    /// The same, with GPUs of another target.
    pub fn with_gpus(pid: u32, target: &str) -> Self {
        let mut builder = Self {
            process: Process::default(),
            names: Interner::default(),
            threads: BTreeMap::new(),
            current_thread: 0,
            queue: 1,
            stream: NO_STREAM,
            submitted: 0,
        };
        builder.process.api = API.clone();
        builder.process.about.host = "node".into();
        builder.process.about.pid = pid;
        builder.process.about.command = vec!["program".into()];
        builder.set_counter(Counter::Exited, 1);

        // One tick is one nanosecond.
        builder.add(entry::Clock { ticks: 0, time: 0 });
        builder.add(entry::Clock { ticks: 1, time: 1 });
        for api in ["hsa", "hip"] {
            builder.add(entry::Runtime {
                api: api.into(),
                ..entry::Runtime::default()
            });
        }
        builder.add(entry::Agent {
            handle: CPU_AGENT,
            ..entry::Agent::default()
        });
        for index in 0..GPU_COUNT {
            builder.add_gpu(index, target);
        }
        builder
    }

    fn add_gpu(&mut self, index: u32, target: &str) {
        let handle = GPU_AGENT + u64::from(index);
        self.add(entry::Agent {
            handle,
            is_gpu: true,
            index,
            node: index + 1,
            pci: u64::from(index + 3) << 8,
            target: target.into(),
            ..entry::Agent::default()
        });
        self.add(entry::Queue {
            id: index + 1,
            agent: handle,
            ..entry::Queue::default()
        });
    }

    /// Adds an entry, such as a notice or a module.
    pub fn add(&mut self, entry: impl Into<Entry>) {
        self.process.add(entry.into(), &mut self.names);
    }

    /// Sets a variable of its environment, such as `RANK`.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        let environment = &mut self.process.about.environment;
        environment.push(format!("{name}={value}"));
    }

    /// Puts it on a host of its own name, whose wall clock is ahead by so many nanoseconds.
    pub fn set_host(&mut self, name: &str, wall_clock_lead: u64) {
        self.process.about.host = name.into();
        self.process.about.boot_id = name.into();
        self.process.about.realtime = wall_clock_lead;
    }

    /// Sets one of its counters.
    pub fn set_counter(&mut self, counter: Counter, value: u64) {
        self.process.counters[counter as usize] = value;
    }

    /// Sets whether it still runs. It does not, unless this says so.
    pub fn set_liveness(&mut self, liveness: Liveness) {
        self.process.stored.liveness = liveness;
    }

    /// The ID of the kernel with this symbol, which is added if it is new.
    fn kernel_id(&mut self, symbol: &str) -> u32 {
        let kernels = &self.process.code.kernels;
        if let Some(known) = kernels.values().find(|k| *k.symbol.mangled == *symbol) {
            return known.id;
        }

        let id = kernels.len() as u32 + 1;
        self.add(entry::Kernel {
            id,
            symbol: symbol.into(),
            ..entry::Kernel::default()
        });
        self.add(entry::Descriptor {
            kernel: id,
            bytes: Vec::new(),
        });
        id
    }

    fn finish(mut self) -> Process {
        for thread in Vec::from_iter(self.threads.keys().copied()) {
            self.use_thread(thread);
            self.end_chunk();
        }
        self.process.finish();
        self.process
    }
}

/// Calls. Their arguments and results are words, as in their records.
impl ProcessBuilder {
    /// Enters a function.
    pub fn enter(&mut self, function: &str, time: u64, arguments: &[u64]) {
        let Some(&op) = OPS.get(function) else {
            panic!("the schema has no function `{function}`");
        };
        self.record(op, time, arguments);

        let thread = self.thread();
        thread.last_call += 1;
        let is_of_library = |op: &u16| API.get(*op).is_some_and(|open| open.is_of_library);
        if thread.open_ops.iter().all(is_of_library) {
            thread.outermost = thread.last_call;
        }
        thread.open_ops.push(op);
    }

    /// Returns from the innermost open call, with its result and then each [`pointee`].
    pub fn leave(&mut self, time: u64, results: &[u64]) {
        let op = *self.thread().open_ops.last().expect("a call is open");
        self.record(op + EXIT, time, results);
        self.thread().open_ops.pop();
    }

    /// A whole call.
    pub fn call(&mut self, function: &str, times: Range<u64>, arguments: &[u64], results: &[u64]) {
        self.enter(function, times.start, arguments);
        self.leave(times.end, results);
    }

    /// A successful `hipMalloc`.
    pub fn allocate(&mut self, time: u64, address: u64, size: u64) {
        let mut results = vec![0];
        results.extend(pointee(&address.to_le_bytes()));
        self.call("hipMalloc", time..time, &[0, size], &results);
    }

    /// A successful `hipFree`.
    pub fn free(&mut self, time: u64, address: u64) {
        self.call("hipFree", time..time, &[address], &[0]);
    }

    /// A `roctxRangePushA` that returns this depth.
    pub fn push_range(&mut self, time: u64, name: &str, depth: u64) {
        let mut results = vec![depth];
        results.extend(pointee(name.as_bytes()));
        self.call("roctxRangePushA", time..time, &[0], &results);
    }

    /// A `roctxRangePop` that returns this depth.
    pub fn pop_range(&mut self, time: u64, depth: u64) {
        self.call("roctxRangePop", time..time, &[], &[depth]);
    }
}

/// Work on a GPU. What submits some returns its key, for [`Self::done`].
impl ProcessBuilder {
    /// Chooses the queue of the dispatches that follow.
    pub fn use_queue(&mut self, queue: u32) {
        self.queue = queue;
    }

    /// Chooses the handle of the HIP stream of the work that follows.
    pub fn use_stream(&mut self, handle: u64) {
        self.stream = handle;
    }

    /// A `hipLaunchKernel` that submits a kernel at some time, and the times that the GPU gave it.
    pub fn launch(&mut self, symbol: &str, submitted: u64, ran: Range<u64>) {
        self.enter("hipLaunchKernel", submitted - LAUNCH_HALF_NS, &[]);
        let key = self.dispatch(symbol, submitted);
        self.leave(submitted + LAUNCH_HALF_NS, &[0]);
        self.done(key, submitted + LAUNCH_HALF_NS, Some(ran));
    }

    /// Submits a kernel of one work-item, from the open call if there is one.
    pub fn dispatch(&mut self, symbol: &str, time: u64) -> u64 {
        self.dispatch_in_clusters(symbol, time, [0; 3])
    }

    /// The same from an extended packet, with this many workgroups in a cluster.
    pub fn dispatch_in_clusters(&mut self, symbol: &str, time: u64, cluster: [u8; 3]) -> u64 {
        let packet = Dispatch {
            key: self.next_key(self.queue),
            kernel: self.kernel_id(symbol),
            workgroup: [1; 3],
            grid: [1; 3],
            call: self.outermost_call(),
            stream: self.stream,
            ..Dispatch::default()
        };
        let mut body = packet.to_words();
        record::set_cluster(&mut body, cluster);
        self.record(DISPATCH, time, &body);
        packet.key
    }

    /// Submits a copy from the host to GPU 0 on a DMA engine, from the open call if there is one.
    pub fn copy_to_gpu(&mut self, time: u64, bytes: u64) -> u64 {
        let copy = record::Copy {
            key: self.next_key(0),
            call: self.outermost_call(),
            stream: self.stream,
            addresses: [0; 2],
            agents: [CPU_AGENT, GPU_AGENT],
            bytes,
        };
        self.record(COPY, time, &copy.to_words());
        copy.key
    }

    /// Notes at some time that work has finished, with the GPU's times if it gave them.
    pub fn done(&mut self, key: u64, time: u64, ran: Option<Range<u64>>) {
        let times = ran.map(|ran| (ran.start, ran.end));
        self.record(DONE, time, &Done { key, times }.to_words());
    }

    fn next_key(&mut self, queue: u32) -> u64 {
        self.submitted += 1;
        work_key(queue, self.submitted)
    }

    fn outermost_call(&mut self) -> u64 {
        let thread = self.thread();
        if thread.open_ops.is_empty() {
            return 0;
        }
        thread.outermost
    }
}

/// Threads, and their chunks of records.
impl ProcessBuilder {
    /// Chooses the thread of the records that follow, by its number.
    pub fn use_thread(&mut self, number: u32) {
        self.current_thread = number;
    }

    /// Adds any record.
    pub fn record(&mut self, op: u16, time: u64, body: &[u64]) {
        if self.thread().words.len() + RECORD_HEADER_WORDS + body.len() > CHUNK_WORDS {
            self.end_chunk();
        }
        record::push(&mut self.thread().words, op, time, body);
    }

    /// Ends the thread's chunk, so that its next record begins another.
    pub fn end_chunk(&mut self) {
        let thread = self.thread();
        let Some(first) = record::Records(&thread.words).next() else {
            return;
        };
        let coded = Encoder::default().encode(&thread.words, first.time).into();
        let chunk = Chunk {
            ring: thread.start.thread,
            start: thread.start,
            ticks: first.time,
            place: Place::Held(coded),
        };

        let key = (chunk.ring, chunk.start.sequence);
        self.process.stored.chunks.insert(key, chunk);
        self.lose_chunk();
    }

    /// Ends the thread's chunk, and leaves it out of the trace.
    pub fn lose_chunk(&mut self) {
        let thread = self.thread();
        thread.words.clear();
        thread.start.sequence += 1;
        thread.start.last_call = thread.last_call;
        thread.start.depth = thread.open_ops.len() as u32;
    }

    fn thread(&mut self) -> &mut Thread {
        let number = self.current_thread;
        let last_call = u64::from(number) * CALLS_PER_THREAD;
        self.threads.entry(number).or_insert_with(|| Thread {
            start: ChunkStart {
                thread: number,
                tid: self.process.about.pid + number,
                last_call,
                ..ChunkStart::default()
            },
            last_call,
            ..Thread::default()
        })
    }
}
