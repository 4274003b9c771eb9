//! The thread that collects the work that nobody waits for. It sleeps while nothing is in flight.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use super::Gpus;
use super::signal_list::Look;
use crate::os::sync::{wait, wake};
use crate::os::{self, Once, failure};

const PAUSE_WHILE_BUSY: Duration = Duration::from_millis(10);
/// A program may be waiting for a completion that is relayed.
const PAUSE_WHILE_RELAYING: Duration = Duration::from_micros(20);
/// A doorbell that races with falling asleep is noticed this late.
const PAUSE_WHILE_ASLEEP: Duration = Duration::from_secs(1);
/// It stays awake for this many empty rounds, so that a launch after a short gap need not wake it.
const EMPTY_ROUNDS_BEFORE_SLEEP: u32 = 10;

#[derive(Default)]
pub struct Poller {
    is_running: Once<bool>,
    is_asleep: AtomicBool,
    /// The futex that it sleeps on.
    wakings: AtomicU32,
    /// How many completions are yet to be passed on to the program's signals.
    relays: AtomicU32,
}

impl Poller {
    pub fn start(&self, gpus: &'static Gpus) {
        let spawn = || os::thread::spawn(c"hsatap-poll", move || gpus.poller.run(gpus));
        self.is_running.get_or_init(spawn);
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get() == Some(&true)
    }

    #[inline]
    pub fn notice_work(&self) {
        if self.is_asleep.load(Relaxed) {
            self.wake_up();
        }
    }

    #[cold]
    fn wake_up(&self) {
        self.is_asleep.store(false, Relaxed);
        self.wakings.fetch_add(1, Release);
        wake(&self.wakings);
    }

    pub fn begin_relay(&self) {
        if self.relays.fetch_add(1, AcqRel) == 0 {
            self.wake_up();
        }
    }

    pub fn end_relay(&self) {
        self.relays.fetch_sub(1, AcqRel);
    }

    pub fn is_relaying(&self) -> bool {
        self.relays.load(Acquire) > 0
    }

    fn run(&self, gpus: &Gpus) {
        os::thread::allow_short_sleeps();
        let mut empty_rounds = EMPTY_ROUNDS_BEFORE_SLEEP;
        loop {
            let wakings = self.wakings.load(Acquire);
            // The flag is set before the round, so that work which the round misses wakes us.
            let is_drowsy = empty_rounds >= EMPTY_ROUNDS_BEFORE_SLEEP;
            self.is_asleep.store(is_drowsy, Relaxed);

            let is_busy = poll_everything(gpus);
            if is_busy {
                self.is_asleep.store(false, Relaxed);
                empty_rounds = 0;
            } else {
                empty_rounds = empty_rounds.saturating_add(1);
            }

            let pause = if self.is_relaying() {
                PAUSE_WHILE_RELAYING
            } else if is_drowsy && !is_busy {
                PAUSE_WHILE_ASLEEP
            } else {
                PAUSE_WHILE_BUSY
            };
            let has_timed_out = wait(&self.wakings, wakings, pause);
            if !has_timed_out {
                empty_rounds = 0;
            }
        }
    }
}

/// Returns whether anything is still in flight.
fn poll_everything(gpus: &Gpus) -> bool {
    failure::checkpoint("poll");
    gpus.copies.collect(gpus, Look::All);
    let mut is_busy = gpus.copies.is_busy();
    for queue in gpus.queues.all() {
        is_busy |= queue.poll();
    }
    is_busy
}
