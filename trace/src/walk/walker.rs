//! Merges a process's threads by time, and turns each record into events.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use hsatap_format::checkpoint::{Checkpoint, RingCut};
use hsatap_format::ops::OP_LIMIT;
use hsatap_format::record::{
    ANNOUNCED, CHUNK, COPY, COUNTER_VALUES, ChunkStart, Copy, DISPATCH, DONE, Dispatch, Done, EXIT,
    GRAPH_CHANGED, MATRIX_PRODUCT, MatrixProduct, OPERATION, Record, Records, STACK, STACK_ID,
    cluster_of,
};

use super::announced::Announced;
use super::call_stack::{CallStack, Entered};
use super::cursor::{Cursor, ticks_of_first};
use super::effects::Effects;
use super::event::{Calls, Event, Outcome, Visitor};
use super::prefetch::Prefetcher;
use crate::call::Call;
use crate::clock::Piece;
use crate::error::Result;
use crate::process::Process;
use crate::trace::Trace;
use crate::types::text;

/// What is known of a thread from the records that have been read.
struct Thread<'t> {
    /// Its place among the threads of the walk.
    index: usize,
    calls: CallStack<'t>,
    /// The number of its latest call. Records do not carry one: each chunk says where to count from.
    last_call: u64,
    /// Its name at the start of its latest chunk, or `None` before its first.
    name: Option<[u8; 16]>,
    announced: Announced,
}

/// A thread's next record. They sort by time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NextRecord {
    ticks: u64,
    thread: usize,
}

/// One walk over one process.
pub(super) struct Walker<'t> {
    trace: &'t Trace,
    cursors: Vec<Cursor<'t>>,
    threads: Vec<Thread<'t>>,
    /// Each thread that has records left, the earliest first.
    queue: BinaryHeap<Reverse<NextRecord>>,
    /// The latest time that has been read, or 0 before the first record.
    last_ticks: u64,
    /// The checkpoint at which the walk begins, until that has been taken up.
    cut: Option<&'t Checkpoint>,
    reader: RecordReader<'t>,
}

impl<'t> Walker<'t> {
    pub fn new(trace: &'t Trace, process: &'t Process, order: Calls) -> Self {
        let (numbers, cursors): (Vec<_>, Vec<_>) = Cursor::all(&process.stored).into_iter().unzip();
        let new_thread = |index| Thread {
            index,
            calls: CallStack::new(process),
            last_call: 0,
            name: None,
            announced: Announced::default(),
        };

        let mut walker = Self {
            trace,
            threads: (0..cursors.len()).map(new_thread).collect(),
            cursors,
            queue: BinaryHeap::new(),
            last_ticks: 0,
            cut: process.stored.cut.as_ref(),
            reader: RecordReader {
                process,
                order,
                clock: Piece::default(),
                prefetcher: Prefetcher::start(&process.stored),
                exit_body: Vec::new(),
                effects: Effects::new(process, numbers),
            },
        };
        for thread in 0..walker.threads.len() {
            walker.enqueue(thread);
        }
        walker
    }

