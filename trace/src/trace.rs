//! A trace folder, read as one run.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hsatap_format::entry::{self, Entry, Run, RunEnd};
use hsatap_format::files::{self, MARKER, PROCESS_PREFIX, RUN_PREFIX};
use hsatap_format::record::CALLS_PER_THREAD;
use hsatap_format::{frame, ops};
use rustc_hash::FxHashMap;

use crate::api::Api;
use crate::clock::Timeline;
use crate::code::Interner;
use crate::device::{self, Sighting};
use crate::error::{About, Error, Result};
use crate::process::Process;
use crate::store::{frames, sorted_names};
use crate::units;

/// The most bytes that are read of the cause of a snapshot.
const CAUSE_LIMIT: u64 = 1 << 16;

/// A trace. Any number of threads may walk it at once.
#[derive(Default)]
pub struct Trace {
    /// Its folder.
    pub path: PathBuf,
    /// The commands that `hsatap record` ran, and how each ended.
    pub runs: Vec<(Run, Option<RunEnd>)>,
    /// Its processes, by rank and then by their start.
    pub processes: Vec<Process>,
    /// Called for each chunk of records that a walk reads.
    pub on_progress: Option<Box<dyn Fn() + Send + Sync>>,
    /// Walks add to it, as they meet records that cannot be decoded.
    damage: Mutex<Vec<String>>,
    /// How many boots have had their clocks corrected, and the largest correction.
    corrections: (usize, u64),
}

/// The names in a trace folder, or why the path is no trace.
pub fn contents(path: &Path) -> Result<Vec<String>> {
    if !path.metadata().about(path)?.is_dir() {
        let cause = "not a trace: it is a file, and a trace is a folder";
        return Err(Error::file(path, cause));
    }

    let names = sorted_names(path).about(path)?;
    // A folder that has lost its marker is still a trace if it holds a process.
    let shows_trace = |name: &String| name == MARKER || is_process_folder(path, name);
    if !names.iter().any(shows_trace) {
        let cause = format!("not a trace: the folder has no `{MARKER}` file");
        return Err(Error::file(path, cause));
    }
    Ok(names)
}

fn is_process_folder(trace: &Path, name: &str) -> bool {
    let has = |file: &str| trace.join(name).join(file).exists();
    name.starts_with(PROCESS_PREFIX) && (has(files::SEALED) || has(files::STATE))
}

/// A process that could not make its folder leaves a name with the error's number and its own name.
fn failure_to_record(name: &str) -> Option<String> {
    let (errno, process) = name.strip_prefix(files::UNTRACED_PREFIX)?.split_once('-')?;
    let cause = io::Error::from_raw_os_error(errno.parse().unwrap_or(0));
    Some(format!("process {process} could not record: {cause}"))
}

