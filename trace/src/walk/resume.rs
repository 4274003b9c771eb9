//! Takes up what a checkpoint says was open or alive, so that a walk can begin there.
//!
//! The calls that it has kept are followed as they were the first time, and yield no events.

use std::rc::Rc;

use hsatap_format::checkpoint::{Checkpoint, Coded, KeptCall, KeptWork, StreamUse};
use hsatap_format::record::{self, CALLS_PER_THREAD, COPY, DISPATCH, DONE, NO_STREAM};

use super::call_stack::Entered;
use super::effects::Effects;
use super::event::{Event, Visitor};
use super::graphs::{Graphs, Maker};
use super::ledger::Asker;
use crate::api::Role;
use crate::call::Call;
use crate::error::Result;
use crate::launch::Origin;
use crate::streams::StreamKey;

fn decoded<'c>(calls: impl IntoIterator<Item = &'c Coded>) -> Vec<KeptCall> {
    calls.into_iter().filter_map(Coded::decode).collect()
}

fn range_named(name: &str) -> Option<Rc<str>> {
    (!name.is_empty()).then(|| name.into())
}

impl<'t> Effects<'t> {
    /// Takes up all but the open calls.
    pub fn resume(&mut self, cut: &Checkpoint, visit: &mut impl Visitor<'t>) -> Result {
        let time = self.process.time_of(cut.ticks);
        self.resume_allocations(cut, time);
        if self.outcome.memory.held > 0 {
            visit.event(Event::Memory(time, self.outcome.memory.held))?;
        }
        // All the rest belongs to threads, or matters only to their later records.
        if self.threads.is_empty() {
            return Ok(());
        }

        self.resume_graphs(cut, time);
        self.resume_streams(cut);
        for ring in &cut.rings {
            if let Some(thread) = self.index_of(ring.thread).filter(|_| ring.tid != 0) {
                self.threads[thread].tid = ring.tid;
                self.reopen_ranges(thread, &ring.ranges);
            }
        }
        self.reopen_ranges(0, &cut.ranges);
        for work in &cut.work {
            self.resume_work(work, visit)?;
        }
        self.late_dispatches = 0;
        Ok(())
    }

    /// Takes up one of a thread's open calls, from the outermost on. It is not expected to
    /// dispatch, since it may have done so already.
    pub fn resume_call(&mut self, thread: usize, entered: Entered<'t>, call: &Call, stack: u64) {
        if let Some(frames) = self.process.stacks.get(&stack) {
            self.sites.add_stack(thread, call.id, frames.clone());
        }
        if call.depth == 0 && entered.function.is_of_library {
            self.collectives.enter_rccl(thread);
        }
        if let Some(operation) = call.operation() {
            self.collectives.add(thread, operation);
        }
        if !call.enters_runtime() {
            return;
        }
        self.threads[thread].outermost = Some(entered);
        if entered.function.role == Role::GraphLaunch
            && let Some(executable) = call.entry.first()
        {
            self.sites
                .resume_replay(thread, call.id, *executable, call.start);
        }
    }

    fn resume_allocations(&mut self, cut: &Checkpoint, time: u64) {
        let process = self.process;
        let memory = &mut self.outcome.memory;
        for allocation in &cut.allocations {
            for kept in decoded(&allocation.calls) {
                let function = process.api.get(kept.op as u16);
                let Some((call, function)) = Call::of_kept(process, &kept).zip(function) else {
                    continue;
                };
                if function.changes_memory_handles {
                    memory.follow_handle(&call);
                    continue;
                }
                memory.count = allocation.number.saturating_sub(1);
                memory.allocate(&call, function);

                if let Some((ledger, changes)) = self.ledger.as_mut().zip(memory.changes.as_mut()) {
                    let asker = Asker {
                        tid: kept.tid,
                        range: range_named(&kept.range),
                        stack: process.stacks.get(&kept.stack).cloned(),
                    };
                    for change in changes.drain(..) {
                        ledger.follow(change, time, &asker);
                    }
                }
            }
        }
        memory.count = cut.allocation_count;
    }

    fn resume_graphs(&mut self, cut: &Checkpoint, time: u64) {
        // Captures that run at once have kept each other's calls, so they are followed together.
        let captures = cut.graphs.iter().filter(|graph| graph.is_capture);
        self.captures = captures.clone().count() as u32;
        let mut calls = decoded(captures.flat_map(|capture| &capture.calls));
        calls.sort_by_key(|call| (call.start, call.id));
        calls.dedup_by_key(|call| call.id);
        self.sites.graphs = self.build(&calls);

        for graph in cut.graphs.iter().filter(|graph| !graph.is_capture) {
            let builder = self.build(&decoded(&graph.calls));
            self.sites.graphs.adopt(graph, builder, time);
        }
        self.sites.graphs.executable_count = cut.executable_count;
    }

