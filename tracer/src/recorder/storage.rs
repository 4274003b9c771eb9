//! Where the files are that the program's threads store into: the state, the names and the rings.
//!
//! They are in the trace itself if its file system is safe to map. Elsewhere a store could raise
//! `SIGBUS` or wait for a server, so they are in a memory folder under `/dev/shm`, which outlives a
//! kill too. What `/dev/shm` has no room for is in the process's own memory.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use hsatap_format::file_systems::shared_memory_reserve;
use hsatap_format::files::{self, NAMES_TAIL_LEN, RING_LEN};
use hsatap_format::frame;
use hsatap_format::state::{Owner, STATE_LEN};

use super::names::Names;
use super::state::State;
use crate::config;
use crate::os::file_system::{self, FileSystem};
use crate::os::{self, Mapping, clock};

pub enum Storage {
    /// The process's folder in the trace.
    Trace(PathBuf),
    /// The memory folder, which does not exist if it could not be made.
    Memory(PathBuf),
}

/// Chooses the storage for the process with this folder, and makes its state and names there.
pub fn create(folder: &Path) -> io::Result<(Storage, State, Names)> {
    let mut owner = Owner::current();
    owner.folder_inode = folder.metadata()?.ino();
    if !needs_memory(folder) {
        let state = State::new(map_state(folder)?, &owner);
        return Ok((
            Storage::Trace(folder.into()),
            state,
            Names::in_trace(folder),
        ));
    }

    // A child of `fork` has its parent's hash keys, so the input must differ too.
    owner.memory_token = RandomState::new().hash_one((owner.pid, clock::now())) | 1;
    let storage = Storage::Memory(files::memory_folder(owner.memory_token));
    let mappings = match MemoryMappings::in_folder(&files::memory_folder(owner.memory_token)) {
        Ok(mappings) => mappings,
        Err(_) => {
            storage.remove_memory_folder();
            MemoryMappings::private()?
        }
    };
    let state = State::new(mappings.state, &owner);
    // Until the trace has a state, nothing leads a reader to the memory folder.
    if let Err(error) = file_system::write_at(&folder.join(files::STATE), 0, &state.to_bytes()) {
        storage.remove_memory_folder();
        return Err(error);
    }
    Ok((
        storage,
        state,
        Names::in_memory(folder, mappings.names_tail),
    ))
}

fn needs_memory(folder: &Path) -> bool {
    let wish = config::get().environment.text("HSATAP_RINGS");
    match wish.unwrap_or_default().trim().to_lowercase().as_str() {
        "memory" => return true,
        "folder" => return false,
        "" | "auto" => {}
        other => {
            os::warn(format_args!(
                "ignoring HSATAP_RINGS: `{other}` is not one of auto, folder, memory"
            ));
        }
    }
    !FileSystem::of(folder).is_ok_and(|file_system| file_system.is_safe_to_map())
}

/// The mappings that every memory folder starts with.
struct MemoryMappings {
    state: Mapping,
    names_tail: Mapping,
}

impl MemoryMappings {
    fn in_folder(folder: &Path) -> io::Result<Self> {
        check_shared_memory(NAMES_TAIL_LEN + STATE_LEN)?;
        DirBuilder::new().mode(0o700).create(folder)?;
        Ok(Self {
            names_tail: map_new_file(&folder.join(files::NAMES_TAIL), NAMES_TAIL_LEN)?,
            state: map_state(folder)?,
        })
    }

    fn private() -> io::Result<Self> {
        Ok(Self {
            state: Mapping::private(STATE_LEN)?,
            names_tail: Mapping::private(NAMES_TAIL_LEN)?,
        })
    }
}

fn check_shared_memory(len: usize) -> io::Result<()> {
    let memory = FileSystem::of(Path::new(files::MEMORY_ROOT))?;
    let reserve = shared_memory_reserve(memory.bytes);
    if !memory.is_safe_to_map() || memory.free_bytes < reserve + len as u64 {
        return Err(io::ErrorKind::StorageFull.into());
    }
    Ok(())
}

fn map_new_file(path: &Path, len: usize) -> io::Result<Mapping> {
    let file = file_system::open_or_create(path)?;
    Mapping::of_file(&file, 0, len).inspect_err(|_| {
        let _ = fs::remove_file(path);
    })
}

/// The file is locked, which is one sign of life. On most file systems the mapping keeps the lock
/// after the descriptor is closed, until the process ends or calls `exec`.
fn map_state(folder: &Path) -> io::Result<Mapping> {
    let file = file_system::open_or_create(&folder.join(files::STATE))?;
    file_system::lock(&file);
    Mapping::of_file(&file, 0, STATE_LEN)
}

/// Gives a new mapping the header that every file starts with.
pub fn write_header(mapping: &mut Mapping) {
    let header = frame::file_header(frame::VERSION);
    mapping.bytes_mut()[..header.len()].copy_from_slice(&header);
}

impl Storage {
    pub fn is_in_memory(&self) -> bool {
        matches!(self, Self::Memory(_))
    }

    pub fn map_ring(&self, number: u32) -> io::Result<Mapping> {
        let name = files::ring_name(number);
        let mut mapping = match self {
            Self::Trace(folder) => map_new_file(&folder.join(name), RING_LEN)?,
            Self::Memory(folder) => check_shared_memory(RING_LEN)
                .and_then(|()| map_new_file(&folder.join(name), RING_LEN))
                .or_else(|_| Mapping::private(RING_LEN))?,
        };
        write_header(&mut mapping);
        Ok(mapping)
    }

    /// What is mapped from it stays usable.
    pub fn remove_memory_folder(&self) {
        if let Self::Memory(folder) = self {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
