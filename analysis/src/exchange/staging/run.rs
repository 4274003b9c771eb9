//! What is known of a run apart from its rows.

use std::collections::BTreeMap;

use hsatap_format::entry::Agent;
use rustc_hash::FxHashMap;

use super::rows::{AgentRef, Span};

/// A run's place in the stage.
pub type RunId = usize;

/// The kinds of file, the one with the most details first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Database,
    Json,
    #[default]
    Csv,
}

/// The ranks that take part in some collectives.
pub struct Group {
    /// What it is known by in every rank's file.
    pub id: u64,
    pub size: u32,
    /// The place of the run's own rank in it. Without that, its collectives are plain kernels.
    pub own_rank: Option<u32>,
}

/// The rows that each tell whether two files hold the same run.
#[derive(Clone, Copy)]
pub(super) enum Landmark {
    Launch,
    Transfer,
    Call,
    Range,
}

/// What one file holds of one process, or of several whose correlation IDs are counted together.
#[derive(Default)]
pub struct Run {
    /// How remarks name it: by its file's path, or by a pattern for several.
    pub subject: String,
    pub format: Format,
    pub tool: &'static str,
    pub host: String,
    pub pid: Option<u32>,
    pub command: Vec<String>,
    /// `NAME=VALUE` for the variables that give its rank.
    pub environment: Vec<String>,
    /// By node.
    pub agents: BTreeMap<u32, Agent>,
    /// What is known of each GPU that is not among the agents.
    pub gpu_model: Agent,
    pub groups: Vec<Group>,
    /// What is added to its times.
    pub time_base: u64,
    pub is_on_wall_clock: bool,
    /// Whether it was exported from a trace of the virtual GPU.
    pub is_virtual: bool,
    /// What its files had and the trace will lack.
    pub losses: Vec<String>,
    /// Whether its rows are left out, because another run has them.
    pub is_left_out: bool,
    pub(super) row_count: u64,
    pub(super) has_kernel_listing: bool,
    pub(super) pids_by_tid: FxHashMap<u32, u32>,
    /// The earliest row of each [`Landmark`].
    earliest: [Option<Span>; 4],
}

impl Run {
    pub fn new(tool: &'static str, format: Format) -> Self {
        Self {
            tool,
            format,
            ..Self::default()
        }
    }

    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    pub(super) fn note(&mut self, landmark: Landmark, span: Span) {
        let earliest = self.earliest[landmark as usize].get_or_insert(span);
        *earliest = span.min(*earliest);
    }

    pub(super) fn start(&self) -> u64 {
        let earliest = self.earliest.iter().flatten().min();
        earliest.map_or(0, |span| span.start)
    }

    /// Whether this is the same run in another format: some first row is the same to the nanosecond.
    pub fn repeats(&self, other: &Self) -> bool {
        let mut pairs = self.earliest.iter().zip(&other.earliest);
        self.format != other.format && pairs.any(|(own, others)| own.is_some() && own == others)
    }

    /// The node of an agent. It is known only when all files are read, because the list of agents
    /// can be a file of its own.
    pub(super) fn node_of(&self, agent: AgentRef) -> u32 {
        if !agent.counts_by_type {
            return agent.number;
        }
        let all = self.agents.values();
        let mut of_its_type = all.filter(|listed| listed.is_gpu == agent.is_gpu);
        let listed = of_its_type.nth(agent.number as usize);
        listed.map_or(agent.number, |listed| listed.node)
    }

    /// The process of some work whose call is unknown.
    pub(super) fn pid_of(&self, pid: Option<u32>, tid: Option<u32>) -> u32 {
        // If calls name no thread, their process is a made-up one, and the work belongs with them.
        let by_thread = self.pids_by_tid.get(&0);
        let by_thread = by_thread.or_else(|| self.pids_by_tid.get(&tid?));
        by_thread.copied().or(pid).or(self.pid).unwrap_or(0)
    }

    /// Takes the process of its threads for its own, if they have only one.
    pub(super) fn settle_pid(&mut self) {
        let mut pids = self.pids_by_tid.values().copied();
        let first = pids.next();
        if pids.all(|pid| Some(pid) == first) {
            self.pid = first.or(self.pid);
        }
    }
}

/// A rank that is profiled again and again has a file for each time, which each count collectives
/// from 1. This gives the groups of each time IDs of their own, so that only the same ones meet.
pub(super) fn tell_profiles_apart(runs: &mut [Run]) {
    let mut with_groups = Vec::from_iter(runs.iter_mut().filter(|run| !run.groups.is_empty()));
    with_groups.sort_by_key(|run| run.start().saturating_add(run.time_base));
    let mut counts_by_rank: BTreeMap<Vec<String>, u64> = BTreeMap::new();
    for run in with_groups {
        let earlier_count = counts_by_rank.entry(run.environment.clone()).or_default();
        for group in &mut run.groups {
            // Listings show the first digits of an ID.
            group.id ^= earlier_count.reverse_bits();
        }
        *earlier_count += 1;
    }
}

/// The PCI address of an agent as a trace has it, from the two parts that rocprofv3 gives.
pub fn pci_address(domain: u32, location: u32) -> u64 {
    (u64::from(domain) << u32::BITS) | u64::from(location)
}
