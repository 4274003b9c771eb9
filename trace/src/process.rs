//! One process of a trace: everything about it but its events, which are read when they are walked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hsatap_format::entry::{self, Agent, Clock, Entry};
use hsatap_format::note::{Communicator, DeviceRing, Note, PythonFrame, Snapshot};
use hsatap_format::ops::Domain;
use hsatap_format::options::{Options, RANK_VARIABLES};
use hsatap_format::state::{COUNTERS, Counter};
use rustc_hash::FxHashMap;

use crate::api::Api;
use crate::clock::{Piece, Timeline};
use crate::clusters::Clusters;
use crate::code::{Code, Interner, Symbol};
use crate::device::Device;
use crate::error::Result;
use crate::store::{Liveness, Reading, Stored};
use crate::streams::Streams;

/// How the notice begins that the tracer leaves when it fails.
const RECORDING_STOPPED: &str = "recording stopped";

/// Whether one of [`Process::notices`] says that the tracer failed and stopped.
pub fn says_recording_stopped(notice: &str) -> bool {
    notice.starts_with(RECORDING_STOPPED)
}

/// One process.
#[derive(Default)]
pub struct Process {
    /// Its place in the trace.
    pub index: usize,
    /// Its host, PID, command line and so on.
    pub about: entry::Process,
    /// The functions that its records refer to.
    pub api: Arc<Api>,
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
    pub(crate) clock_pairs: Vec<Clock>,
    pub(crate) counters: [u64; COUNTERS],
    pub(crate) clusters: Clusters,
    pub(crate) streams: Streams,
    /// By ID.
    pub(crate) stacks: FxHashMap<u64, Arc<[u64]>>,
    pub(crate) python_frames: FxHashMap<u64, PythonFrame>,
    pub(crate) texts: FxHashMap<u32, String>,
    /// By number.
    pub(crate) communicators: BTreeMap<u32, Communicator>,
    /// By the GPU's index in the process.
    pub(crate) devices: BTreeMap<u32, Device>,
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) device_rings: Vec<DeviceRing>,
    pub(crate) timeline: Timeline,
    pub(crate) stored: Stored,
}

impl Process {
    /// With `last`, its events begin at a checkpoint before that last stretch, if it has one.
    pub(crate) fn read(path: &Path, last: Option<Duration>, names: &mut Interner) -> Result<Self> {
        let mut process = Self::default();
        let reading = Reading {
            last,
            skims: last.is_some(),
            ..Reading::default()
        };
        process.stored = Stored::read_part(path, &reading, &mut |entry| process.add(entry, names))?;
        if let Some(last) = last
            && let Some(timeline) = Timeline::new(&process.clock_pairs, 0)
        {
            process.timeline = timeline;
            let from = process.end().saturating_sub(last.as_nanos() as u64);
            process.stored.begin_before(process.timeline.ticks_at(from));
        }
        if let Some(cut) = &process.stored.cut {
            process.clock_pairs.extend(cut.clock_pairs());
        }
        for (counter, value) in process.counters.iter_mut().zip(process.stored.counters()) {
            *counter = value;
        }
        process.finish();
        Ok(process)
    }

    /// Takes in the next entry of its files.
    pub(crate) fn add(&mut self, entry: Entry, names: &mut Interner) {
        match entry {
            Entry::Process(about) => self.about = about,
            Entry::Clock(pair) => self.clock_pairs.push(pair),
            Entry::Runtime(runtime) => push_if_new(&mut self.runtimes, runtime),
            Entry::Table(table) => push_if_new(&mut self.tables, table),
            Entry::Agent(agent) => self.agents.push(agent),
            Entry::VirtualDriver(driver) => self.virtual_driver = Some(driver.description),
            Entry::Queue(queue) => self.add_queue(queue),
            Entry::Library(library) => self.libraries.push(library),
            Entry::Notice(notice) => push_if_new(&mut self.notices, notice.text),
            Entry::Fault(fault) => self.faults.push(fault),
            Entry::Window(window) => self.windows.push(window),
            other => match Note::in_entry(&other) {
                Some(note) => self.add_note(note),
                None => self.code.add(other, names),
            },
        }
    }

    fn add_note(&mut self, note: Note) {
        match note {
            Note::Stack(stack) => {
                self.stacks.insert(stack.id, stack.frames.into());
            }
            Note::PythonFrame(frame) => {
                self.python_frames.insert(frame.id, frame);
            }
            Note::Communicator(communicator) if communicator.rank < communicator.size => {
                self.communicators.insert(communicator.number, communicator);
            }
            Note::Text(note) => {
                self.texts.insert(note.id, note.text);
            }
            Note::DeviceRing(ring) => push_if_new(&mut self.device_rings, ring),
            Note::Snapshot(snapshot) => self.snapshot = Some(snapshot),
            _ => {}
        }
    }

