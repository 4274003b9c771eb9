//! Follows the calls that build and change graphs, before they are made executable.
//!
//! A graph that meets a change that cannot be followed is forgotten, so that nothing false is said
//! of its kernels.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::arguments::{self, Request, handle, handles};
use super::captures::{Captures, Frontier, StreamName};
use super::graph::{Action, Graph, Maker, Shape};
use crate::api::GraphRole;
use crate::call::Call;
use crate::process::Process;
use crate::value::Value;

/// Set in the key of a graph whose handle is not known yet. No address has it.
const UNNAMED: u64 = 1 << 63;
/// `hipEventRecordExternal` and `hipEventWaitExternal`, with which an event makes no edge.
const EXTERNAL_EVENT: u64 = 1;
/// `hipStreamSetCaptureDependencies`.
const REPLACES_DEPENDENCIES: u64 = 1;
const NODE_ARGUMENTS: &[&str] = &["node", "hNode"];
const DEPENDENCY_ARGUMENTS: &[&str] = &["pDependencies", "dependencies"];

#[derive(Default)]
pub struct Drafts<'t> {
    /// By handle.
    pub graphs: FxHashMap<u64, Graph<'t>>,
    pub captures: Captures,
    /// The stream that each thread last gave to `hipConfigureCall`.
    configured: FxHashMap<u32, StreamName>,
    /// The kernels that the program has asked nodes for, by the node's handle. Most changes of a
    /// node leave its kernel as it was.
    reported_shapes: FxHashMap<u64, Shape<'t>>,
}

impl<'t> Drafts<'t> {
    /// Follows a call that has succeeded.
    pub fn follow(&mut self, process: &'t Process, role: GraphRole, call: &Call, maker: Maker) {
        let graph = handle(call, &["graph", "hGraph"]);
        match role {
            GraphRole::Create => {
                self.graphs
                    .insert(handle(call, &["pGraph"]), Graph::default());
            }
            GraphRole::Destroy => self.destroy(graph),
            GraphRole::Clone => self.clone_graph(call),
            GraphRole::AddNode => {
                if self.add_node(process, graph, call, maker).is_none() {
                    self.graphs.remove(&graph);
                }
            }
            GraphRole::AddEdges | GraphRole::RemoveEdges => {
                if self.change_edges(graph, call, role).is_none() {
                    self.graphs.remove(&graph);
                }
            }
            GraphRole::DestroyNode => self.destroy_node(handle(call, NODE_ARGUMENTS)),
            GraphRole::ListNodes => self.learn_handles(graph, call),
            GraphRole::GetKernel => {
                let shape = arguments::shape_in(process, call, &call.arg(&["pNodeParams"]));
                self.reported_shapes
                    .insert(handle(call, NODE_ARGUMENTS), shape);
            }
            GraphRole::SetNode => self.set_node(process, call),
            // The program can now change a child behind its parent's back.
            GraphRole::GetChild => self.graphs.retain(|_, graph| !graph.has_children()),
            _ => {
                self.follow_stream(process, role, call, maker);
            }
        }
    }

    fn follow_stream(
        &mut self,
        process: &'t Process,
        role: GraphRole,
        call: &Call,
        maker: Maker,
    ) -> Option<()> {
        let stream = match StreamName::of(call) {
            Some(stream) => stream,
            None => self.configured.remove(&call.tid)?,
        };
        let event = || {
            let is_external = handle(call, &["flags"]) == EXTERNAL_EVENT;
            (!is_external).then(|| handle(call, &["event"]))
        };
        match role {
            GraphRole::BeginCapture => self.begin_capture(stream, call),
            GraphRole::CaptureInfo => {
                let key = self.captures.frontier(stream)?.graph;
                self.rename(key, handle(call, &["graph_out"]));
            }
            GraphRole::SetFrontier => {
                let frontier = self.captures.frontier(stream)?;
                let graph = self.graphs.get(&frontier.graph)?;
                if handle(call, &["flags"]) == REPLACES_DEPENDENCIES {
                    frontier.nodes.clear();
                }
                let added = graph.places_of(&handles(call, DEPENDENCY_ARGUMENTS));
                frontier.nodes.extend(added);
            }
            GraphRole::Configure => {
                self.configured.insert(call.tid, stream);
            }
            GraphRole::RecordEvent => self.captures.record_event(event()?, stream),
            GraphRole::WaitForEvent => self.captures.wait_for_event(event()?, stream),
            GraphRole::Kernel => self.capture(stream, arguments::launched(process, call), maker),
            GraphRole::Transfer => self.capture(stream, arguments::transferred(call), maker),
            GraphRole::OtherWork => self.capture(stream, Action::Other, maker),
            // A graph that is launched into a capture is not followed.
            GraphRole::Launch => {
                self.graphs.remove(&self.captures.frontier(stream)?.graph);
            }
            _ => {}
        }
        Some(())
    }

    fn begin_capture(&mut self, stream: StreamName, call: &Call) {
        let frontier = match handle(call, &["graph"]) {
            0 => {
                let graph = UNNAMED | call.id;
                self.graphs.insert(graph, Graph::default());
                let nodes = Vec::new();
                Frontier { graph, nodes }
            }
            graph => {
                let dependencies = handles(call, DEPENDENCY_ARGUMENTS);
                let known = self.graphs.get(&graph);
                let nodes = known.map_or(Vec::new(), |known| known.places_of(&dependencies));
                Frontier { graph, nodes }
            }
        };
        self.captures.begin(stream, frontier);
    }

