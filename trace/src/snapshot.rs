//! Copies a trace, live or not, into a sealed one.

use std::cmp::Ordering;
use std::fs::{self, File};
use std::path::Path;

use hsatap_format::checkpoint::Checkpoint;
use hsatap_format::entry::Notice;
use hsatap_format::files;
use hsatap_format::follower::Follower;
use hsatap_format::note::{Note, Snapshot};
use hsatap_format::ops::ApiId;
use hsatap_format::record::{self, CHUNK};
use hsatap_format::state::Counter;

use crate::error::{About, Error, Result};
use crate::process::Process;
use crate::store::seal::{copy_names, pack_schema, write_chunks};
use crate::store::{Chunk, Liveness, Loader, Reading, Sealer, Stored, read_pulse, sorted_names};
use crate::trace::Trace;

/// How the names start of the files beside the processes that are copied as they are.
const COPIED: [&str; 6] = [
    files::CAUSE,
    files::MARKER,
    files::RUN_PREFIX,
    files::SCHEMA_PREFIX,
    files::SOLUTIONS,
    files::UNTRACED_PREFIX,
];

impl Trace {
    /// Writes all that its processes have recorded by now to an empty folder, and changes nothing of
    /// the trace itself. With `from`, the events before that time are left out, but not
    /// what they left open or alive.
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
        let (mut sealer, mut stored) = start_copy(process, path, from)?;
        // `hsatap record` may have sealed it as it was being read.
        if !stored.sealed && process.path().join(files::SEALED).exists() {
            (sealer, stored) = start_copy(process, path, from)?;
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

        if stored.counter(Counter::Exited) == 0 {
            copy_pulse(process, stored.alive, &path.with_file_name(files::PULSE))?;
        }

        let stored_len =
            |stored: &Stored| stored.chunks.values().map(Chunk::stored_len).sum::<u64>();
        let whole_len = stored_len(&stored);
        let mut counters = stored.counters();
        if let Some(cut) = from.and_then(|from| cut_at(process, &stored, from))
            && let Some(entry) = cut.clone().into_entry(usize::MAX)
        {
            sealer.events(entry).about(path)?;
            let ticks = cut.ticks;
            stored.begin_at(cut);
            stored.checkpoints.retain(|later| later.ticks > ticks);
            // A reader begins at the first checkpoint if anything at all was dropped.
            counters[Counter::DroppedLen as usize] += (whole_len - stored_len(&stored)).max(1);
        }

        let kept = Vec::from_iter(stored.checkpoints.iter().chain(stored.chunks.values()));
        let mut reported = 0;
        let mut report = |done: usize, _all: usize| {
            if let Some(on_progress) = &self.on_progress {
                (reported..done).for_each(|_| on_progress());
            }
            reported = done;
        };
        write_chunks(&mut sealer, &kept, &mut report).about(process.path())?;

        let file = sealer.seal(counters).about(path)?;
        file.sync_data().about(path)
    }
}

/// Reads a process anew, since its names are not kept as they were written, and copies those.
fn start_copy(process: &Process, path: &Path, from: Option<u64>) -> Result<(Sealer, Stored)> {
    let mut sealer = Sealer::new(File::create(path).about(path)?).about(path)?;
    let reading = Reading {
        skims: from.is_some(),
        ..Reading::default()
    };
    match copy_names(process.path(), &reading, &mut sealer, path)? {
        Some(stored) => Ok((sealer, stored)),
        None => {
            let cause = "a later hsatap recorded it, and this one cannot copy all of it";
            Err(Error::file(process.path(), cause))
        }
    }
}

/// A checkpoint at some time. It is `None` if there is no record before that.
fn cut_at(process: &Process, stored: &Stored, time: u64) -> Option<Checkpoint> {
    let ticks = process.timeline.ticks_at(time);
    let mut earlier_chunks =
        Vec::from_iter(stored.chunks.values().filter(|chunk| chunk.ticks <= ticks));
    if earlier_chunks.is_empty() || stored.cut.as_ref().is_some_and(|cut| cut.ticks >= ticks) {
        return None;
    }
    earlier_chunks.sort_by_key(|chunk| (chunk.ticks, chunk.key()));

    let api = process.api.clone();
    let mut follower = Follower::new(move |op| ApiId::from_name(&api.get(op)?.name));
    let mut pairs = process.clock_pairs.clone();
    match stored.checkpoint_before(ticks) {
        Some(start) => {
            follower.restore(&start);
            pairs.extend(start.clock_pairs());
        }
        None if stored.counter(Counter::DroppedLen) > 0 => follower.note_loss(),
        None => {}
    }
    pairs.sort_by_key(|pair| pair.ticks);
    pairs.dedup();
    for pair in pairs {
        follower.add_clock(pair);
    }

    let mut loader = Loader::default();
    let mut records = Vec::new();
    for chunk in earlier_chunks {
        let sequence = chunk.start.sequence;
        match follower.place(chunk.ring).sequence.cmp(&sequence) {
            Ordering::Greater => continue,
            Ordering::Less => follower.move_to(chunk.ring, sequence),
            Ordering::Equal => {}
        }
        let mut words = Vec::new();
        record::push(&mut words, CHUNK, chunk.ticks, &chunk.start.to_words());
        if loader.load(chunk, &mut records).is_some() {
            words.extend(&records);
        }
        let rest = words.get(follower.place(chunk.ring).words..);
        follower.follow(chunk.ring, rest.unwrap_or_default(), ticks);
    }
    follower.settle(ticks);
    Some(follower.checkpoint())
}

/// The pulse says what a process that has not exited was doing.
fn copy_pulse(process: &Process, was_running: bool, path: &Path) -> Result {
    let mut pulse = read_pulse(process.path());
    if was_running {
        pulse.get_or_insert_default().is_snapshot = true;
    }
    match pulse {
        Some(pulse) => fs::write(path, pulse.to_file()).about(path),
        None => Ok(()),
    }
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
