//! A trace folder, read as one run.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hsatap_format::entry::{Entry, Run, RunEnd};
use hsatap_format::files::{self, MARKER, PROCESS_PREFIX, RUN_PREFIX};
use hsatap_format::record::CALLS_PER_THREAD;
use rustc_hash::FxHashMap;

use crate::api::Api;
use crate::clock::Timeline;
use crate::code::Interner;
use crate::error::{About, Error, Result};
use crate::process::Process;
use crate::store::{frames, sorted_names};

/// A trace.
#[derive(Default)]
pub struct Trace {
    /// Its folder.
    pub path: PathBuf,
    /// The commands that `hsatap record` ran, and how each ended.
    pub runs: Vec<(Run, Option<RunEnd>)>,
    /// Its processes, by rank and then by their start.
    pub processes: Vec<Process>,
    /// Called for each chunk of records that a walk reads.
    pub on_progress: Option<Box<dyn Fn()>>,
    damage: RefCell<Vec<String>>,
}

/// The names in a trace folder, or why the path is no trace.
pub fn contents(path: &Path) -> Result<Vec<String>> {
    if !path.metadata().about(path)?.is_dir() {
        return Err(Error::file(
            path,
            "not a trace: it is a file, and a trace is a folder",
        ));
    }
    let names = sorted_names(path).about(path)?;
    let is_process = |name: &String| {
        name.starts_with(PROCESS_PREFIX)
            && [files::SEALED, files::STATE]
                .iter()
                .any(|f| path.join(name).join(f).exists())
    };
    if names.iter().any(|name| name == MARKER || is_process(name)) {
        return Ok(names);
    }
    Err(Error::file(
        path,
        format!("not a trace: the folder has no `{MARKER}` file"),
    ))
}

impl Trace {
    /// Reads everything but the events.
    pub fn open(path: &Path) -> Result<Self> {
        let names = contents(path)?;
        let mut trace = Self {
            path: path.into(),
            ..Self::default()
        };
        trace.entries(MARKER)?;
        let mut interner = Interner::default();
        for name in &names {
            if name.starts_with(RUN_PREFIX) {
                trace.read_run(name)?;
            } else if name.starts_with(PROCESS_PREFIX) {
                trace.read_process(&path.join(name), &mut interner)?;
            } else if let Some((errno, process)) = name
                .strip_prefix(files::UNTRACED_PREFIX)
                .and_then(|rest| rest.split_once('-'))
            {
                let cause = std::io::Error::from_raw_os_error(errno.parse().unwrap_or(0));
                trace.note_damage(format!("process {process} could not record: {cause}"));
            }
        }
        trace
            .processes
            .sort_by_key(|process| (process.rank(), process.about.realtime));
        trace.connect(&mut interner)?;
        Ok(trace)
    }

    fn entries(&self, name: &str) -> Result<Vec<Entry>> {
        let (path, mut entries) = (self.path.join(name), Vec::new());
        let fault = match frames::open(&path) {
            Ok(file) => frames::scan(&path, &file, None, |entry, _| entries.push(entry))?,
            Err(error) => Some(error.to_string()),
        };
        fault.inspect(|fault| self.note_damage(format!("{}: {fault}", path.display())));
        Ok(entries)
    }

    /// Reads only what `hsatap record` wrote about its commands.
    pub fn runs_in(path: &Path) -> Result<Vec<Run>> {
        let mut trace = Self {
            path: path.into(),
            ..Self::default()
        };
        contents(path)?
            .iter()
            .filter(|name| name.starts_with(RUN_PREFIX))
            .try_for_each(|name| trace.read_run(name))?;
        Ok(trace.runs.into_iter().map(|run| run.0).collect())
    }

    fn read_run(&mut self, name: &str) -> Result {
        match &self.entries(name)?[..] {
            [Entry::Run(run), Entry::RunEnd(end), ..] => {
                self.runs.push((run.clone(), Some(end.clone())))
            }
            [Entry::Run(run), ..] => self.runs.push((run.clone(), None)),
            _ => {}
        }
        Ok(())
    }

    fn read_process(&mut self, path: &Path, interner: &mut Interner) -> Result {
        let mut read = Process::read(path, interner);
        // `hsatap record` may have sealed it, or the process removed it, as it was being read.
        if read.as_ref().is_ok_and(|process| !process.stored.sealed)
            && path.join(files::SEALED).exists()
        {
            read = Process::read(path, interner);
        }
        let process = match read {
            Err(_) if !path.exists() => return Ok(()),
            read => read?,
        };
        process
            .stored
            .damage
            .iter()
            .for_each(|damage| self.note_damage(damage.clone()));
        if process.about.schema != 0 && process.pairs.len() >= 2 {
            self.processes.push(process);
        } else if process.chunk_count() > 0 {
            self.note_damage(format!(
                "{}: its description is lost, so its records cannot be read",
                path.display()
            ));
        }
        Ok(())
    }

