//! Keeps the trace up to date with a process whose mapped files are in memory.
//!
//! The memory may be out of a reader's reach, or go with its container. So each second the trace
//! gets a copy: the new names, the undrained chunks and counters as `recent`, and the state.

use std::{fs, io};

use hsatap_format::entry::Seal;
use hsatap_format::state::{Gauge, LIFE_OFFSET, OWNER_DIED, Request};
use hsatap_format::{files, frame};

use super::Recorder;
use super::segments::Segments;
use crate::os::file_system;

const DRAFT: &str = "recent.draft";

impl Recorder {
    /// Copies everything that is only in memory. Returns whether that worked.
    pub(super) fn copy_to_trace(&self) -> bool {
        self.write_copy(|segments| {
            self.copy_records(segments)?;
            self.write_state(&self.state.to_bytes())
        })
    }

    /// Copies only the state, which has the heartbeat and the reply to `hsatap ctl`.
    pub(super) fn copy_state_to_trace(&self) {
        self.write_copy(|_| self.write_state(&self.state.to_bytes()));
    }

    /// Makes the last copy, and frees the memory. If the copy fails, the memory stays for a reader
    /// to recover.
    pub(super) fn leave_memory(&self) {
        self.write_copy(|segments| {
            segments.close();
            self.copy_records(segments)?;
            let mut state = self.state.to_bytes();
            state[Gauge::InMemory.offset()..][..8].fill(0);
            state[LIFE_OFFSET..][..4].copy_from_slice(&OWNER_DIED.to_le_bytes());
            self.write_state(&state)?;
            self.storage.remove_memory_folder();
            Ok(())
        });
    }

    /// The request of an `hsatap ctl` that cannot reach the memory.
    pub(super) fn read_request_file(&self) -> Option<Request> {
        let bytes = fs::read(self.folder.join(files::REQUEST)).ok()?;
        Some(Request(u32::from_le_bytes(bytes.try_into().ok()?)))
    }

    /// Runs `write` while no chunk can move to a segment, so that the copy is of one moment.
    fn write_copy(&self, write: impl FnOnce(&mut Segments) -> io::Result<()>) -> bool {
        if !self.storage.is_in_memory() {
            return false;
        }
        let Some(mut segments) = self.segments.lock() else {
            return false;
        };
        // A failure loses nothing yet, so it is not counted: the memory still has it all.
        !segments.is_closed() && write(&mut segments).is_ok()
    }

    /// The chunks are taken first, so that the names have all that their records refer to.
    fn copy_records(&self, segments: &mut Segments) -> io::Result<()> {
        let mut entries = Vec::new();
        for ring in self.rings.all() {
            entries.extend(segments.undrained(ring));
        }
        let counters = self.state.counters();
        entries.push(Seal { counters }.into());

        self.copy_names()?;
        let recent = self.folder.join(files::RECENT);
        file_system::replace(&recent, &self.folder.join(DRAFT), &frame::file_of(&entries))
    }

    /// The names are not locked during the write, which may wait for a server.
    fn copy_names(&self) -> io::Result<()> {
        let lock_names = || self.names.lock().ok_or(io::ErrorKind::Interrupted);
        let uncopied = lock_names()?.uncopied();
        if !uncopied.bytes.is_empty() {
            let path = self.folder.join(files::NAMES);
            file_system::write_at(&path, uncopied.offset, &uncopied.bytes)?;
            let end = uncopied.offset + uncopied.bytes.len() as u64;
            lock_names()?.note_copied(end, &self.state);
        }
        Ok(())
    }

    fn write_state(&self, bytes: &[u8]) -> io::Result<()> {
        file_system::write_at(&self.folder.join(files::STATE), 0, bytes)
    }
}
