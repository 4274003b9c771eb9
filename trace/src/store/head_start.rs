//! Compresses what live processes have written so far, so that little is left when they end.
//!
//! The work goes to files with no name, which vanish unless [`seal`](super::seal::seal) takes them
//! up. So the trace is the same whenever this stops, and at any trouble it just stops.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use hsatap_format::entry::Entry;
use hsatap_format::files::{self, SEGMENT_PREFIX};
use hsatap_format::frame::{self, FILE_HEADER_LEN};
use hsatap_format::record::ChunkStart;
use hsatap_format::state::{self, Counter};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::folder::{Mark, numbered};
use super::seal::local_pid;
use super::{Sealer, frames, is_alive, sorted_names};

/// Less than this is compressed in a few milliseconds at the end.
const WORTHWHILE: u64 = 2 << 20;
/// The most processes that get a head start. Each takes two descriptors and a few megabytes.
const PROCESS_LIMIT: usize = 32;
/// The tracer needs the disk more, so the work is given up unless this much more than its own size
/// is free.
const SPARE_DISK: u64 = 1 << 30;

/// Chunks by their ring and sequence number.
pub(super) type Keys = BTreeSet<(u32, u64)>;

/// The sealing that has been done ahead for a trace's processes.
#[derive(Default)]
pub struct HeadStart {
    begun: BTreeMap<String, Begun>,
    /// Folders that are not looked at again.
    passed_over: BTreeSet<String>,
}

/// The start of one process's sealed file.
pub(super) struct Begun {
    folder: PathBuf,
    state: File,
    sealer: Sealer,
    mark: Mark,
    copied: Keys,
}

/// What a process has written. `None` if that cannot be read, or if it drops old segments.
fn written(state: &File) -> Option<Mark> {
    let counter = |counter: Counter| {
        let mut word = [0; 8];
        state
            .read_exact_at(&mut word, Counter::offset(counter as usize) as u64)
            .ok()?;
        state::unpack(u64::from_le_bytes(word))
    };
    let is_there = state.metadata().ok()?.nlink() > 0;
    let mark = Mark {
        names: counter(Counter::NamesLen)?,
        events: counter(Counter::EventsLen)?,
    };
    (is_there && counter(Counter::DroppedLen)? == 0).then_some(mark)
}

impl HeadStart {
    /// Catches up with the processes whose IDs pass `is_own`, in steps of about a millisecond while
    /// `go_on` agrees. Returns whether there was anything to do.
    pub fn advance(
        &mut self,
        trace: &Path,
        is_own: impl Fn(u32) -> bool,
        go_on: impl Fn() -> bool,
    ) -> bool {
        self.look_for_processes(trace, is_own);
        let mut has_worked = false;
        self.begun.retain(|name, begun| {
            let worked = begun.advance(&go_on).inspect(|worked| has_worked |= worked);
            self.passed_over
                .extend(worked.is_none().then(|| name.clone()));
            worked.is_some()
        });
        has_worked
    }

    fn look_for_processes(&mut self, trace: &Path, is_own: impl Fn(u32) -> bool) {
        let host = files::plain(&files::host_name());
        for name in sorted_names(trace).unwrap_or_default() {
            let is_known = self.begun.contains_key(&name) || self.passed_over.contains(&name);
            let Some(pid) = local_pid(&name, &host).filter(|_| !is_known) else {
                continue;
            };
            let folder = trace.join(&name);
            // The names come after the process has taken its lock.
            if !folder.join(files::NAMES).exists() && !folder.join(files::SEALED).exists() {
                continue;
            }
            let is_wanted = self.begun.len() < PROCESS_LIMIT && is_alive(&folder) && is_own(pid);
            let state = is_wanted
                .then(|| frames::open(&folder.join(files::STATE)).ok())
                .flatten();
            if state
                .as_ref()
                .and_then(written)
                .is_some_and(|to| to.names + to.events < WORTHWHILE)
            {
                continue;
            }
            match state.and_then(|state| Begun::new(folder, state)) {
                Some(begun) => drop(self.begun.insert(name, begun)),
                None => drop(self.passed_over.insert(name)),
            }
        }
    }

    pub(super) fn into_begun(self) -> impl Iterator<Item = (String, Begun)> {
        self.begun.into_iter()
    }
}

impl Begun {
    fn new(folder: PathBuf, state: File) -> Option<Self> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(&folder, flags, Mode::from_raw_mode(0o666)).ok()?;
        let sealer = Sealer::new(file.into()).ok()?;
        Some(Self {
            folder,
            state,
            sealer,
            mark: Mark::default(),
            copied: Keys::new(),
        })
    }

    /// Returns whether there was anything to do, or `None` to give up.
    fn advance(&mut self, go_on: impl Fn() -> bool) -> Option<bool> {
        let to = written(&self.state)?;
        if (to.names, to.events) == (self.mark.names, self.mark.events) || !go_on() {
            return Some(false);
        }
        self.mark.names = self.copy(files::NAMES, self.mark.names, to.names, &go_on)?;
        let mut segments = numbered(&sorted_names(&self.folder).ok()?, SEGMENT_PREFIX);
        segments.retain(|start, _| *start < to.events);
        let ends = segments.keys().skip(1).copied().chain([to.events]);
        for ((start, name), end) in segments.iter().zip(ends) {
            if self.mark.events < end && go_on() {
                let from = self.mark.events.checked_sub(*start)?;
                self.mark.events = start + self.copy(name, from, end - start, &go_on)?;
            }
        }
        Some(true)
    }

    /// Takes in part of a file, and says how far it came.
    fn copy(&mut self, name: &str, from: u64, to: u64, go_on: impl Fn() -> bool) -> Option<u64> {
        let (file, mut header) = (
            frames::open(&self.folder.join(name)).ok()?,
            [0; FILE_HEADER_LEN],
        );
        file.read_exact_at(&mut header, 0)
            .ok()
            .filter(|()| header == frame::file_header(frame::VERSION))?;
        let mut at = from.max(FILE_HEADER_LEN as u64);
        while at < to && go_on() {
            let (disk, own) = (
                rustix::fs::fstatvfs(&file).ok()?,
                self.sealer.file().metadata().ok()?,
            );
            (disk.f_bavail.saturating_mul(disk.f_frsize) > own.len() + SPARE_DISK).then_some(())?;
            let (entries, end) = frames::first_entries(&file, at..to)?;
            entries.into_iter().try_for_each(|entry| self.take(entry))?;
            at = end;
        }
        Some(at)
    }

    fn take(&mut self, entry: Entry) -> Option<()> {
        match entry {
            Entry::Events(events) => {
                self.copied
                    .insert((events.ring, ChunkStart::from_words(&events.start)?.sequence));
                self.sealer.events(events).ok()
            }
            Entry::Unknown => None,
            name => self.sealer.name(name).ok(),
        }
    }

    /// Gives the file a name. Returns its writer, and what it holds.
    pub fn resume_as(self, path: &Path) -> Option<(Sealer, Mark, Keys)> {
        written(&self.state)?;
        let _ = fs::remove_file(path);
        let nameless = format!("/proc/self/fd/{}", self.sealer.file().as_raw_fd());
        rustix::fs::linkat(CWD, nameless, CWD, path, AtFlags::SYMLINK_FOLLOW).ok()?;
        Some((self.sealer, self.mark, self.copied))
    }
}
