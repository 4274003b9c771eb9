//! What all the threads of a process have in common.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::functions::{Function, Functions, Identify, Rule};
use super::graphs::Graphs;
use super::memory::Allocations;
use super::ranges::{OPEN_LIMIT, OpenRange, SlowRanges, latest_started};
use super::streams::Streams;
use super::work::InFlight;
use crate::checkpoint::{Coded, KeptCall, StreamUse};
use crate::ops::ApiId;
use crate::pulse::Totals;

/// The most communicators and peers whose latest operation is kept.
const OPERATION_LIMIT: usize = 1 << 14;
/// The place of `peer` among the arguments of `ncclSend` and `ncclRecv`.
const PEER: usize = 3;

/// Something whose effect depends on what other threads did before it.
pub enum Happening {
    /// A call has returned. `bears_on_graphs` is false if it has put work on a queue, and so was
    /// not captured.
    Return {
        function: Function,
        call: Box<KeptCall>,
        bears_on_graphs: bool,
    },
    /// An open call of RCCL has been given its numbers.
    Operation(Function, Box<KeptCall>),
    Work(StreamUse),
    GraphLaunch(u64),
    GraphChanged(u64),
    ThreadEnded(u32),
    CallsLost,
}

/// A communicator, and for a send or a receive its function and its peer.
type Lane = (u64, Option<(u32, u64)>);

pub struct Shared {
    pub functions: Functions,
    /// Each with its ticks. Threads are followed one after another, so these wait to be sorted.
    happenings: Vec<(u64, Happening)>,
    pub totals: Totals,
    pub work: InFlight,
    pub allocations: Allocations,
    pub streams: Streams,
    pub graphs: Graphs,
    /// The ranges that belong to no thread, by ID.
    pub ranges: BTreeMap<u64, OpenRange>,
    pub slow_ranges: SlowRanges,
    pub operations: BTreeMap<Lane, Coded>,
    /// The name of no range.
    pub nothing: Arc<str>,
}

impl Shared {
    pub fn new(identify: Identify) -> Self {
        Self {
            functions: Functions::new(identify),
            happenings: Vec::new(),
            totals: Totals::default(),
            work: InFlight::default(),
            allocations: Allocations::default(),
            streams: Streams::default(),
            graphs: Graphs::default(),
            ranges: BTreeMap::new(),
            slow_ranges: SlowRanges::default(),
            operations: BTreeMap::new(),
            nothing: "".into(),
        }
    }

    pub fn note(&mut self, ticks: u64, happening: Happening) {
        self.happenings.push((ticks, happening));
    }

    pub fn settle(&mut self) {
        let mut happenings = std::mem::take(&mut self.happenings);
        happenings.sort_by_key(|(ticks, _)| *ticks);
        for (_, happening) in happenings {
            self.apply(happening);
        }
        self.work.settle();
    }

    fn apply(&mut self, happening: Happening) {
        match happening {
            Happening::Return {
                function,
                mut call,
                bears_on_graphs,
            } => {
                if call.range.is_empty() {
                    let started = latest_started(&self.ranges);
                    call.range = started.unwrap_or(&self.nothing).clone();
                }
                if let Some(role) = function.graph_role.filter(|_| bears_on_graphs) {
                    self.graphs.follow(role, &call);
                }
                self.apply_rule(function.rule, *call);
            }
            Happening::Operation(function, call) => {
                self.graphs.add_to_captures(&call);
                self.keep_operation(function, &call);
            }
            Happening::Work(work) => self.streams.add_work(work),
            Happening::GraphLaunch(handle) => self.graphs.count_launch(handle),
            Happening::GraphChanged(handle) => self.graphs.forget_executable(handle),
            Happening::ThreadEnded(thread) => self.streams.forget_thread(thread),
            Happening::CallsLost => {
                self.graphs.forget_all();
                self.allocations.are_some_lacking = true;
            }
        }
    }

    fn apply_rule(&mut self, rule: Rule, call: KeptCall) {
        match rule {
            Rule::StartRange => self.start_range(call),
            Rule::StopRange => {
                if let Some(range) = self.ranges.remove(&call.word(0)) {
                    self.slow_ranges.note_end(range, call.end);
                }
            }
            _ if !call.has_succeeded() => {}
            Rule::Allocate(space) => self.allocations.allocate(space, &call),
            Rule::Free(space) => self.allocations.free(space, &call),
            Rule::Reset => self.allocations.reset(),
            Rule::NewStream => self.streams.forget_handle(call.output()),
            Rule::EndStream => self.streams.forget_handle(call.word(0)),
            _ => {}
        }
    }

    pub fn start_range(&mut self, call: KeptCall) {
        let range = OpenRange::new(call);
        self.ranges.insert(range.result(), range);
        if self.ranges.len() > OPEN_LIMIT {
            self.ranges.pop_first();
        }
    }

    pub fn keep_operation(&mut self, function: Function, call: &KeptCall) {
        let Some(&communicator) = call.operation.first() else {
            return;
        };
        let is_pairwise = matches!(function.id, Some(ApiId::ncclSend | ApiId::ncclRecv));
        let peer = is_pairwise.then(|| (call.op, call.word(PEER)));
        self.operations
            .insert((communicator, peer), Coded::new(call));
        if self.operations.len() > OPERATION_LIMIT {
            self.operations.pop_first();
        }
    }
}
