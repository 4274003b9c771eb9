//! Follows streams while they are captured into graphs.

use rustc_hash::FxHashMap;

use super::arguments;
use crate::call::Call;

/// `hipStreamPerThread`.
const PER_THREAD_HANDLE: u64 = 2;

/// A stream. Only the one that each thread has to itself needs the thread's ID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamName {
    handle: u64,
    tid: u32,
}

impl StreamName {
    pub fn of(call: &Call) -> Option<Self> {
        let handle = arguments::stream(call)?;
        let is_default_per_thread = handle == 0 && call.function.name.ends_with("_spt");
        Some(if is_default_per_thread || handle == PER_THREAD_HANDLE {
            Self {
                handle: PER_THREAD_HANDLE,
                tid: call.tid,
            }
        } else {
            Self { handle, tid: 0 }
        })
    }
}

/// A point in a graph that is being captured.
#[derive(Clone)]
pub struct Frontier {
    /// The key of the graph.
    pub graph: u64,
    /// The places of the nodes that the next one will wait for.
    pub nodes: Vec<usize>,
}

#[derive(Default)]
pub struct Captures {
    streams: FxHashMap<StreamName, Frontier>,
    /// Where each event was last recorded, if that was in a capture.
    events: FxHashMap<u64, Frontier>,
}

impl Captures {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub fn begin(&mut self, stream: StreamName, frontier: Frontier) {
        self.streams.insert(stream, frontier);
    }

    /// Ends a capture, also for the streams that joined it, and returns the key of its graph.
    pub fn end(&mut self, stream: StreamName) -> Option<u64> {
        let graph = self.streams.get(&stream)?.graph;
        self.streams.retain(|_, other| other.graph != graph);
        self.events.retain(|_, other| other.graph != graph);
        Some(graph)
    }

    pub fn frontier(&mut self, stream: StreamName) -> Option<&mut Frontier> {
        self.streams.get_mut(&stream)
    }

    pub fn record_event(&mut self, event: u64, stream: StreamName) {
        match self.streams.get(&stream) {
            Some(frontier) => self.events.insert(event, frontier.clone()),
            None => self.events.remove(&event),
        };
    }

    /// A stream that waits for a captured event joins the capture.
    pub fn wait_for_event(&mut self, event: u64, stream: StreamName) {
        let Some(recorded) = self.events.get(&event) else {
            return;
        };
        let frontier = self.streams.entry(stream).or_insert(Frontier {
            graph: recorded.graph,
            nodes: Vec::new(),
        });
        if frontier.graph == recorded.graph {
            frontier.nodes.extend(&recorded.nodes);
            frontier.nodes.sort_unstable();
            frontier.nodes.dedup();
        }
    }

    /// A graph that is being captured gets another key.
    pub fn rename(&mut self, old: u64, new: u64) {
        for frontier in self.streams.values_mut().chain(self.events.values_mut()) {
            if frontier.graph == old {
                frontier.graph = new;
            }
        }
    }
}
