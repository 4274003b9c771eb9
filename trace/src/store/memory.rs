//! Finds and reads the memory folder of a process that does not map the trace's own files.
//!
//! Such a process keeps its state, its rings and the tail of its names under `/dev/shm`, and copies
//! them to the trace each second. Only a reader that shares that `/dev/shm` sees the rest.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hsatap_format::entry::Notice;
use hsatap_format::files::{self, NAMES_TAIL_LEN};
use hsatap_format::state::{Counter, Gauge, Owner};

use super::frames;
use super::listing::{rings_among, sorted_names};
use super::state_file::StateFile;
use crate::error::{About, Result};
use crate::units::count;

/// Where the state that a process updates is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StateLocation {
    /// In its folder in the trace.
    Trace,
    /// In this memory folder.
    Memory(PathBuf),
    /// In this memory folder, which is on another host, in another container, another user's, or
    /// gone. The trace has a copy.
    OutOfReach(PathBuf),
}

/// Finds the state of the process with this folder in a trace.
pub fn locate_state(folder: &Path) -> StateLocation {
    let Some(owner) = owner_in_memory(folder) else {
        return StateLocation::Trace;
    };
    let path = files::memory_folder(owner.memory_token);
    if belongs_to(&path, &owner) {
        return StateLocation::Memory(path);
    }
    // A memory folder is removed after the trace has been told, and that may just have happened.
    match owner_in_memory(folder) {
        Some(_) => StateLocation::OutOfReach(path),
        None => StateLocation::Trace,
    }
}

/// The owner of a process's folder, if the folder says that there is more in memory.
fn owner_in_memory(folder: &Path) -> Option<Owner> {
    let state = StateFile::read_in(folder).ok()?;
    state.owner().filter(|_| state.is_in_memory())
}

/// Whether a path is this owner's memory folder. A link is never one, so a trace from a stranger
/// cannot make us read or remove anything else.
fn belongs_to(path: &Path, owner: &Owner) -> bool {
    let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
    is_folder && StateFile::read_in(path).is_ok_and(|state| state.owner() == Some(*owner))
}

/// A memory folder with all its files open, so that they can be read even if it is removed.
pub struct MemoryFolder {
    pub path: PathBuf,
    /// By their numbers. A ring that `/dev/shm` had no room for is not here.
    pub rings: BTreeMap<u32, File>,
    state: File,
    names_tail: File,
}

/// The state in a memory folder, and the names that the trace does not have yet.
pub struct Latest {
    pub state: StateFile,
    /// How many bytes of the names file are in use.
    pub names_copied: u64,
    /// The frames that follow them. It is `None` if they outgrew the tail before they were copied.
    pub later_names: Option<Vec<u8>>,
}

impl MemoryFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut rings = BTreeMap::new();
        for (number, name) in rings_among(&sorted_names(path)?) {
            match frames::open(&path.join(name)) {
                Ok(file) => {
                    rings.insert(number, file);
                }
                // A live process removes a ring that it could not finish making.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self {
            path: path.into(),
            rings,
            state: frames::open(&path.join(files::STATE))?,
            names_tail: frames::open(&path.join(files::NAMES_TAIL))?,
        })
    }

    /// Reads the state, which is done once, after the rings.
    pub fn read_latest(&self) -> Result<Latest> {
        let state = StateFile::read(&self.path.join(files::STATE), &self.state)?;
        let names_len = state.counter(Counter::NamesLen).unwrap_or(0);

        let mut tail = vec![0; NAMES_TAIL_LEN];
        self.names_tail
            .read_exact_at(&mut tail, 0)
            .about(&self.path.join(files::NAMES_TAIL))?;

        // This is read after the tail. What a live process overwrote there meanwhile, it had copied.
        let mut word = [0; 8];
        self.state
            .read_exact_at(&mut word, Gauge::NamesCopied.offset() as u64)
            .about(&self.path.join(files::STATE))?;
        let copied = hsatap_format::state::unpack(u64::from_le_bytes(word)).unwrap_or(0);
        let names_copied = copied.min(names_len);

        tail.rotate_left(names_copied as usize % NAMES_TAIL_LEN);
        let later_names = tail.get(..(names_len - names_copied) as usize);
        Ok(Latest {
            state,
            names_copied,
            later_names: later_names.map(Vec::from),
        })
    }

    /// Says what a dead process took with it, if it had rings that are not in this folder.
    pub fn notice_of_private_rings(&self, rings_made: u64) -> Option<Notice> {
        let in_folder = self
            .rings
            .keys()
            .filter(|ring| u64::from(**ring) < rings_made);
        let private = rings_made - in_folder.count() as u64;
        if private == 0 {
            return None;
        }
        let text = format!(
            "the last second of {} may be missing: {} had no room, and the process did not \
             exit normally",
            count(private, "thread"),
            files::MEMORY_ROOT
        );
        Some(Notice { text })
    }
}
