//! Merges a process's threads by time, and pairs each call's entry with its return.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hsatap_format::ops::OP_LIMIT;
use hsatap_format::record::{
    CHUNK, COPY, Copy, DISPATCH, DONE, Dispatch, Done, EXIT, Record, Records, STACK,
};

use super::ahead::Ahead;
use super::cursor::Cursor;
use super::effects::{Context, Effects};
use super::{Calls, Event, Outcome};
use crate::api::{Function, Role};
use crate::call::Call;
use crate::clock::Piece;
use crate::error::Result;
use crate::process::Process;
use crate::store::Chunk;
use crate::trace::Trace;

/// The deepest nesting that is followed. Real calls nest a few deep.
const DEPTH_LIMIT: usize = 4096;

/// An open call. Its words are in its thread's `saved`, from `entry` on.
#[derive(Clone, Copy)]
struct Frame<'t> {
    function: &'t Function,
    id: u64,
    start: u64,
    entry: usize,
    stack: usize,
}

#[derive(Default)]
struct Thread<'t> {
    /// `None` stands for a call whose entry is lost.
    frames: Vec<Option<Frame<'t>>>,
    saved: Vec<u64>,
    last_call: Option<u64>,
    name: Option<[u8; 16]>,
}

struct Walker<'t, V> {
    process: &'t Process,
    order: Calls,
    piece: Piece,
    ahead: Ahead<'t>,
    exit: Vec<u64>,
    effects: Effects<'t>,
    visit: V,
}

pub fn run<'t>(
    trace: &'t Trace,
    process: &'t Process,
    order: Calls,
    ahead: Ahead<'t>,
    visit: impl FnMut(Event<'_, 't>) -> Result,
) -> Result<Outcome<'t>> {
    let (numbers, mut cursors): (Vec<_>, Vec<_>) = Cursor::all(&process.stored).into_iter().unzip();
    let mut threads: Vec<Thread> = cursors.iter().map(|_| Thread::default()).collect();
    let (piece, exit) = Default::default();
    let mut walker = Walker {
        process,
        order,
        piece,
        ahead,
        exit,
        effects: Effects::new(process, numbers),
        visit,
    };
    let starts = cursors
        .iter()
        .enumerate()
        .filter_map(|(index, cursor)| Some(Reverse((cursor.next_ticks()?, index))));
    let mut queue: BinaryHeap<_> = starts.collect();
    let mut last_ticks = 0;
    while let Some(Reverse((_, index))) = queue.pop() {
        let (cursor, thread) = (&mut cursors[index], &mut threads[index]);
        if cursor.at < cursor.words.len() {
            let until = queue.peek().map_or(u64::MAX, |next| next.0.0);
            last_ticks = last_ticks.max(walker.read(cursor, thread, index, until)?);
        } else if let Some((chunk, intact)) = cursor.advance(&mut walker.ahead) {
            if !intact {
                trace.note_damage(format!(
                    "{}: some records cannot be decoded",
                    process.path().display()
                ));
            }
            trace.on_progress.iter().for_each(|progress| progress());
            walker.begin_chunk(chunk, thread, index)?;
        }
        match cursor.next_ticks() {
            Some(ticks) => queue.push(Reverse((ticks, index))),
            None => cursor.words = Vec::new(),
        }
    }
    for (index, thread) in threads.iter_mut().enumerate() {
        walker.abandon(thread, index)?;
    }
    let last_time = if last_ticks == 0 {
        process.aligned(process.about.time)
    } else {
        walker.time(last_ticks)
    };
    walker.effects.close(last_time, &mut walker.visit)
}

impl<'t, V: FnMut(Event<'_, 't>) -> Result> Walker<'t, V> {
    #[inline(always)]
    fn time(&mut self, ticks: u64) -> u64 {
        self.process.timeline.time(&mut self.piece, ticks)
    }