    /// Follows `hipStreamEndCapture`, which ends a capture even if it fails.
    pub fn end_capture(&mut self, call: &Call) {
        let made = handle(call, &["pGraph"]);
        match StreamName::of(call).and_then(|stream| self.captures.end(stream)) {
            Some(key) if made != 0 => self.rename(key, made),
            Some(key) => self.destroy(key),
            None => self.destroy(made),
        }
    }

    fn rename(&mut self, old: u64, new: u64) {
        if new == 0 || new == old {
            return;
        }
        self.captures.rename(old, new);
        match self.graphs.remove(&old) {
            Some(graph) => self.graphs.insert(new, graph),
            None => self.graphs.remove(&new),
        };
    }

    fn capture(&mut self, stream: StreamName, action: Action<'t>, maker: Maker) {
        let Some(frontier) = self.captures.frontier(stream) else {
            return;
        };
        let after = std::mem::take(&mut frontier.nodes);
        let graph = self.graphs.get_mut(&frontier.graph);
        match graph.and_then(|graph| graph.add(action, maker, after)) {
            Some(place) => frontier.nodes.push(place),
            None => {
                self.graphs.remove(&frontier.graph);
            }
        }
    }

    fn destroy(&mut self, graph: u64) {
        self.graphs.remove(&graph);
        // The handles of its nodes may be used again.
        self.reported_shapes.clear();
    }

    fn clone_graph(&mut self, call: &Call) {
        let clone = handle(call, &["pGraphClone"]);
        match self.graphs.get(&handle(call, &["originalGraph"])).cloned() {
            Some(mut graph) => {
                graph.places.clear();
                self.graphs.insert(clone, graph);
            }
            None => self.destroy(clone),
        }
    }

    /// What a call gives a node to do. HIP copies a child graph, so later changes do not reach it.
    pub fn action_in(&self, process: &'t Process, call: &Call) -> Option<Action<'t>> {
        Some(match arguments::of_node(process, call)? {
            Request::Action(action) => action,
            Request::Child(child) => Action::Child(Rc::new(self.graphs.get(&child)?.clone())),
        })
    }

    fn add_node(
        &mut self,
        process: &'t Process,
        key: u64,
        call: &Call,
        maker: Maker,
    ) -> Option<()> {
        let action = self.action_in(process, call)?;
        let graph = self.graphs.get_mut(&key)?;
        let after = graph.places_of(&handles(call, DEPENDENCY_ARGUMENTS));
        let place = graph.add(action, maker, after)?;
        let node = handle(call, &["pGraphNode", "phGraphNode"]);
        graph.places.insert(node, place);
        Some(())
    }

    fn change_edges(&mut self, key: u64, call: &Call, role: GraphRole) -> Option<()> {
        let graph = self.graphs.get_mut(&key)?;
        let sources = handles(call, &["from"]);
        let is_removal = role == GraphRole::RemoveEdges;
        if is_removal && sources.len() as u64 != handle(call, &["numDependencies"]) {
            return None;
        }
        for (from, to) in sources.into_iter().zip(handles(call, &["to"])) {
            match graph.places_of(&[from, to])[..] {
                [from, to] if is_removal => graph.nodes[to].after.retain(|node| *node != from),
                [from, to] => graph.nodes[to].after.push(from),
                _ if is_removal => return None,
                _ => {}
            }
        }
        Some(())
    }

    fn owner_of(&mut self, node: u64) -> Option<&mut Graph<'t>> {
        let mut graphs = self.graphs.values_mut();
        graphs.find(|graph| graph.places.contains_key(&node))
    }

    fn destroy_node(&mut self, node: u64) {
        self.reported_shapes.remove(&node);
        if let Some(graph) = self.owner_of(node)
            && let Some(place) = graph.places.remove(&node)
        {
            graph.remove(place);
        } else {
            self.graphs.retain(|_, graph| !graph.has_unnamed_nodes());
        }
    }

    fn learn_handles(&mut self, key: u64, call: &Call) {
        if let Some(graph) = self.graphs.get_mut(&key)
            && call.arg(&["numNodes"]) == Value::Uint(graph.nodes.len() as u64)
            && graph.is_chain()
        {
            graph
                .places
                .extend(handles(call, &["nodes"]).into_iter().zip(0..));
        }
    }

    /// Whether a call leaves a node the kernel and grid that it was last reported to have.
    fn keeps_shape(&mut self, node: u64, action: &Action<'t>) -> bool {
        let Action::Kernel(shape) = action else {
            return false;
        };
        self.reported_shapes.insert(node, *shape) == Some(*shape)
    }

    fn set_node(&mut self, process: &'t Process, call: &Call) {
        let node = handle(call, NODE_ARGUMENTS);
        let action = self.action_in(process, call);
        let Some(action) = action.filter(|action| !matches!(action, Action::Child(_))) else {
            self.graphs.retain(|_, graph| !graph.has_children());
            return;
        };
        let keeps_shape = self.keeps_shape(node, &action);
        if let Some(graph) = self.owner_of(node) {
            graph.set_action(node, action);
        } else if !keeps_shape {
            for graph in self.graphs.values_mut() {
                if graph.has_unnamed_nodes() {
                    graph.lose_track_of(&action);
                }
            }
        }
    }
}