    pub fn process(&self) -> &'t Process {
        self.reader.process
    }

    pub fn effects(&mut self) -> &mut Effects<'t> {
        &mut self.reader.effects
    }

    /// Whether every record has been read, so that only [`Self::finish`] is left.
    pub fn is_done(&self) -> bool {
        self.queue.is_empty()
    }

    /// Reads on in the thread whose next record is the earliest, until another thread's is or the
    /// chunk ends.
    #[inline]
    pub fn step(&mut self, visit: &mut impl Visitor<'t>) -> Result {
        if self.cut.is_some() {
            self.resume(visit)?;
        }
        let Some(Reverse(next)) = self.queue.pop() else {
            return Ok(());
        };
        let cursor = &mut self.cursors[next.thread];
        let thread = &mut self.threads[next.thread];

        if !cursor.unread().0.is_empty() {
            let other_thread = self.queue.peek();
            let until = other_thread.map_or(u64::MAX, |Reverse(other)| other.ticks);
            let ticks = self.reader.read(cursor, thread, until, visit)?;
            self.last_ticks = self.last_ticks.max(ticks);
        } else if let Some(loaded) = cursor.advance(&mut self.reader.prefetcher) {
            if !loaded.is_intact {
                let folder = self.reader.process.path().display();
                let damage = format!("{folder}: some records cannot be decoded");
                self.trace.note_damage(damage);
            }
            if let Some(on_progress) = &self.trace.on_progress {
                on_progress();
            }
            let is_first = thread.name.is_none();
            let mut start = loaded.chunk.start;
            if loaded.is_cut {
                start.last_call = thread.last_call;
                start.depth = thread.calls.depth() as u32;
            }
            self.reader.begin_chunk(&start, thread, visit)?;
            if is_first && self.reader.order == Calls::ByStart {
                self.reader.yield_resumed_calls(thread, cursor, visit)?;
            }
        }

        self.enqueue(next.thread);
        Ok(())
    }

    #[cold]
    fn resume(&mut self, visit: &mut impl Visitor<'t>) -> Result {
        let Some(cut) = self.cut.take() else {
            return Ok(());
        };
        self.last_ticks = cut.ticks;
        self.reader.effects.resume(cut, visit)?;
        for ring in cut.rings.iter().filter(|ring| ring.tid != 0) {
            if let Some(index) = self.reader.effects.index_of(ring.thread) {
                self.reader.reopen_calls(ring, &mut self.threads[index]);
            }
        }
        Ok(())
    }

    #[inline]
    fn enqueue(&mut self, thread: usize) {
        let cursor = &mut self.cursors[thread];
        match cursor.next_ticks() {
            Some(ticks) => self.queue.push(Reverse(NextRecord { ticks, thread })),
            None => cursor.close(),
        }
    }

    /// Yields the calls, work and ranges that were not seen to end.
    pub fn finish(mut self, visit: &mut impl Visitor<'t>) -> Result<Outcome<'t>> {
        self.resume(visit)?;
        for thread in &mut self.threads {
            for (ticks, words) in thread.announced.take() {
                self.reader.read_dispatch(ticks, &words, thread, visit)?;
            }
            self.reader.yield_open_calls(thread, visit)?;
        }
        let process = self.process();
        let last_time = match self.last_ticks {
            0 => process.aligned(process.about.time),
            ticks => self.reader.time(ticks),
        };
        self.reader.effects.finish(last_time, visit)
    }
}

/// Turns the records of whichever thread it is given into events.
struct RecordReader<'t> {
    process: &'t Process,
    order: Calls,
    /// The piece of the timeline that the latest record was on.
    clock: Piece,
    prefetcher: Prefetcher,
    /// A buffer for the body of a return that is found by looking ahead.
    exit_body: Vec<u64>,
    effects: Effects<'t>,
}

impl<'t> RecordReader<'t> {
    #[inline(always)]
    fn time(&mut self, ticks: u64) -> u64 {
        self.process.timeline.time(&mut self.clock, ticks)
    }

    fn reopen_calls(&mut self, ring: &RingCut, thread: &mut Thread<'t>) {
        thread.last_call = ring.last_call;
        thread.calls.restart(0);
        thread.calls.tid = ring.tid;
        for kept in &ring.calls {
            let function = self.process.api.get(kept.op as u16);
            let Some((call, function)) = Call::of_kept(self.process, kept).zip(function) else {
                thread.calls.push_unknown();
                continue;
            };
            let entered = Entered {
                function,
                id: call.id,
                start: call.start,
            };
            self.effects
                .resume_call(thread.index, entered, &call, kept.stack);
            thread.calls.push(entered, &kept.entry);
            thread.calls.set_callers(call.stack);
            thread.calls.set_numbers(&kept.operation);
        }
    }

    /// Yields the calls that were entered before the walk began, with their returns.
    fn yield_resumed_calls(
        &mut self,
        thread: &Thread<'t>,
        cursor: &Cursor<'t>,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let count = thread.calls.depth();
        for depth in 0..count {
            if let Some(call) = thread.calls.open_call(depth) {
                let inner = (count - depth - 1) as u32;
                self.yield_with_exit(call, inner, cursor.unread(), cursor, visit)?;
            }
        }
        Ok(())
    }

