//! Writes one thread's steps in the order of time. Calls and ranges nest where their times do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use hsatap_format::record::{OPERATION, STACK_ID};

use super::process::{ProcessWriter, Submission};
use super::schema::{
    FIRST_COLLECTIVE, FIRST_NAMED, MARK, RANGE_POP, RANGE_PUSH, RANGE_START, RANGE_STOP,
};
use super::stacks::OpenFrames;
use crate::exchange::staging::rows::{Collective, Span, Work};
use crate::exchange::staging::steps::{Place, Step};

/// The most bytes of a range's name that are kept, so that its record fits in a chunk.
const NAME_LIMIT: usize = 8192;
/// The most calls, and the most ranges, that are open at once. A reader follows no more.
const DEPTH_LIMIT: usize = 4000;
/// The ID that a record has in place of a call's if no call submitted its work.
const NO_CALL: u64 = 0;

struct OpenCall {
    op: u16,
    id: u64,
    end: u64,
    correlation: u64,
    is_of_rccl: bool,
}

struct PushedRange {
    end: u64,
    product: Option<[u64; 5]>,
}

/// A range that outlasts the one in which it began, and so cannot be pushed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StartedRange {
    end: u64,
    id: u64,
}

/// What can be closed. At equal times they are closed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Open {
    Call,
    Pushed,
    Started,
}

pub struct ThreadWriter<'a, 'p> {
    process: &'a mut ProcessWriter<'p>,
    /// The outermost first.
    calls: Vec<OpenCall>,
    /// The outermost first.
    pushed: Vec<PushedRange>,
    started: BinaryHeap<Reverse<StartedRange>>,
    frames: OpenFrames,
}

impl<'a, 'p> ThreadWriter<'a, 'p> {
    pub fn new(process: &'a mut ProcessWriter<'p>, tid: u32) -> Self {
        process.start_thread(tid);
        Self {
            process,
            calls: Vec::new(),
            pushed: Vec::new(),
            started: BinaryHeap::new(),
            frames: OpenFrames::default(),
        }
    }

