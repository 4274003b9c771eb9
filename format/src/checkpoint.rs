//! Checkpoints: what a reader must know to begin in the middle of a process.
//!
//! A checkpoint cuts every ring at one moment, and holds those earlier records that still matter:
//! open calls and ranges, unfinished work, and the calls that made the live allocations and graphs.
//! It is the `data` of an [`Events`] entry whose `ring` is [`NO_RING`]. So it is compressed and
//! loaded as a chunk is, and a reader that does not know it passes it by.

use std::sync::Arc;

use crate::entry::{Clock, Events};
use crate::field::{Field, parts, put_bytes, take_bytes, take_varint};

/// The `ring` of the entries that hold checkpoints.
pub const NO_RING: u32 = u32::MAX;
/// The `op` of an open call whose entry was not seen.
pub const UNKNOWN_OP: u32 = u32::MAX;
/// The most bytes in a checkpoint.
pub const SIZE_LIMIT: usize = 30 << 20;

parts! {
    /// A process at one moment.
    Checkpoint {
        /// That moment.
        ticks: u64,
        /// The ticks and the time of each reading of the clocks that lies next to a time in it.
        clocks: Vec<u64>,
        /// Where each ring was cut.
        rings: Vec<RingCut>,
        /// The dispatches and copies that had not ended, and ends whose work was yet to be recorded.
        work: Vec<KeptWork>,
        /// The calls that started the ROCTx ranges that belong to no thread, and were open.
        ranges: Vec<Coded>,
        /// The latest call of RCCL on each communicator, and with each peer there.
        operations: Vec<Coded>,
        /// The first work on each stream that still existed, in order.
        streams: Vec<StreamUse>,
        /// How many streams had had work, apart from the GPUs' null streams.
        stream_count: u64,
        /// The live allocations, in order.
        allocations: Vec<KeptAllocation>,
        /// How many allocations the program itself had made.
        allocation_count: u64,
        /// The graphs that existed.
        graphs: Vec<KeptGraph>,
        /// How many executable graphs had been made.
        executable_count: u32,
        /// Whether some allocations are not in it.
        lacks_allocations: bool,
        /// Whether the graphs' calls were left out for their size.
        lacks_graphs: bool,
    }

    /// Where a ring was cut, and what its thread was doing there.
    RingCut {
        /// The ring's number.
        ring: u32,
        /// The chunk that was cut.
        sequence: u64,
        /// How many of its words come before the cut, with those of its first record.
        words: u32,
        /// The thread's number.
        thread: u32,
        /// The kernel's ID of the thread.
        tid: u32,
        /// The ID of its latest call.
        last_call: u64,
        /// Its open calls, outermost first.
        calls: Vec<KeptCall>,
        /// The calls that pushed its open ranges, outermost first.
        ranges: Vec<Coded>,
    }

    /// The records of one call.
    KeptCall {
        /// The ticks of its entry.
        start: u64,
        /// Those of its return, or 0.
        end: u64,
        /// Its function.
        op: u32,
        /// Its ID, which has the number of its thread.
        id: u64,
        /// The kernel's ID of that thread.
        tid: u32,
        /// How many calls it is nested in.
        depth: u32,
        /// How many of those are of a library on top of HIP.
        library_depth: u32,
        /// The body of its entry.
        entry: Vec<u64>,
        /// That of its return.
        exit: Vec<u64>,
        /// The ID of its stack, or 0.
        stack: u64,
        /// The body of its [`OPERATION`](crate::record::OPERATION), if it has one.
        operation: Vec<u64>,
        /// The name of the innermost ROCTx range around it, or nothing.
        range: Arc<str>,
    }

    /// The record of a dispatch, of a copy or of an end, with what was known of its call.
    KeptWork {
        /// The record's op.
        op: u32,
        /// Its time.
        ticks: u64,
        /// Its body.
        body: Vec<u64>,
        /// The kernel's ID of the call's thread, or 0.
        tid: u32,
        /// The call's function, or [`UNKNOWN_OP`].
        function: u32,
        /// When the call was entered.
        entered: u64,
        /// The ID of its stack, or 0.
        stack: u64,
        /// The name of the innermost ROCTx range around it, or nothing.
        range: Arc<str>,
        /// The calls of RCCL that it may carry out.
        operations: Vec<Coded>,
    }

    /// The first work on a stream.
    StreamUse {
        /// When it was submitted.
        ticks: u64,
        /// The stream's handle.
        stream: u64,
        /// The number of the thread.
        thread: u32,
        /// The kernel's ID of it.
        tid: u32,
        /// The queue of a kernel, or 0.
        queue: u32,
        /// The agents of a copy.
        agents: Vec<u64>,
        /// How many streams had had work before, apart from the GPUs' null streams.
        earlier: u64,
    }

    /// A live allocation.
    KeptAllocation {
        /// Its place among the program's own, from 1, or 0 for one of the runtime's.
        number: u64,
        /// The call that made it comes last. Before a mapping comes the call that made its memory.
        calls: Vec<Coded>,
    }

    /// A graph, an executable graph, or a capture that has not ended.
    KeptGraph {
        /// Its handle, or that of the stream that is captured.
        handle: u64,
        /// Whether it is a capture.
        is_capture: bool,
        /// Its place among the executable graphs, from 1, or 0 if it is none.
        number: u32,
        /// How often it had been launched.
        launches: u32,
        /// Calls that give the same graph when they are followed in this order.
        calls: Vec<Coded>,
    }
}