    fn begin_chunk(
        &mut self,
        start: &ChunkStart,
        thread: &mut Thread<'t>,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let is_first = thread.name.is_none();
        let depth = start.depth as usize;
        let goes_on = thread.last_call == start.last_call && thread.calls.depth() == depth;

        if !goes_on {
            // Records are missing, and the returns of the open calls may be among them.
            if !is_first {
                let lost = start.last_call.saturating_sub(thread.last_call);
                self.effects.count_lost_calls(lost);
            }
            self.yield_open_calls(thread, visit)?;
            thread.announced.take();
            thread.calls.restart(depth);
            thread.last_call = start.last_call;
        }

        thread.calls.tid = start.tid;
        self.effects.thread(thread.index).tid = start.tid;
        if thread.name != Some(start.name) {
            thread.name = Some(start.name);
            visit.event(Event::Thread(start.tid, &text(&start.name)))?;
        }
        Ok(())
    }

    /// Yields a thread's open calls, which will not be seen to return.
    fn yield_open_calls(&self, thread: &Thread<'t>, visit: &mut impl Visitor<'t>) -> Result {
        // In the other order they were yielded as they were entered.
        if self.order == Calls::ByEnd {
            for depth in 0..thread.calls.depth() {
                if let Some(call) = thread.calls.open_call(depth) {
                    visit.event(Event::Call(&call))?;
                }
            }
        }
        Ok(())
    }

    /// Reads at least one record, and goes on to the end of the chunk or to the ticks `until`.
    /// Returns the ticks of the last.
    fn read(
        &mut self,
        cursor: &mut Cursor<'t>,
        thread: &mut Thread<'t>,
        until: u64,
        visit: &mut impl Visitor<'t>,
    ) -> Result<u64> {
        let mut records = cursor.unread();
        let mut last_ticks = 0;

        while let Some(record) = records.next() {
            last_ticks = record.time;
            if record.op >= OP_LIMIT {
                self.read_other(record, thread, visit)?;
            } else if let Some(entered) = self.identify_call(record, thread) {
                let mut after_next = records.clone();
                let next = after_next.next();
                // Most calls make no other and have no effect to follow, so they need no frame.
                if let Some(exit) = next
                    && exit.op == record.op + EXIT
                    && !entered.function.has_effect
                {
                    records = after_next;
                    last_ticks = exit.time;
                    self.yield_whole_call(entered, record.body, exit, thread, visit)?;
                } else {
                    if self.order == Calls::ByStart {
                        let call = thread.calls.new_call(entered, record.body);
                        self.yield_with_exit(call, 0, records.clone(), cursor, visit)?;
                    }
                    if thread.calls.would_enter_runtime(entered.function) {
                        self.effects.entered(thread.index, entered, record.body);
                    } else if thread.calls.depth() == 0 {
                        self.effects.collectives.enter_rccl(thread.index);
                    }
                    thread.calls.push(entered, record.body);
                }
            } else {
                self.effects.count_unknown_record();
                thread.calls.push_unknown();
            }

            if ticks_of_first(&records).is_some_and(|next| next > until) {
                break;
            }
        }

        cursor.leave_unread(records.0.len());
        Ok(last_ticks)
    }