    pub fn write(&mut self, place: Place, step: Step) -> io::Result<()> {
        let span = place.span;
        match step {
            Step::Frame {
                function,
                file,
                line,
            } => self.frames.enter(span, function, file, line),
            Step::Range { name, product } => self.write_range(span, &name, product)?,
            Step::Collective { collective, stream } => {
                self.enter_collective(place, collective, stream)?;
            }
            Step::Call {
                function,
                is_of_rccl,
            } => {
                self.enter(place, FIRST_NAMED + function as u16, &[], is_of_rccl)?;
            }
            Step::Submit { work, time } => self.submit(&work, time)?,
        }
        if self.calls.len().max(self.pushed.len()) > DEPTH_LIMIT {
            let tid = place.thread.tid;
            let cause = format!("thread {tid} nests calls or ranges more than {DEPTH_LIMIT} deep");
            return Err(io::Error::other(cause));
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.close_while(|_open, _end| true)?;
        self.process.chunks.flush()
    }

    fn write_range(&mut self, span: Span, name: &str, product: Option<[u64; 5]>) -> io::Result<()> {
        self.close_while(|_open, end| end <= span.start)?;
        let name = text_words(name);
        if span.end <= span.start {
            return self.write_marker(MARK, span.start, &[0], &name);
        }

        let Span { start, end } = span;
        if self.pushed.last().is_none_or(|outer| end <= outer.end) {
            let level = self.pushed.len() as u64;
            self.pushed.push(PushedRange { end, product });
            self.write_marker(RANGE_PUSH, start, &[0], &[&[level], &name[..]].concat())
        } else {
            let id = self.process.next_serial();
            self.started.push(Reverse(StartedRange { end, id }));
            self.write_marker(RANGE_START, start, &[0], &[&[id], &name[..]].concat())
        }
    }

    fn enter_collective(
        &mut self,
        place: Place,
        collective: Collective,
        stream: u64,
    ) -> io::Result<()> {
        let op = FIRST_COLLECTIVE + collective.function as u16;
        let arguments = [collective.count, collective.data_type.into(), stream];
        self.enter(place, op, &arguments, true)?;

        let communicator = collective.group as u64 + 1;
        let batch = self.process.next_serial();
        let numbers = [communicator, collective.seq.unwrap_or(0), batch];
        self.process
            .chunks
            .push(OPERATION, place.span.start, &numbers)
    }

    fn enter(
        &mut self,
        place: Place,
        op: u16,
        arguments: &[u64],
        is_of_rccl: bool,
    ) -> io::Result<()> {
        let Span { start, end } = place.span;
        // The call of a collective has the times of its launch call, even if those are no time.
        let innermost = self.calls.last();
        let is_collectives_own =
            innermost.is_some_and(|call| call.is_of_rccl && call.correlation == place.correlation);
        if !(is_collectives_own && start == end) {
            self.close_while(|open, open_end| {
                open_end <= start || (open == Open::Call && open_end < end)
            })?;
        }

        let id = self.process.chunks.enter(op, start, arguments)?;
        if let Some(stack) = self.frames.stack_of(place.span, self.process)? {
            self.process.chunks.push(STACK_ID, start, &[stack])?;
        }
        self.calls.push(OpenCall {
            op,
            id,
            end: end.max(start),
            correlation: place.correlation,
            is_of_rccl,
        });
        Ok(())
    }

    fn submit(&mut self, work: &Work, time: u64) -> io::Result<()> {
        // Work is often put at the very end of its call.
        self.close_while(|_open, end| end < time)?;
        let is_its_call = |call: &OpenCall| call.correlation == work.correlation;
        let has_call = work.correlation != 0 && self.calls.iter().any(is_its_call);
        let outermost = self.calls.iter().find(|call| !call.is_of_rccl);
        let call = outermost.filter(|_| has_call).map(|call| call.id);
        // Without its call, nothing says that the operator that is running launched it.
        let operator = call.and(self.pushed.last());

        let submission = Submission {
            time,
            call: call.unwrap_or(NO_CALL),
            product: operator.and_then(|range| range.product),
        };
        self.process.submit(work, &submission)
    }

    /// Closes calls and ranges, the earliest first, for as long as one is due by its end.
    fn close_while(&mut self, is_due: impl Fn(Open, u64) -> bool) -> io::Result<()> {
        loop {
            let ends = [
                self.calls.last().map(|call| (call.end, Open::Call)),
                self.pushed.last().map(|range| (range.end, Open::Pushed)),
                self.started
                    .peek()
                    .map(|range| (range.0.end, Open::Started)),
            ];
            let due = ends
                .into_iter()
                .flatten()
                .filter(|&(end, open)| is_due(open, end));
            match due.min() {
                Some((end, open)) => self.close(open, end)?,
                None => return Ok(()),
            }
        }
    }

    fn close(&mut self, open: Open, end: u64) -> io::Result<()> {
        match open {
            Open::Call => {
                if let Some(call) = self.calls.pop() {
                    self.process.chunks.exit(call.op, end, &[])?;
                }
            }
            Open::Pushed => {
                self.pushed.pop();
                self.write_marker(RANGE_POP, end, &[], &[self.pushed.len() as u64])?;
            }
            Open::Started => {
                if let Some(Reverse(range)) = self.started.pop() {
                    self.write_marker(RANGE_STOP, end, &[range.id], &[])?;
                }
            }
        }
        Ok(())
    }

    /// Writes a ROCTx call that takes no time.
    fn write_marker(
        &mut self,
        op: u16,
        time: u64,
        arguments: &[u64],
        results: &[u64],
    ) -> io::Result<()> {
        self.process.chunks.enter(op, time, arguments)?;
        self.process.chunks.exit(op, time, results)
    }
}

/// A name as a record holds text: its length, and then its bytes.
fn text_words(name: &str) -> Vec<u64> {
    let kept = &name.as_bytes()[..name.len().min(NAME_LIMIT)];
    let mut words = vec![kept.len() as u64];
    words.extend(kept.chunks(size_of::<u64>()).map(hsatap_trace::integer));
    words
}