/// Opening a trace.
impl Trace {
    /// Reads everything but the events.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_last(path, None)
    }

    /// The same for a reader that wants only the `last` stretch, in a time that depends on that and
    /// hardly on the rest. Some earlier events come too.
    pub fn open_last(path: &Path, last: Option<Duration>) -> Result<Self> {
        let names = contents(path)?;
        let mut trace = Self::empty(path);
        // The marker holds nothing of use, but its header has the version of the format.
        trace.read_entries(MARKER)?;

        let is_process = |name: &&String| name.starts_with(PROCESS_PREFIX);
        let is_job = names.iter().filter(is_process).count() > 1;
        let mut interner = Interner::default();
        for name in &names {
            if name.starts_with(RUN_PREFIX) {
                trace.read_run(name)?;
            } else if name.starts_with(PROCESS_PREFIX) {
                match trace.read_process(&path.join(name), last, &mut interner) {
                    // One rank that cannot be read must not hide the others.
                    Err(error) if is_job => trace.note_damage(error.to_string()),
                    read => read?,
                }
            } else if let Some(failure) = failure_to_record(name) {
                trace.note_damage(failure);
            }
        }

        trace.sort_processes();
        trace.read_apis()?;
        trace.connect_processes(&mut interner)?;
        Ok(trace)
    }

    /// Reads only what `hsatap record` wrote about its commands.
    pub fn runs_in(path: &Path) -> Result<Vec<Run>> {
        let mut trace = Self::empty(path);
        for name in contents(path)? {
            if name.starts_with(RUN_PREFIX) {
                trace.read_run(&name)?;
            }
        }
        Ok(trace.runs.into_iter().map(|(run, _ending)| run).collect())
    }

    pub(crate) fn empty(path: &Path) -> Self {
        Self {
            path: path.into(),
            ..Self::default()
        }
    }

    /// The intact entries of a file in the trace's own folder.
    fn read_entries(&self, name: &str) -> Result<Vec<Entry>> {
        let path = self.path.join(name);
        let mut entries = Vec::new();
        let fault = match frames::open(&path) {
            Ok(file) => frames::scan(&path, &file, None, |entry, _| entries.push(entry))?,
            Err(error) => Some(error.to_string()),
        };
        if let Some(fault) = fault {
            self.note_damage(format!("{}: {fault}", path.display()));
        } else if entries.is_empty() && name != MARKER {
            // These files get their names only once they hold their first entry.
            self.note_damage(format!("{}: cut short after its header", path.display()));
        }
        Ok(entries)
    }

    fn read_run(&mut self, name: &str) -> Result {
        let mut entries = self.read_entries(name)?.into_iter();
        if let Some(Entry::Run(run)) = entries.next() {
            let ending = match entries.next() {
                Some(Entry::RunEnd(ending)) => Some(ending),
                _ => None,
            };
            self.runs.push((run, ending));
        }
        Ok(())
    }

    fn read_process(
        &mut self,
        path: &Path,
        last: Option<Duration>,
        interner: &mut Interner,
    ) -> Result {
        let mut read = Process::read(path, last, interner);
        // `hsatap record` may have sealed it, or the process removed it, as it was being read.
        let was_unsealed = read.as_ref().is_ok_and(|process| !process.stored.sealed);
        if was_unsealed && path.join(files::SEALED).exists() {
            read = Process::read(path, last, interner);
        }
        if read.is_err() && !path.exists() {
            return Ok(());
        }
        let process = read?;

        for damage in &process.stored.damage {
            self.note_damage(damage.clone());
        }
        if process.is_described() {
            self.processes.push(process);
        } else if process.chunk_count() > 0 {
            self.note_damage(format!(
                "{}: its description is lost, so its records cannot be read",
                path.display()
            ));
        }
        Ok(())
    }

    pub(crate) fn sort_processes(&mut self) {
        self.processes
            .sort_by_key(|process| (process.rank(), process.about.realtime));
    }

    /// Gives each process the functions of its schema. Processes of one tracer share them.
    fn read_apis(&mut self) -> Result {
        let mut apis: FxHashMap<u32, Arc<Api>> = FxHashMap::default();
        for index in 0..self.processes.len() {
            let checksum = self.processes[index].about.schema;
            let api = match apis.get(&checksum) {
                Some(known) => known.clone(),
                None => Arc::new(self.read_api(checksum)?),
            };
            apis.insert(checksum, api.clone());
            self.processes[index].api = api;
        }
        Ok(())
    }

    fn read_api(&self, checksum: u32) -> Result<Api> {
        let name = files::schema_name(checksum);
        let path = self.path.join(&name);
        let entries = self.read_entries(&name)?;
        let stored = entries.iter().find_map(|entry| match entry {
            Entry::Schema(schema) => Some(schema.text.as_str()),
            _ => None,
        });

        let text = match stored {
            Some(text) => text,
            // The trace's copy is lost, and this build has the same one.
            None if frame::checksum(ops::SCHEMA.as_bytes()) == checksum => ops::SCHEMA,
            None => {
                let cause = "the schema is lost, so no call can be read";
                return Err(Error::file(&path, cause));
            }
        };
        Ok(Api::new(&serde_json::from_str(text).about(&path)?))
    }

    /// Gives each process what depends on the others: its place, its parent's names, its clock, its
    /// range of call IDs and its devices.
    pub(crate) fn connect_processes(&mut self, interner: &mut Interner) -> Result {
        let mut boots = Boots::default();
        let mut earlier_threads: u64 = 0;

        for index in 0..self.processes.len() {
            let inherited = self.inherited_names(&self.processes[index]);
            let process = &mut self.processes[index];
            process.index = index;
            for name in inherited {
                process.code.register(name, interner);
            }

            process.shift = boots.shift_of(&process.about);
            process.timeline = Timeline::new(&process.clock_pairs, process.shift)
                .ok_or("its clock is damaged")
                .about(process.path())?;

            process.id_base = earlier_threads.wrapping_mul(CALLS_PER_THREAD);
            earlier_threads += process.thread_count();
        }
        self.identify_devices();
        Ok(())
    }

    /// Moves the times of each of these boots, by its ID, by so many nanoseconds.
    pub fn correct_clocks(&mut self, corrections: &BTreeMap<String, i64>) {
        for process in &mut self.processes {
            if let Some(correction) = corrections.get(&process.about.boot_id)
                && let shift = process.shift.saturating_add(*correction)
                && let Some(timeline) = Timeline::new(&process.clock_pairs, shift)
            {
                process.shift = shift;
                process.timeline = timeline;
            }
        }
        let sizes = corrections
            .values()
            .map(|correction| correction.unsigned_abs());
        self.corrections = (corrections.len(), sizes.max().unwrap_or(0));
    }

    fn identify_devices(&mut self) {
        let sightings = self.processes.iter().map(|process| Sighting {
            about: &process.about,
            agents: &process.agents,
        });
        let all_devices = device::identify(&Vec::from_iter(sightings));
        for (process, devices) in self.processes.iter_mut().zip(all_devices) {
            process.devices = devices;
        }
    }

    /// The addresses that a process's parent had registered when it forked.
    fn inherited_names(&self, child: &Process) -> Vec<entry::Registered> {
        let folder = &child.about.parent;
        if folder.is_empty() {
            return Vec::new();
        }
        let mut others = self.processes.iter();
        match others.find(|other| other.path().ends_with(folder)) {
            Some(parent) => parent.code.inherited(child.about.time),
            None => Vec::new(),
        }
    }
}

