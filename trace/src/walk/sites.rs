//! Works out where in the program each kernel and copy was asked for.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::graphs::{Graphs, Maker, Progress, Shape, Tie};
use crate::api::GraphRole;
use crate::call::Call;
use crate::launch::{Launch, Origin};
use crate::process::Process;
use crate::site::{Replay, Site};
use crate::transfer::{Blit, Transfer};

/// How many of a thread's stacks, and of its graph launches, are remembered. Another thread can
/// publish a packet after the call that made it has returned.
const HISTORY_LIMIT: usize = 128;

/// One call of `hipGraphLaunch`.
struct GraphLaunch<'t> {
    call: u64,
    graph: u32,
    progress: Option<Progress<'t>>,
}

/// Each list has the latest last.
#[derive(Default)]
struct ThreadSites<'t> {
    /// The IDs of calls, each with its stack.
    stacks: VecDeque<(u64, Arc<[u64]>)>,
    graph_launches: VecDeque<GraphLaunch<'t>>,
    /// The latest call that dispatched one of the program's kernels.
    dispatching_call: Option<u64>,
}

fn remember<T>(history: &mut VecDeque<T>, item: T) {
    if history.len() == HISTORY_LIMIT {
        history.pop_front();
    }
    history.push_back(item);
}

impl<'t> ThreadSites<'t> {
    #[inline]
    fn stack_of(&self, call: u64) -> Option<Arc<[u64]>> {
        let (id, stack) = self.stacks.iter().rfind(|(id, _)| *id <= call)?;
        (*id == call).then(|| stack.clone())
    }

    /// The site of some work. If a graph replayed it, `tie` finds its node, and the work gets the
    /// range that the node was captured in.
    #[inline]
    fn site_of(
        &mut self,
        origin: &mut Origin,
        tie: impl for<'p> FnOnce(&'p mut Progress<'t>) -> Option<&'p Tie>,
    ) -> Site {
        let Some(call) = origin.call else {
            return Site::default();
        };
        let stack = self.stack_of(call);
        let mut launches = self.graph_launches.iter_mut();
        let latest = launches.rfind(|launch| launch.call <= call);
        let Some(launch) = latest.filter(|launch| launch.call == call) else {
            return Site {
                stack,
                ..Site::default()
            };
        };

        let tie = launch.progress.as_mut().and_then(tie);
        let replay = Replay {
            graph: Some(launch.graph),
            node: tie.and_then(|tie| tie.number),
            captured_by: tie.and_then(|tie| tie.number.and(Some(tie.maker.call))),
            range: origin.range.clone(),
        };
        let maker = tie.map(|tie| &tie.maker);
        if let Some(range) = maker.and_then(|maker| maker.range.clone()) {
            origin.range = Some(range);
        }
        Site {
            stack: maker.and_then(|maker| maker.stack.clone()).or(stack),
            replay: Some(replay),
            ..Site::default()
        }
    }
}

pub(super) struct Sites<'t> {
    threads: Vec<ThreadSites<'t>>,
    pub graphs: Graphs<'t>,
}

impl<'t> Sites<'t> {
    pub fn new(process: &'t Process, thread_count: usize) -> Self {
        Self {
            threads: (0..thread_count).map(|_| ThreadSites::default()).collect(),
            graphs: Graphs::new(process),
        }
    }

    pub fn add_stack(&mut self, thread: usize, call: u64, stack: Arc<[u64]>) {
        remember(&mut self.threads[thread].stacks, (call, stack));
    }

    pub fn stack_of(&self, thread: usize, call: u64) -> Option<Arc<[u64]>> {
        self.threads[thread].stack_of(call)
    }

    /// A thread has entered `hipGraphLaunch`.
    pub fn begin_replay(&mut self, thread: usize, call: u64, executable: u64, time: u64) {
        let (graph, progress) = self.graphs.launch(executable, time);
        let launch = GraphLaunch {
            call,
            graph,
            progress,
        };
        remember(&mut self.threads[thread].graph_launches, launch);
    }

    /// The walk has begun in the middle of that, so it cannot tell the nodes.
    pub fn resume_replay(&mut self, thread: usize, call: u64, executable: u64, time: u64) {
        self.begin_replay(thread, call, executable, time);
        if let Some(launch) = self.threads[thread].graph_launches.back_mut() {
            launch.progress = None;
        }
    }

    /// Whether a call is the latest of its thread to have dispatched one of the program's kernels.
    pub fn has_dispatched(&self, thread: usize, call: &Call) -> bool {
        self.threads[thread].dispatching_call == Some(call.id)
    }

    /// Follows an outermost call that has returned, and that [`Graphs::cares_for`].
    pub fn follow(&mut self, thread: usize, role: GraphRole, call: &Call, range: Option<Rc<str>>) {
        let state = &self.threads[thread];
        // Some versions of HIP run some kinds of launch at once, even on a stream that is captured.
        if role == GraphRole::Kernel && self.has_dispatched(thread, call) {
            return;
        }
        let maker = Maker {
            call: call.id,
            stack: state.stack_of(call.id),
            range,
        };
        self.graphs.follow(role, call, maker);
    }

    #[inline]
    pub fn of_launch(
        &mut self,
        thread: usize,
        launch: &mut Launch<'t>,
        blit: Option<&Blit>,
    ) -> Site {
        let state = &mut self.threads[thread];
        if launch.is_runtime_s_own() {
            return state.site_of(&mut launch.origin, |progress| {
                let blit = blit?;
                progress.transfer(blit.is_fill(), blit.destination())
            });
        }
        state.dispatching_call = launch.origin.call;
        if state.graph_launches.is_empty() {
            return state.site_of(&mut launch.origin, |_| None);
        }
        let shape = Shape {
            symbol: launch.symbol(),
            workgroups: Some(launch.workgroups()),
        };
        state.site_of(&mut launch.origin, |progress| progress.kernel(shape))
    }

    pub fn of_transfer(&mut self, thread: usize, transfer: &mut Transfer) -> Site {
        let is_fill = transfer.direction == Some("fill");
        // A copy to the host may go through a buffer of HIP's, or through another mapping.
        let is_to_device = transfer.gpus[1].is_some();
        let destination = transfer.destination.filter(|_| is_to_device);
        let state = &mut self.threads[thread];
        state.site_of(&mut transfer.origin, |progress| {
            progress.transfer(is_fill, destination)
        })
    }
}
