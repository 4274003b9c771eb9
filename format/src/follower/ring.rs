//! Follows the records of one ring: how far it has got, and what its thread has open.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::functions::{ByOp, Function, Rule};
use super::ranges::{OPEN_LIMIT, OpenRange, latest_started};
use super::shared::{Happening, Shared};
use crate::checkpoint::{Coded, KeptCall, RingCut, StreamUse, UNKNOWN_OP};
use crate::graph_role::GraphRole;
use crate::ops::OP_LIMIT;
use crate::pulse::OpenCall;
use crate::record::{
    self, CALLS_PER_THREAD, ChunkStart, EXIT, NO_STREAM, Record, Records, queue_of,
};

/// The deepest nesting that is followed. Real calls nest a few deep.
const DEPTH_LIMIT: usize = 4096;
/// The most operations of one group that are kept with its kernels.
const BATCH_LIMIT: usize = 256;

/// An open call.
struct Frame {
    op: u32,
    function: Function,
    id: u64,
    start: u64,
    /// How many of the calls around it are of a library.
    library_depth: u32,
    /// Where its arguments begin in [`Thread::words`].
    arguments: usize,
    stack: u64,
    operation: Option<[u64; 3]>,
    has_submitted: bool,
}

#[derive(Default)]
struct Thread {
    number: u32,
    tid: u32,
    last_call: u64,
    /// Outermost first.
    frames: Vec<Frame>,
    words: Vec<u64>,
    ranges: Vec<OpenRange>,
    /// The number of its latest group of RCCL's operations, and their calls.
    batch: (u64, Vec<Coded>),
    /// The stream and the queue of its latest work. It spares most work a [`Happening`].
    latest_use: Option<(u64, u32)>,
}

#[derive(Default)]
pub struct Ring {
    /// The chunk that is being followed, and how many of its words have been.
    pub sequence: u64,
    pub words: usize,
    /// It is `None` before the first chunk.
    thread: Option<Thread>,
}

impl Ring {
    /// Follows records up to the first that is later than `until`.
    pub fn follow(&mut self, words: &[u64], until: u64, shared: &mut Shared) {
        let mut records = Records(words);
        if self.words == 0 {
            let Some(first) = records.next().filter(|first| first.time <= until) else {
                return;
            };
            let start = ChunkStart::from_words(first.body).unwrap_or_default();
            self.begin_chunk(&start, first.time, shared);
        }
        if let Some(thread) = &mut self.thread {
            records = thread.follow(records, until, shared);
        }
        self.words += words.len() - records.0.len();
    }

    fn begin_chunk(&mut self, start: &ChunkStart, ticks: u64, shared: &mut Shared) {
        let mut is_new = self.thread.is_none();
        if let Some(earlier) = self.thread.take_if(|thread| thread.number != start.thread) {
            shared.note(ticks, Happening::ThreadEnded(earlier.number));
            is_new = true;
        }
        let thread = self.thread.get_or_insert_default();
        let goes_on =
            thread.last_call == start.last_call && thread.frames.len() == start.depth as usize;
        if !goes_on {
            if !is_new {
                shared.note(ticks, Happening::CallsLost);
            }
            thread.frames.clear();
            thread.words.clear();
            for _ in 0..(start.depth as usize).min(DEPTH_LIMIT) {
                thread.push(UNKNOWN_OP, shared.functions.get(UNKNOWN_OP), ticks, &[]);
            }
        }
        thread.number = start.thread;
        thread.tid = start.tid;
        thread.last_call = start.last_call;
    }

    /// Another thread may since have given the handle of the latest stream to a new one.
    pub fn settle(&mut self, now: u64, shared: &mut Shared) {
        if let Some(thread) = &mut self.thread {
            thread.latest_use = None;
            for range in &mut thread.ranges {
                shared.slow_ranges.note_open(range, now);
            }
        }
    }

