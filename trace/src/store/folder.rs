//! Reads a process's folder as it is: sealed, live, or left by a kill.
//!
//! An unsealed folder is read in this order: the rings, the counters, the names, the segments.
//! Whatever a live process overwrites in its rings meanwhile has reached a segment by the time that
//! the counters are read, so nothing falls between them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hsatap_format::entry::Entry;
use hsatap_format::files;
use hsatap_format::frame::FILE_HEADER_LEN;
use hsatap_format::state::Counter;

use super::chunks::{Chunk, Place};
use super::frames::{self, Flaw, Scan};
use super::listing::{Segment, rings_among, segments_among, sorted_names};
use super::liveness::{Liveness, liveness};
use super::memory::{Latest, MemoryFolder, StateLocation, locate_state};
use super::names_file::NamesFile;
use super::rings::{Places, RecentFile, RingFile};
use super::source::Source;
use super::state_file::StateFile;
use super::stored::{Position, Stored};
use crate::error::{About, Result};

/// How many of a live process's oldest segments are opened at once. `--keep-last` keeps fewer.
const SEGMENTS_AT_RISK: usize = 16;

/// Which part of a folder is read, and how carefully.
#[derive(Clone, Default)]
pub struct Reading {
    /// What comes before this is left out.
    pub from: Position,
    /// Whether chunks are only found, and are checked when they are loaded.
    pub skims: bool,
    /// Segments that end well before this last stretch are left out.
    pub last: Option<Duration>,
    /// Of the segments, only this many of the last bytes are read.
    pub budget: Option<u64>,
    /// How far each ring has been read before. Only chunks that have more are read.
    pub seen: Option<Places>,
}

impl Stored {
    #[cfg(test)]
    pub fn read(path: &Path, visit: &mut dyn FnMut(Entry)) -> Result<Self> {
        Self::read_part(path, &Reading::default(), visit)
    }

    /// Reads a folder, and passes on every entry that is not a chunk.
    pub fn read_part(path: &Path, reading: &Reading, visit: &mut dyn FnMut(Entry)) -> Result<Self> {
        let liveness = liveness(path);
        let stored = Self {
            path: path.into(),
            liveness,
            alive: liveness == Liveness::Alive,
            ..Self::default()
        };
        let mut reader = Reader {
            stored,
            reading,
            has_skipped: false,
            visit,
        };
        reader.read()?;

        let mut stored = reader.stored;
        stored.checkpoints.sort_by_key(|held| held.ticks);
        let lacks_its_start = reader.has_skipped || stored.counter(Counter::DroppedLen) > 0;
        if lacks_its_start && reading.from == Position::default() {
            stored.begin_at_first();
        }
        Ok(stored)
    }
}

/// Something that is wrong with a ring file. Whether it counts is known once the counters are.
struct RingFlaw {
    number: u32,
    path: PathBuf,
    flaw: Flaw,
}

/// The files that a live process replaces or deletes. They are all opened before any is read, so that
/// they are of one moment.
struct OpenFiles {
    names: Option<File>,
    segments: Vec<(Segment, Option<File>)>,
}

/// Fills in a [`Stored`].
struct Reader<'a> {
    stored: Stored,
    reading: &'a Reading,
    /// Whether segments that are there were left out.
    has_skipped: bool,
    visit: &'a mut dyn FnMut(Entry),
}

