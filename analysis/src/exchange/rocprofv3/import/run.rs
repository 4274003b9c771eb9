//! What is kept of rocprofv3's rows, whichever format they came in.

use std::collections::BTreeMap;
use std::rc::Rc;

use hsatap_format::entry::Agent;
use hsatap_format::record::Dispatch;
use rustc_hash::FxHashSet;

/// When something started and ended, in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

/// The APIs that can be imported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Hip,
    Hsa,
    /// Its rows are ROCTx's ranges and marks, and not the calls that made them.
    Marker,
}

/// A call, a range or a mark: something that a thread did.
pub struct Region {
    pub api: Api,
    pub name: Rc<str>,
    pub pid: u32,
    pub tid: u32,
    /// The number that a call shares with the work that it submitted.
    pub correlation: u64,
    pub span: Span,
}

/// All that rocprofv3 says about a kernel itself.
#[derive(PartialEq, Eq, Hash)]
pub struct Kernel {
    pub name: Rc<str>,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
}

/// How a row names a CPU or a GPU.
#[derive(Clone, Copy)]
pub struct AgentRef {
    pub is_gpu: bool,
    pub number: u32,
    /// Whether the number counts only the agents of its type, as in `GPU 0`. Otherwise it is a node.
    pub counts_by_type: bool,
}

/// What is particular to a launch or to a copy.
pub enum WorkKind {
    Launch {
        kernel: Kernel,
        gpu: AgentRef,
        queue: u64,
        /// Only its sizes are filled in.
        dispatch: Dispatch,
    },
    Copy {
        source: AgentRef,
        destination: AgentRef,
        bytes: Option<u64>,
    },
}

/// Something that a GPU did.
pub struct Work {
    pub kind: WorkKind,
    pub tid: Option<u32>,
    pub correlation: u64,
    pub stream: Option<u64>,
    pub span: Span,
}

/// The rows of one process, or of several that rocprofv3 wrote to the same files.
#[derive(Default)]
pub struct Run {
    pub host: String,
    pub pid: Option<u32>,
    pub command: Vec<String>,
    /// By node.
    pub agents: BTreeMap<u32, Agent>,
    pub regions: Vec<Region>,
    pub work: Vec<Work>,
}

impl Run {
    /// Gives its node's number to each agent that was counted among those of its type. This waits
    /// until all files are read, because the list of agents is a file of its own.
    pub fn resolve_agents(&mut self) {
        for work in &mut self.work {
            match &mut work.kind {
                WorkKind::Launch { gpu, .. } => gpu.resolve(&self.agents),
                WorkKind::Copy {
                    source,
                    destination,
                    ..
                } => {
                    source.resolve(&self.agents);
                    destination.resolve(&self.agents);
                }
            }
        }
    }

    /// Whether another run has this one's first work or first region, to the nanosecond.
    pub fn repeats(&self, other: &Self) -> bool {
        let first_work = self.work.first().map(|work| work.span);
        let first_region = self.regions.first().map(|region| region.span);
        other.work.iter().any(|work| Some(work.span) == first_work)
            || other
                .regions
                .iter()
                .any(|region| Some(region.span) == first_region)
    }
}

impl AgentRef {
    fn resolve(&mut self, agents: &BTreeMap<u32, Agent>) {
        if !self.counts_by_type {
            return;
        }
        let mut of_its_type = agents.values().filter(|agent| agent.is_gpu == self.is_gpu);
        if let Some(agent) = of_its_type.nth(self.number as usize) {
            self.number = agent.node;
        }
        self.counts_by_type = false;
    }
}

/// The PCI address of an agent as a trace has it, from the two parts that rocprofv3 gives.
pub fn pci_address(domain: u32, location: u32) -> u64 {
    (u64::from(domain) << u32::BITS) | u64::from(location)
}

/// Keeps one copy of each name, since most rows repeat one.
#[derive(Default)]
pub struct Names(FxHashSet<Rc<str>>);

impl Names {
    pub fn get(&mut self, name: &str) -> Rc<str> {
        if let Some(known) = self.0.get(name) {
            return known.clone();
        }
        let new: Rc<str> = name.into();
        self.0.insert(new.clone());
        new
    }
}
