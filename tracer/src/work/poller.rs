//! The thread that collects kernels which nobody waits for. It sleeps while nothing is in flight.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use super::Work;
use crate::sync::{wait, wake};
use crate::sys;

const WHILE_BUSY: Duration = Duration::from_millis(10);
/// A program may be waiting for a completion that is relayed.
const WHILE_RELAYING: Duration = Duration::from_micros(20);
/// A doorbell that races with falling asleep is noticed this late.
const WHILE_IDLE: Duration = Duration::from_secs(1);
/// It stays awake for this many empty looks, so that a launch after a short gap need not wake it.
const LINGER: u32 = 10;

#[derive(Default)]
pub struct Poller {
    running: OnceLock<bool>,
    asleep: AtomicBool,
    alarm: AtomicU32,
    relays: AtomicU32,
}

impl Poller {
    pub fn start(&self, work: &'static Work) {
        self.running
            .get_or_init(|| sys::spawn(c"hsatap-poll", run, work));
    }

    pub fn is_running(&self) -> bool {
        self.running.get() == Some(&true)
    }

    #[inline]
    pub fn notice_work(&self) {
        if self.asleep.load(Relaxed) {
            self.rouse();
        }
    }

    #[cold]
    fn rouse(&self) {
        self.asleep.store(false, Relaxed);
        self.alarm.fetch_add(1, Release);
        wake(&self.alarm);
    }

    pub fn begin_relay(&self) {
        if self.relays.fetch_add(1, AcqRel) == 0 {
            self.rouse();
        }
    }

    pub fn end_relay(&self) {
        self.relays.fetch_sub(1, AcqRel);
    }

    pub fn is_relaying(&self) -> bool {
        self.relays.load(Acquire) > 0
    }
}

fn run(work: &'static Work) {
    // SAFETY: it takes no pointer, and affects only this thread's sleeps.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000u64) };
    let (poller, mut empty_looks) = (&work.poller, LINGER);
    loop {
        let alarm = poller.alarm.load(Acquire);
        poller.asleep.store(empty_looks >= LINGER, Relaxed);
        work.copies.collect(work);
        let busy = work
            .queues
            .all()
            .fold(work.copies.is_busy(), |busy, queue| queue.poll(work) | busy);
        let may_sleep = !busy && empty_looks >= LINGER;
        empty_looks = if busy {
            0
        } else {
            empty_looks.saturating_add(1)
        };
        let pause = match () {
            () if poller.is_relaying() => WHILE_RELAYING,
            () if may_sleep => WHILE_IDLE,
            () => WHILE_BUSY,
        };
        if !may_sleep {
            poller.asleep.store(false, Relaxed);
        }
        if !wait(&poller.alarm, alarm, pause) {
            empty_looks = 0;
        }
    }
}
