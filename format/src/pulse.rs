//! The pulse: what a running process is doing, in a small file that it overwrites each second.
//!
//! It has the names of all that it mentions, so it is read without the rest of the trace. Times are
//! nanoseconds on `CLOCK_BOOTTIME`.

use crate::entry::{Entry, Metadata};
use crate::field::parts;
use crate::frame;

parts! {
    /// A process at one moment.
    Pulse {
        /// That moment.
        time: u64,
        /// The same on `CLOCK_REALTIME`.
        realtime: u64,
        /// Whether the recording was paused.
        is_paused: bool,
        /// Whether the tracer had failed and stopped.
        is_stopped: bool,
        /// What had been recorded by then.
        totals: Totals,
        /// The same a second or two before, which gives the rates.
        earlier: Totals,
        /// When a kernel or a copy was last seen to end, or 0.
        last_done: u64,
        /// When the latest GPU memory fault was reported, or 0.
        last_fault: u64,
        /// The threads that were in a call.
        calls: Vec<OpenCall>,
        /// The queues that had unfinished work.
        backlogs: Vec<Backlog>,
        /// What the runtime held on each GPU.
        memory: Vec<Footprint>,
        /// The latest ranges that lasted longer than `HSATAP_SNAPSHOT_ON` allows.
        slow_ranges: Vec<LongRange>,
        /// Whether this is a snapshot's copy, of a process that ran then.
        is_snapshot: bool,
    }

    /// How much a process had recorded.
    Totals {
        /// When.
        time: u64,
        /// Calls, at any depth.
        calls: u64,
        /// Kernel dispatches.
        launches: u64,
        /// DMA copies.
        copies: u64,
    }

    /// A thread's outermost open call.
    OpenCall {
        /// The kernel's ID of the thread.
        tid: u32,
        /// The function.
        function: String,
        /// When it was entered.
        start: u64,
        /// The innermost ROCTx range around it, or nothing.
        range: String,
    }

    /// The unfinished work of one queue.
    Backlog {
        /// The queue's ID, or 0 for the DMA copies.
        queue: u32,
        /// The index of its GPU, if that is known.
        gpu: Vec<u32>,
        /// How much work is unfinished.
        count: u64,
        /// The ID of the oldest kernel.
        kernel: u32,
        /// Its mangled name, or nothing.
        symbol: String,
        /// When the oldest work was submitted.
        submitted: u64,
        /// When the queue last finished some, or 0.
        last_done: u64,
    }

    /// The memory that HSA has given out on one GPU.
    Footprint {
        /// The GPU's index.
        gpu: u32,
        /// How much.
        bytes: u64,
    }

    /// A ROCTx range that lasted too long.
    LongRange {
        /// Its place among those of the process, from 1.
        number: u64,
        /// Its name.
        name: String,
        /// When it was opened.
        start: u64,
        /// When it was closed, or was given up on.
        end: u64,
        /// Whether it was still open then.
        is_open: bool,
    }
}

impl Backlog {
    /// Since when its queue has had work and finished none.
    pub fn stalled_since(&self) -> u64 {
        self.submitted.max(self.last_done)
    }
}

impl Footprint {
    /// So many bytes on the GPU with this index.
    pub fn new(gpu: u32, bytes: u64) -> Self {
        Self { gpu, bytes }
    }
}

impl Pulse {
    /// The bytes of its file: a header and one frame.
    pub fn to_file(&self) -> Vec<u8> {
        let held = Metadata {
            object: 0,
            bytes: self.to_bytes(),
        };
        frame::file_of(&[held.into()])
    }

    /// Reads that file, in which the end of a longer pulse may follow. It is `None` if the file is
    /// damaged, or was being written as it was read.
    pub fn from_file(bytes: &[u8]) -> Option<Self> {
        let frames = bytes.get(frame::FILE_HEADER_LEN..)?;
        let first = frames.get(..frame::frame_len(frames)?)?;
        match Entry::parse(frame::body_of(first)?)? {
            Entry::Metadata(held) => Self::parse(&held.bytes),
            _ => None,
        }
    }
}
