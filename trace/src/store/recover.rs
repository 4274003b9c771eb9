//! Moves what a dead process left in its memory folder to the trace, and frees that memory.
//!
//! A process that exits normally does this itself. The state is written last, and only it tells
//! readers to stop looking in memory, so the trace reads the same wherever this stops.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use hsatap_format::entry::{Entry, Seal};
use hsatap_format::state::{Counter, Gauge, LIFE_OFFSET, OWNER_DIED};
use hsatap_format::{files, frame};

use super::chunks::Chunk;
use super::frames;
use super::listing::sorted_names;
use super::liveness::{Liveness, liveness};
use super::lock::FolderLock;
use super::memory::{Latest, MemoryFolder, StateLocation, locate_state};
use super::names_file::NamesFile;
use super::rings::{RecentFile, RingFile};
use super::state_file::StateFile;
use crate::error::{About, Error, Result};

/// The name of the next `recent` while it is being written.
const DRAFT: &str = "recent.draft";

/// Recovers every process of a trace that is dead and has a memory folder within reach.
///
/// If that fails for one, the others are still recovered, and the first error is returned.
pub fn recover(trace: &Path) -> Result {
    let mut outcome = Ok(());
    for name in sorted_names(trace).about(trace)? {
        let folder = trace.join(&name);
        if name.starts_with(files::PROCESS_PREFIX)
            && matches!(locate_state(&folder), StateLocation::Memory(_))
            && let Some(lock) = FolderLock::try_take(&folder)
        {
            outcome = outcome.and(recover_process(&folder, &lock));
        }
    }
    outcome
}

/// Recovers one process, if it needs that and can have it.
pub(super) fn recover_process(folder: &Path, _lock: &FolderLock) -> Result {
    // Liveness comes first, because a process that is exiting removes its own memory folder.
    if liveness(folder) != Liveness::Dead {
        return Ok(());
    }
    let StateLocation::Memory(path) = locate_state(folder) else {
        return Ok(());
    };
    let memory = MemoryFolder::open(&path).about(&path)?;
    let latest = memory.read_latest()?;
    let recent = final_recent(folder, &memory, &latest.state)?;

    if let Err(error) = write_to_trace(folder, &latest, &recent) {
        let _ = fs::remove_file(folder.join(DRAFT));
        let cause = format!("{error}; its last records stay in {}", path.display());
        return Err(Error::file(folder, cause));
    }

    // If this is a copy of the trace, the original still needs the memory.
    let inode = folder.metadata().about(folder)?.ino();
    let owner = latest.state.owner();
    if owner.is_some_and(|owner| owner.folder_inode == inode) {
        fs::remove_dir_all(&path).about(&path)?;
    }
    Ok(())
}

/// The bytes of a `recent` that has all that the process's rings held when it died.
fn final_recent(folder: &Path, memory: &MemoryFolder, state: &StateFile) -> Result<Vec<u8>> {
    if let Some(flaw) = state.flaw() {
        return Err(Error::file(&memory.path.join(files::STATE), flaw));
    }
    let rings_made = state.counter(Counter::Rings).unwrap_or(0);

    let mut chunks = chunks_of_private_rings(folder, memory)?;
    for (number, file) in &memory.rings {
        let path = memory.path.join(files::ring_name(*number));
        let ring = RingFile::read(&path, file, *number)?;
        // What cannot be copied faithfully stays as it is.
        if let Some(flaw) = ring.flaw
            && u64::from(*number) < rings_made
        {
            return Err(Error::file(&path, flaw));
        }
        chunks.extend(ring.chunks);
    }

    let events = chunks.iter().filter_map(Chunk::entry);
    let mut entries: Vec<Entry> = events.map(Entry::from).collect();
    entries.extend(memory.notice_of_private_rings(rings_made).map(Entry::from));
    let counters = state.counters().into_iter().flatten().collect();
    entries.push(Seal { counters }.into());
    Ok(frame::file_of(&entries))
}

/// The last copy of the rings that `/dev/shm` had no room for.
fn chunks_of_private_rings(folder: &Path, memory: &MemoryFolder) -> Result<Vec<Chunk>> {
    let path = folder.join(files::RECENT);
    let file = match frames::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        opened => opened.about(&path)?,
    };
    let mut recent = RecentFile::read(&path, &file)?;
    if let Some(flaw) = recent.flaw {
        return Err(Error::file(&path, flaw));
    }
    recent
        .chunks
        .retain(|chunk| !memory.rings.contains_key(&chunk.ring));
    Ok(recent.chunks)
}

