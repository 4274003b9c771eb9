//! Compresses what live processes have written so far, so that little is left when they end.
//!
//! The work goes to files with no name, which vanish unless [`seal`](super::seal::seal) takes them
//! up. So the trace is the same whenever this stops, and at any trouble it just stops.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hsatap_format::checkpoint::NO_RING;
use hsatap_format::entry::Entry;
use hsatap_format::files;
use hsatap_format::frame::{self, FILE_HEADER_LEN};
use hsatap_format::record::ChunkStart;
use hsatap_format::state::Counter;
use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::chunks::ChunkKey;
use super::frames;
use super::listing::{segments_among, sorted_names};
use super::liveness::is_alive;
use super::sealer::Sealer;
use super::state_file::StateFile;
use super::stored::Position;

/// Fewer bytes than this are compressed in a few milliseconds at the end.
const WORTHWHILE_LEN: u64 = 2 << 20;
/// The most processes that get a head start. Each takes a descriptor and a few megabytes.
const PROCESS_LIMIT: usize = 32;
/// The tracer needs the disk more, so the work is given up unless this much more than its own size
/// is free.
const SPARE_DISK: u64 = 1 << 30;

/// The sealing that has been done ahead for a trace's processes.
#[derive(Default)]
pub struct HeadStart {
    /// By the names of their folders.
    pub(super) drafts: BTreeMap<String, Draft>,
    /// Folders that are not looked at again.
    passed_over: BTreeSet<String>,
}

/// The start of one process's sealed file.
pub(super) struct Draft {
    folder: PathBuf,
    pub sealer: Sealer,
    /// How much of the process's files it holds.
    pub position: Position,
    /// The chunks that it holds. Some of them are still in their rings too.
    pub chunks: BTreeSet<ChunkKey>,
    /// How many bytes of it are known to be on the disk.
    synced_len: u64,
}

/// What a process has written. `None` if that cannot be read, or if it drops old segments.
fn written(folder: &Path) -> Option<Position> {
    let state = StateFile::read_in(folder).ok()?;
    if state.counter(Counter::DroppedLen)? > 0 {
        return None;
    }
    Some(Position {
        names: state.counter(Counter::NamesLen)?,
        events: state.counter(Counter::EventsLen)?,
    })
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
        for (name, draft) in &mut self.drafts {
            match draft.catch_up(&go_on) {
                Some(worked) => has_worked |= worked,
                None => {
                    self.passed_over.insert(name.clone());
                }
            }
        }
        self.drafts
            .retain(|name, _| !self.passed_over.contains(name));
        has_worked
    }

    fn look_for_processes(&mut self, trace: &Path, is_own: impl Fn(u32) -> bool) {
        let host = files::host_name();
        for name in sorted_names(trace).unwrap_or_default() {
            if self.drafts.contains_key(&name) || self.passed_over.contains(&name) {
                continue;
            }
            let Some(pid) = files::pid_on_host(&name, &host) else {
                continue;
            };
            // Until it has names, a process has not finished its state.
            let folder = trace.join(&name);
            if !folder.join(files::NAMES).exists() && !folder.join(files::SEALED).exists() {
                continue;
            }

            let is_wanted = self.drafts.len() < PROCESS_LIMIT && is_alive(&folder) && is_own(pid);
            let draft = match written(&folder).filter(|_| is_wanted) {
                Some(end) if end.names + end.events < WORTHWHILE_LEN => continue,
                Some(_) => Draft::nameless(folder),
                None => None,
            };
            if let Some(draft) = draft {
                self.drafts.insert(name, draft);
            } else {
                self.passed_over.insert(name);
            }
        }
    }
}

impl Draft {
    /// A draft that holds nothing yet, in an empty file.
    pub fn new(folder: PathBuf, file: File) -> std::io::Result<Self> {
        Ok(Self {
            folder,
            sealer: Sealer::new(file)?,
            position: Position::default(),
            chunks: BTreeSet::new(),
            synced_len: 0,
        })
    }

    fn nameless(folder: PathBuf) -> Option<Self> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(&folder, flags, Mode::from_raw_mode(0o666)).ok()?;
        Self::new(folder, file.into()).ok()
    }

    /// Gives a nameless draft a name, unless its process has dropped some of what it holds.
    pub fn link_as(self, path: &Path) -> Option<Self> {
        written(&self.folder)?;
        let _ = fs::remove_file(path);
        let nameless = format!("/proc/self/fd/{}", self.sealer.file().as_raw_fd());
        rustix::fs::linkat(CWD, nameless, CWD, path, AtFlags::SYMLINK_FOLLOW).ok()?;
        Some(self)
    }

    /// Returns whether there was anything to do, or `None` to give up.
    fn catch_up(&mut self, go_on: &dyn Fn() -> bool) -> Option<bool> {
        let end = written(&self.folder)?;
        if end == self.position || !go_on() {
            return Some(false);
        }
        self.position.names = self.copy(files::NAMES, self.position.names..end.names, go_on)?;

        let names = sorted_names(&self.folder).ok()?;
        for segment in segments_among(&names, 0, Some(end.events)) {
            let segment_end = segment.end?;
            if self.position.events < segment_end && go_on() {
                let from = self.position.events.checked_sub(segment.start)?;
                let reached = self.copy(&segment.name, from..segment_end - segment.start, go_on)?;
                self.position.events = segment.start + reached;
            }
        }
        if go_on() {
            self.sync_if_worthwhile()?;
        }
        Some(true)
    }

    /// All of a sealed file must be on the disk before what it replaces is removed, and the user
    /// would wait for that at the end.
    fn sync_if_worthwhile(&mut self) -> Option<()> {
        let file = self.sealer.file();
        let len = file.metadata().ok()?.len();
        if len >= self.synced_len + WORTHWHILE_LEN {
            file.sync_data().ok()?;
            self.synced_len = len;
        }
        Some(())
    }

    /// Takes in part of a file, and says how far it came.
    fn copy(&mut self, name: &str, range: Range<u64>, go_on: &dyn Fn() -> bool) -> Option<u64> {
        let file = frames::open(&self.folder.join(name)).ok()?;
        let mut header = [0; FILE_HEADER_LEN];
        file.read_exact_at(&mut header, 0).ok()?;
        if header != frame::file_header(frame::VERSION) {
            return None;
        }

        let mut offset = range.start.max(FILE_HEADER_LEN as u64);
        while offset < range.end && go_on() {
            if !self.has_spare_disk()? {
                return None;
            }
            let batch = frames::read_batch(&file, offset..range.end)?;
            for entry in batch.entries {
                self.add(entry)?;
            }
            offset = batch.end;
        }
        Some(offset)
    }

    fn has_spare_disk(&self) -> Option<bool> {
        let file = self.sealer.file();
        let disk = rustix::fs::fstatvfs(file).ok()?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        Some(free > file.metadata().ok()?.len() + SPARE_DISK)
    }

    fn add(&mut self, entry: Entry) -> Option<()> {
        match entry {
            Entry::Events(events) if events.ring == NO_RING => self.sealer.events(events).ok(),
            Entry::Events(events) => {
                let start = ChunkStart::from_words(&events.start)?;
                self.chunks.insert((events.ring, start.sequence));
                self.sealer.events(events).ok()
            }
            // An entry of a later version cannot be written again.
            Entry::Unknown => None,
            name => self.sealer.name(name).ok(),
        }
    }
}
