//! The calls of HIP that say more of their kernels than the packets do.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::config::mask;
use crate::emit::work::{self, Origin};

/// How many threads are launching a graph. A child of `fork` may inherit too high a count, which only
/// costs time.
static OPEN_GRAPHS: AtomicU32 = AtomicU32::new(0);
static GRAPH_CHANGES: AtomicU64 = AtomicU64::new(0);

/// A number that grows whenever what was known of any graph's nodes can no longer be relied on. Nodes
/// are not counted during a pause.
fn epoch() -> u64 {
    GRAPH_CHANGES.load(Acquire) + mask::changes()
}

/// One kernel of an executable graph, among those whose arguments are recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Node {
    executable: u64,
    /// How many such kernels the launch has submitted before it.
    place: u32,
    pub epoch: u64,
}

#[derive(Clone, Copy)]
pub enum Launching {
    Unknown,
    /// One kernel, with HIP's list `extra`.
    Kernel {
        extra: u64,
    },
    /// A graph, whose next kernel is this.
    Graph(Node),
}

thread_local! {
    static LAUNCHING: Cell<Launching> = const { Cell::new(Launching::Unknown) };
}

/// It lives as long as the call.
pub struct LaunchCall {
    is_of_graph: bool,
}

impl LaunchCall {
    /// A call that has no list `extra` says nothing of use.
    #[inline]
    pub fn of_kernel(extra: u64) -> Option<Self> {
        (extra != 0).then(|| Self::begin(Launching::Kernel { extra }))
    }

    #[inline]
    pub fn of_graph(executable: u64) -> Self {
        OPEN_GRAPHS.fetch_add(1, Relaxed);
        Self::begin(Launching::Graph(Node {
            executable,
            place: 0,
            epoch: epoch(),
        }))
    }

    #[inline]
    fn begin(launching: Launching) -> Self {
        LAUNCHING.set(launching);
        work::begin_launch_call();
        Self {
            is_of_graph: matches!(launching, Launching::Graph(_)),
        }
    }
}

impl Drop for LaunchCall {
    #[inline]
    fn drop(&mut self) {
        work::end_launch_call();
        if self.is_of_graph {
            OPEN_GRAPHS.fetch_sub(1, Relaxed);
        }
    }
}

/// A reader tells a graph's nodes by the order of their dispatches, which may be on several queues.
/// So while this holds, no doorbell leaves its packets for another thread to record later.
pub(super) fn is_any_graph_open() -> bool {
    OPEN_GRAPHS.load(Relaxed) != 0
}

/// A graph has been made or changed, so its nodes may have other arguments.
pub fn forget_nodes() {
    GRAPH_CHANGES.fetch_add(1, AcqRel);
}

/// What the calling thread knows of the kernel in a packet. It is asked once for each of the program's
/// kernels whose arguments are recorded.
pub(super) fn next_kernel(origin: &Origin) -> Launching {
    if !origin.is_in_open_launch_call() {
        // This may be a node of another thread's graph, whose count of places would then be wrong.
        if origin.launch_call != 0 && is_any_graph_open() {
            forget_nodes();
        }
        return Launching::Unknown;
    }
    match LAUNCHING.get() {
        Launching::Graph(node) if node.epoch != epoch() => Launching::Unknown,
        Launching::Graph(node) => {
            let place = node.place.wrapping_add(1);
            LAUNCHING.set(Launching::Graph(Node { place, ..node }));
            Launching::Graph(node)
        }
        other => other,
    }
}
