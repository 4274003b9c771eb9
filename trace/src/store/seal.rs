//! Replaces the files of processes that have ended with one compressed file each.
//!
//! A trace reads the same before, during and after. A process is sealed only if it is known to be
//! dead and all of it can be read; any other stays as it is.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::thread;

use hsatap_format::entry::{Entry, Events};
use hsatap_format::files;
use hsatap_format::state::Counter;

use super::chunks::Chunk;
use super::folder::Reading;
use super::frames;
use super::head_start::{Draft, HeadStart};
use super::listing::sorted_names;
use super::liveness::{Liveness, liveness};
use super::lock::FolderLock;
use super::memory::{StateLocation, locate_state};
use super::recover::recover_process;
use super::sealer::{Compressor, Sealer};
use super::state_file::StateFile;
use super::stored::Stored;
use crate::error::{About, Result};

/// The most threads that compress.
const THREAD_LIMIT: usize = 8;
/// How many chunks a thread compresses before they are written.
const CHUNKS_PER_BATCH: usize = 128;
/// The name of the sealed file while it is being written.
const DRAFT: &str = "sealing";
/// How the names of the files that a sealed file replaces start.
const REPLACED: [&str; 6] = [
    files::STATE,
    files::NAMES,
    files::RING_PREFIX,
    files::SEGMENT_PREFIX,
    files::RECENT,
    files::REQUEST,
];

/// Is told how many chunks of a process are done, and how many it has.
type Progress<'a> = &'a mut dyn FnMut(usize, usize);

/// Seals the processes of this host that have ended. `progress` gets the chunks done and in all.
///
/// Another host's processes are left to it, because a network file system may not show us all that
/// they wrote yet.
pub fn seal(trace: &Path, head_start: HeadStart, mut progress: impl FnMut(usize, usize)) -> Result {
    // These come first, before another rank's recorder starts them anew.
    for (name, draft) in head_start.drafts {
        seal_process(&trace.join(name), Some(draft), &mut progress)?;
    }

    let host = files::host_name();
    for name in sorted_names(trace).about(trace)? {
        let path = trace.join(&name);
        if files::pid_on_host(&name, &host).is_some() {
            seal_process(&path, None, &mut progress)?;
        } else if name.starts_with(files::SCHEMA_PREFIX) {
            pack_schema(trace, &path)?;
        }
    }
    Ok(())
}

fn seal_process(folder: &Path, head_start: Option<Draft>, progress: Progress) -> Result {
    let Some(lock) = FolderLock::try_take(folder) else {
        return Ok(());
    };
    recover_process(folder, &lock)?;
    if !is_ready(folder) {
        return Ok(());
    }

    let draft_path = folder.join(DRAFT);
    let written = write_draft(folder, head_start, progress);
    if !matches!(written, Ok(true)) {
        let _ = fs::remove_file(&draft_path);
        return written.map(|_| ());
    }

    fs::rename(&draft_path, folder.join(files::SEALED)).about(&draft_path)?;
    // The last pulse of a process that was killed says what it was doing.
    let state = StateFile::read_in(folder);
    if state.is_ok_and(|state| state.counter(Counter::Exited) == Some(1)) {
        let _ = fs::remove_file(folder.join(files::PULSE));
    }
    for name in sorted_names(folder).about(folder)? {
        if REPLACED.iter().any(|prefix| name.starts_with(prefix)) {
            let path = folder.join(name);
            fs::remove_file(&path).about(&path)?;
        }
    }
    Ok(())
}

/// Whether a process is dead, has all its records in the trace, and is not sealed yet.
fn is_ready(folder: &Path) -> bool {
    // The names are looked for first. Until it has them, a process has not finished its state.
    folder.join(files::NAMES).exists()
        && liveness(folder) == Liveness::Dead
        && locate_state(folder) == StateLocation::Trace
        && !folder.join(files::SEALED).exists()
}

/// Writes all of a process to [`DRAFT`]. Returns `false` if it cannot be copied faithfully.
fn write_draft(folder: &Path, head_start: Option<Draft>, progress: Progress) -> Result<bool> {
    let path = folder.join(DRAFT);
    let mut draft = match head_start.and_then(|draft| draft.link_as(&path)) {
        Some(draft) => draft,
        None => Draft::new(folder.into(), File::create(&path).about(&path)?).about(&path)?,
    };

    let reading = Reading {
        from: draft.position,
        ..Reading::default()
    };
    let copied = copy_names(folder, &reading, &mut draft.sealer, &path)?;
    let Some(mut stored) = copied.filter(|stored| stored.damage.is_empty()) else {
        return Ok(false);
    };

    stored.chunks.retain(|key, _| !draft.chunks.contains(key));
    let chunks: Vec<&Chunk> = stored
        .checkpoints
        .iter()
        .chain(stored.chunks.values())
        .collect();
    write_chunks(&mut draft.sealer, &chunks, progress).about(&path)?;

    let file = draft.sealer.seal(stored.counters()).about(&path)?;
    file.sync_data().about(&path)?;
    Ok(true)
}

/// Reads a process, and writes all but its chunks to the file at `path`. It gives `None` if there
/// are entries of a later version, which cannot be written again.
pub(crate) fn copy_names(
    folder: &Path,
    reading: &Reading,
    sealer: &mut Sealer,
    path: &Path,
) -> Result<Option<Stored>> {
    let mut has_unknown_entries = false;
    let mut written = Ok(());
    let stored = Stored::read_part(folder, reading, &mut |entry| {
        has_unknown_entries |= entry == Entry::Unknown;
        if written.is_ok() {
            written = sealer.name(entry);
        }
    })?;
    written.about(path)?;
    Ok((!has_unknown_entries).then_some(stored))
}