    /// The graphs that some calls make. Their handles may since have gone to others.
    fn build(&mut self, calls: &[KeptCall]) -> Graphs<'t> {
        let process = self.process;
        let mut graphs = self.sites.graphs.blank();
        for kept in calls {
            let Some(call) = Call::of_kept(process, kept) else {
                continue;
            };
            self.collectives.recapture(&call);
            if let Some(role) = call
                .function
                .graph_role
                .filter(|role| graphs.cares_for(*role))
            {
                let maker = Maker {
                    call: call.id,
                    stack: process.stacks.get(&kept.stack).cloned(),
                    range: range_named(&kept.range),
                };
                graphs.follow(role, &call, maker);
            }
        }
        self.collectives.reset(0);
        graphs
    }

    fn resume_streams(&mut self, cut: &Checkpoint) {
        let process = self.process;
        let mut null_count: u64 = 0;
        for first in &cut.streams {
            let origin = Origin {
                stream: Some(first.stream),
                tid: first.tid,
                submitted: process.time_of(first.ticks),
                ..Origin::default()
            };
            let gpu = self.gpu_of(first);
            let count = first.earlier.saturating_add(null_count).min(u64::MAX - 1);
            self.streams.count = count;
            let thread = self.index_of(first.thread).unwrap_or(usize::MAX);
            self.streams.add_work(process, &origin, gpu, thread);
            if matches!(
                origin.stream_key(process, gpu),
                Some(StreamKey::Null { .. })
            ) {
                null_count += self.streams.count - count;
            }
        }
        self.streams.count = cut.stream_count.min(u32::MAX.into()) + null_count;
    }

    fn gpu_of(&self, first: &StreamUse) -> Option<u32> {
        let of_copy = first
            .agents
            .iter()
            .filter_map(|agent| self.process.agent(*agent));
        let mut agents = self
            .process
            .agent_of_queue(first.queue)
            .into_iter()
            .chain(of_copy);
        agents.find(|agent| agent.is_gpu).map(|gpu| gpu.index)
    }

    fn reopen_ranges(&mut self, thread: usize, calls: &[Coded]) {
        for kept in decoded(calls) {
            if let Some(call) = Call::of_kept(self.process, &kept) {
                self.ranges.follow(thread, &call);
            }
        }
    }

    fn resume_work(&mut self, work: &KeptWork, visit: &mut impl Visitor<'t>) -> Result {
        let op = work.op as u16;
        if op == DONE
            && let Some(done) = record::Done::from_words(&work.body)
        {
            self.done(done, visit)?;
        } else if op == COPY
            && let Some(copy) = record::Copy::from_words(&work.body)
        {
            let (thread, origin) = self.origin_of(work, copy.call, copy.stream);
            self.add_copy(thread, origin, copy, visit)?;
        } else if op == DISPATCH
            && let Some((packet, arguments)) = record::Dispatch::from_words(&work.body)
        {
            if let Some(cluster) = record::cluster_of(&work.body) {
                self.process.clusters.insert(packet.key, cluster);
            }
            let (thread, origin) = self.origin_of(work, packet.call, packet.stream);
            for coded in &work.operations {
                if let Some(operation) = self.process.kept_operation(coded) {
                    self.collectives.enter_rccl(thread);
                    self.collectives.add(thread, operation);
                }
            }
            self.add_launch(thread, origin, packet, arguments, visit)?;
            self.collectives.reset(thread);
        }
        Ok(())
    }

    /// Where some kept work came from, with the thread that stands for its own.
    fn origin_of(&mut self, work: &KeptWork, call: u64, stream: u64) -> (usize, Origin<'t>) {
        let process = self.process;
        let own_thread = self.index_of((call / CALLS_PER_THREAD) as u32);
        let thread = own_thread.unwrap_or(0);
        let call = (call != 0).then(|| process.id_base.wrapping_add(call));
        if let Some((call, frames)) = call.zip(process.stacks.get(&work.stack)) {
            self.sites.add_stack(thread, call, frames.clone());
        }

        let function = u16::try_from(work.function)
            .ok()
            .and_then(|op| process.api.get(op));
        let origin = Origin {
            call,
            function: function.map(|function| (function, process.time_of(work.entered))),
            tid: match own_thread {
                Some(thread) if work.tid == 0 => self.threads[thread].tid,
                _ => work.tid,
            },
            stream: (stream != NO_STREAM).then_some(stream),
            submitted: process.time_of(work.ticks),
            range: range_named(&work.range),
            preceding: [None; 3],
        };
        (thread, origin)
    }
}