    fn context(&mut self, index: usize) -> &mut Context<'t> {
        &mut self.effects.contexts[index]
    }

    fn begin_chunk(&mut self, chunk: &Chunk, thread: &mut Thread<'t>, index: usize) -> Result {
        let start = &chunk.start;
        if thread.last_call != Some(start.last_call) || thread.frames.len() != start.depth as usize
        {
            self.effects.outcome.lost_calls += thread
                .last_call
                .map_or(0, |last| start.last_call.saturating_sub(last));
            self.abandon(thread, index)?;
            thread
                .frames
                .resize(DEPTH_LIMIT.min(start.depth as usize), None);
            thread.last_call = Some(start.last_call);
        }
        self.context(index).tid = start.tid;
        if thread.name.replace(start.name) != Some(start.name) {
            (self.visit)(Event::Thread(start.tid, &crate::types::text(&start.name)))?;
        }
        Ok(())
    }

    /// Yields the open calls, which will not be seen to return.
    fn abandon(&mut self, thread: &mut Thread<'t>, index: usize) -> Result {
        for (depth, frame) in thread
            .frames
            .iter()
            .enumerate()
            .filter(|_| self.order == Calls::ByEnd)
        {
            let Some(frame) = frame else { continue };
            let end = thread.frames[depth + 1..]
                .iter()
                .flatten()
                .next()
                .map_or(thread.saved.len(), |next| next.entry);
            let (entry, stack) = (
                &thread.saved[frame.entry..frame.stack],
                &thread.saved[frame.stack..end],
            );
            let call = Call {
                stack,
                ..call(
                    self.process,
                    &thread.frames[..depth],
                    self.effects.contexts[index].tid,
                    frame,
                    entry,
                )
            };
            (self.visit)(Event::Call(&call))?;
        }
        thread.frames.clear();
        thread.saved.clear();
        Ok(())
    }

    /// Reads at least one record, and goes on to the end of the chunk or to `until`. Returns the
    /// ticks of the last.
    fn read(
        &mut self,
        cursor: &mut Cursor<'t>,
        thread: &mut Thread<'t>,
        index: usize,
        until: u64,
    ) -> Result<u64> {
        let (mut records, tid) = (Records(&cursor.words[cursor.at..]), self.context(index).tid);
        let (mut last_call, mut last_ticks) = (thread.last_call.unwrap_or(0), 0);
        while let Some(Record {
            op,
            time: ticks,
            body,
        }) = records.next()
        {
            let time = self.time(ticks);
            last_ticks = ticks;
            if op >= OP_LIMIT {
                self.other(thread, index, op, time, body)?;
            } else if let Some(function) = self
                .process
                .api
                .get(op)
                .filter(|_| thread.frames.len() < DEPTH_LIMIT)
            {
                last_call = last_call.wrapping_add(1);
                let id = self.process.id_base.wrapping_add(last_call);
                let mut frame = Frame {
                    function,
                    id,
                    start: time,
                    entry: 0,
                    stack: 0,
                };
                let mut ahead = records.clone();
                match ahead.next() {
                    // Most calls make no other, and need no frame.
                    Some(exit) if exit.op == op + EXIT && function.role == Role::Plain => {
                        let end = self.time(exit.time);
                        (records, last_ticks) = (ahead, exit.time);
                        if thread.frames.is_empty() {
                            self.context(index).note_outermost(function, time, end);
                        }
                        let whole = Call {
                            end: Some(end),
                            exit: exit.body,
                            ..call(self.process, &thread.frames, tid, &frame, body)
                        };
                        (self.visit)(Event::Call(&whole))?;
                    }
                    next => {
                        let stack = next
                            .filter(|next| next.op == STACK)
                            .map_or(&[][..], |next| next.body);
                        if self.order == Calls::ByStart {
                            let end = cursor.find_exit(
                                cursor.words.len() - records.0.len(),
                                &mut self.ahead,
                                &mut self.exit,
                            );
                            let end = end.map(|ticks| self.time(ticks));
                            let exit = if end.is_some() { &self.exit[..] } else { &[] };
                            (self.visit)(Event::Call(&Call {
                                end,
                                exit,
                                stack,
                                ..call(self.process, &thread.frames, tid, &frame, body)
                            }))?;
                        }
                        if thread.frames.is_empty() {
                            self.context(index).enter_outermost(function, id, time);
                        }
                        (frame.entry, frame.stack) =
                            (thread.saved.len(), thread.saved.len() + body.len());
                        thread.saved.extend_from_slice(body);
                        thread.frames.push(Some(frame));
                    }
                }
            } else {
                last_call = last_call.wrapping_add(1);
                self.effects.outcome.unknown_records += 1;
                thread.frames.truncate(DEPTH_LIMIT);
                thread.frames.push(None);
            }
            if records.0.get(1).is_some_and(|next| *next > until) {
                break;
            }
        }
        thread.last_call = Some(last_call);
        cursor.at = cursor.words.len() - records.0.len();
        Ok(last_ticks)
    }

    #[inline]
    fn other(
        &mut self,
        thread: &mut Thread<'t>,
        index: usize,
        op: u16,
        time: u64,
        body: &[u64],
    ) -> Result {
        match op {
            _ if op < CHUNK => {
                let Some(Some(frame)) = thread.frames.pop() else {
                    return Ok(());
                };
                if frame.function.op + EXIT == op {
                    let (entry, stack) = (
                        &thread.saved[frame.entry..frame.stack],
                        &thread.saved[frame.stack..],
                    );
                    let tid = self.context(index).tid;
                    let call = Call {
                        end: Some(time),
                        exit: body,
                        stack,
                        ..call(self.process, &thread.frames, tid, &frame, entry)
                    };
                    if self.order == Calls::ByEnd {
                        (self.visit)(Event::Call(&call))?;
                    }
                    self.effects
                        .returned(index, &call, frame.function, &mut self.visit)?;
                }
                thread.saved.truncate(frame.entry);
            }
            STACK
                if thread
                    .frames
                    .last()
                    .is_some_and(|top| top.is_some_and(|top| top.stack == thread.saved.len())) =>
            {
                thread.saved.extend_from_slice(body);
            }
            DISPATCH => {
                if let Some((packet, args)) = Dispatch::from_words(body) {
                    self.effects
                        .dispatch(index, time, packet, args, &mut self.visit)?;
                }
            }
            COPY => {
                if let Some(copy) = Copy::from_words(body) {
                    self.effects.copy(index, time, copy, &mut self.visit)?;
                }
            }
            DONE => {
                if let Some(done) = Done::from_words(body) {
                    self.effects.done(done, &mut self.visit)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// A call that has been entered inside `outer`.
#[inline(always)]
fn call<'a>(
    process: &'a Process,
    outer: &[Option<Frame>],
    tid: u32,
    frame: &Frame<'a>,
    entry: &'a [u64],
) -> Call<'a> {
    let Frame {
        function,
        id,
        start,
        ..
    } = *frame;
    let parent = outer.last().and_then(|parent| Some(parent.as_ref()?.id));
    Call {
        process,
        function,
        id,
        parent,
        depth: outer.len() as u32,
        tid,
        start,
        end: None,
        stack: &[],
        entry,
        exit: &[],
    }
}
