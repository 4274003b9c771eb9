//! The calls that each live graph was made by.
//!
//! Nothing here knows what a graph holds. It only keeps enough calls for the reader to build the
//! graph again, and more than enough where it cannot tell.

use rustc_hash::{FxHashMap, FxHashSet};

use super::streams::PER_THREAD;
use crate::checkpoint::{Coded, KeptCall, KeptGraph};
use crate::graph_role::GraphRole;
use crate::record::CALLS_PER_THREAD;

/// The most calls that are kept for one graph.
const CALL_LIMIT: usize = 1 << 18;
/// The most graphs of each kind. Only those that were destroyed unseen come near it.
const GRAPH_LIMIT: usize = 1 << 16;
const CAPTURE_LIMIT: usize = 64;

/// What a call sets. A later call with the same setting makes the earlier one needless.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Setting {
    op: u32,
    node: u64,
}

#[derive(Clone)]
struct Change {
    /// When it was made.
    ticks: u64,
    role: GraphRole,
    calls: Vec<Coded>,
}

#[derive(Clone, Default)]
struct History {
    calls: Vec<Coded>,
    /// Servers change their graphs at every step, so only the latest of each kind is kept.
    changes: FxHashMap<Setting, Change>,
    /// The handles of the nodes that it is known to have.
    nodes: FxHashSet<u64>,
    /// Whether its nodes have been listed since one was added.
    is_listed: bool,
}

impl History {
    fn of(calls: Vec<Coded>) -> Self {
        Self {
            calls,
            ..Self::default()
        }
    }

    fn add(&mut self, calls: &[Coded]) {
        self.is_listed = false;
        if self.calls.len() < CALL_LIMIT {
            self.calls.extend_from_slice(calls);
        }
    }

    /// It has no calls if some are missing, since a part of a graph would mislead.
    fn to_calls(&self) -> Vec<Coded> {
        if self.calls.len() >= CALL_LIMIT {
            return Vec::new();
        }
        let mut changes = Vec::from_iter(self.changes.values());
        changes.sort_by_key(|change| change.ticks);
        let later = changes.into_iter().flat_map(|change| &change.calls);
        self.calls.iter().chain(later).cloned().collect()
    }
}

struct Executable {
    number: u32,
    launches: u32,
    history: History,
}

#[derive(Default)]
pub struct Graphs {
    /// Each by its handle.
    graphs: FxHashMap<u64, History>,
    executables: FxHashMap<u64, Executable>,
    /// By [`stream_of`].
    captures: FxHashMap<u64, History>,
    pub executable_count: u32,
}

/// The stream that a call begins or ends a capture of. A default stream is each thread's own.
fn stream_of(call: &KeptCall) -> u64 {
    match call.word(0) {
        ..=PER_THREAD => !(call.id / CALLS_PER_THREAD),
        handle => handle,
    }
}

impl Graphs {
    /// Follows a call that the program has made, and that has returned.
    pub fn follow(&mut self, role: GraphRole, call: &KeptCall) {
        match role {
            GraphRole::EndCapture => self.end_capture(call),
            GraphRole::Update => self.update(call),
            _ if !call.has_succeeded() => {}
            _ if role.needs_capture() => self.add_to_captures(call),
            GraphRole::Create | GraphRole::Clone => {
                let history = History::of(self.with_graphs_named(call, 0));
                self.add_graph(call.output(), history);
            }
            GraphRole::Destroy => {
                self.graphs.remove(&call.word(0));
            }
            GraphRole::AddNode => self.add_node(call),
            GraphRole::AddEdges | GraphRole::RemoveEdges => {
                self.change_graph(call.word(0), |history| history.add(&[Coded::new(call)]));
            }
            GraphRole::ListNodes => self.list_nodes(call),
            GraphRole::Instantiate => self.instantiate(call),
            GraphRole::SetExecutableNode | GraphRole::EnableNode => {
                self.change_executable(role, call, call.word(1));
            }
            GraphRole::DestroyExecutable => self.forget_executable(call.word(0)),
            GraphRole::BeginCapture => self.begin_capture(call),
            _ => self.change_node(role, call),
        }
    }

    /// A call, after the calls of the graphs that its arguments name, apart from one.
    fn with_graphs_named(&self, call: &KeptCall, other_than: u64) -> Vec<Coded> {
        // What a call makes may have the address of a graph that was destroyed unseen, which only
        // adds needless calls.
        let words = call.entry.iter().chain(&call.exit);
        let named = words.filter(|word| **word != other_than);
        let histories = named.filter_map(|word| self.graphs.get(word));
        let mut calls = Vec::from_iter(histories.flat_map(History::to_calls));
        calls.push(Coded::new(call));
        calls
    }

    fn add_graph(&mut self, handle: u64, history: History) {
        if self.graphs.len() == GRAPH_LIMIT {
            self.graphs.clear();
        }
        if handle != 0 {
            self.graphs.insert(handle, history);
        }
    }

    /// A graph that is not known may be one that is being captured.
    fn change_graph(&mut self, handle: u64, change: impl Fn(&mut History)) {
        match self.graphs.get_mut(&handle) {
            Some(history) => change(history),
            None => self.captures.values_mut().for_each(change),
        }
    }

