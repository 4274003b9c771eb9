//! A process's files, written by hand as the tracer would write them, for the store's tests.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use hsatap_format::codec::Encoder;
use hsatap_format::entry::{Entry, Events, Notice, Seal};
use hsatap_format::files::{self, NAMES_TAIL_LEN, RING_LEN, RING_START};
use hsatap_format::frame::{self, FILE_HEADER_LEN};
use hsatap_format::record::{self, CHUNK, CHUNK_WORDS, ChunkStart, Records};
use hsatap_format::state::{self, Counter, Gauge, Owner};
use hsatap_format::state::{LIFE_OFFSET, OWNER_DIED, OWNER_OFFSET, STATE_LEN};
use tempfile::TempDir;

use super::state_file::StateFile;
use super::{Loader, Stored, sorted_names};

/// The op and the time of every record but a chunk's first. Its body is one value.
const OP: u16 = 1;
const TICKS: u64 = 100;

pub fn notice(text: &str) -> Entry {
    Notice { text: text.into() }.into()
}

/// Writes bytes into a file, which is made if need be.
pub fn overwrite(path: &Path, offset: usize, bytes: &[u8]) {
    let mut options = File::options();
    let file = options.write(true).create(true).truncate(false).open(path);
    file.unwrap().write_all_at(bytes, offset as u64).unwrap();
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn start_of(sequence: u64) -> [u64; 6] {
    let start = ChunkStart {
        sequence,
        ..ChunkStart::default()
    };
    start.to_words()
}

fn records_of(values: &[u64]) -> Vec<u64> {
    let mut words = Vec::new();
    for value in values {
        record::push(&mut words, OP, TICKS, &[*value]);
    }
    words
}

fn events_of(ring: u32, sequence: u64, values: &[u64]) -> Entry {
    Entry::Events(Events {
        ring,
        start: start_of(sequence).into(),
        ticks: TICKS,
        compressed: false,
        data: Encoder::default().encode(&records_of(values), TICKS),
    })
}

/// What a reader finds in a process's folder.
#[derive(Debug, PartialEq, Eq)]
pub struct Contents {
    /// The values of the records, by ring and chunk.
    pub values: Vec<u64>,
    pub notices: Vec<String>,
    /// Files in the folder are named without it.
    pub damage: Vec<String>,
}

/// A trace with one process of this host, whose first name is the notice `first`.
pub struct Fixture {
    pub trace: TempDir,
    /// The process's folder in the trace.
    pub folder: PathBuf,
    /// The folder of its mapped files: the same, or its memory folder.
    pub mapped: PathBuf,
}

impl Fixture {
    /// A process that maps the files of its folder.
    pub fn in_folder(owner: Owner) -> Self {
        Self::new(owner)
    }

    /// A process that has a memory folder.
    pub fn in_memory(owner: Owner) -> Self {
        Self::new(Owner {
            memory_token: fastrand::u64(1..),
            ..owner
        })
    }

    /// Gives a process the values 1 to 3 in a segment and its ring, and 4 and 5 only in its ring.
    pub fn with_records(self) -> Self {
        self.write_ring(0, &[&[1, 2, 3], &[4, 5]]);
        self.append_segment(0, 0, &[1, 2, 3]);
        self
    }

    fn new(mut owner: Owner) -> Self {
        let trace = tempfile::tempdir().unwrap();
        let name = files::process_name(&files::host_name(), owner.pid, 0);
        let folder = trace.path().join(name);
        fs::create_dir(&folder).unwrap();
        owner.folder_inode = folder.metadata().unwrap().ino();

        let mapped = match owner.memory_token {
            0 => folder.clone(),
            token => files::memory_folder(token),
        };
        fs::create_dir_all(&mapped).unwrap();
        let fixture = Self {
            trace,
            folder,
            mapped,
        };

        fixture.write_state(STATE_LEN - 1, &[0]);
        fixture.write_state(0, &frame::file_of(&[]));
        fixture.write_state(OWNER_OFFSET, &bytes_of(&owner.to_words()));
        if fixture.is_in_memory() {
            fixture.set_gauge(Gauge::InMemory, 1);
            let state = fixture.state().to_bytes();
            fs::write(fixture.folder.join(files::STATE), state).unwrap();
            fs::write(fixture.names_tail(), vec![0; NAMES_TAIL_LEN]).unwrap();
        }
        fixture.append_name_bytes(&frame::file_of(&[notice("first")]));
        fixture
    }

    fn is_in_memory(&self) -> bool {
        self.mapped != self.folder
    }

    fn names_tail(&self) -> PathBuf {
        self.mapped.join(files::NAMES_TAIL)
    }

    fn state(&self) -> StateFile {
        StateFile::read_in(&self.mapped).unwrap()
    }

    fn write_state(&self, offset: usize, bytes: &[u8]) {
        overwrite(&self.mapped.join(files::STATE), offset, bytes);
    }

    pub fn set_counter(&self, counter: Counter, value: u64) {
        let offset = Counter::offset(counter as usize);
        self.write_state(offset, &state::pack(value).to_le_bytes());
    }

    pub fn set_gauge(&self, gauge: Gauge, value: u64) {
        self.write_state(gauge.offset(), &state::pack(value).to_le_bytes());
    }

    /// Does what the kernel does when the process ends.
    pub fn mark_dead(&self) {
        self.write_state(LIFE_OFFSET, &OWNER_DIED.to_le_bytes());
    }

    pub fn append_name(&self, text: &str) {
        self.append_name_bytes(&frame::file_of(&[notice(text)])[FILE_HEADER_LEN..]);
    }

    fn append_name_bytes(&self, bytes: &[u8]) {
        let len = self.state().counter(Counter::NamesLen).unwrap() as usize;
        if self.is_in_memory() {
            let mut tail = fs::read(self.names_tail()).unwrap();
            for (index, byte) in bytes.iter().enumerate() {
                tail[(len + index) % NAMES_TAIL_LEN] = *byte;
            }
            fs::write(self.names_tail(), tail).unwrap();
        } else {
            overwrite(&self.folder.join(files::NAMES), len, bytes);
        }
        self.set_counter(Counter::NamesLen, (len + bytes.len()) as u64);
    }

    /// Makes the next ring, with chunks whose sequence numbers count from 0.
    pub fn write_ring(&self, number: u32, chunks: &[&[u64]]) {
        let path = self.mapped.join(files::ring_name(number));
        overwrite(&path, 0, &frame::file_of(&[]));
        overwrite(&path, RING_LEN - 1, &[0]);
        for (sequence, values) in chunks.iter().enumerate() {
            let mut words = Vec::new();
            record::push(&mut words, CHUNK, TICKS, &start_of(sequence as u64));
            words.extend(records_of(values));
            let offset = RING_START + sequence * CHUNK_WORDS * 8;
            overwrite(&path, offset, &bytes_of(&words));
        }
        self.set_counter(Counter::Rings, u64::from(number) + 1);
    }

    /// Adds a segment that holds one chunk.
    pub fn append_segment(&self, ring: u32, sequence: u64, values: &[u64]) {
        let start = self.state().counter(Counter::EventsLen).unwrap();
        let bytes = frame::file_of(&[events_of(ring, sequence, values)]);
        fs::write(self.folder.join(files::segment_name(start)), &bytes).unwrap();
        self.set_counter(Counter::EventsLen, start + bytes.len() as u64);
    }

    /// Does what a process with a memory folder does each second, with this chunk in its rings.
    pub fn copy_to_trace(&self, ring: u32, sequence: u64, values: &[u64]) {
        let names_len = self.state().counter(Counter::NamesLen).unwrap();
        let tail = fs::read(self.names_tail()).unwrap();
        fs::write(self.folder.join(files::NAMES), &tail[..names_len as usize]).unwrap();
        self.set_gauge(Gauge::NamesCopied, names_len);

        let counters = self.state().counters().map(Option::unwrap).into();
        let entries = [events_of(ring, sequence, values), Seal { counters }.into()];
        fs::write(self.folder.join(files::RECENT), frame::file_of(&entries)).unwrap();
        fs::write(self.folder.join(files::STATE), self.state().to_bytes()).unwrap();
    }

    /// The names of the files in the process's folder.
    pub fn files(&self) -> Vec<String> {
        sorted_names(&self.folder).unwrap()
    }

    pub fn read(&self) -> Contents {
        let mut notices = Vec::new();
        let mut collect = |entry| {
            if let Entry::Notice(notice) = entry {
                notices.push(notice.text);
            }
        };
        let stored = Stored::read(&self.folder, &mut collect).unwrap();

        let mut values = Vec::new();
        for chunk in stored.chunks.values() {
            let mut words = Vec::new();
            Loader::default().load(chunk, &mut words).unwrap();
            values.extend(Records(&words).map(|record| record.body[0]));
        }

        let prefix = format!("{}/", self.folder.display());
        let damage = stored.damage.iter().map(|text| text.replace(&prefix, ""));
        Contents {
            values,
            notices,
            damage: damage.collect(),
        }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.mapped);
    }
}
