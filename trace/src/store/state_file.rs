//! Reads a state file.

use std::fs::File;
use std::path::Path;

use hsatap_format::files;
use hsatap_format::state::{self, COUNTERS, Counter, Gauge, Owner};
use hsatap_format::state::{LIFE_OFFSET, OWNER_DIED, OWNER_OFFSET, STATE_LEN};

use super::frames::{self, Flaw, WordFile};
use crate::error::{About, Result};

/// A process's counters. One is `None` if it is lost.
pub type Counters = [Option<u64>; COUNTERS];

/// What a state file held at one moment.
pub struct StateFile(WordFile);

impl StateFile {
    /// Reads a newly opened file.
    pub fn read(path: &Path, file: &File) -> Result<Self> {
        WordFile::read(path, file, STATE_LEN).map(Self)
    }

    /// Reads the one in a process's folder, or in its memory folder.
    pub fn read_in(folder: &Path) -> Result<Self> {
        let path = folder.join(files::STATE);
        Self::read(&path, &frames::open(&path).about(&path)?)
    }

    fn value_at(&self, offset: usize) -> Option<u64> {
        state::unpack(*self.0.words.get(offset / 8)?)
    }

    pub fn counter(&self, counter: Counter) -> Option<u64> {
        self.value_at(Counter::offset(counter as usize))
    }

    pub fn counters(&self) -> Counters {
        std::array::from_fn(|number| self.value_at(Counter::offset(number)))
    }

    pub fn gauge(&self, gauge: Gauge) -> Option<u64> {
        self.value_at(gauge.offset())
    }

    fn owner_words(&self) -> Option<&[u64; Owner::WORDS]> {
        self.0.words.get(OWNER_OFFSET / 8..)?.first_chunk()
    }

    pub fn owner(&self) -> Option<Owner> {
        Owner::from_words(self.owner_words()?)
    }

    /// Whether it comes from a tracer that records no owner, and so has only its lock to show life.
    pub fn is_anonymous(&self) -> bool {
        self.owner_words() == Some(&[0; Owner::WORDS])
    }

    /// Whether the file says that its process has ended.
    pub fn owner_died(&self) -> bool {
        let word = self.0.words.get(LIFE_OFFSET / 8).copied().unwrap_or(0);
        (word >> (LIFE_OFFSET % 8 * 8)) as u32 == OWNER_DIED
    }

    /// Whether the process's latest records are in its memory folder.
    pub fn is_in_memory(&self) -> bool {
        self.gauge(Gauge::InMemory) == Some(1)
    }

    /// The first thing that is wrong with the file.
    pub fn flaw(&self) -> Option<Flaw> {
        if self.0.flaw.is_some() {
            return self.0.flaw;
        }
        let counters = (0..COUNTERS).map(Counter::offset);
        let gauges = [Gauge::InMemory, Gauge::NamesCopied].map(Gauge::offset);
        let mut offsets = counters.chain(gauges);
        let offset = match offsets.find(|offset| self.value_at(*offset).is_none()) {
            Some(offset) => offset,
            None if self.owner().is_none() && !self.is_anonymous() => OWNER_OFFSET,
            None => return None,
        };
        Some(Flaw::Damaged {
            offset: offset as u64,
        })
    }

    /// The file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let words = self.0.words.iter();
        words.flat_map(|word| word.to_le_bytes()).collect()
    }
}