    fn add_queue(&mut self, queue: entry::Queue) {
        // A handle can be used again after `hsa_shut_down`, so the latest agent with it is meant.
        let mut agents = self.agents.iter();
        let agent = agents.rposition(|agent| agent.handle == queue.agent);
        self.queues.insert(queue.id, (queue, agent));
    }

    /// Works out what depends on all of its entries.
    pub(crate) fn finish(&mut self) {
        self.code.find_files();
        if self.snapshot.is_some() && !self.is_snapshot() {
            self.stored.liveness = Liveness::Unknown;
        }
        // The tracer has already complained of any bad setting, and used its default.
        let (options, _complaints) = Options::read(|name| self.variable(name).map(String::from));
        self.options = options;
        self.options.stacks |= self.is_imported() && !self.stacks.is_empty();
    }

    /// Whether it has the entries without which no record can be read: its schema and its clock.
    pub(crate) fn is_described(&self) -> bool {
        self.about.schema != 0 && self.clock_pairs.len() >= 2
    }

    /// One more than the highest number among its threads that have records.
    pub(crate) fn thread_count(&self) -> u64 {
        let chunks = self.stored.chunks.values();
        let highest = chunks.map(|chunk| chunk.start.thread).max();
        let with_records = highest.map_or(0, |number| u64::from(number) + 1);
        match self.stored.cut {
            Some(_) => with_records.max(self.counter(Counter::Threads)),
            None => with_records,
        }
    }

    /// Its RCCL communicators, in the order in which it made them.
    pub fn communicators(&self) -> impl ExactSizeIterator<Item = &Communicator> {
        self.communicators.values()
    }

    /// The one with this number.
    pub fn communicator(&self, number: u32) -> Option<&Communicator> {
        self.communicators.get(&number)
    }

    /// Whether the tracer had a queue's ring put in host memory, where the program asked for device memory.
    pub fn has_moved_ring(&self) -> bool {
        self.device_rings.iter().any(|ring| ring.is_moved)
    }

    /// Whether a traced queue had its ring in device memory.
    pub fn has_device_ring(&self) -> bool {
        self.device_rings.iter().any(|ring| !ring.is_moved)
    }

    /// Whether something was found wrong with its files when the trace was opened.
    pub fn is_damaged(&self) -> bool {
        !self.stored.damage.is_empty()
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.stored.path
    }

    /// Whether it is known to be still running.
    pub fn is_alive(&self) -> bool {
        self.liveness() == Liveness::Alive
    }

    /// Whether it was running, had ended, or could not be told, when the trace was opened.
    pub fn liveness(&self) -> Liveness {
        self.stored.liveness
    }

    /// Whether it comes from another tool's files, which have no arguments.
    pub fn is_imported(&self) -> bool {
        !self.about.imported_from.is_empty()
    }

    /// The name that an imported record means by an ID.
    pub fn text(&self, id: u32) -> Option<&str> {
        self.texts.get(&id).map(String::as_str)
    }

    /// Whether it came to a normal exit.
    pub fn has_exited(&self) -> bool {
        self.counter(Counter::Exited) != 0
    }

    /// Whether this is a copy that was taken while it ran.
    pub fn is_snapshot(&self) -> bool {
        self.snapshot
            .as_ref()
            .is_some_and(|taken| taken.was_running)
    }

    /// One of its counters.
    pub fn counter(&self, counter: Counter) -> u64 {
        self.counters[counter as usize]
    }

    /// How many chunks of records it has: the measure of progress.
    pub fn chunk_count(&self) -> u64 {
        self.stored.chunks.len() as u64
    }

    /// The time of its last record, or of the last reading of its clock if that is later.
    pub fn end(&self) -> u64 {
        let readings = self.clock_pairs.iter().map(|pair| pair.ticks);
        // An imported trace's readings are made up, and may lie beyond its events.
        let last_reading = readings.max().filter(|_| !self.is_imported());
        self.time_of(last_reading.max(self.stored.last_ticks()).unwrap_or(0))
    }

    /// When its events begin, if earlier ones were dropped or were not read. What those left open or
    /// alive is known all the same.
    pub fn kept_since(&self) -> Option<u64> {
        Some(self.time_of(self.stored.cut.as_ref()?.ticks))
    }

    /// Whether its oldest events were dropped, and nothing says what they left behind.
    pub fn has_ragged_start(&self) -> bool {
        self.counter(Counter::DroppedLen) > 0 && self.stored.cut.is_none()
    }