/// Compresses chunks on several threads, and adds them to a file.
pub(crate) fn write_chunks(
    sealer: &mut Sealer,
    chunks: &[&Chunk],
    progress: Progress,
) -> io::Result<()> {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(THREAD_LIMIT));
    let mut done = 0;
    for round in chunks.chunks(threads * CHUNKS_PER_BATCH) {
        for events in compress_in_parallel(round, threads)? {
            sealer.compressed_events(events)?;
        }
        done += round.len();
        progress(done, chunks.len());
    }
    Ok(())
}

/// Compresses some chunks, and keeps their order.
fn compress_in_parallel(chunks: &[&Chunk], threads: usize) -> io::Result<Vec<Events>> {
    thread::scope(|scope| {
        let batches = chunks.chunks(chunks.len().div_ceil(threads));
        let mut workers = Vec::new();
        for batch in batches.clone() {
            workers.push(thread::Builder::new().spawn_scoped(scope, || compress(batch)));
        }

        let mut compressed = Vec::new();
        for (worker, batch) in workers.into_iter().zip(batches) {
            compressed.extend(match worker {
                Ok(worker) => worker.join().map_err(|_| io::ErrorKind::Other)??,
                // The machine allows no more threads.
                Err(_) => compress(batch)?,
            });
        }
        Ok(compressed)
    })
}

fn compress(chunks: &[&Chunk]) -> io::Result<Vec<Events>> {
    let mut compressor = Compressor::new()?;
    let mut compressed = Vec::new();
    for chunk in chunks {
        let Some(events) = chunk.entry() else {
            return Err(io::Error::other("it changed while it was read"));
        };
        compressed.push(compressor.compress(events)?);
    }
    Ok(compressed)
}

/// Compresses a schema, unless that has been done.
pub(crate) fn pack_schema(trace: &Path, path: &Path) -> Result {
    let file = frames::open(path).about(path)?;
    let mut unpacked = None;
    frames::scan(path, &file, None, |entry, place| {
        let was_packed = place.is_empty();
        unpacked = (!was_packed).then_some(entry);
    })?;
    let Some(schema) = unpacked else {
        return Ok(());
    };

    let draft = tempfile::NamedTempFile::new_in(trace).about(trace)?;
    let write = || {
        let mut sealer = Sealer::new(draft.as_file().try_clone()?)?;
        sealer.name(schema)?;
        let packed = sealer.finish()?;
        packed.set_permissions(file.metadata()?.permissions())?;
        packed.sync_data()
    };
    write().about(path)?;
    draft.persist(path).about(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use hsatap_format::state::Owner;

    use super::*;
    use crate::store::fixture::{Fixture, overwrite};

    fn seal_trace(fixture: &Fixture) {
        seal(fixture.trace.path(), HeadStart::default(), |_, _| {}).unwrap();
    }

    #[track_caller]
    fn assert_is_left_alone(fixture: &Fixture) {
        let files = fixture.files();
        let contents = fixture.read();
        seal_trace(fixture);
        assert_eq!(fixture.files(), files);
        assert_eq!(fixture.read(), contents);
    }

    #[test]
    fn a_dead_process_becomes_one_file_that_reads_the_same() {
        for make in [Fixture::in_folder, Fixture::in_memory] {
            let fixture = make(Owner::current()).with_records();
            fixture.mark_dead();
            let before = fixture.read();

            seal_trace(&fixture);
            assert_eq!(fixture.files(), ["sealed"]);
            assert!(!fixture.mapped.join(files::STATE).exists());
            assert_eq!(fixture.read(), before);
        }
    }

    #[test]
    fn a_process_that_is_alive_or_may_be_is_not_sealed() {
        for owner in [Owner::current(), Owner::default()] {
            assert_is_left_alone(&Fixture::in_folder(owner).with_records());
        }
    }

    #[test]
    fn a_damaged_process_is_not_sealed() {
        let fixture = Fixture::in_folder(Owner::current()).with_records();
        fixture.mark_dead();
        overwrite(&fixture.folder.join(files::segment_name(0)), 30, &[0xff]);
        assert_is_left_alone(&fixture);
    }

    #[test]
    fn a_dead_process_whose_memory_is_out_of_reach_is_not_sealed() {
        let fixture = Fixture::in_memory(Owner::current()).with_records();
        fixture.mark_dead();
        fixture.copy_to_trace(0, 1, &[4]);
        fs::remove_dir_all(&fixture.mapped).unwrap();
        assert_is_left_alone(&fixture);
    }

    #[test]
    fn a_process_that_another_command_is_sealing_is_left_to_it() {
        let fixture = Fixture::in_folder(Owner::current()).with_records();
        fixture.mark_dead();
        let _lock = FolderLock::try_take(&fixture.folder).unwrap();
        assert_is_left_alone(&fixture);
    }

    #[test]
    fn a_sealed_file_that_is_cut_anywhere_is_reported() {
        let fixture = Fixture::in_folder(Owner::current()).with_records();
        fixture.mark_dead();
        seal_trace(&fixture);

        let path = fixture.folder.join(files::SEALED);
        let bytes = fs::read(&path).unwrap();
        for len in 0..bytes.len() {
            fs::write(&path, &bytes[..len]).unwrap();
            let contents = fixture.read();
            assert_eq!(contents.damage.len(), 1, "cut at {len}");
            assert!([1, 2, 3, 4, 5].starts_with(&contents.values));
        }
    }
}