    fn read_api(&self, checksum: u32) -> Result<Rc<Api>> {
        let name = files::schema_name(checksum);
        let stored = self
            .entries(&name)?
            .into_iter()
            .find_map(|entry| match entry {
                Entry::Schema(schema) => Some(schema.text),
                _ => None,
            });
        let own = hsatap_format::ops::SCHEMA;
        let own =
            || (hsatap_format::frame::checksum(own.as_bytes()) == checksum).then(|| own.into());
        let text = stored
            .or_else(own)
            .ok_or("the schema is lost, so no call can be read");
        let path = self.path.join(name);
        Ok(Rc::new(Api::new(
            &serde_json::from_str(&text.about(&path)?).about(&path)?,
        )))
    }

    /// Gives each process what depends on the others: its schema, its clock and its parent's names.
    fn connect(&mut self, interner: &mut Interner) -> Result {
        let mut apis = FxHashMap::default();
        let (mut epochs, mut first_epoch, mut threads) = (FxHashMap::default(), None, 0u64);
        for index in 0..self.processes.len() {
            let about = self.processes[index].about.clone();
            if let std::collections::hash_map::Entry::Vacant(place) = apis.entry(about.schema) {
                place.insert(self.read_api(about.schema)?);
            }
            // Hosts, and boots, are aligned by their wall clocks.
            let epoch = *epochs
                .entry(about.boot_id)
                .or_insert(about.realtime.wrapping_sub(about.time));
            let shift = epoch.wrapping_sub(*first_epoch.get_or_insert(epoch)) as i64;
            let parent = self
                .processes
                .iter()
                .find(|other| !about.parent.is_empty() && other.path().ends_with(&about.parent));
            let inherited = parent
                .map(|parent| parent.code.inherited(about.time))
                .unwrap_or_default();

            let process = &mut self.processes[index];
            inherited
                .into_iter()
                .for_each(|name| drop(process.code.add(name.into(), interner)));
            (process.index, process.api, process.shift) =
                (index, apis[&about.schema].clone(), shift);
            process.timeline = Timeline::new(&process.pairs, shift)
                .ok_or("its clock is damaged")
                .about(process.path())?;
            process.id_base = threads.wrapping_mul(CALLS_PER_THREAD);
            threads += process
                .stored
                .chunks
                .values()
                .map(|chunk| u64::from(chunk.start.thread) + 1)
                .max()
                .unwrap_or(0);
        }
        Ok(())
    }

    pub(crate) fn note_damage(&self, text: String) {
        let mut all = self.damage.borrow_mut();
        if !all.contains(&text) {
            all.push(text);
        }
    }

    /// What has been found wrong with its files so far.
    pub fn damage(&self) -> Vec<String> {
        self.damage.borrow().clone()
    }

    /// What stood in for the driver, if anything did. GPU times are then made up.
    pub fn virtual_driver(&self) -> Option<&str> {
        self.processes
            .iter()
            .find_map(|process| process.virtual_driver.as_deref())
    }

    /// The commands that were traced.
    pub fn commands(&self) -> Vec<&[String]> {
        let mut all: Vec<&[String]> = self.runs.iter().map(|(run, _)| &run.command[..]).collect();
        all.extend(
            self.processes
                .first()
                .filter(|_| self.runs.is_empty())
                .map(|process| &process.about.command[..]),
        );
        all.sort_unstable();
        all.dedup();
        all
    }

    /// How the clocks of several hosts were aligned, and how far off that may be.
    pub fn alignment(&self) -> Option<String> {
        let imported = self
            .processes
            .iter()
            .filter(|process| process.is_imported());
        if imported
            .map(|process| &process.about.host)
            .collect::<BTreeSet<_>>()
            .len()
            > 1
        {
            return Some(
                "the hosts' clocks are not aligned: rocprofv3's files have no wall clock".into(),
            );
        }
        let boots: BTreeMap<&str, &str> = self
            .processes
            .iter()
            .map(|p| (&*p.about.boot_id, &*p.about.host))
            .collect();
        let error_of = |host: &&str| {
            self.runs
                .iter()
                .filter(|(run, _)| run.host == *host)
                .map(|(run, _)| run.clock_error)
                .max()
                .filter(|error| *error > 0)
        };
        let bound = match boots.values().map(error_of).collect::<Option<Vec<u64>>>() {
            Some(mut errors) => {
                errors.sort_unstable();
                let worst = errors.iter().rev().take(2).fold(0u64, |sum, error| sum.saturating_add(*error));
                format!("their time services put the error between two at {} or less", crate::units::time(worst))
            }
            None => "the error is unknown, as not every host said that its clock is synchronised (NTP usually keeps within 10 ms)".into(),
        };
        (boots.len() > 1).then(|| {
            format!(
                "{} hosts are aligned by their wall clocks; {bound}",
                boots.len()
            )
        })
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
