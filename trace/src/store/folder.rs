//! Reads a process's folder as it is: sealed, live, or left by a kill.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hsatap_format::codec::Encoder;
use hsatap_format::entry::Entry;
use hsatap_format::files::{self, RING_LEN, RING_PREFIX, RING_START, SEGMENT_PREFIX};
use hsatap_format::record::{self, CHUNK, CHUNK_WORDS, ChunkStart, Records};
use hsatap_format::state::{self, COUNTERS, Counter, STATE_LEN};
use rustix::fs::{FlockOperation, flock};

use super::chunks::{Chunk, Place};
use super::frames;
use crate::error::{About, Result};

/// What a folder holds besides its names.
#[derive(Default)]
pub struct Stored {
    pub path: PathBuf,
    pub alive: bool,
    pub sealed: bool,
    counters: [Option<u64>; COUNTERS],
    /// By ring and sequence number.
    pub chunks: BTreeMap<(u32, u64), Chunk>,
    /// What is wrong with its files.
    pub damage: Vec<String>,
}

/// How many bytes of a process's names, and of all its segments, have been read.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub names: u64,
    pub events: u64,
}

/// Whether the process that owns this folder still runs. It holds a lock for as long as it does.
pub fn is_alive(folder: &Path) -> bool {
    frames::open(&folder.join(files::STATE)).is_ok_and(|file| {
        flock(&file, FlockOperation::NonBlockingLockShared) == Err(rustix::io::Errno::WOULDBLOCK)
    })
}

/// The names in a folder, in order.
pub fn sorted_names(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|item| Ok(item?.file_name().to_string_lossy().into()));
    let mut names = names.collect::<io::Result<Vec<String>>>()?;
    names.sort_unstable();
    Ok(names)
}

/// The names that are a prefix and then a number, by that.
pub fn numbered(names: &[String], prefix: &str) -> BTreeMap<u64, String> {
    names
        .iter()
        .filter_map(|name| Some((name.strip_prefix(prefix)?.parse().ok()?, name.clone())))
        .collect()
}

impl Stored {
    /// Reads a folder, and passes on every entry that is not a chunk.
    pub fn read(path: &Path, visit: &mut dyn FnMut(Entry)) -> Result<Self> {
        Self::read_after(path, Mark::default(), visit)
    }

    /// The same, without what comes before a mark.
    pub fn read_after(path: &Path, mark: Mark, visit: &mut dyn FnMut(Entry)) -> Result<Self> {
        let mut stored = Self {
            path: path.into(),
            alive: is_alive(path),
            ..Self::default()
        };
        let names = sorted_names(path).about(path)?;
        stored.sealed = names.iter().any(|name| name == files::SEALED);
        if stored.sealed {
            stored.scan(files::SEALED, 0, None, visit)?;
            if stored.counters[0].is_none() && stored.damage.is_empty() {
                stored.note(files::SEALED, "cut short");
            }
        } else {
            stored.read_unsealed(&names, mark, visit)?;
        }
        Ok(stored)
    }