    /// Its times are ticks.
    pub fn open_call(&self, shared: &Shared) -> Option<OpenCall> {
        let thread = self.thread.as_ref()?;
        let outermost = thread.frames.first()?;
        let range = thread.innermost_range(&shared.ranges);
        Some(OpenCall {
            tid: thread.tid,
            function: outermost.function.id?.name().into(),
            start: outermost.start,
            range: range.unwrap_or(&shared.nothing).to_string(),
        })
    }

    pub fn to_cut(&self, ring: u32, shared: &Shared) -> RingCut {
        let mut cut = RingCut {
            ring,
            sequence: self.sequence,
            words: self.words as u32,
            ..RingCut::default()
        };
        if let Some(thread) = &self.thread {
            cut.thread = thread.number;
            cut.tid = thread.tid;
            cut.last_call = thread.last_call;
            let depths = 0..thread.frames.len();
            cut.calls = depths.map(|depth| thread.call_at(depth, shared)).collect();
            cut.ranges = thread.ranges.iter().map(OpenRange::to_kept).collect();
        }
        cut
    }

    pub fn from_cut(cut: &RingCut, shared: &mut Shared) -> Self {
        let pushes = cut.ranges.iter().filter_map(Coded::decode);
        let mut thread = Thread {
            number: cut.thread,
            tid: cut.tid,
            ranges: pushes.map(OpenRange::new).collect(),
            ..Thread::default()
        };
        for call in &cut.calls {
            thread.last_call = call.id;
            let function = shared.functions.get(call.op);
            let frame = thread.push(call.op, function, call.start, &call.entry);
            frame.stack = call.stack;
            frame.operation = call.operation.first_chunk().copied();
        }
        thread.last_call = cut.last_call;
        Self {
            sequence: cut.sequence,
            words: cut.words as usize,
            thread: (cut.tid != 0).then_some(thread),
        }
    }
}

/// Most calls make no other and have no effect, so they need no frame. Returns the records after a row
/// of such calls, and how many those were. It is kept out of line, so that its loop stays in registers.
#[inline(never)]
fn skip_whole_calls<'w>(
    mut records: Records<'w>,
    until: u64,
    are_plain: &ByOp<bool>,
) -> (Records<'w>, u64) {
    let mut count = 0;
    loop {
        let mut rest = records.clone();
        let is_plain = |entry: &Record| are_plain.get(usize::from(entry.op)) == Some(&true);
        let Some(entry) = rest.next().filter(is_plain) else {
            return (records, count);
        };
        let is_its_exit = |exit: Record| exit.op == entry.op + EXIT && exit.time <= until;
        if !rest.next().is_some_and(is_its_exit) {
            return (records, count);
        }
        records = rest;
        count += 1;
    }
}