/// The bytes of a [`KeptCall`]. They take a third of its memory, and are written by copying them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coded(Arc<[u8]>);

impl Coded {
    /// Codes a call.
    pub fn new(call: &KeptCall) -> Self {
        Self(call.to_bytes().into())
    }

    /// The call, unless the bytes are malformed.
    pub fn decode(&self) -> Option<KeptCall> {
        KeptCall::parse(&self.0)
    }

    /// The ticks of the call's entry and of its return.
    pub(crate) fn ticks(&self) -> [u64; 2] {
        let mut bytes = &self.0[..];
        [(); 2].map(|()| take_varint(&mut bytes).unwrap_or(0))
    }
}

impl Field for Coded {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(out, &self.0);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self(take_bytes(bytes)?.into()))
    }
}

impl Checkpoint {
    /// The entry that holds it. To stay within `limit` bytes, it leaves out its graphs, and then
    /// its allocations. It is `None` if even that is not enough.
    pub fn into_entry(mut self, limit: usize) -> Option<Events> {
        let limit = limit.min(SIZE_LIMIT);
        let mut data = self.to_bytes();
        if data.len() > limit && !self.graphs.is_empty() {
            for graph in &mut self.graphs {
                graph.calls.clear();
            }
            self.lacks_graphs = true;
            data = self.to_bytes();
        }
        if data.len() > limit {
            self.allocations.clear();
            self.lacks_allocations = true;
            data = self.to_bytes();
        }
        (data.len() <= limit).then_some(Events {
            ring: NO_RING,
            start: Vec::new(),
            ticks: self.ticks,
            compressed: false,
            data,
        })
    }

    /// Its readings of the clocks.
    pub fn clock_pairs(&self) -> impl Iterator<Item = Clock> {
        let (pairs, _) = self.clocks.as_chunks();
        pairs.iter().map(|&[ticks, time]| Clock { ticks, time })
    }

    /// Where a ring was cut, if it had been used by then.
    pub fn cut_of(&self, ring: u32) -> Option<&RingCut> {
        self.rings.iter().find(|cut| cut.ring == ring)
    }

    /// Every time in it, in ticks.
    pub(crate) fn moments(&self) -> impl Iterator<Item = u64> {
        let in_rings = self.rings.iter().flat_map(|ring| &ring.ranges);
        let in_work = self.work.iter().flat_map(|work| &work.operations);
        let in_memory = self.allocations.iter().flat_map(|kept| &kept.calls);
        let in_graphs = self.graphs.iter().flat_map(|graph| &graph.calls);
        let calls = in_rings.chain(in_work).chain(in_memory).chain(in_graphs);
        let calls = calls.chain(&self.ranges).chain(&self.operations);

        let open_calls = self.rings.iter().flat_map(|ring| &ring.calls);
        let work = self.work.iter();
        calls
            .flat_map(Coded::ticks)
            .chain(open_calls.map(|call| call.start))
            .chain(work.flat_map(|work| [work.entered, work.ticks]))
            .chain(self.streams.iter().map(|first| first.ticks))
            .chain([self.ticks])
    }
}
