//! How a process is doing, from a few small reads that do not grow with its trace.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hsatap_format::entry::{self, Entry};
use hsatap_format::files;
use hsatap_format::frame::{BODY_LIMIT, FILE_HEADER_LEN};
use hsatap_format::pulse::Pulse;
use hsatap_format::state::Counter;

use super::frames;
use super::liveness::{Liveness, is_stopped, liveness};
use super::memory::{StateLocation, locate_state};
use super::state_file::StateFile;

/// A pulse is overwritten in place, so a reader can meet one that is half written.
const PULSE_READINGS: usize = 3;
/// The entry with the counters, which ends a sealed file, is shorter than this.
const SEAL_LIMIT: u64 = 256;

/// What is known of a process without reading its events.
#[non_exhaustive]
pub struct Vitals {
    /// Its folder.
    pub folder: PathBuf,
    /// Its host, PID, command line and so on.
    pub about: entry::Process,
    /// Whether it runs.
    pub liveness: Liveness,
    /// Whether a signal or a debugger has stopped it.
    pub is_stopped: bool,
    /// What it last said that it was doing.
    pub pulse: Option<Pulse>,
    counters: Vec<u64>,
}

impl Vitals {
    /// Reads those of the process with this folder. It is `None` if it has not described itself yet,
    /// or if that description is damaged.
    pub fn read(folder: &Path) -> Option<Self> {
        let liveness = liveness(folder);
        let state = match locate_state(folder) {
            StateLocation::Memory(memory) => StateFile::read_in(&memory),
            _ => StateFile::read_in(folder),
        };
        let state = state.ok();
        // Sealing writes its file before it removes the others.
        let open = |name| frames::open(&folder.join(name)).ok();
        let names = open(files::NAMES).or_else(|| open(files::SEALED))?;
        let counters = match &state {
            Some(state) => state.counters().map(Option::unwrap_or_default).into(),
            None => sealed_counters(&open(files::SEALED)?)?,
        };
        let owner = state.and_then(|state| state.owner());
        Some(Self {
            folder: folder.into(),
            about: description_in(&names)?,
            liveness,
            is_stopped: liveness == Liveness::Alive
                && owner.is_some_and(|owner| is_stopped(&owner)),
            pulse: read_pulse(folder),
            counters,
        })
    }

    /// Reads the pulse again.
    pub fn refresh_pulse(&mut self) {
        self.pulse = read_pulse(&self.folder).or(self.pulse.take());
    }

    /// One of its counters.
    pub fn counter(&self, counter: Counter) -> u64 {
        self.counters.get(counter as usize).copied().unwrap_or(0)
    }
}

pub(crate) fn read_pulse(folder: &Path) -> Option<Pulse> {
    (0..PULSE_READINGS).find_map(|_| {
        let mut bytes = Vec::new();
        let file = frames::open(&folder.join(files::PULSE)).ok()?;
        file.take(BODY_LIMIT as u64).read_to_end(&mut bytes).ok()?;
        Pulse::from_file(&bytes)
    })
}

/// The description is one of the first two entries, which may be packed.
fn description_in(file: &File) -> Option<entry::Process> {
    let mut offset = FILE_HEADER_LEN as u64;
    for _ in 0..2 {
        match frames::read_entry(file, &mut offset)? {
            Entry::Process(about) => return Some(about),
            Entry::Packed(packed) => {
                let unpacked = frames::unpack(&packed.data)?;
                let mut rest = &unpacked[..];
                let mut entries = std::iter::from_fn(|| frames::take_entry(&mut rest));
                return entries.find_map(|entry| match entry {
                    Entry::Process(about) => Some(about),
                    _ => None,
                });
            }
            _ => {}
        }
    }
    None
}

fn sealed_counters(file: &File) -> Option<Vec<u64>> {
    let len = file.metadata().ok()?.len();
    let mut tail = vec![0; len.min(SEAL_LIMIT) as usize];
    let offset = len - tail.len() as u64;
    file.read_exact_at(&mut tail, offset).ok()?;
    (0..tail.len()).find_map(|start| match frames::take_entry(&mut &tail[start..])? {
        Entry::Seal(seal) => Some(seal.counters),
        _ => None,
    })
}
