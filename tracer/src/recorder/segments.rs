//! The segment files, and the deletion of old ones.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use hsatap_format::codec::Encoder;
use hsatap_format::entry::{Clock, Events};
use hsatap_format::files::segment_name;
use hsatap_format::frame;
use hsatap_format::record::{CHUNK_WORDS, Records};
use hsatap_format::state::Counter;

use super::Process;
use super::ring::Ring;
use crate::{clock, setup, sys, valgrind};

const SEGMENT_LEN: u64 = 64 << 20;

#[derive(Default)]
pub struct Segments {
    encoder: Encoder,
    buffer: Vec<u8>,
    /// Where each segment that is still there starts.
    starts: VecDeque<u64>,
    len: u64,
    /// The latest clock pair, and whether it has been written.
    pair: Option<(Clock, bool)>,
    /// What the rings looked like then.
    fingerprint: u64,
}

impl Segments {
    /// Moves a ring's full chunks to the segment, and says whether there were any.
    pub fn drain(&mut self, process: &Process, ring: &Ring) -> bool {
        let ready = ring.handoff.ready();
        if ready.is_empty() {
            return false;
        }
        // SAFETY: a sealed chunk is not written until it is released.
        let chunk =
            |sequence| unsafe { std::slice::from_raw_parts(ring.chunk(sequence), CHUNK_WORDS) };
        for words in ready.clone().map(chunk) {
            valgrind::mark_defined(words);
            let mut records = Records(words);
            let Some(start) = records.next() else {
                continue;
            };
            let data = self.encoder.encode(records.0, start.time);
            let (ring, ticks, start) = (ring.number, start.time, start.body.into());
            frame::put(
                &mut self.buffer,
                &Events {
                    ring,
                    start,
                    ticks,
                    compressed: false,
                    data,
                }
                .into(),
            );
        }
        if !self.flush(process) {
            let records = ready
                .clone()
                .map(|sequence| Records(chunk(sequence)).skip(1).count());
            process
                .state
                .add(Counter::LostRecords, records.sum::<usize>() as u64);
        }
        ring.handoff.release(ready.end);
        true
    }

    /// Takes a clock pair. Pairs are written only around records, so an idle program writes nothing.
    pub fn follow_clock(&mut self, process: &Process, rings: &[&Ring]) {
        let fingerprint = rings
            .iter()
            .fold(0u64, |sum, ring| sum.wrapping_add(ring.progress()));
        let (pair, active) = (
            clock::pair(),
            std::mem::replace(&mut self.fingerprint, fingerprint) != fingerprint,
        );
        if let Some((before, false)) = self.pair.replace((pair.clone(), active)).filter(|_| active)
        {
            frame::put(&mut self.buffer, &before.into());
        }
        if active {
            frame::put(&mut self.buffer, &pair.into());
            self.flush(process);
        }
    }

    fn flush(&mut self, process: &Process) -> bool {
        let written = self
            .append(process)
            .inspect_err(|error| process.note_failure(error));
        self.buffer.clear();
        written.is_ok()
    }

    fn append(&mut self, process: &Process) -> io::Result<()> {
        let keep = setup::options().keep_last;
        let segment_len = keep.map_or(SEGMENT_LEN, |keep| (keep / 8).min(SEGMENT_LEN));
        let current = self
            .starts
            .back()
            .copied()
            .filter(|start| self.len - start < segment_len);
        if current.is_none() {
            self.buffer
                .splice(..0, frame::file_of(&[clock::pair().into()]));
        }
        let (start, end) = (
            current.unwrap_or(self.len),
            self.len + self.buffer.len() as u64,
        );
        while let (Some(keep), Some(&oldest)) = (keep, self.starts.front())
            && end - oldest > keep
            && oldest != start
        {
            self.starts.pop_front();
            process.state.set(
                Counter::DroppedLen,
                self.starts.front().copied().unwrap_or(start),
            );
            let _ = fs::remove_file(process.folder.join(segment_name(oldest)));
        }
        sys::check_file_limit(end - start)?;
        let path = process.folder.join(segment_name(start));
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        file.write_all_at(&self.buffer, self.len - start)?;
        self.starts.extend(current.is_none().then_some(start));
        self.len = end;
        process.state.set(Counter::EventsLen, end);
        Ok(())
    }
}
