//! Copies a trace, live or not, into a sealed one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use hsatap_format::entry::{Entry, Notice};
use hsatap_format::files;
use hsatap_format::note::{Note, Snapshot};
use hsatap_format::state::Counter;

use crate::clock::Piece;
use crate::error::{About, Error, Result};
use crate::process::Process;
use crate::store::seal::{pack_schema, write_chunks};
use crate::store::{Chunk, Liveness, Sealer, Stored, sorted_names};
use crate::trace::Trace;

/// How the names start of the files beside the processes that are copied as they are.
const COPIED: [&str; 4] = [
    files::MARKER,
    files::RUN_PREFIX,
    files::SCHEMA_PREFIX,
    files::UNTRACED_PREFIX,
];

impl Trace {
    /// Writes all that its processes have recorded by now to an empty folder, and changes nothing of
    /// the trace itself. With `from`, chunks of records that end before that time are left out.
    pub fn snapshot(&self, folder: &Path, from: Option<u64>) -> Result {
        for process in &self.processes {
            let name = process.path().file_name().unwrap_or_default();
            let own_folder = folder.join(name);
            fs::create_dir(&own_folder).about(&own_folder)?;
            self.copy_process(process, &own_folder.join(files::SEALED), from)?;
        }
        for name in sorted_names(&self.path).about(&self.path)? {
            let original = self.path.join(&name);
            let copy = folder.join(&name);
            if COPIED.iter().any(|prefix| name.starts_with(prefix)) {
                fs::copy(&original, &copy).about(&original)?;
            } else if name == files::OBJECTS {
                copy_files(&original, &copy)?;
            }
            if name.starts_with(files::SCHEMA_PREFIX) {
                pack_schema(folder, &copy)?;
            }
        }
        Ok(())
    }

    fn copy_process(&self, process: &Process, path: &Path, from: Option<u64>) -> Result {
        let (mut sealer, mut stored) = start_copy(process, path)?;
        // `hsatap record` may have sealed it as it was being read.
        if !stored.sealed && process.path().join(files::SEALED).exists() {
            (sealer, stored) = start_copy(process, path)?;
        }
        for damage in &stored.damage {
            let text = format!("the trace that this is a snapshot of was damaged: {damage}");
            sealer.name(Notice { text }).about(path)?;
        }
        if stored.liveness != Liveness::Dead && stored.counter(Counter::Exited) == 0 {
            let note = Note::from(Snapshot {
                was_running: stored.alive,
            });
            sealer.name(note.to_entry()).about(path)?;
        }

        let (kept, left_out_len) = choose_chunks(process, &stored, from.unwrap_or(0));
        let mut reported = 0;
        let mut report = |done: usize, _all: usize| {
            if let Some(on_progress) = &self.on_progress {
                (reported..done).for_each(|_| on_progress());
            }
            reported = done;
        };
        write_chunks(&mut sealer, &kept, &mut report).about(process.path())?;

        let mut counters = stored.counters();
        counters[Counter::DroppedLen as usize] += left_out_len;
        let file = sealer.seal(counters).about(path)?;
        file.sync_data().about(path)
    }
}

/// Reads a process anew, and writes its names.
fn start_copy(process: &Process, path: &Path) -> Result<(Sealer, Stored)> {
    let mut sealer = Sealer::new(File::create(path).about(path)?).about(path)?;
    let mut has_unknown_entries = false;
    let mut written = Ok(());
    let stored = Stored::read(process.path(), &mut |entry| {
        has_unknown_entries |= entry == Entry::Unknown;
        if written.is_ok() {
            written = sealer.name(entry);
        }
    })?;
    if has_unknown_entries {
        let cause = "a later hsatap recorded it, and this one cannot copy all of it";
        return Err(Error::file(process.path(), cause));
    }
    written.about(path)?;
    Ok((sealer, stored))
}

/// The chunks that may have records from some time on, and the bytes of the others.
fn choose_chunks<'s>(process: &Process, stored: &'s Stored, from: u64) -> (Vec<&'s Chunk>, u64) {
    // A ring's chunks are in order, so it is left with the last one that starts before that time.
    let mut first_kept = BTreeMap::new();
    let mut piece = Piece::default();
    for chunk in stored.chunks.values() {
        if process.timeline.time(&mut piece, chunk.ticks) < from {
            first_kept.insert(chunk.ring, chunk.start.sequence);
        }
    }
    let is_kept = |chunk: &&Chunk| {
        let first = first_kept.get(&chunk.ring);
        first.is_none_or(|first| chunk.start.sequence >= *first)
    };
    let (kept, left_out): (Vec<_>, Vec<_>) = stored.chunks.values().partition(is_kept);
    (kept, left_out.into_iter().map(Chunk::stored_len).sum())
}

fn copy_files(original: &Path, copy: &Path) -> Result {
    fs::create_dir(copy).about(copy)?;
    for name in sorted_names(original).about(original)? {
        // Any other is one that the tracer is still writing.
        if name.ends_with(".hsaco") {
            let file = original.join(&name);
            fs::copy(&file, copy.join(&name)).about(&file)?;
        }
    }
    Ok(())
}
