//! The drain thread. It moves full chunks to segments, follows the clock, shows what the process is
//! doing, and serves `hsatap ctl`.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use hsatap_format::state::{Counter, Request};

use super::compaction::Compaction;
use super::pulse::Pulses;
use super::ring::Ring;
use super::segments::progress_of;
use super::{Recorder, window};
use crate::os::sync::{wait, wake};
use crate::os::{Once, clock, failure, thread};

/// Full chunks are as safe in a ring as in a segment, so the drain is woken only for this many.
const CHUNKS_TO_WAKE: u64 = 2;
/// Clock pairs start this close together, so that a short run has enough of them.
const FIRST_PERIOD: Duration = Duration::from_millis(2);
const LAST_PERIOD: Duration = Duration::from_secs(1);
/// The trace's copy of what is in memory is not worth rewriting more often.
const SHORTEST_COPY_PERIOD: Duration = Duration::from_millis(200);

/// A writer waits in steps, so that a process that is stopped and continued uses up only one.
const WAIT_STEP: Duration = Duration::from_millis(100);
const STEPS_BEFORE_DRAINING_ITSELF: u32 = 10;
const STEPS_BEFORE_GIVING_UP: u32 = 30;

#[derive(Default)]
pub struct Drain {
    is_running: Once<bool>,
    /// Counts the rings that it has been through.
    visits: AtomicU64,
    /// Whether a writer has given up on it since its last visit.
    is_stuck: AtomicBool,
}

/// The side of the threads that write records.
impl Recorder {
    /// Starts the thread if need be, and says whether it runs.
    pub(super) fn start_drain(&'static self) -> bool {
        let spawn = || thread::spawn(c"hsatap-drain", move || DrainThread::new(self).run());
        *self.drain.is_running.get_or_init(spawn)
    }

    /// Takes the chunk that a thread has been writing.
    pub(super) fn hand_over(&'static self, ring: &Ring) {
        let waiting = ring.handoff.seal();
        if waiting >= CHUNKS_TO_WAKE || !ring.is_prefaulted() {
            self.start_drain();
            self.state.wake_word().fetch_add(1, Release);
            wake(self.state.wake_word());
        }
    }

    /// The sequence number of a ring's next chunk, for which the thread may have to wait. It is
    /// `None` if the trace's file system does not answer.
    pub(super) fn next_sequence(&'static self, ring: &Ring) -> Option<u64> {
        if let Some(sequence) = ring.handoff.next() {
            return Some(sequence);
        }
        if self.drain.is_stuck.load(Relaxed) {
            return None;
        }
        let start = clock::now();
        if self.start_drain() && self.storage.is_in_memory() {
            self.wait_while_drain_moves(ring);
        } else {
            self.wait_or_drain(ring);
        }
        self.state.add(Counter::Stalls, 1);
        self.state
            .add(Counter::StallMicros, (clock::now() - start) / 1000);
        ring.handoff.next()
    }

    /// A thread is about to start this chunk, and so to overwrite the last one in its place.
    pub(super) fn count_overwritten(&self, ring: &Ring, sequence: u64) {
        let lost = ring.unsaved(sequence).swap(0, Relaxed);
        if lost > 0 {
            self.state.add(Counter::LostRecords, lost);
        }
    }

    /// A server can hang for hours. The program must not, so its records are lost instead.
    fn wait_while_drain_moves(&self, ring: &Ring) {
        let mut idle_steps = 0;
        while ring.handoff.next().is_none() {
            let visits = self.drain.visits.load(Relaxed);
            let has_timed_out = ring.handoff.wait_for_room(WAIT_STEP);
            if self.drain.visits.load(Relaxed) != visits {
                idle_steps = 0;
            } else if has_timed_out {
                idle_steps += 1;
            }
            if idle_steps == STEPS_BEFORE_GIVING_UP {
                self.drain.is_stuck.store(true, Relaxed);
                self.note_failure(&io::Error::from_raw_os_error(libc::ETIMEDOUT));
                return;
            }
        }
    }