/// Aligns hosts, and the boots of one host, by their wall clocks. The first boot's clock is the trace's.
#[derive(Default)]
struct Boots {
    /// The wall-clock time at which each boot's clock read zero, by the boot's ID.
    epochs: FxHashMap<String, u64>,
    first_epoch: Option<u64>,
}

impl Boots {
    /// What is added to the times of a process to get the trace's.
    fn shift_of(&mut self, process: &entry::Process) -> i64 {
        let own_epoch = process.realtime.wrapping_sub(process.time);
        let boot = self.epochs.entry(process.boot_id.clone());
        let epoch = *boot.or_insert(own_epoch);
        let first_epoch = *self.first_epoch.get_or_insert(epoch);
        epoch.wrapping_sub(first_epoch) as i64
    }
}

/// What can be asked of an open trace.
impl Trace {
    pub(crate) fn note_damage(&self, text: String) {
        let mut all = self.lock_damage();
        if !all.contains(&text) {
            all.push(text);
        }
    }

    /// What has been found wrong with its files so far.
    pub fn damage(&self) -> Vec<String> {
        self.lock_damage().clone()
    }

    fn lock_damage(&self) -> MutexGuard<'_, Vec<String>> {
        // The list only grows, so it is whole even after a panic.
        self.damage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What stood in for the driver, if anything did. GPU times are then made up.
    pub fn virtual_driver(&self) -> Option<&str> {
        self.processes
            .iter()
            .find_map(|process| process.virtual_driver.as_deref())
    }

    /// Why `hsatap record` took this snapshot, if that is what it is.
    pub fn snapshot_cause(&self) -> Option<String> {
        let file = frames::open(&self.path.join(files::CAUSE)).ok()?;
        let text = io::read_to_string(io::Read::take(file, CAUSE_LIMIT)).ok()?;
        Some(text.trim().into())
    }

    /// The commands that were traced.
    pub fn commands(&self) -> Vec<&[String]> {
        let mut all: Vec<&[String]> = Vec::new();
        for (run, _ending) in &self.runs {
            all.push(&run.command);
        }
        // A trace that `hsatap record` did not make has no runs.
        if all.is_empty()
            && let Some(process) = self.processes.first()
        {
            all.push(&process.about.command);
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// How the clocks of several hosts were aligned, and how far off that may be.
    pub fn alignment(&self) -> Option<String> {
        let mut imported_hosts = BTreeSet::new();
        let mut host_of_boot = BTreeMap::new();
        for process in &self.processes {
            host_of_boot.insert(&process.about.boot_id, process.about.host.as_str());
            // An import gives a boot ID only to a process whose times are on the wall clock.
            if process.is_imported() && process.about.boot_id.is_empty() {
                imported_hosts.insert(&process.about.host);
            }
        }

        if imported_hosts.len() > 1 {
            let text = "the hosts' clocks are not aligned: the imported files have no wall clock";
            return Some(text.into());
        }
        let hosts: Vec<&str> = host_of_boot.into_values().collect();
        if hosts.len() < 2 {
            return None;
        }

        let count = hosts.len();
        let (corrected_count, largest_correction) = self.corrections;
        let correction = units::time(largest_correction);
        if corrected_count == count {
            return Some(format!(
                "{count} hosts are aligned by the ends of their collectives; their wall clocks were off by up to {correction}"
            ));
        }

        let bound = match self.largest_clock_difference(&hosts) {
            Some(error) => format!(
                "their time services put the error between two at {} or less",
                units::time(error)
            ),
            None => "the error is unknown, as not every host said that its clock is \
                     synchronised (NTP usually keeps within 10 ms)"
                .into(),
        };
        let mut text = format!("{count} hosts are aligned by their wall clocks; {bound}");
        if corrected_count > 0 {
            text += &format!("; {corrected_count} of them are corrected by their collectives");
        }
        Some(text)
    }

    /// The most that the wall clocks of two of these hosts can differ, if each gave its error.
    fn largest_clock_difference(&self, hosts: &[&str]) -> Option<u64> {
        let mut errors = Vec::new();
        for host in hosts {
            errors.push(self.clock_error_of(host)?);
        }
        errors.sort_unstable();
        Some(errors.pop()?.saturating_add(errors.pop()?))
    }

    fn clock_error_of(&self, host: &str) -> Option<u64> {
        let runs = self.runs.iter().map(|(run, _ending)| run);
        let errors = runs
            .filter(|run| run.host == host)
            .map(|run| run.clock_error);
        // A host whose clock is not synchronised gives 0.
        errors.max().filter(|error| *error > 0)
    }

    /// The latest time at which any of its processes is known to have been recording.
    pub fn end(&self) -> u64 {
        self.processes.iter().map(Process::end).max().unwrap_or(0)
    }

    /// When its first process began to record. Tables and filters count from here.
    pub fn origin(&self) -> u64 {
        self.processes
            .iter()
            .map(|process| process.aligned(process.about.time))
            .min()
            .unwrap_or(0)
    }
}
