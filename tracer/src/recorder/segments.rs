//! The segment files, and the deletion of old ones.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use hsatap_format::codec::Encoder;
use hsatap_format::entry::{Clock, Entry, Events};
use hsatap_format::files::segment_name;
use hsatap_format::frame;
use hsatap_format::record::{self, ChunkStart, RING_CHUNKS, Records};
use hsatap_format::state::Counter;

use super::Recorder;
use super::ring::Ring;
use crate::config;
use crate::os::{clock, file_system};

const SEGMENT_LEN: u64 = 64 << 20;
/// With `--keep-last`, old events go in this many steps.
const SEGMENTS_KEPT: u64 = 8;

#[derive(Default)]
pub struct Segments {
    encoder: Encoder,
    /// A copy of the chunk that is being coded.
    chunk: Vec<u64>,
    /// The frames that are yet to be written.
    frames: Vec<u8>,
    /// Where each segment that is still there starts, in the bytes of all segments.
    starts: VecDeque<u64>,
    len: u64,
    /// The latest clock pair, if nothing was recorded in the period before it.
    unwritten_pair: Option<Clock>,
    /// How far the rings had got when that pair was taken.
    progress: u64,
    /// Whether the process has made its last change to the trace.
    is_closed: bool,
}

/// A number that changes whenever a record is written to any of these rings.
pub fn progress_of(rings: &[&Ring]) -> u64 {
    let each = rings.iter().map(|ring| ring.progress());
    each.fold(0, u64::wrapping_add)
}

impl Segments {
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Moves a ring's full chunks to the segment, and says whether there were any.
    pub fn drain(&mut self, recorder: &Recorder, ring: &Ring) -> bool {
        let ready = ring.handoff.ready();
        if ready.is_empty() {
            return false;
        }
        for sequence in ready.clone() {
            ring.copy_sealed(sequence, &mut self.chunk);
            if let Some(events) = self.encode_chunk(ring) {
                frame::put(&mut self.frames, &events);
            }
        }
        if !self.flush(recorder) {
            for sequence in ready.clone() {
                ring.copy_sealed(sequence, &mut self.chunk);
                let records = Records(&self.chunk).skip(1).count();
                ring.unsaved(sequence).store(records as u64, Relaxed);
            }
        }
        ring.handoff.release(ready.end);
        true
    }

    /// The chunks of a ring that no segment has yet, with the one that is being written.
    pub fn undrained(&mut self, ring: &Ring) -> Vec<Entry> {
        let ready = ring.handoff.ready();
        let mut entries = Vec::new();
        let oldest = ready.end.saturating_sub(RING_CHUNKS as u64);
        for sequence in oldest..=ready.end {
            if sequence < ready.start && ring.unsaved(sequence).load(Relaxed) == 0 {
                continue;
            }
            ring.copy_committed(sequence, &mut self.chunk);
            // Until the writer starts the last of them, its place holds a chunk of the lap before,
            // and that may be overwritten as it is copied.
            let (intact, _) = record::verified(&self.chunk);
            self.chunk.truncate(intact.len());
            let first = Records(&self.chunk).next();
            let start = first.and_then(|first| ChunkStart::from_words(first.body));
            if start.is_some_and(|start| start.sequence == sequence) {
                entries.extend(self.encode_chunk(ring));
            }
        }
        entries
    }

    fn encode_chunk(&mut self, ring: &Ring) -> Option<Entry> {
        let mut records = Records(&self.chunk);
        let first = records.next()?;
        Some(Entry::Events(Events {
            ring: ring.number,
            start: first.body.into(),
            ticks: first.time,
            compressed: false,
            data: self.encoder.encode(records.0, first.time),
        }))
    }

    /// Takes a clock pair. Pairs are written only around records, so an idle program's trace does
    /// not grow. A rank's does, since only that tells one that is stuck from one that has died.
    pub fn follow_clock(&mut self, recorder: &Recorder, rings: &[&Ring]) {
        let progress = progress_of(rings);
        let pair = clock::pair();
        if progress == self.progress && !recorder.is_rank.load(Relaxed) {
            self.unwritten_pair = Some(pair);
            return;
        }
        self.progress = progress;
        if let Some(earlier_pair) = self.unwritten_pair.take() {
            frame::put(&mut self.frames, &earlier_pair.into());
        }
        frame::put(&mut self.frames, &pair.into());
        self.flush(recorder);
    }

    /// Writes the frames, or else drops them. Returns whether they were written.
    fn flush(&mut self, recorder: &Recorder) -> bool {
        let mut is_written = false;
        if !self.is_closed {
            match self.append(recorder) {
                Ok(()) => is_written = true,
                Err(error) => recorder.note_failure(&error),
            }
        }
        self.frames.clear();
        is_written
    }

    fn append(&mut self, recorder: &Recorder) -> io::Result<()> {
        let keep = config::options().keep_last;
        let segment_len = keep.map_or(SEGMENT_LEN, |keep| (keep / SEGMENTS_KEPT).min(SEGMENT_LEN));
        let last_start = self.starts.back().copied();
        let open_start = last_start.filter(|start| self.len - start < segment_len);
        if open_start.is_none() {
            // Each segment can be the oldest one left, so it needs a clock pair of its own.
            let opening = frame::file_of(&[clock::pair().into()]);
            self.frames.splice(..0, opening);
        }

        let start = open_start.unwrap_or(self.len);
        let end = self.len + self.frames.len() as u64;
        if let Some(keep) = keep {
            self.delete_before(end.saturating_sub(keep).min(start), recorder);
        }

        let path = recorder.folder.join(segment_name(start));
        file_system::write_at(&path, self.len - start, &self.frames)?;
        if open_start.is_none() {
            self.starts.push_back(start);
        }
        self.len = end;
        recorder.state.set(Counter::EventsLen, end);
        Ok(())
    }

    /// Deletes the segments that start before an offset.
    fn delete_before(&mut self, offset: u64, recorder: &Recorder) {
        while let Some(&oldest) = self.starts.front()
            && oldest < offset
        {
            self.starts.pop_front();
            // The counter goes first, so that a kill cannot leave a segment looking lost.
            let first_kept = self.starts.front().copied().unwrap_or(self.len);
            recorder.state.set(Counter::DroppedLen, first_kept);
            let _ = fs::remove_file(recorder.folder.join(segment_name(oldest)));
        }
    }
}