    /// With no drain thread, or one that is not getting on, the writer drains for itself.
    fn wait_or_drain(&'static self, ring: &Ring) {
        let patience = WAIT_STEP * STEPS_BEFORE_DRAINING_ITSELF;
        while ring.handoff.next().is_none() {
            if !self.start_drain() || ring.handoff.wait_for_room(patience) {
                let Some(mut segments) = self.segments.lock() else {
                    return;
                };
                segments.drain(self, ring);
            }
        }
    }
}

struct DrainThread {
    recorder: &'static Recorder,
    /// The time between rounds of [`Self::tick`], and when the next is due.
    period: Duration,
    next_tick: u64,
    /// What the last copy of the memory had: the rings' progress and the counters.
    copied: Option<(u64, Vec<u64>)>,
    last_file_request: Option<Request>,
    pulses: Pulses,
    compaction: Compaction,
}

impl DrainThread {
    fn new(recorder: &'static Recorder) -> Self {
        Self {
            recorder,
            period: FIRST_PERIOD,
            next_tick: clock::now() + FIRST_PERIOD.as_nanos() as u64,
            copied: None,
            last_file_request: None,
            pulses: Pulses::default(),
            compaction: Compaction::default(),
        }
    }

    fn run(mut self) {
        let state = &self.recorder.state;
        thread::leave_descriptor_table();
        thread::mark_at_death(state.life_word());
        loop {
            let wakings = state.wake_word().load(Acquire);
            self.serve_request();
            let until_window_changes = window::follow_timetable().unwrap_or(Duration::MAX);

            let rings = self.recorder.rings.all();
            for ring in &rings {
                self.visit(ring);
            }
            if clock::now() >= self.next_tick {
                self.tick(&rings);
            }
            self.pulses.write_if_due(self.recorder);

            let until_tick = Duration::from_nanos(self.next_tick.saturating_sub(clock::now()));
            wait(
                state.wake_word(),
                wakings,
                until_tick.min(until_window_changes),
            );
        }
    }

    fn serve_request(&mut self) {
        let state = &self.recorder.state;
        let request = Request(state.request_word().load(Acquire));
        if request.0 != state.reply_word().load(Relaxed) {
            window::set_paused(request.pauses());
            self.pulses.write(self.recorder);
            state.reply_word().store(request.0, Release);
        }
    }

    fn visit(&self, ring: &Ring) {
        let recorder = self.recorder;
        let segments = recorder.segments.lock();
        if segments.is_some_and(|mut segments| segments.drain(recorder, ring)) {
            ring.prefault_if_taken();
            failure::checkpoint("drain");
        }
        recorder.drain.visits.fetch_add(1, Relaxed);
        recorder.drain.is_stuck.store(false, Relaxed);
    }

    /// Does what goes by the clock.
    fn tick(&mut self, rings: &[&Ring]) {
        let recorder = self.recorder;
        recorder.state.beat();
        if let Some(mut segments) = recorder.segments.lock() {
            segments.follow_clock(recorder, rings);
            if let Some(oldest_kept) = segments.dropped_until() {
                self.compaction.run_if_due(recorder, oldest_kept);
            }
        }
        for ring in rings {
            ring.release_pages_if_free();
        }
        if recorder.storage.is_in_memory() && self.period >= SHORTEST_COPY_PERIOD {
            self.serve_request_file();
            self.update_copy(rings);
        }
        self.period = (self.period * 2).min(LAST_PERIOD);
        self.next_tick = clock::now() + self.period.as_nanos() as u64;
    }

    fn serve_request_file(&mut self) {
        if let Some(request) = self.recorder.read_request_file()
            && self.last_file_request != Some(request)
        {
            self.last_file_request = Some(request);
            self.recorder.state.request_word().store(request.0, Release);
            self.serve_request();
        }
    }

    fn update_copy(&mut self, rings: &[&Ring]) {
        let current = Some((progress_of(rings), self.recorder.state.counters()));
        if current == self.copied {
            self.recorder.copy_state_to_trace();
        } else if self.recorder.copy_to_trace() {
            self.copied = current;
        }
    }
}