impl Thread {
    /// Returns the records that are left.
    fn follow<'w>(
        &mut self,
        mut records: Records<'w>,
        until: u64,
        shared: &mut Shared,
    ) -> Records<'w> {
        let first_call = self.last_call;
        loop {
            let skipped;
            (records, skipped) = skip_whole_calls(records, until, &shared.functions.are_plain);
            self.last_call = self.last_call.wrapping_add(skipped);

            let mut rest = records.clone();
            let Some(record) = rest.next().filter(|record| record.time <= until) else {
                break;
            };
            records = rest;
            if record.op >= OP_LIMIT {
                self.follow_other(record, shared);
                continue;
            }

            self.last_call = self.last_call.wrapping_add(1);
            let function = shared.functions.get(record.op.into());
            self.enter(record, function, shared);
        }
        shared.totals.calls += self.last_call.wrapping_sub(first_call);
        records
    }

    fn enter(&mut self, entry: Record, function: Function, shared: &mut Shared) {
        if function.graph_role == Some(GraphRole::Launch)
            && let Some(executable) = entry.body.first()
        {
            shared.note(entry.time, Happening::GraphLaunch(*executable));
        }
        self.push(entry.op.into(), function, entry.time, entry.body);
    }

    #[inline(always)]
    fn push(&mut self, op: u32, function: Function, start: u64, arguments: &[u64]) -> &mut Frame {
        if self.frames.len() == DEPTH_LIMIT {
            self.pop();
        }
        let depth = self.frames.len();
        let outer = self.frames.last();
        let library_depth = outer.map_or(0, |outer| {
            outer.library_depth + u32::from(outer.function.is_of_library)
        });
        self.frames.push(Frame {
            op,
            function,
            id: self.last_call,
            start,
            library_depth,
            arguments: self.words.len(),
            stack: 0,
            operation: None,
            has_submitted: false,
        });
        self.words.extend_from_slice(arguments);
        &mut self.frames[depth]
    }

    fn pop(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.words.truncate(frame.arguments);
        }
    }

    fn follow_other(&mut self, record: Record, shared: &mut Shared) {
        let Record { op, time, body } = record;
        match op {
            _ if op < record::CHUNK => {
                self.leave(record, shared);
                self.pop();
            }
            record::DISPATCH => {
                if let Some((packet, _)) = record::Dispatch::from_words(body) {
                    shared.totals.launches += 1;
                    self.submit(
                        record,
                        [packet.key, packet.call, packet.stream],
                        &[],
                        shared,
                    );
                }
            }
            record::COPY => {
                if let Some(copy) = record::Copy::from_words(body) {
                    shared.totals.copies += 1;
                    self.submit(
                        record,
                        [copy.key, copy.call, copy.stream],
                        &copy.agents,
                        shared,
                    );
                }
            }
            record::DONE | record::ABANDONED => shared.work.end(op, time, body),
            record::STACK_ID => {
                if let (Some(frame), Some(id)) = (self.frames.last_mut(), body.first()) {
                    frame.stack = *id;
                }
            }
            record::OPERATION => self.add_operation(record, shared),
            record::GRAPH_CHANGED => {
                if let Some(executable) = body.first() {
                    shared.note(time, Happening::GraphChanged(*executable));
                }
            }
            _ => {}
        }
    }

    fn call_at(&self, depth: usize, shared: &Shared) -> KeptCall {
        let frame = &self.frames[depth];
        let inner = self.frames.get(depth + 1);
        let arguments_end = inner.map_or(self.words.len(), |inner| inner.arguments);
        let pushed = self.ranges.last();
        KeptCall {
            start: frame.start,
            end: 0,
            op: frame.op,
            id: frame.id,
            tid: self.tid,
            depth: depth as u32,
            library_depth: frame.library_depth,
            entry: self.words[frame.arguments..arguments_end].into(),
            exit: Vec::new(),
            stack: frame.stack,
            operation: frame.operation.map(Vec::from).unwrap_or_default(),
            range: pushed.map_or(&shared.nothing, |range| &range.name).clone(),
        }
    }

    fn innermost_range<'a>(
        &'a self,
        started: &'a BTreeMap<u64, OpenRange>,
    ) -> Option<&'a Arc<str>> {
        let pushed = self.ranges.last().map(|range| &range.name);
        pushed.or_else(|| latest_started(started))
    }

    /// Follows the return of the innermost call.
    fn leave(&mut self, exit: Record, shared: &mut Shared) {
        let Some(frame) = self.frames.last() else {
            return;
        };
        let depth = self.frames.len() - 1;
        let function = frame.function;
        let bears_on_graphs = depth as u32 == frame.library_depth
            && function
                .graph_role
                .is_some_and(|role| !(role.needs_capture() && frame.has_submitted));
        match function.rule {
            _ if frame.op != u32::from(exit.op - EXIT) => return,
            Rule::Plain => return,
            Rule::Graph(_) if !bears_on_graphs => return,
            // Programs free a null pointer to start HIP, and destructors do so often.
            Rule::Free(_) if self.words.get(frame.arguments) == Some(&0) => return,
            Rule::PopRange => return self.pop_range(exit, shared),
            Rule::NewStream | Rule::EndStream => self.latest_use = None,
            _ => {}
        }

        let mut call = self.call_at(depth, shared);
        call.end = exit.time;
        call.exit = exit.body.into();
        if function.rule == Rule::PushRange {
            return self.push_range(OpenRange::new(call));
        }
        let happening = Happening::Return {
            function,
            call: Box::new(call),
            bears_on_graphs,
        };
        shared.note(exit.time, happening);
    }

    /// The levels that ROCTx returns keep the stack right where a pause hid pushes or pops.
    fn push_range(&mut self, range: OpenRange) {
        let level = range.level();
        self.ranges
            .retain(|open| level <= 0 || open.level() <= level);
        self.ranges.truncate(OPEN_LIMIT);
        self.ranges.push(range);
    }

    fn pop_range(&mut self, exit: Record, shared: &mut Shared) {
        let level = exit.body.first().map_or(-1, |level| *level as i32);
        self.ranges
            .retain(|open| level < 0 || open.level() <= level);
        let is_closed =
            |open: &mut OpenRange| open.level() == level || (open.level() <= 0 && level <= 0);
        if let Some(closed) = self.ranges.pop_if(is_closed) {
            shared.slow_ranges.note_end(closed, exit.time);
        }
    }

    fn add_operation(&mut self, record: Record, shared: &mut Shared) {
        let (Some(frame), Some(&numbers)) = (self.frames.last_mut(), record.body.first_chunk())
        else {
            return;
        };
        frame.operation = Some(numbers);
        let function = frame.function;
        let call = self.call_at(self.frames.len() - 1, shared);

        let [_communicator, _number, batch] = numbers;
        let (current_batch, calls) = &mut self.batch;
        if std::mem::replace(current_batch, batch) != batch {
            calls.clear();
        }
        if calls.len() < BATCH_LIMIT {
            calls.push(Coded::new(&call));
        }
        shared.note(record.time, Happening::Operation(function, Box::new(call)));
    }

    /// The benchmark of graph nodes shows the inlining: passed through memory, the three words stall.
    #[inline(always)]
    fn submit(
        &mut self,
        record: Record,
        [key, call, stream]: [u64; 3],
        agents: &[u64],
        shared: &mut Shared,
    ) {
        let is_own = call == 0 || call / CALLS_PER_THREAD == u64::from(self.number);
        let tid = if is_own { self.tid } else { 0 };
        let queue = queue_of(key);
        if stream != NO_STREAM && self.latest_use.replace((stream, queue)) != Some((stream, queue))
        {
            let first = StreamUse {
                ticks: record.time,
                stream,
                thread: (call / CALLS_PER_THREAD) as u32,
                tid,
                queue,
                agents: agents.into(),
                earlier: 0,
            };
            shared.note(record.time, Happening::Work(first));
        }

        let mut frame = self.frames.iter_mut().find(|frame| frame.id == call);
        if let Some(frame) = &mut frame {
            frame.has_submitted = true;
        }
        let frame = frame.as_deref();
        let Some(work) = shared.work.submit(key) else {
            return;
        };

        work.op = record.op.into();
        work.ticks = record.time;
        record.body.clone_into(&mut work.body);
        work.tid = tid;
        work.function = frame.map_or(UNKNOWN_OP, |frame| frame.op);
        work.entered = frame.map_or(0, |frame| frame.start);
        work.stack = frame.map_or(0, |frame| frame.stack);
        work.operations.clear();
        if frame.is_some_and(|frame| frame.library_depth > 0) {
            work.operations.extend_from_slice(&self.batch.1);
        }

        let range = if is_own {
            self.innermost_range(&shared.ranges)
                .unwrap_or(&shared.nothing)
        } else {
            &shared.nothing
        };
        // A clone is a locked instruction, which would wait for all the stores above.
        if !Arc::ptr_eq(&work.range, range) {
            work.range = range.clone();
        }
    }
}