    /// Counts the record of a call's entry, and says which call it is if it can be followed.
    #[inline(always)]
    fn identify_call(&mut self, entry: Record, thread: &mut Thread<'t>) -> Option<Entered<'t>> {
        thread.last_call = thread.last_call.wrapping_add(1);
        if thread.calls.is_full() {
            return None;
        }
        Some(Entered {
            function: self.process.api.get(entry.op)?,
            id: self.process.id_base.wrapping_add(thread.last_call),
            start: self.time(entry.time),
        })
    }

    /// Yields a call whose return comes right after its entry.
    #[inline(always)]
    fn yield_whole_call(
        &mut self,
        entered: Entered<'t>,
        arguments: &[u64],
        exit: Record,
        thread: &Thread<'t>,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let end = self.time(exit.time);
        if thread.calls.would_enter_runtime(entered.function) {
            let state = self.effects.thread(thread.index);
            state.add_outermost_time(entered.function, entered.start, end);
        }
        visit.event(Event::Call(&Call {
            end: Some(end),
            exit: exit.body,
            ..thread.calls.new_call(entered, arguments)
        }))
    }

    /// Yields an open call that has `inner` others open in it, with what the later records say of it.
    #[inline]
    fn yield_with_exit(
        &mut self,
        entered: Call,
        inner: u32,
        rest: Records,
        cursor: &Cursor<'t>,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let mut call = entered;
        let stack = rest.clone().next().and_then(|next| self.stack_in(next));
        if let Some(stack) = stack.as_deref().filter(|_| inner == 0) {
            call.stack = stack;
        }
        if let Some(ticks) =
            cursor.find_exit(rest, inner, &mut self.prefetcher, &mut self.exit_body)
        {
            call.end = Some(self.time(ticks));
            call.exit = &self.exit_body;
        }
        visit.event(Event::Call(&call))
    }

    /// The frames of a record of a stack, unless it is another kind of record or they are lost.
    #[inline]
    fn stack_in(&self, record: Record) -> Option<Arc<[u64]>> {
        match record.op {
            STACK => Some(record.body.into()),
            STACK_ID => self.process.stacks.get(record.body.first()?).cloned(),
            _ => None,
        }
    }

    /// Reads any record but a call's entry. One of an unknown kind is skipped.
    #[inline]
    fn read_other<V: Visitor<'t>>(
        &mut self,
        record: Record,
        thread: &mut Thread<'t>,
        visit: &mut V,
    ) -> Result {
        match record.op {
            op if op < CHUNK => self.read_exit(record, thread, visit)?,
            STACK | STACK_ID => {
                if let Some(stack) = self.stack_in(record) {
                    thread.calls.set_callers(&stack);
                    let call = self.process.id_base.wrapping_add(thread.last_call);
                    self.effects.sites.add_stack(thread.index, call, stack);
                }
            }
            OPERATION => {
                thread.calls.set_numbers(record.body);
                let call = thread.calls.open_call(thread.calls.depth().wrapping_sub(1));
                if V::WANTS_EFFECTS
                    && let Some(operation) = call.and_then(|call| call.operation())
                {
                    self.effects.collectives.add(thread.index, operation);
                }
            }
            GRAPH_CHANGED => {
                if let Some(executable) = record.body.first() {
                    self.effects.sites.graphs.forget(*executable);
                }
            }
            ANNOUNCED | DISPATCH | COPY | DONE if !V::WANTS_EFFECTS => {}
            ANNOUNCED => thread.announced.add(record),
            DISPATCH => self.read_dispatch(record.time, record.body, thread, visit)?,
            COPY => {
                if let Some(copy) = Copy::from_words(record.body) {
                    let time = self.time(record.time);
                    self.effects.copy(thread.index, time, copy, visit)?;
                }
            }
            DONE => {
                if let Some(done) = Done::from_words(record.body) {
                    self.effects.done(done, visit)?;
                }
            }
            COUNTER_VALUES | MATRIX_PRODUCT => self.read_imported_details(record),
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn read_dispatch(
        &mut self,
        ticks: u64,
        body: &[u64],
        thread: &mut Thread<'t>,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let Some((packet, arguments)) = Dispatch::from_words(body) else {
            return Ok(());
        };
        thread.announced.remove(packet.key);
        if let Some(cluster) = cluster_of(body) {
            self.process.clusters.insert(packet.key, cluster);
        }
        let time = self.time(ticks);
        self.effects
            .dispatch(thread.index, time, packet, arguments, visit)
    }

    #[cold]
    fn read_imported_details(&mut self, record: Record) {
        if let Some((key, words)) = record.body.split_first()
            && let Some(details) = self.effects.imported_details(*key)
        {
            match record.op {
                COUNTER_VALUES => details.counters = words.to_vec(),
                _ => details.product = MatrixProduct::from_words(words),
            }
        }
    }

    #[inline]
    fn read_exit<V: Visitor<'t>>(
        &mut self,
        exit: Record,
        thread: &mut Thread<'t>,
        visit: &mut V,
    ) -> Result {
        if let Some(function) = thread.calls.innermost_function()
            && function.op + EXIT == exit.op
            && let Some(mut call) = thread.calls.open_call(thread.calls.depth() - 1)
        {
            call.end = Some(self.time(exit.time));
            call.exit = exit.body;
            if self.order == Calls::ByEnd {
                visit.event(Event::Call(&call))?;
            }
            if V::WANTS_EFFECTS {
                self.effects
                    .returned(thread.index, &call, function, visit)?;
            }
        }
        thread.calls.pop();
        Ok(())
    }
}