    /// A counter, or 0 if it is lost.
    pub fn counter(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].unwrap_or(0)
    }

    pub fn counters(&self) -> Vec<u64> {
        self.counters
            .iter()
            .map(|counter| counter.unwrap_or(0))
            .collect()
    }

    /// How many chunks are missing between those that are there.
    pub fn missing_chunks(&self) -> u64 {
        let lasts = self.chunks.keys().copied().collect::<BTreeMap<u32, u64>>();
        let expected = lasts.values().fold(0u64, |sum, last| {
            sum.saturating_add(*last).saturating_add(1)
        });
        expected.saturating_sub(self.chunks.len() as u64)
    }

    fn note(&mut self, name: &str, cause: impl std::fmt::Display) {
        self.damage
            .push(format!("{}: {cause}", self.path.join(name).display()));
    }

    fn open(&mut self, name: &str) -> Option<File> {
        // A live process makes and deletes files as we look.
        let opened = frames::open(&self.path.join(name));
        opened
            .inspect_err(|e| {
                if !self.alive || e.kind() != io::ErrorKind::NotFound {
                    self.note(name, e)
                }
            })
            .ok()
    }

    fn scan(
        &mut self,
        name: &str,
        from: u64,
        expected: Option<u64>,
        visit: &mut dyn FnMut(Entry),
    ) -> Result {
        let Some(file) = self.open(name).map(Arc::new) else {
            return Ok(());
        };
        let fault = frames::scan_from(
            &self.path.join(name),
            &file,
            from,
            expected,
            |entry, place| match entry {
                Entry::Events(events) => {
                    if let Some(start) = ChunkStart::from_words(&events.start) {
                        let (ring, ticks, place) =
                            (events.ring, events.ticks, Place::Frame(file.clone(), place));
                        self.chunks.insert(
                            (ring, start.sequence),
                            Chunk {
                                ring,
                                start,
                                ticks,
                                place,
                            },
                        );
                    }
                }
                Entry::Seal(seal) => self
                    .counters
                    .iter_mut()
                    .zip(seal.counters)
                    .for_each(|(to, from)| *to = Some(from)),
                other => visit(other),
            },
        )?;
        fault.inspect(|fault| self.note(name, fault));
        Ok(())
    }

    /// The rings come first. Whatever a live process overwrites in them meanwhile has reached a
    /// segment by the time that the counters are read.
    fn read_unsealed(
        &mut self,
        names: &[String],
        mark: Mark,
        visit: &mut dyn FnMut(Entry),
    ) -> Result {
        let rings = numbered(names, RING_PREFIX);
        let mut faults = Vec::new();
        for (number, name) in &rings {
            faults.extend(
                self.read_ring(*number as u32, name)?
                    .map(|fault| (*number, name, fault)),
            );
        }
        // A process that was killed as it made its folder has nothing to read.
        let has_names = names.iter().any(|name| name == files::NAMES);
        if !has_names && rings.is_empty() {
            return Ok(());
        }
        self.read_counters()?;
        let made = self.counters[Counter::Rings as usize];
        // A ring counts from the moment that it is whole.
        faults.retain(|(number, ..)| !self.alive && made.is_none_or(|made| *number < made));
        faults
            .into_iter()
            .for_each(|(_, name, fault)| self.note(name, fault));
        let lost = (0..made.unwrap_or(0)).find(|number| !rings.contains_key(number));
        if let Some(number) = lost.filter(|_| !self.alive) {
            self.note(&format!("{RING_PREFIX}{number}"), "missing");
        }
        match self.counters[Counter::NamesLen as usize] {
            Some(0) if rings.is_empty() => Ok(()),
            len => self
                .scan(files::NAMES, mark.names, len.filter(|len| *len > 0), visit)
                .and_then(|()| self.read_segments(mark.events, visit)),
        }
    }

    fn read_segments(&mut self, from: u64, visit: &mut dyn FnMut(Entry)) -> Result {
        let [first, end] =
            [Counter::DroppedLen, Counter::EventsLen].map(|c| self.counters[c as usize]);
        let mut segments = numbered(&sorted_names(&self.path).about(&self.path)?, SEGMENT_PREFIX);
        segments.retain(|start, _| {
            first.is_none_or(|first| *start >= first) && end.is_none_or(|end| *start < end)
        });
        if let (Some(first), Some(end), false) = (first, end, self.alive)
            && first < end
            && !segments.contains_key(&first)
        {
            self.note(&files::segment_name(first), "missing");
        }
        let ends = segments.keys().skip(1).copied().map(Some).chain([end]);
        for ((start, name), end) in segments.iter().zip(ends) {
            if end.is_none_or(|end| end > from) {
                self.scan(
                    name,
                    from.saturating_sub(*start),
                    end.map(|end| end - start),
                    visit,
                )?;
            }
        }
        Ok(())
    }

    fn read_start(&mut self, name: &str, len: usize) -> Result<Option<(Vec<u64>, Option<String>)>> {
        let (path, mut bytes) = (self.path.join(name), Vec::with_capacity(len));
        let Some(file) = self.open(name) else {
            return Ok(None);
        };
        file.take(len as u64).read_to_end(&mut bytes).about(&path)?;
        let fault = match frames::check_header(&path, &bytes)? {
            _ if bytes.len() < len => Some(format!("cut short: {} of {len} bytes", bytes.len())),
            intact => (!intact).then(|| "damaged at byte 0".into()),
        };
        Ok(Some((
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|word| u64::from_le_bytes(*word))
                .collect(),
            fault,
        )))
    }

    fn read_counters(&mut self) -> Result {
        let Some((words, mut fault)) = self.read_start(files::STATE, STATE_LEN)? else {
            return Ok(());
        };
        for (number, counter) in self.counters.iter_mut().enumerate() {
            let offset = Counter::offset(number);
            *counter = words.get(offset / 8).and_then(|word| state::unpack(*word));
            if counter.is_none() {
                fault.get_or_insert(format!("damaged at byte {offset}"));
            }
        }
        fault.inspect(|fault| self.note(files::STATE, fault));
        Ok(())
    }

    fn read_ring(&mut self, ring: u32, name: &str) -> Result<Option<String>> {
        let Some((words, mut fault)) = self.read_start(name, RING_LEN)? else {
            return Ok(None);
        };
        let mut encoder = Encoder::default();
        for (index, words) in words
            .get(RING_START / 8..)
            .unwrap_or_default()
            .chunks(CHUNK_WORDS)
            .enumerate()
        {
            let (intact, whole) = record::verified(words);
            if !whole {
                let offset = RING_START + (index * CHUNK_WORDS + intact.len()) * 8;
                fault.get_or_insert(format!("damaged at byte {offset}"));
            }
            let mut records = Records(intact);
            let Some(first) = records.next().filter(|first| first.op == CHUNK) else {
                continue;
            };
            let Some(start) = ChunkStart::from_words(first.body) else {
                continue;
            };
            let place = Place::Held(encoder.encode(records.0, first.time).into());
            self.chunks.insert(
                (ring, start.sequence),
                Chunk {
                    ring,
                    start,
                    ticks: first.time,
                    place,
                },
            );
        }
        Ok(fault)
    }
}
