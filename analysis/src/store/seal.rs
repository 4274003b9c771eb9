//! Replaces the files of processes that have ended with one compressed file each.
//! A trace reads the same before, during and after.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::thread::Builder;

use hsatap_format::entry::{Entry, Events, Packed, Seal};
use hsatap_format::{files, frame};
use rustix::fs::{FlockOperation, flock};

use super::{Chunk, Stored, frames, is_alive, sorted_names};
use crate::error::{About, Result};

const LEVEL: i32 = 1;
/// Names are packed this many bytes at a time, which is also what one damaged byte costs.
const PACK: usize = 1 << 20;
/// So many threads compress so many chunks each at a time.
const THREAD_LIMIT: usize = 8;
const BATCH: usize = 128;
const DRAFT: &str = "sealing";

/// Writes a sealed file.
pub(crate) struct Sealer {
    out: BufWriter<File>,
    compressor: zstd::bulk::Compressor<'static>,
    names: Vec<u8>,
}

impl Sealer {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut out = BufWriter::with_capacity(PACK, File::create(path)?);
        out.write_all(&frame::file_of(&[]))?;
        Ok(Self { out, compressor: zstd::bulk::Compressor::new(LEVEL)?, names: Vec::new() })
    }

    fn write(&mut self, entry: impl Into<Entry>) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, &entry.into());
        self.out.write_all(&bytes)
    }

    pub fn name(&mut self, entry: impl Into<Entry>) -> io::Result<()> {
        frame::put(&mut self.names, &entry.into());
        if self.names.len() >= PACK { self.pack() } else { Ok(()) }
    }

    fn pack(&mut self) -> io::Result<()> {
        let data = self.compressor.compress(&std::mem::take(&mut self.names))?;
        self.write(Packed { data })
    }

    pub fn events(&mut self, events: Events) -> io::Result<()> {
        let data = self.compressor.compress(&events.data)?;
        self.compressed_events(Events { compressed: true, data, ..events })
    }

    fn compressed_events(&mut self, events: Events) -> io::Result<()> {
        if !self.names.is_empty() {
            self.pack()?;
        }
        self.write(events)
    }

    pub fn finish(mut self) -> io::Result<File> {
        self.pack()?;
        self.out.into_inner().map_err(io::IntoInnerError::into_error)
    }

    /// Ends a process's file with its counters.
    pub fn seal(mut self, counters: Vec<u64>) -> io::Result<File> {
        self.pack()?;
        self.write(Seal { counters })?;
        self.out.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

/// Seals the processes of this host that have ended. `progress` gets the chunks done and in all.
pub fn seal(trace: &Path, mut progress: impl FnMut(usize, usize)) -> Result {
    let own = format!("{}{}-", files::PROCESS_PREFIX, files::plain(&files::host_name()));
    for name in sorted_names(trace).about(trace)? {
        let path = trace.join(&name);
        // Another host's lock may not show here, so its processes are left to it.
        if name.strip_prefix(&own).is_some_and(|rest| rest.matches('-').count() == 1) {
            seal_process(&path, &mut progress)
                .inspect_err(|_| drop(fs::remove_file(path.join(DRAFT))))?;
        } else if name.starts_with(files::SCHEMA_PREFIX) {
            pack_schema(trace, &path)?;
        }
    }
    Ok(())
}

fn compressed(chunks: &[&Chunk]) -> Option<Vec<Events>> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL).ok()?;
    let one = |chunk: &&Chunk| {
        let events = chunk.entry()?;
        Some(Events { compressed: true, data: compressor.compress(&events.data).ok()?, ..events })
    };
    chunks.iter().map(one).collect()
}

fn seal_process(folder: &Path, progress: &mut impl FnMut(usize, usize)) -> Result {
    let Ok(lock) = File::open(folder) else { return Ok(()) };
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
    let (mut sealer, mut written) = (Sealer::create(&draft).about(&draft)?, Ok(()));
    let mut whole = true;
    let stored = Stored::read(folder, &mut |entry| {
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
    let (chunks, mut done) = (Vec::from_iter(stored.chunks.values()), 0);
    let threads =
        std::thread::available_parallelism().map_or(1, |count| count.get().min(THREAD_LIMIT));
    for round in chunks.chunks(threads * BATCH) {
        let batches = std::thread::scope(|scope| {
            let start = |batch| {
                Builder::new().spawn_scoped(scope, move || compressed(batch)).map_err(|_| batch)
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
    sealer.seal(stored.counters()).and_then(|file| file.sync_data()).about(&draft)?;
    fs::rename(&draft, folder.join(files::SEALED)).about(&draft)?;
    let replaced = [files::STATE, files::NAMES, files::RING_PREFIX, files::SEGMENT_PREFIX];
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
    frames::scan(path, &file, None, |entry, place| plain = (!place.is_empty()).then_some(entry))?;
    let Some(schema) = plain else { return Ok(()) };
    let draft = tempfile::NamedTempFile::new_in(trace).about(trace)?;
    let mut sealer = Sealer::create(draft.path()).about(path)?;
    let packed = sealer.name(schema).and_then(|()| sealer.finish()).about(path)?;
    packed
        .set_permissions(file.metadata().about(path)?.permissions())
        .and_then(|()| packed.sync_data())
        .about(path)?;
    draft.persist(path).about(path).map(drop)
}
