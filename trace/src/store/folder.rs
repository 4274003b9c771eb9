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

use hsatap_format::entry::Entry;
use hsatap_format::files;
use hsatap_format::frame::FILE_HEADER_LEN;
use hsatap_format::record::Records;
use hsatap_format::state::Counter;

use super::chunks::{Chunk, Chunks, Loader, Place};
use super::frames::{self, Flaw};
use super::listing::{rings_among, segments_among, sorted_names};
use super::liveness::{Liveness, liveness};
use super::memory::{Latest, MemoryFolder, StateLocation, locate_state};
use super::rings::{RecentFile, RingFile};
use super::source::Source;
use super::state_file::{Counters, StateFile};
use crate::error::{About, Result};

/// What a folder holds besides its names.
#[derive(Default)]
pub struct Stored {
    pub path: PathBuf,
    pub liveness: Liveness,
    /// Whether the process is known to run.
    pub alive: bool,
    pub sealed: bool,
    pub(super) counters: Counters,
    pub chunks: Chunks,
    /// What is wrong with its files.
    pub damage: Vec<String>,
}

/// How many bytes of a process's names, and of all its segments, have been read or written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub names: u64,
    pub events: u64,
}

impl Stored {
    /// Reads a folder, and passes on every entry that is not a chunk.
    pub fn read(path: &Path, visit: &mut dyn FnMut(Entry)) -> Result<Self> {
        Self::read_after(path, Position::default(), visit)
    }

    /// The same, without what comes before a position.
    pub fn read_after(path: &Path, from: Position, visit: &mut dyn FnMut(Entry)) -> Result<Self> {
        let liveness = liveness(path);
        let stored = Self {
            path: path.into(),
            liveness,
            alive: liveness == Liveness::Alive,
            ..Self::default()
        };
        let mut reader = Reader {
            stored,
            from,
            visit,
        };
        reader.read()?;
        Ok(reader.stored)
    }

    /// A counter, or 0 if it is lost.
    pub fn counter(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].unwrap_or(0)
    }

    /// All the counters, by their numbers.
    pub fn counters(&self) -> Vec<u64> {
        self.counters.map(|counter| counter.unwrap_or(0)).into()
    }

    /// How many chunks are missing before the last that each ring has.
    pub fn missing_chunks(&self) -> u64 {
        // The keys are in order, so each ring is left with its highest sequence number.
        let last_of_ring: BTreeMap<u32, u64> = self.chunks.keys().copied().collect();
        let mut expected: u64 = 0;
        for last in last_of_ring.values() {
            expected = expected.saturating_add(*last).saturating_add(1);
        }
        expected.saturating_sub(self.chunks.len() as u64)
    }

    /// The ticks of its last record. Only the last chunk of each ring is read.
    pub(crate) fn last_ticks(&self) -> Option<u64> {
        // The chunks are in order, so each ring is left with its last.
        let last_of_ring =
            BTreeMap::from_iter(self.chunks.values().map(|chunk| (chunk.ring, chunk)));
        let mut loader = Loader::default();
        let mut words = Vec::new();
        let mut last = None;
        for chunk in last_of_ring.values() {
            last = last.max(Some(chunk.ticks));
            if loader.load(chunk, &mut words).is_some() {
                last = last.max(Records(&words).map(|record| record.time).max());
            }
        }
        last
    }

    /// The ticks within which missing chunks lie. Each hole includes the chunk before it, whose end
    /// is not known without reading it, and one at the start of a ring begins at 0.
    pub(crate) fn holes(&self) -> Vec<std::ops::Range<u64>> {
        let mut holes = Vec::new();
        let mut previous: Option<&Chunk> = None;
        for chunk in self.chunks.values() {
            let before = previous.filter(|before| before.ring == chunk.ring);
            let expected = before.map_or(0, |before| before.start.sequence.wrapping_add(1));
            if chunk.start.sequence != expected {
                holes.push(before.map_or(0, |before| before.ticks)..chunk.ticks);
            }
            previous = Some(chunk);
        }
        holes
    }
}

/// Something that is wrong with a ring file. Whether it counts is known once the counters are.
struct RingFlaw {
    number: u32,
    path: PathBuf,
    flaw: Flaw,
}

/// Fills in a [`Stored`].
struct Reader<'a> {
    stored: Stored,
    from: Position,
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
        self.scan(files::SEALED, 0, None)?;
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
        self.scan(
            files::NAMES,
            self.from.names,
            names_len.filter(|len| *len > 0),
        )?;
        self.read_segments()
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
        self.read_names_with_tail(memory, &latest)?;

        let rings_made = self.stored.counter(Counter::Rings);
        if let Some(notice) = memory.notice_of_private_rings(rings_made)
            && !self.stored.alive
        {
            (self.visit)(notice.into());
        }
        self.read_segments()
    }

    fn read_names_with_tail(&mut self, memory: &MemoryFolder, latest: &Latest) -> Result {
        if latest.names_copied > 0 {
            self.scan(files::NAMES, self.from.names, Some(latest.names_copied))?;
        }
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
        Ok(())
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
        if names_len != Some(0) {
            self.scan(files::NAMES, self.from.names, names_len)?;
        }
        self.read_segments()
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
        let ring = RingFile::read(&path, file, number)?;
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

    fn read_segments(&mut self) -> Result {
        let first = self.counter(Counter::DroppedLen);
        let end = self.counter(Counter::EventsLen);
        let names = sorted_names(&self.stored.path).about(&self.stored.path)?;
        let segments = segments_among(&names, first.unwrap_or(0), end);

        if let (Some(first), Some(end)) = (first, end)
            && first < end
            && segments
                .first()
                .is_none_or(|segment| segment.start != first)
            && !self.stored.alive
        {
            self.note(files::segment_name(first), "missing");
        }

        let mut first_kept = segments.first().map(|segment| segment.start);
        for segment in segments {
            if segment.end.is_some_and(|end| end <= self.from.events) {
                continue;
            }
            let from = self.from.events.saturating_sub(segment.start);
            let len = segment.end.map(|end| end - segment.start);
            if !self.scan(&segment.name, from, len)? {
                first_kept = segment.end;
            }
        }
        // A live process may have dropped segments since its counters were read.
        if self.stored.alive {
            let dropped = &mut self.stored.counters[Counter::DroppedLen as usize];
            *dropped = (*dropped).max(first_kept.or(end));
        }
        Ok(())
    }

    /// Reads a file of frames from an offset, and says whether the file was there. `len` is its
    /// committed length, if that is known.
    fn scan(&mut self, name: &str, from: u64, len: Option<u64>) -> Result<bool> {
        let Some(file) = self.open(name) else {
            return Ok(false);
        };
        let path = self.stored.path.join(name);
        let source = Arc::new(Source::new(path.clone(), &file));
        let flaw = frames::scan_from(&path, &file, from, len, |entry, range| match entry {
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
        Ok(true)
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

    /// A chunk replaces one with its key that was read earlier, when it may not have been full.
    fn add_chunks(&mut self, chunks: impl IntoIterator<Item = Chunk>) {
        for chunk in chunks {
            self.stored.chunks.insert(chunk.key(), chunk);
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
