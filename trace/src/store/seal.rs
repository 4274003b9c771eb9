//! Replaces the files of processes that have ended with one compressed file each.
//! A trace reads the same before, during and after.

use std::fs::{self, File};
use std::path::Path;
use std::thread::Builder;

use hsatap_format::entry::{Entry, Events};
use hsatap_format::files;
use rustix::fs::{FlockOperation, flock};

use super::head_start::{Begun, HeadStart};
use super::sealer::{LEVEL, Sealer};
use super::{Chunk, Stored, frames, is_alive, sorted_names};
use crate::error::{About, Result};

/// So many threads compress so many chunks each at a time.
const THREAD_LIMIT: usize = 8;
const BATCH: usize = 128;
const DRAFT: &str = "sealing";

/// The ID of a process of this host, from the name of its folder. Another host's lock may not show
/// here, so its processes are left to it.
pub(super) fn local_pid(name: &str, host: &str) -> Option<u32> {
    let rest = name
        .strip_prefix(files::PROCESS_PREFIX)?
        .strip_prefix(host)?
        .strip_prefix('-')?;
    rest.split_once('-')
        .filter(|(_, attempt)| !attempt.contains('-'))?
        .0
        .parse()
        .ok()
}

/// Seals the processes of this host that have ended. `progress` gets the chunks done and in all.
pub fn seal(trace: &Path, head_start: HeadStart, mut progress: impl FnMut(usize, usize)) -> Result {
    let host = files::plain(&files::host_name());
    let mut one = |name: &str, begun| {
        let path = trace.join(name);
        seal_process(&path, begun, &mut progress)
            .inspect_err(|_| drop(fs::remove_file(path.join(DRAFT))))
    };
    // These come first, before another rank's recorder starts them anew.
    head_start
        .into_begun()
        .try_for_each(|(name, begun)| one(&name, Some(begun)))?;
    for name in sorted_names(trace).about(trace)? {
        if local_pid(&name, &host).is_some() {
            one(&name, None)?;
        } else if name.starts_with(files::SCHEMA_PREFIX) {
            pack_schema(trace, &trace.join(name))?;
        }
    }
    Ok(())
}

fn compressed(chunks: &[&Chunk]) -> Option<Vec<Events>> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL).ok()?;
    let one = |chunk: &&Chunk| {
        let events = chunk.entry()?;
        Some(Events {
            compressed: true,
            data: compressor.compress(&events.data).ok()?,
            ..events
        })
    };
    chunks.iter().map(one).collect()
}

fn seal_process(
    folder: &Path,
    begun: Option<Begun>,
    progress: &mut impl FnMut(usize, usize),
) -> Result {
    let Ok(lock) = File::open(folder) else {
        return Ok(());
    };
    // The names come after the process has taken its own lock.
    let ended = || {
        folder.join(files::NAMES).exists()
            && !is_alive(folder)
            && !folder.join(files::SEALED).exists()
    };
    if flock(&lock, FlockOperation::NonBlockingLockExclusive).is_err() || !ended() {
        return Ok(());
    }
    let draft = folder.join(DRAFT);
    let (mut sealer, mark, copied) = match begun.and_then(|begun| begun.resume_as(&draft)) {
        Some(resumed) => resumed,
        None => {
            let sealer = File::create(&draft).and_then(Sealer::new).about(&draft)?;
            (sealer, Default::default(), Default::default())
        }
    };
    let (mut whole, mut written) = (true, Ok(()));
    let mut stored = Stored::read_after(folder, mark, &mut |entry| {
        whole &= entry != Entry::Unknown;
        if written.is_ok() {
            written = sealer.name(entry);
        }
    })?;
    written.about(&draft)?;
    // What cannot be copied faithfully stays as it is.
    if !whole || !stored.damage.is_empty() {
        return fs::remove_file(&draft).about(&draft);
    }
    stored.chunks.retain(|key, _| !copied.contains(key));
    let (chunks, mut done) = (Vec::from_iter(stored.chunks.values()), 0);
    let threads =
        std::thread::available_parallelism().map_or(1, |count| count.get().min(THREAD_LIMIT));
    for round in chunks.chunks(threads * BATCH) {
        let batches = std::thread::scope(|scope| {
            let start = |batch| {
                Builder::new()
                    .spawn_scoped(scope, move || compressed(batch))
                    .map_err(|_| batch)
            };
            let started = Vec::from_iter(round.chunks(round.len().div_ceil(threads)).map(start));
            Vec::from_iter(
                started
                    .into_iter()
                    .map(|thread| thread.map_or_else(compressed, |thread| thread.join().ok()?)),
            )
        });
        for batch in batches {
            let batch = batch.ok_or("it changed while it was read").about(folder)?;
            batch
                .into_iter()
                .try_for_each(|events| sealer.compressed_events(events))
                .about(&draft)?;
        }
        done += round.len();
        progress(done, chunks.len());
    }
    sealer
        .seal(stored.counters())
        .and_then(|file| file.sync_data())
        .about(&draft)?;
    fs::rename(&draft, folder.join(files::SEALED)).about(&draft)?;
    let replaced = [
        files::STATE,
        files::NAMES,
        files::RING_PREFIX,
        files::SEGMENT_PREFIX,
    ];
    for name in sorted_names(folder).about(folder)? {
        if replaced.iter().any(|prefix| name.starts_with(prefix)) {
            fs::remove_file(folder.join(&name)).about(&folder.join(name))?;
        }
    }
    Ok(())
}

fn pack_schema(trace: &Path, path: &Path) -> Result {
    let mut plain = None;
    let file = frames::open(path).about(path)?;
    frames::scan(path, &file, None, |entry, place| {
        plain = (!place.is_empty()).then_some(entry)
    })?;
    let Some(schema) = plain else { return Ok(()) };
    let draft = tempfile::NamedTempFile::new_in(trace).about(trace)?;
    let mut sealer = draft.reopen().and_then(Sealer::new).about(path)?;
    let packed = sealer
        .name(schema)
        .and_then(|()| sealer.finish())
        .about(path)?;
    packed
        .set_permissions(file.metadata().about(path)?.permissions())
        .and_then(|()| packed.sync_data())
        .about(path)?;
    draft.persist(path).about(path).map(drop)
}
