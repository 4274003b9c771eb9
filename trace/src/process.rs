//! One process of a trace: everything about it but its events, which are read when they are walked.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use hsatap_format::entry::{self, Agent, Clock, Entry};
use hsatap_format::ops::Domain;
use hsatap_format::options::{Options, RANK_VARIABLES};
use hsatap_format::state::Counter;

use crate::api::Api;
use crate::clock::Timeline;
use crate::code::{Code, Interner};
use crate::error::Result;
use crate::store::Stored;

/// One process.
#[derive(Default)]
pub struct Process {
    /// Its place in the trace.
    pub index: usize,
    /// Its host, PID, command line and so on.
    pub about: entry::Process,
    /// The functions that its records refer to.
    pub api: Rc<Api>,
    /// Its code objects and kernels.
    pub code: Code,
    /// The runtimes that were traced.
    pub runtimes: Vec<entry::Runtime>,
    /// The HSA tables that were offered.
    pub tables: Vec<entry::Table>,
    /// Its agents. Each `hsa_init` brings them again.
    pub agents: Vec<Agent>,
    /// Its queues by ID, each with its place among the agents.
    pub queues: BTreeMap<u32, (entry::Queue, Option<usize>)>,
    /// The files that were mapped.
    pub libraries: Vec<entry::Library>,
    /// What the tracer could not trace.
    pub notices: Vec<String>,
    /// GPU memory faults.
    pub faults: Vec<entry::Fault>,
    /// When recording was paused and resumed.
    pub windows: Vec<entry::Window>,
    /// What stood in for the driver, if anything did.
    pub virtual_driver: Option<String>,
    /// What is added to its host's clock to get the trace's.
    pub shift: i64,
    /// What is added to its call IDs to make them unique in the trace.
    pub(crate) id_base: u64,
    /// What it was asked to record.
    pub options: Options,
    pub(crate) pairs: Vec<Clock>,
    pub(crate) timeline: Timeline,
    pub(crate) stored: Stored,
}

impl Process {
    pub(crate) fn read(path: &Path, names: &mut Interner) -> Result<Self> {
        let mut process = Self::default();
        let stored = Stored::read(path, &mut |entry| {
            if let Some(entry) = process.code.add(entry, names) {
                process.add(entry);
            }
        })?;
        process.code.find_files();
        let options = Options::read(|name| process.variable(name).map(String::from)).0;
        Ok(Self {
            stored,
            options,
            ..process
        })
    }

    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Process(about) => self.about = about,
            Entry::Clock(pair) => self.pairs.push(pair),
            Entry::Runtime(runtime) if !self.runtimes.contains(&runtime) => {
                self.runtimes.push(runtime)
            }
            Entry::Table(table) if !self.tables.contains(&table) => self.tables.push(table),
            Entry::Agent(agent) => self.agents.push(agent),
            Entry::VirtualDriver(driver) => self.virtual_driver = Some(driver.description),
            Entry::Queue(queue) => {
                let agent = self
                    .agents
                    .iter()
                    .rposition(|agent| agent.handle == queue.agent);
                self.queues.insert(queue.id, (queue, agent));
            }
            Entry::Library(library) => self.libraries.push(library),
            Entry::Notice(notice) if !self.notices.contains(&notice.text) => {
                self.notices.push(notice.text)
            }
            Entry::Fault(fault) => self.faults.push(fault),
            Entry::Window(window) => self.windows.push(window),
            _ => {}
        }
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.stored.path
    }

    /// Whether it is still running.
    pub fn is_alive(&self) -> bool {
        self.stored.alive
    }

    /// Whether it was running, had ended, or could not be told, when the trace was opened.
    pub fn liveness(&self) -> crate::store::Liveness {
        self.stored.liveness
    }

    /// Whether it comes from another tool's files, which have no arguments.
    pub fn is_imported(&self) -> bool {
        !self.about.imported_from.is_empty()
    }

    /// Whether it came to a normal exit.
    pub fn has_exited(&self) -> bool {
        self.counter(Counter::Exited) != 0
    }

    /// One of its counters.
    pub fn counter(&self, counter: Counter) -> u64 {
        self.stored.counter(counter)
    }

    /// How many chunks of records it has: the measure of progress.
    pub fn chunk_count(&self) -> u64 {
        self.stored.chunks.len() as u64
    }

    /// How many chunks of records are missing between those that it has.
    pub fn missing_chunks(&self) -> u64 {
        self.stored.missing_chunks()
    }

    /// A time of its host's clock, on the trace's.
    pub fn aligned(&self, time: u64) -> u64 {
        time.saturating_add_signed(self.shift)
    }

    /// A variable of its environment.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.about
            .environment
            .iter()
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// Its rank under a launcher.
    pub fn rank(&self) -> Option<u32> {
        RANK_VARIABLES
            .iter()
            .find_map(|name| self.variable(name)?.parse().ok())
    }

    /// Whether every call that allocates or frees is on record.
    pub fn has_every_allocation(&self) -> bool {
        let Options {
            apis, functions, ..
        } = &self.options;
        let lost = [Counter::DroppedLen, Counter::LostRecords]
            .iter()
            .any(|counter| self.counter(*counter) > 0);
        let selected =
            apis.contains(&Domain::Hsa) && apis.contains(&Domain::Hip) && functions.is_empty();
        selected
            && !lost
            && !self.is_imported()
            && self.windows.is_empty()
            && self.stored.damage.is_empty()
    }

    /// The last part of its program's path.
    pub fn program(&self) -> &str {
        self.about
            .command
            .first()
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or("?")
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        let rank = self
            .rank()
            .map(|rank| format!(", rank {rank}"))
            .unwrap_or_default();
        format!("{} (pid {}{rank})", self.program(), self.about.pid)
    }

    /// The agent with this handle.
    pub fn agent(&self, handle: u64) -> Option<&Agent> {
        self.agents.iter().rfind(|agent| agent.handle == handle)
    }

    /// The GPU with this index.
    pub fn gpu(&self, index: u32) -> Option<&Agent> {
        self.agents
            .iter()
            .find(|agent| agent.is_gpu && agent.index == index)
    }

    /// Whether recording was paused or resumed within this time.
    pub(crate) fn window_changes(&self, from: u64, to: u64) -> bool {
        self.windows
            .iter()
            .any(|window| (from..=to).contains(&self.aligned(window.time)))
    }
}
