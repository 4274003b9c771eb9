//! Ties the kernels and copies that a graph replays to the calls that captured or added them.
//!
//! The tracer asks HIP nothing. The graphs are rebuilt here from the calls on record.
//!
//! | Module | Its job |
//! |---|---|
//! | `drafts`, `captures` | Follow the calls that build graphs, and the streams that are captured |
//! | `arguments` | Reads what one of those calls asks for |
//! | `plan` | Tells which node each replayed kernel came from |
//! | `order` | Works out which nodes must run before which |
//! | `graph` | Nodes and edges |

mod arguments;
mod captures;
mod drafts;
mod graph;
mod order;
mod plan;

use std::cell::OnceCell;
use std::rc::Rc;

use hsatap_format::checkpoint::KeptGraph;
use hsatap_format::ops::ApiId;
use rustc_hash::FxHashMap;

use self::arguments::handle;
use self::drafts::Drafts;
use self::graph::Graph;
pub(super) use self::graph::{Maker, Shape};
use self::plan::Plan;
pub(super) use self::plan::{Progress, Tie};
use crate::api::{GraphRole, graph_role_of};
use crate::call::Call;
use crate::process::Process;

/// The one release whose tracer did not say which graphs changed during a pause.
const TRACER_BLIND_IN_PAUSES: &str = "0.1.0";
const EXECUTABLE_ARGUMENTS: &[&str] = &["pGraphExec", "hGraphExec", "graphExec"];

/// An executable graph.
struct Executable<'t> {
    /// Its number in the process, from 1.
    number: u32,
    /// It is `None` if what the graph holds is not known.
    graph: Option<Graph<'t>>,
    /// It is made at the first launch after each change.
    plan: OnceCell<Option<Rc<Plan<'t>>>>,
}

pub(super) struct Graphs<'t> {
    process: &'t Process,
    /// Whether every function that builds graphs was selected for recording.
    is_on_record: bool,
    drafts: Drafts<'t>,
    /// By handle.
    executables: FxHashMap<u64, Executable<'t>>,
    pub executable_count: u32,
    /// How many of the process's pauses and resumptions have been passed.
    passed_windows: usize,
}

impl<'t> Graphs<'t> {
    pub fn new(process: &'t Process) -> Self {
        let options = &process.options;
        let is_left_out = |id: &ApiId| !options.selects(*id) && graph_role_of(id.name()).is_some();
        Self {
            process,
            is_on_record: !process.is_imported() && !ApiId::ALL.iter().any(is_left_out),
            drafts: Drafts::default(),
            executables: FxHashMap::default(),
            executable_count: 0,
            passed_windows: 0,
        }
    }

    /// One that knows no graph yet.
    pub fn blank(&self) -> Self {
        Self {
            drafts: Drafts::default(),
            executables: FxHashMap::default(),
            executable_count: 0,
            passed_windows: 0,
            ..*self
        }
    }

    /// Takes over a graph that `builder` has followed the calls of, as it was at some time.
    pub fn adopt(&mut self, kept: &KeptGraph, mut builder: Self, time: u64) {
        self.pass_windows_until(time);
        builder.pass_windows_until(time);
        if kept.number == 0 {
            let built = builder.drafts.graphs.remove_entry(&kept.handle);
            self.drafts.graphs.extend(built);
            return;
        }
        let built = builder.executables.remove(&kept.handle);
        let executable = Executable {
            number: kept.number,
            graph: built.and_then(|built| built.graph),
            plan: OnceCell::new(),
        };
        self.executables.insert(kept.handle, executable);
    }

    /// Whether a call in this role can change a graph now.
    #[inline]
    pub fn cares_for(&self, role: GraphRole) -> bool {
        self.is_on_record && !(role.needs_capture() && self.drafts.captures.is_empty())
    }

    /// Follows an outermost call that has returned.
    pub fn follow(&mut self, role: GraphRole, call: &Call, maker: Maker) {
        self.pass_windows_until(call.end.unwrap_or(call.start));
        let has_succeeded = call.status() == Some(0);
        let executable = || handle(call, EXECUTABLE_ARGUMENTS);
        match role {
            GraphRole::EndCapture => self.drafts.end_capture(call),
            GraphRole::Update => self.update(executable(), call, has_succeeded),
            _ if !has_succeeded => {}
            GraphRole::Instantiate => {
                let graph = self.drafts.graphs.get(&handle(call, &["graph"])).cloned();
                self.executables.remove(&executable());
                self.executable(executable()).graph = graph;
            }
            GraphRole::DestroyExecutable => self.forget(executable()),
            GraphRole::SetExecutableNode => {
                let action = self.drafts.action_in(self.process, call);
                self.change(executable(), |mut graph| {
                    graph.set_action(handle(call, &["node", "hNode"]), action?)?;
                    Some(graph)
                });
            }
            GraphRole::EnableNode => self.change(executable(), |mut graph| {
                let place = *graph.places.get(&handle(call, &["hNode"]))?;
                graph.nodes[place].is_enabled = handle(call, &["isEnabled"]) != 0;
                Some(graph)
            }),
            _ => self.drafts.follow(self.process, role, call, maker),
        }
    }

    fn update(&mut self, executable: u64, call: &Call, has_succeeded: bool) {
        let new = self.drafts.graphs.get(&handle(call, &["hGraph"]));
        let Some(known) = self.executables.get_mut(&executable) else {
            return;
        };
        known.plan.take();
        known.graph = known.graph.take().zip(new).and_then(|(old, new)| {
            if has_succeeded {
                return old.updated_from(new);
            }
            // HIP compares the numbers of nodes first. After that it can fail half way through.
            (old.nodes.len() != new.nodes.len()).then_some(old)
        });
    }

    fn change(&mut self, executable: u64, change: impl FnOnce(Graph<'t>) -> Option<Graph<'t>>) {
        if let Some(known) = self.executables.get_mut(&executable) {
            known.plan.take();
            known.graph = known.graph.take().and_then(change);
        }
    }

    fn executable(&mut self, handle: u64) -> &mut Executable<'t> {
        self.executables.entry(handle).or_insert_with(|| {
            self.executable_count = self.executable_count.saturating_add(1);
            Executable {
                number: self.executable_count,
                graph: None,
                plan: OnceCell::new(),
            }
        })
    }

    /// An executable graph is about to be launched. Returns its number, and a way to tie its work.
    pub fn launch(&mut self, handle: u64, time: u64) -> (u32, Option<Progress<'t>>) {
        self.pass_windows_until(time);
        let known = self.executable(handle);
        let make_plan = || Plan::new(known.graph.as_ref()?).map(Rc::new);
        let plan = known.plan.get_or_init(make_plan).clone();
        (known.number, plan.map(Progress::new))
    }

    /// An executable graph is gone, or has changed unseen.
    pub fn forget(&mut self, executable: u64) {
        self.executables.remove(&executable);
    }

    /// Calls are missing, which may have changed any graph.
    pub fn forget_all(&mut self) {
        self.drafts = Drafts::default();
        self.executables.clear();
    }

    fn pass_windows_until(&mut self, time: u64) {
        while let Some(window) = self.process.windows.get(self.passed_windows)
            && self.process.aligned(window.time) <= time
        {
            self.passed_windows += 1;
            self.drafts = Drafts::default();
            if self.process.about.tracer == TRACER_BLIND_IN_PAUSES {
                self.executables.clear();
            }
        }
    }
}
