//! Folds a run of identical polls into one call, which has their count and their first and last times.
//!
//! A record never changes once it is committed, so the run is counted in the thread's state and
//! written when it ends. Meanwhile the thread has no chunk. Its next record therefore takes the slow
//! path, which ends the run, and no other record has to test for one.

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use hsatap_format::record::EXIT;

use super::ring::Chunk;
use super::thread::Thread;
use crate::os::clock;

/// A poll that comes this many ticks after the one before is no part of a spin. That is about 7 ms.
const LONGEST_GAP: u64 = 1 << 24;
/// A run is written when it is this many ticks long, about 0.1 s, so a kill loses no more of its count.
const LONGEST_RUN: u64 = 1 << 28;
/// The entry's argument, and the whole record of the return.
const RUN_WORDS: usize = 5;

/// A call that takes a handle, and returns a value that it has only read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Poll {
    pub op: u16,
    pub handle: u64,
    pub value: u64,
}

#[derive(Clone, Copy)]
struct Run {
    /// The thread's chunk, which is kept here until the run ends.
    chunk: &'static Chunk,
    count: u64,
    first: u64,
    last: u64,
}

pub(super) struct Polls {
    latest: Cell<Poll>,
    /// The ID of the call that was the latest poll.
    call: Cell<u64>,
    run: Cell<Option<Run>>,
}

impl Polls {
    pub const fn new() -> Self {
        let nothing = Poll {
            op: 0,
            handle: 0,
            value: 0,
        };
        Self {
            latest: Cell::new(nothing),
            call: Cell::new(0),
            run: Cell::new(None),
        }
    }

    /// In a child of `fork`, where the run is the parent's.
    pub fn reset(&self) {
        self.call.set(0);
        self.run.set(None);
    }
}

impl Thread {
    /// The call that has just been recorded was this poll.
    #[inline(always)]
    pub fn note_poll(&self, poll: Poll) {
        self.polls.latest.set(poll);
        self.polls.call.set(self.last_call());
    }

    /// Whether the thread's latest call polled this handle with this function.
    #[inline(always)]
    pub fn has_just_polled(&self, op: u16, handle: u64) -> bool {
        let latest = self.polls.latest.get();
        self.polls.call.get() == self.last_call() && latest.op == op && latest.handle == handle
    }

    /// Records a poll that comes after one of the same handle, as a part of a run if it can be.
    #[inline(never)]
    pub fn repeat_poll(&self, poll: Poll) {
        let now = clock::ticks();
        let run = self.polls.run.get();
        let before = run.map_or(self.latest_time(), |run| run.last);
        let is_spinning = poll == self.polls.latest.get() && now.wrapping_sub(before) < LONGEST_GAP;

        if is_spinning && let Some(run) = run {
            self.polls.run.set(Some(Run {
                count: run.count + 1,
                last: now,
                ..run
            }));
            if now.wrapping_sub(run.first) >= LONGEST_RUN {
                self.end_run();
            }
        } else if is_spinning && let Some(chunk) = self.chunk.get() {
            self.polls.run.set(Some(Run {
                chunk,
                count: 1,
                first: now,
                last: now,
            }));
            // A signal handler may call ROCm at any moment, and must find the chunk in one of the two.
            compiler_fence(SeqCst);
            self.chunk.set(None);
        } else {
            self.record_polls(poll, 1, now, now);
        }
    }

    /// Writes the run, if there is one.
    pub(super) fn end_run(&self) {
        if let Some(run) = self.polls.run.get() {
            self.chunk.set(Some(run.chunk));
            compiler_fence(SeqCst);
            self.polls.run.set(None);
            self.record_polls(self.polls.latest.get(), run.count, run.first, run.last);
        }
    }

    fn record_polls(&self, poll: Poll, count: u64, first: u64, last: u64) {
        if let Some(mut writer) = self.begin(RUN_WORDS) {
            writer.put(poll.handle);
            let mut writer = writer.commit_and_go_on(poll.op, first);
            writer.put(poll.value);
            if count > 1 {
                writer.put(count);
            }
            writer.commit(poll.op + EXIT, last);
        }
        self.count_call();
        self.note_poll(poll);
    }
}