impl Reader<'_> {
    fn read(&mut self) -> Result {
        match locate_state(&self.stored.path) {
            StateLocation::Trace => self.read_from_trace(),
            StateLocation::OutOfReach(memory) => self.read_copy_of(&memory),
            StateLocation::Memory(memory) => {
                let opened = MemoryFolder::open(&memory);
                // It may have been recovered and removed as it was being opened.
                if locate_state(&self.stored.path) == StateLocation::Trace {
                    return self.read_from_trace();
                }
                self.read_with_memory(&opened.about(&memory)?)
            }
        }
    }

    /// Reads a process of which the trace has everything.
    fn read_from_trace(&mut self) -> Result {
        let names = sorted_names(&self.stored.path).about(&self.stored.path)?;
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let rings = rings_among(&names);
        if has(files::SEALED) {
            self.read_sealed()
        } else if has(files::RECENT) {
            // The state adds nothing, but a damaged one may hide that there is more in memory.
            self.read_state()?;
            self.read_copy()
        } else if has(files::NAMES) || !rings.is_empty() {
            self.read_mapped_files(&rings)
        } else {
            // The process is making its folder, or was killed as it did.
            Ok(())
        }
    }

    fn read_sealed(&mut self) -> Result {
        self.stored.sealed = true;
        if let Some(file) = self.open(files::SEALED) {
            self.scan(files::SEALED, &file, 0, None)?;
        }
        // The counters come last, so they show a cut between two frames.
        if self.counter(Counter::Rings).is_none() && self.stored.damage.is_empty() {
            self.note(files::SEALED, "cut short");
        }
        Ok(())
    }

    /// Reads a process that maps the files of its folder.
    fn read_mapped_files(&mut self, rings: &BTreeMap<u32, String>) -> Result {
        let mut flaws = Vec::new();
        for (number, name) in rings {
            if let Some(file) = self.open(name) {
                let path = self.stored.path.join(name);
                flaws.extend(self.read_ring(path, &file, *number)?);
            }
        }

        self.read_state()?;
        self.note_ring_flaws(flaws);
        let rings_made = self.stored.counter(Counter::Rings);
        let mut numbers = 0..u32::try_from(rings_made).unwrap_or(u32::MAX);
        if let Some(missing) = numbers.find(|number| !rings.contains_key(number))
            && !self.stored.alive
        {
            self.note(files::ring_name(missing), "missing");
        }

        let names_len = self.counter(Counter::NamesLen);
        if names_len == Some(0) && rings.is_empty() {
            return Ok(());
        }
        let files = self.open_files(true)?;
        self.read_names(&files, names_len.filter(|len| *len > 0))?;
        self.read_segments(files)
    }

    /// Reads a process whose latest records are in a memory folder that we have open.
    fn read_with_memory(&mut self, memory: &MemoryFolder) -> Result {
        // The rings that `/dev/shm` had no room for are only in the copy.
        if let Some(recent) = self.read_recent()? {
            let is_private = |chunk: &Chunk| !memory.rings.contains_key(&chunk.ring);
            self.add_chunks(recent.chunks.into_iter().filter(is_private));
        }
        let mut flaws = Vec::new();
        for (number, file) in &memory.rings {
            let path = memory.path.join(files::ring_name(*number));
            flaws.extend(self.read_ring(path, file, *number)?);
        }

        let latest = memory.read_latest()?;
        self.take_counters(&memory.path.join(files::STATE), &latest.state);
        self.note_ring_flaws(flaws);
        let files = self.open_files(latest.names_copied > 0)?;
        self.read_names(&files, Some(latest.names_copied))?;
        self.read_names_tail(memory, &latest);

        let rings_made = self.stored.counter(Counter::Rings);
        if let Some(notice) = memory.notice_of_private_rings(rings_made)
            && !self.stored.alive
        {
            (self.visit)(notice.into());
        }
        self.read_segments(files)
    }

    fn read_names_tail(&mut self, memory: &MemoryFolder, latest: &Latest) {
        // If nothing has been copied, the tail still starts with the file's header.
        let header_len = FILE_HEADER_LEN.saturating_sub(latest.names_copied as usize);
        let is_whole = latest.later_names.as_ref().is_some_and(|bytes| {
            let frames = bytes.get(header_len..).unwrap_or_default();
            frames::visit_all(frames, &mut *self.visit)
        });
        if !is_whole && !self.stored.alive {
            let path = memory.path.join(files::NAMES_TAIL);
            self.note(path, "the last names are lost");
        }
    }

    /// Reads a process whose memory folder is out of reach.
    fn read_copy_of(&mut self, memory: &Path) -> Result {
        if !self.stored.alive {
            self.stored.damage.push(format!(
                "{}: its last second may be missing: it recorded in {}, which cannot be read from here",
                self.stored.path.display(),
                memory.display()
            ));
        }
        self.read_copy()
    }

    /// Reads what was copied to the trace from memory.
    fn read_copy(&mut self) -> Result {
        let Some(recent) = self.read_recent()? else {
            return Ok(());
        };
        self.add_chunks(recent.chunks);
        match recent.counters {
            Some(counters) => self.set_counters(&counters),
            None if recent.flaw.is_none() => self.note(files::RECENT, "cut short"),
            None => {}
        }
        for entry in recent.other_entries {
            (self.visit)(entry);
        }

        let names_len = self.counter(Counter::NamesLen);
        let files = self.open_files(names_len != Some(0))?;
        self.read_names(&files, names_len)?;
        self.read_segments(files)
    }

    /// Reads the file `recent`, unless the process has not written one yet.
    fn read_recent(&mut self) -> Result<Option<RecentFile>> {
        let path = self.stored.path.join(files::RECENT);
        let file = match frames::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.about(&path)?,
        };
        let recent = RecentFile::read(&path, &file)?;
        if let Some(flaw) = recent.flaw {
            self.note(path, flaw);
        }
        Ok(Some(recent))
    }

    fn read_ring(&mut self, path: PathBuf, file: &File, number: u32) -> Result<Option<RingFlaw>> {
        let ring = match &self.reading.seen {
            Some(seen) => RingFile::read_after(file, number, seen).about(&path)?,
            None => RingFile::read(&path, file, number)?,
        };
        self.add_chunks(ring.chunks);
        Ok(ring.flaw.map(|flaw| RingFlaw { number, path, flaw }))
    }

    fn note_ring_flaws(&mut self, flaws: Vec<RingFlaw>) {
        // The ring of a live process changes as it is read.
        if self.stored.alive {
            return;
        }
        // A ring is counted once it is whole, so a kill can leave one more that is not.
        let rings_made = self.counter(Counter::Rings).unwrap_or(u64::MAX);
        for ring in flaws {
            if u64::from(ring.number) < rings_made {
                self.note(ring.path, ring.flaw);
            }
        }
    }

    fn read_state(&mut self) -> Result {
        if let Some(file) = self.open(files::STATE) {
            let path = self.stored.path.join(files::STATE);
            self.take_counters(&path, &StateFile::read(&path, &file)?);
        }
        Ok(())
    }

    fn take_counters(&mut self, path: &Path, state: &StateFile) {
        self.stored.counters = state.counters();
        if let Some(flaw) = state.flaw() {
            self.note(path, flaw);
        }
    }

    fn open_files(&mut self, has_names: bool) -> Result<OpenFiles> {
        let names = has_names.then(|| self.open(files::NAMES)).flatten();
        let mut segments = Vec::new();
        for segment in self.wanted_segments()? {
            // Only a live process deletes them, and the others may be too many to have open.
            let is_at_risk = self.stored.alive && segments.len() < SEGMENTS_AT_RISK;
            let file = is_at_risk.then(|| frames::open(&self.stored.path.join(&segment.name)));
            segments.push((segment, file.and_then(io::Result::ok)));
        }
        Ok(OpenFiles { names, segments })
    }

    /// `len` is what the counter says.
    fn read_names(&mut self, files: &OpenFiles, len: Option<u64>) -> Result {
        let Some(file) = &files.names else {
            return Ok(());
        };
        let names = NamesFile::of(file);
        self.stored.reached.names = len.unwrap_or(0);
        let from = names.offset_of(self.reading.from.names).unwrap_or(0);
        self.scan(files::NAMES, file, from, len.map(|len| names.len_for(len)))
    }

    fn wanted_segments(&mut self) -> Result<Vec<Segment>> {
        let first = self.counter(Counter::DroppedLen);
        let end = self.counter(Counter::EventsLen);
        let names = sorted_names(&self.stored.path).about(&self.stored.path)?;
        let mut segments = segments_among(&names, first.unwrap_or(0), end);

        let listed_first = segments.first().map(|segment| segment.start);
        if self.stored.alive {
            self.note_dropped(listed_first.or(end));
        } else if let (Some(first), Some(end)) = (first, end)
            && first < end
            && listed_first != Some(first)
        {
            self.note(files::segment_name(first), "missing");
        }

        if let Some(last) = self.reading.last {
            let needless = self.count_before_last(&segments, last);
            segments.drain(..needless);
            self.has_skipped = needless > 0;
        }
        let from = self.events_start();
        segments.retain(|segment| segment.end.is_none_or(|end| end > from));
        Ok(segments)
    }

    /// How many segments come before one that was begun more than `last` before the latest was.
    fn count_before_last(&self, segments: &[Segment], last: Duration) -> usize {
        let opening = |segment: &Segment| {
            let file = frames::open(&self.stored.path.join(&segment.name)).ok()?;
            frames::time_of_opening_checkpoint(&file)
        };
        let Some(latest) = segments.last().and_then(opening) else {
            return 0;
        };
        let from = latest.saturating_sub(last.as_nanos() as u64);
        let is_early_enough = |segment: &Segment| opening(segment).is_some_and(|time| time < from);
        segments.iter().rposition(is_early_enough).unwrap_or(0)
    }

    /// The offset from which the segments are read.
    fn events_start(&self) -> u64 {
        let end = self.stored.counter(Counter::EventsLen);
        let within_budget = self
            .reading
            .budget
            .map_or(0, |budget| end.saturating_sub(budget));
        self.reading.from.events.max(within_budget)
    }

    /// A live process may have dropped segments since its counters were read.
    fn note_dropped(&mut self, first_kept: Option<u64>) {
        let dropped = &mut self.stored.counters[Counter::DroppedLen as usize];
        *dropped = (*dropped).max(first_kept);
    }

    fn read_segments(&mut self, files: OpenFiles) -> Result {
        let start = self.events_start();
        for (segment, file) in files.segments {
            if let Some(file) = file.or_else(|| self.open(&segment.name)) {
                let from = start.saturating_sub(segment.start);
                let len = segment.end.map(|end| end - segment.start);
                self.scan(&segment.name, &file, from, len)?;
            } else if self.stored.alive {
                self.note_dropped(segment.end);
                self.stored.checkpoints.clear();
            }
        }
        self.stored.reached.events = self.stored.counter(Counter::EventsLen);
        Ok(())
    }

    /// Reads a file of frames from an offset. `len` is its committed length, if that is known.
    fn scan(&mut self, name: &str, file: &File, from: u64, len: Option<u64>) -> Result {
        let path = self.stored.path.join(name);
        let source = Arc::new(Source::new(path.clone(), file));
        let scan = Scan {
            from,
            expected: len,
            skims: self.reading.skims && name != files::NAMES,
        };
        let flaw = scan.run(&path, file, |entry, range| match entry {
            Entry::Events(events) => {
                let place = Place::Frame(source.clone(), range);
                self.add_chunks(Chunk::of_events(&events, place));
            }
            Entry::Seal(seal) => self.set_counters(&seal.counters),
            other => (self.visit)(other),
        })?;
        if let Some(flaw) = flaw {
            self.note(name, flaw);
        }
        Ok(())
    }

    fn open(&mut self, name: &str) -> Option<File> {
        match frames::open(&self.stored.path.join(name)) {
            Ok(file) => Some(file),
            // A live process makes and deletes files as we look.
            Err(error) if self.stored.alive && error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                self.note(name, error);
                None
            }
        }
    }

    fn add_chunks(&mut self, chunks: impl IntoIterator<Item = Chunk>) {
        for chunk in chunks {
            self.stored.add(chunk);
        }
    }

    fn counter(&self, counter: Counter) -> Option<u64> {
        self.stored.counters[counter as usize]
    }

    fn set_counters(&mut self, values: &[u64]) {
        for (counter, value) in self.stored.counters.iter_mut().zip(values) {
            *counter = Some(*value);
        }
    }

    /// Notes damage. `file` is a name in the process's folder, or a path that was made from one.
    fn note(&mut self, file: impl AsRef<Path>, cause: impl Display) {
        let file = file.as_ref();
        let is_name = file.parent() == Some(Path::new(""));
        let path = if is_name {
            self.stored.path.join(file)
        } else {
            file.into()
        };
        self.stored
            .damage
            .push(format!("{}: {cause}", path.display()));
    }
}

#[cfg(test)]
mod tests;