fn write_to_trace(folder: &Path, latest: &Latest, recent: &[u8]) -> io::Result<()> {
    // If the last names are lost, the counter goes on showing the file to be cut short.
    if let Some(names) = &latest.later_names {
        let path = folder.join(files::NAMES);
        let end = frames::open(&path).map(|file| NamesFile::of(&file).len_for(latest.names_copied));
        write_durably(&path, end.unwrap_or(latest.names_copied), names)?;
    }

    let draft = folder.join(DRAFT);
    let _ = fs::remove_file(&draft);
    write_durably(&draft, 0, recent)?;
    fs::rename(&draft, folder.join(files::RECENT))?;

    let mut state = latest.state.to_bytes();
    state[Gauge::InMemory.offset()..][..8].fill(0);
    state[LIFE_OFFSET..][..4].copy_from_slice(&OWNER_DIED.to_le_bytes());
    write_durably(&folder.join(files::STATE), 0, &state)
}

/// NFS reports a full disk only when a file is synchronised or closed.
fn write_durably(path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let mut options = File::options();
    let file = options
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    file.write_all_at(bytes, offset)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use hsatap_format::state::Owner;

    use super::*;
    use crate::store::fixture::Fixture;

    #[test]
    fn a_dead_process_reads_the_same_once_its_memory_is_freed() {
        for was_copied in [false, true] {
            let fixture = Fixture::in_memory(Owner::current()).with_records();
            if was_copied {
                fixture.copy_to_trace(0, 1, &[4]);
            }
            fixture.append_name("second");
            fixture.mark_dead();
            let before = fixture.read();
            assert_eq!(before.values, [1, 2, 3, 4, 5]);

            recover(fixture.trace.path()).unwrap();
            assert!(!fixture.mapped.exists());
            assert_eq!(fixture.read(), before);
            assert_eq!(liveness(&fixture.folder), Liveness::Dead);
        }
    }

    #[test]
    fn the_notice_of_private_rings_outlasts_the_memory() {
        let fixture = Fixture::in_memory(Owner::current()).with_records();
        fixture.set_counter(Counter::Rings, 2);
        fixture.copy_to_trace(1, 0, &[6]);
        fixture.mark_dead();
        let notice = fixture.read().notices.remove(1);

        recover(fixture.trace.path()).unwrap();
        assert!(!fixture.mapped.exists());
        assert_eq!(fixture.read().values, [1, 2, 3, 4, 5, 6]);
        assert!(fixture.read().notices.contains(&notice));
    }

    #[test]
    fn a_process_that_is_not_known_to_be_dead_keeps_its_memory() {
        for owner in [Owner::current(), Owner::default()] {
            let fixture = Fixture::in_memory(owner).with_records();
            recover(fixture.trace.path()).unwrap();
            let expected = StateLocation::Memory(fixture.mapped.clone());
            assert_eq!(locate_state(&fixture.folder), expected);
        }
    }

    #[test]
    fn recovering_a_copy_of_a_trace_leaves_the_memory_to_the_original() {
        let fixture = Fixture::in_memory(Owner::current()).with_records();
        fixture.mark_dead();
        let copy = tempfile::tempdir().unwrap();
        let mut command = Command::new("cp");
        command.arg("-r").arg(&fixture.folder).arg(copy.path());
        assert!(command.status().unwrap().success());

        recover(copy.path()).unwrap();
        let copied_folder = copy.path().join(fixture.folder.file_name().unwrap());
        assert_eq!(locate_state(&copied_folder), StateLocation::Trace);
        assert_eq!(fixture.read().values, [1, 2, 3, 4, 5]);
    }

    #[test]
    fn a_link_in_place_of_the_memory_folder_is_not_followed() {
        let fixture = Fixture::in_memory(Owner::current()).with_records();
        fixture.mark_dead();
        let elsewhere = tempfile::tempdir_in(files::MEMORY_ROOT).unwrap();
        fs::rename(&fixture.mapped, elsewhere.path()).unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), &fixture.mapped).unwrap();

        recover(fixture.trace.path()).unwrap();
        let expected = StateLocation::OutOfReach(fixture.mapped.clone());
        assert_eq!(locate_state(&fixture.folder), expected);
        assert!(elsewhere.path().join("ring-0").exists());
    }
}