    /// Whether the graphs or the allocations from before [`Self::kept_since`] are not all known.
    pub fn lacks_older_state(&self) -> bool {
        let cut = self.stored.cut.as_ref();
        cut.is_some_and(|cut| cut.lacks_graphs || cut.lacks_allocations)
    }

    /// How often the executable graph with this number was launched before [`Self::kept_since`].
    pub fn earlier_launches_of(&self, graph: u32) -> u32 {
        let mut graphs = self.stored.cut.iter().flat_map(|cut| &cut.graphs);
        let found = graphs.find(|kept| kept.number == graph);
        found.map_or(0, |kept| kept.launches)
    }

    pub(crate) fn time_of(&self, ticks: u64) -> u64 {
        self.timeline.time(&mut Piece::default(), ticks)
    }

    /// How many chunks of records are missing between those that it has.
    pub fn missing_chunks(&self) -> u64 {
        self.stored.missing_chunks()
    }

    /// A time of its host's clock, on the trace's.
    pub fn aligned(&self, time: u64) -> u64 {
        time.saturating_add_signed(self.shift)
    }

    /// The kernel or variable that a host address or a handle stood for at a time of the trace's.
    pub(crate) fn registered(&self, address: u64, aligned: u64) -> Option<&Symbol> {
        // Names are registered at times on the host's clock.
        let time = aligned.saturating_add_signed(self.shift.saturating_neg());
        self.code.registered(address, time)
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

    /// Whether the tracer failed and stopped, so that the rest of the run is not on record.
    pub fn has_recording_stopped(&self) -> bool {
        let mut notices = self.notices.iter();
        notices.any(|notice| says_recording_stopped(notice))
    }

    /// Whether every call that allocates or frees is on record.
    pub fn has_every_allocation(&self) -> bool {
        let options = &self.options;
        let were_all_selected = options.apis.contains(&Domain::Hsa)
            && options.apis.contains(&Domain::Hip)
            && !options.filters_functions()
            && self.windows.is_empty();
        let are_some_lost = self.has_ragged_start()
            || self
                .stored
                .cut
                .as_ref()
                .is_some_and(|cut| cut.lacks_allocations)
            || self.counter(Counter::LostRecords) > 0
            || !self.stored.damage.is_empty();

        were_all_selected && !are_some_lost && !self.is_imported()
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
        let program = self.program();
        let pid = self.about.pid;
        match self.rank() {
            Some(rank) => format!("{program} (pid {pid}, rank {rank})"),
            None => format!("{program} (pid {pid})"),
        }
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

    /// The physical GPU that has this index in the process.
    pub fn device(&self, index: u32) -> Option<&Device> {
        self.devices.get(&index)
    }

    /// How tables and messages name the GPU that has this index in the process.
    pub fn gpu_label(&self, index: u32) -> String {
        match self.device(index) {
            Some(device) => device.label.clone(),
            None => index.to_string(),
        }
    }

    /// The times in which kernels may have run that are not on record, because recording was paused
    /// or records are gone. They are in order, and do not overlap.
    pub fn unrecorded(&self) -> Vec<Range<u64>> {
        let mut periods = self.pauses();
        let mut piece = Piece::default();
        for ticks in self.stored.holes() {
            let end = self.timeline.time(&mut piece, ticks.end);
            let start = match ticks.start {
                0 => 0,
                start => self.timeline.time(&mut piece, start),
            };
            periods.push(start..end);
        }
        periods.sort_by_key(|period| period.start);

        let mut merged: Vec<Range<u64>> = Vec::new();
        for period in periods {
            match merged.last_mut() {
                Some(last) if period.start <= last.end => last.end = last.end.max(period.end),
                _ => merged.push(period),
            }
        }
        merged
    }

    fn pauses(&self) -> Vec<Range<u64>> {
        let mut pauses = Vec::new();
        let mut paused_since = None;
        for window in &self.windows {
            let time = self.aligned(window.time);
            if window.paused {
                paused_since.get_or_insert(time);
            } else if let Some(start) = paused_since.take() {
                pauses.push(start..time);
            }
        }
        pauses.extend(paused_since.map(|start| start..u64::MAX));
        pauses
    }

    /// The agent that a queue was created on.
    pub(crate) fn agent_of_queue(&self, queue: u32) -> Option<&Agent> {
        let (_queue, agent) = self.queues.get(&queue)?;
        self.agents.get((*agent)?)
    }

    /// Whether recording was paused or resumed within this time.
    pub(crate) fn window_changes(&self, from: u64, to: u64) -> bool {
        self.windows
            .iter()
            .any(|window| (from..=to).contains(&self.aligned(window.time)))
    }
}

fn push_if_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
