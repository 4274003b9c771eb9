//! Writes the names file anew, without the code and the queues that went before the kept events.
//!
//! A server that compiles kernels as it runs would otherwise fill its disk in spite of
//! `--keep-last`. The new file replaces the old one whole, so a kill leaves one or the other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use hsatap_format::entry::Entry;
use hsatap_format::files;
use hsatap_format::frame::{self, FILE_HEADER_LEN, FRAME_HEADER_LEN};
use hsatap_format::note::{Compacted, Note};

use super::Recorder;
use crate::os::file_system;

const DRAFT: &str = "names.draft";
/// It is done when the file has grown by this many bytes, and by this part of its length.
const LEAST_GROWTH: u64 = 128 << 10;
const GROWTH_DIVISOR: u64 = 4;

#[derive(Default)]
pub struct Compaction {
    /// The length of the file after the latest attempt.
    len: u64,
    /// How many things had gone by then.
    gone_count: u64,
}

impl Compaction {
    /// `oldest_kept` is the time of the oldest event that is kept. The caller has the segments' lock.
    pub fn run_if_due(&mut self, recorder: &Recorder, oldest_kept: u64) {
        let file_len = || recorder.names.lock().map_or(0, |names| names.file_len());
        let gone_count = recorder
            .directory
            .lock()
            .map_or(0, |known| known.gone_count);
        let growth = file_len().saturating_sub(self.len);
        if gone_count == self.gone_count || growth < LEAST_GROWTH.max(self.len / GROWTH_DIVISOR) {
            return;
        }

        // After a failure the old file is still whole.
        if compact(recorder, file_len(), oldest_kept).is_err() {
            let _ = fs::remove_file(recorder.folder.join(DRAFT));
        }
        self.len = file_len();
        self.gone_count = gone_count;
    }
}

/// What went before some time.
#[derive(Default)]
struct Gone {
    objects: BTreeSet<u32>,
    queues: BTreeSet<u32>,
    /// For each handle, when the last module that had it went. Handles are used again.
    modules: BTreeMap<u64, u64>,
    /// The kernels of those objects, as far as the second pass has come.
    kernels: BTreeSet<u32>,
}

impl Gone {
    fn find(path: &Path, len: u64, before: u64) -> io::Result<Self> {
        let mut gone = Self::default();
        // A module that failed to load has no handle.
        gone.modules.insert(0, before);
        each_frame(path, len, |entry, _| {
            match (Note::in_entry(&entry), entry) {
                (_, Entry::Unload(unload)) if unload.time < before => {
                    gone.objects.insert(unload.object);
                }
                (_, Entry::ModuleGone(module)) if module.time < before && module.handle != 0 => {
                    gone.modules.insert(module.handle, module.time);
                }
                (Some(Note::QueueGone(queue)), _) if queue.time < before => {
                    gone.queues.insert(queue.queue);
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(gone)
    }

    fn has_module(&self, handle: u64, time: u64) -> bool {
        self.modules.get(&handle).is_some_and(|went| time <= *went)
    }

    /// Whether an entry is about something that went. Entries must be asked about in order.
    fn covers(&mut self, entry: &Entry) -> bool {
        match (Note::in_entry(entry), entry) {
            (Some(Note::QueueGone(gone)), _) => self.queues.contains(&gone.queue),
            (Some(Note::Compacted(_)), _) => true,
            (Some(_), _) => false,
            (_, Entry::Object(object)) => self.objects.contains(&object.id),
            (_, Entry::Unload(unload)) => self.objects.contains(&unload.object),
            (_, Entry::Metadata(note)) => self.objects.contains(&note.object),
            (_, Entry::Kernel(kernel)) => {
                self.objects.contains(&kernel.object) && self.kernels.insert(kernel.id)
            }
            (_, Entry::Descriptor(descriptor)) => self.kernels.contains(&descriptor.kernel),
            (_, Entry::Module(module)) => self.has_module(module.handle, module.time),
            (_, Entry::ModuleGone(gone)) => self.has_module(gone.handle, gone.time),
            (_, Entry::Registered(name)) => {
                name.module != 0 && self.has_module(name.module, name.time)
            }
            (_, Entry::Queue(queue)) => self.queues.contains(&queue.id),
            _ => false,
        }
    }
}

/// Gives `visit` each entry in the first `len` bytes of a file, with its frame.
fn each_frame(
    path: &Path,
    len: u64,
    mut visit: impl FnMut(Entry, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    let mut offset = file.seek(SeekFrom::Start(FILE_HEADER_LEN as u64))?;
    let mut bytes = Vec::new();
    while offset < len {
        bytes.resize(FRAME_HEADER_LEN, 0);
        file.read_exact(&mut bytes)?;
        bytes.resize(
            frame::frame_len(&bytes).ok_or(io::ErrorKind::InvalidData)?,
            0,
        );
        file.read_exact(&mut bytes[FRAME_HEADER_LEN..])?;

        let entry = frame::body_of(&bytes).and_then(Entry::parse);
        visit(entry.ok_or(io::ErrorKind::InvalidData)?, &bytes)?;
        offset += bytes.len() as u64;
    }
    Ok(())
}

/// The program's threads wait only while the names that came meanwhile are copied.
fn compact(recorder: &Recorder, old_len: u64, before: u64) -> io::Result<()> {
    let path = recorder.folder.join(files::NAMES);
    let draft_path = recorder.folder.join(DRAFT);
    let mut gone = Gone::find(&path, old_len, before)?;

    file_system::check_size_limit(old_len + Compacted::HEAD_LEN as u64)?;
    let mut out = BufWriter::new(File::create(&draft_path)?);
    out.write_all(&[0; Compacted::HEAD_LEN])?;
    each_frame(&path, old_len, |entry, bytes| {
        out.write_all(if gone.covers(&entry) { &[] } else { bytes })
    })?;
    let len = out.stream_position()?;
    let draft = out.into_inner()?;
    if len >= old_len {
        return Err(io::ErrorKind::NotFound.into());
    }
    // Otherwise the rename would wait for the disk, and the program with it.
    draft.sync_data()?;

    let mut names = recorder.names.lock().ok_or(io::ErrorKind::Interrupted)?;
    let mut later = vec![0; (names.file_len() - old_len) as usize];
    File::open(&path)?.read_exact_at(&mut later, old_len)?;
    draft.write_all_at(&later, len)?;
    let removed = names.removed() + (old_len - len);
    draft.write_all_at(&Compacted { removed, len }.to_head(), 0)?;
    fs::rename(&draft_path, &path)?;
    names.note_compacted(removed);
    Ok(())
}