    fn add_node(&mut self, call: &KeptCall) {
        let graph = call.word(1);
        let calls = self.with_graphs_named(call, graph);
        self.change_graph(graph, |history| {
            history.add(&calls);
            history.nodes.insert(call.output());
        });
    }

    fn list_nodes(&mut self, call: &KeptCall) {
        self.change_graph(call.word(0), |history| {
            if !history.is_listed && !call.outputs().is_empty() {
                history.add(&[Coded::new(call)]);
                history.nodes.extend(call.outputs());
                history.is_listed = true;
            }
        });
    }

    /// A node that no graph is known to have may be any graph's.
    fn change_node(&mut self, role: GraphRole, call: &KeptCall) {
        let node = call.word(0);
        let setting = Setting { op: call.op, node };
        let change = Change {
            ticks: call.end,
            role,
            calls: vec![Coded::new(call)],
        };
        let mut all = self.graphs.values().chain(self.captures.values());
        let has_owner = all.any(|history| history.nodes.contains(&node));
        for history in self.graphs.values_mut().chain(self.captures.values_mut()) {
            if has_owner && !history.nodes.contains(&node) {
                continue;
            }
            if role == GraphRole::DestroyNode {
                history.changes.retain(|setting, _| setting.node != node);
                history.nodes.remove(&node);
                history.add(&change.calls);
            } else if history.changes.len() < CALL_LIMIT {
                history.changes.insert(setting, change.clone());
            }
        }
    }

    fn begin_capture(&mut self, call: &KeptCall) {
        // `hipStreamBeginCaptureToGraph` names a graph there.
        let mut history = self.graphs.remove(&call.word(1)).unwrap_or_default();
        history.add(&[Coded::new(call)]);
        if self.captures.len() == CAPTURE_LIMIT {
            self.captures.clear();
        }
        self.captures.insert(stream_of(call), history);
    }

    /// Other streams can join a capture, so each capture gets every call that may belong to one.
    pub fn add_to_captures(&mut self, call: &KeptCall) {
        if self.captures.is_empty() {
            return;
        }
        let coded = [Coded::new(call)];
        for history in self.captures.values_mut() {
            history.add(&coded);
        }
    }

    fn end_capture(&mut self, call: &KeptCall) {
        self.graphs.remove(&call.output());
        if let Some(mut history) = self.captures.remove(&stream_of(call)) {
            history.add(&[Coded::new(call)]);
            self.add_graph(call.output(), history);
        }
    }

    fn instantiate(&mut self, call: &KeptCall) {
        self.executable_count = self.executable_count.saturating_add(1);
        if self.executables.len() == GRAPH_LIMIT {
            self.executables.clear();
        }
        let executable = Executable {
            number: self.executable_count,
            launches: 0,
            history: History::of(self.with_graphs_named(call, 0)),
        };
        self.executables.insert(call.output(), executable);
    }

    fn update(&mut self, call: &KeptCall) {
        if call.has_succeeded()
            && let Some(executable) = self.executables.get_mut(&call.word(0))
        {
            let changes = &mut executable.history.changes;
            changes.retain(|_, change| change.role == GraphRole::EnableNode);
        }
        // The latest failure is kept apart from the latest success.
        self.change_executable(GraphRole::Update, call, call.has_succeeded().into());
    }

    fn change_executable(&mut self, role: GraphRole, call: &KeptCall, node: u64) {
        let change = Change {
            ticks: call.end,
            role,
            calls: self.with_graphs_named(call, 0),
        };
        if let Some(executable) = self.executables.get_mut(&call.word(0)) {
            let setting = Setting { op: call.op, node };
            executable.history.changes.insert(setting, change);
        }
    }

    pub fn count_launch(&mut self, handle: u64) {
        if let Some(executable) = self.executables.get_mut(&handle) {
            executable.launches = executable.launches.saturating_add(1);
        }
    }

    pub fn forget_executable(&mut self, handle: u64) {
        self.executables.remove(&handle);
    }

    /// Calls are missing, which may have changed any graph.
    pub fn forget_all(&mut self) {
        *self = Self {
            executable_count: self.executable_count,
            ..Self::default()
        };
    }

    pub fn keep(&mut self, kept: &KeptGraph) {
        let history = History::of(kept.calls.clone());
        if kept.is_capture {
            self.captures.insert(kept.handle, history);
        } else if kept.number == 0 {
            self.graphs.insert(kept.handle, history);
        } else {
            let executable = Executable {
                number: kept.number,
                launches: kept.launches,
                history,
            };
            self.executables.insert(kept.handle, executable);
        }
    }

    pub fn to_kept(&self) -> Vec<KeptGraph> {
        let kept = |handle: &u64, history: &History| KeptGraph {
            handle: *handle,
            calls: history.to_calls(),
            ..KeptGraph::default()
        };
        let graphs = self.graphs.iter();
        let mut all = Vec::from_iter(graphs.map(|(handle, history)| kept(handle, history)));
        for (stream, history) in &self.captures {
            all.push(KeptGraph {
                is_capture: true,
                ..kept(stream, history)
            });
        }
        for (handle, executable) in &self.executables {
            all.push(KeptGraph {
                number: executable.number,
                launches: executable.launches,
                ..kept(handle, &executable.history)
            });
        }
        all
    }
}
