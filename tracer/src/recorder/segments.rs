//! The segment files, their checkpoints, and the deletion of old ones.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io};

use hsatap_format::codec::Encoder;
use hsatap_format::entry::{Clock, Entry, Events};
use hsatap_format::files::segment_name;
use hsatap_format::frame;
use hsatap_format::options::Retention;
use hsatap_format::record::{self, ChunkStart, RING_CHUNKS, Records};
use hsatap_format::state::Counter;

use super::Recorder;
use super::following::Following;
use super::ring::Ring;
use crate::config;
use crate::os::{clock, file_system};

const SEGMENT_LEN: u64 = 64 << 20;
/// With `--keep-last`, old events go in this many steps.
const SEGMENTS_KEPT: u64 = 8;
const SHORTEST_STEP: Duration = Duration::from_secs(1);
/// A checkpoint takes at most one part in so many of the size that is kept. With a segment twice as
/// long and the largest chunk, that still fits the least size.
const CHECKPOINTS_IN_BOUND: u64 = 4;
/// The least bytes between two checkpoints of one segment, and the same as a multiple of their size.
const CHECKPOINT_SPACING: u64 = 4 << 20;
const EVENTS_PER_CHECKPOINT: u64 = 16;

struct Segment {
    /// Where it starts, in the bytes of all segments.
    start: u64,
    /// When it was begun.
    opened: u64,
}

impl Segment {
    fn age(&self, now: u64) -> Duration {
        Duration::from_nanos(now.saturating_sub(self.opened))
    }
}

pub struct Segments {
    pub following: Following,
    retention: Retention,
    encoder: Encoder,
    /// A copy of the chunk that is being coded.
    chunk: Vec<u64>,
    /// The frames that are yet to be written.
    frames: Vec<u8>,
    /// The segments that are still there.
    kept: VecDeque<Segment>,
    len: u64,
    /// The length at which the next checkpoint is due, and the size of the latest.
    next_checkpoint: u64,
    checkpoint_len: u64,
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
    pub fn new() -> Self {
        Self {
            following: Following::new(),
            retention: config::retention(),
            encoder: Encoder::default(),
            chunk: Vec::new(),
            frames: Vec::new(),
            kept: VecDeque::new(),
            len: 0,
            next_checkpoint: CHECKPOINT_SPACING,
            checkpoint_len: 0,
            unwritten_pair: None,
            progress: 0,
            is_closed: false,
        }
    }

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
            self.following.follow_sealed(ring, sequence, &self.chunk);
            if let Some(events) = self.encode_chunk(ring) {
                frame::put(&mut self.frames, &events);
            }
            if !self.flush(recorder) {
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
            ring.copy_committed(sequence, 0, &mut self.chunk);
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
        for pair in self.unwritten_pair.take().into_iter().chain([pair]) {
            self.following.follower.add_clock(pair.clone());
            frame::put(&mut self.frames, &pair.into());
        }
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
        let now = clock::now();
        let open = self.kept.back().filter(|last| !self.is_full(last, now));
        let open_start = open.map(|segment| segment.start);

        let mut opening = Vec::new();
        if open_start.is_none() {
            // Each segment can be the oldest one left, so it needs a clock pair of its own.
            let pair = clock::pair();
            self.following.follower.add_clock(pair.clone());
            opening = frame::file_of(&[pair.into()]);
        }
        if self.len > 0 && (open_start.is_none() || self.len >= self.next_checkpoint) {
            self.put_checkpoint(recorder, &mut opening);
        }
        self.frames.splice(..0, opening);

        let start = open_start.unwrap_or(self.len);
        let end = self.len + self.frames.len() as u64;
        self.delete_old(start, end, now, recorder);

        let path = recorder.folder.join(segment_name(start));
        file_system::write_at(&path, self.len - start, &self.frames)?;
        if open_start.is_none() {
            self.kept.push_back(Segment { start, opened: now });
        }
        self.len = end;
        recorder.state.set(Counter::EventsLen, end);
        Ok(())
    }

    /// Every chunk that has been written was followed to its end, so all that comes after the
    /// checkpoint in time comes after it in the segments too.
    fn put_checkpoint(&mut self, recorder: &Recorder, frames: &mut Vec<u8>) {
        self.following.catch_up(recorder);
        let limit = self.retention.bytes.unwrap_or(u64::MAX) / CHECKPOINTS_IN_BOUND;
        let checkpoint = self.following.follower.checkpoint();
        if let Some(entry) = checkpoint.into_entry(limit as usize) {
            self.checkpoint_len = entry.data.len() as u64;
            frame::put(frames, &entry.into());
        }
        let spacing = (self.checkpoint_len * EVENTS_PER_CHECKPOINT).max(CHECKPOINT_SPACING);
        self.next_checkpoint = self.len + spacing;
    }

    fn is_full(&self, segment: &Segment, now: u64) -> bool {
        let Retention { bytes, time, .. } = self.retention;
        let step_len = bytes.map_or(SEGMENT_LEN, |bytes| {
            (bytes / SEGMENTS_KEPT).min(SEGMENT_LEN)
        });
        let step_time = time.map(|time| (time / SEGMENTS_KEPT as u32).max(SHORTEST_STEP));
        self.len - segment.start >= step_len.max(2 * self.checkpoint_len)
            || step_time.is_some_and(|step| segment.age(now) >= step)
    }

    /// Makes room for a write that ends at `end`, to the segment that starts at `open_start`.
    fn delete_old(&mut self, open_start: u64, end: u64, now: u64, recorder: &Recorder) {
        let Retention { bytes, time, .. } = self.retention;
        while let Some(oldest) = self.kept.front().map(|segment| segment.start)
            && oldest < open_start
        {
            let next = self.kept.get(1);
            let is_too_much = bytes.is_some_and(|bytes| end - oldest > bytes);
            let is_too_old = time
                .zip(next)
                .is_some_and(|(time, next)| next.age(now) >= time);
            if !is_too_much && !is_too_old {
                return;
            }
            // The counter goes first, so that a kill cannot leave a segment looking lost.
            let first_kept = next.map_or(self.len, |next| next.start);
            recorder.state.set(Counter::DroppedLen, first_kept);
            let _ = fs::remove_file(recorder.folder.join(segment_name(oldest)));
            self.kept.pop_front();
        }
    }

    /// The time before which events have been dropped, if any have.
    pub fn dropped_until(&self) -> Option<u64> {
        let oldest = self.kept.front()?;
        (oldest.start > 0 && !self.is_closed).then_some(oldest.opened)
    }
}
