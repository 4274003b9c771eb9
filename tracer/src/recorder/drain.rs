//! The drain thread: moves full chunks to segments, follows the clock, and serves `hsatap ctl`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use hsatap_format::state::{Counter, REPLY_OFFSET, REQUEST_OFFSET, WAKE_OFFSET};

use super::Process;
use super::ring::Ring;
use super::segments::Segments;
use crate::sync::{lock, wait, wake};
use crate::{clock, control, sys};

/// Full chunks are as safe in a ring as in a segment, so the drain is woken only for this many.
const WAKE_AT: u64 = 2;
/// Clock pairs start this close together, and end up a second apart.
const FIRST_PERIOD: Duration = Duration::from_millis(2);
const LAST_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Drain {
    running: OnceLock<bool>,
    segments: Mutex<Segments>,
}

impl Drain {
    /// Starts the thread if need be, and says whether it runs.
    pub fn start(&self, process: &'static Process) -> bool {
        *self
            .running
            .get_or_init(|| sys::spawn(c"hsatap-drain", run, process))
    }

    /// Takes the chunk that a thread has been writing.
    pub fn hand_over(&self, process: &'static Process, ring: &Ring) {
        if ring.handoff.seal() >= WAKE_AT || !ring.prefaulted.load(Relaxed) {
            self.start(process);
            let word = process.state.word(WAKE_OFFSET);
            word.fetch_add(1, Release);
            wake(word);
        }
    }

    /// The next chunk of a ring, for which the thread may have to wait.
    pub fn wait_for_room(&self, process: &'static Process, ring: &Ring) -> u64 {
        if let Some(sequence) = ring.handoff.next() {
            return sequence;
        }
        let start = clock::now();
        loop {
            // With no drain thread, or one that is not getting on, the writer drains for itself.
            if !self.start(process) || ring.handoff.wait_for_room(LAST_PERIOD) {
                lock(&self.segments).drain(process, ring);
            }
            if let Some(sequence) = ring.handoff.next() {
                process.state.add(Counter::Stalls, 1);
                process
                    .state
                    .add(Counter::StallMicros, (clock::now() - start) / 1000);
                return sequence;
            }
        }
    }
}

/// Gives this thread an empty descriptor table of its own. Then a program that closes every
/// descriptor cannot make it write to a file of the program's. Linux before 5.9 refuses.
fn leave_descriptor_table() {
    let args = [0, u32::MAX.into(), libc::CLOSE_RANGE_UNSHARE.into(), 0];
    // SAFETY: the table is unshared first, so no descriptor of the program's is closed.
    unsafe { sys::syscall(libc::SYS_close_range, args) };
}

fn run(process: &'static Process) {
    leave_descriptor_table();
    let [wake_word, request, reply] =
        [WAKE_OFFSET, REQUEST_OFFSET, REPLY_OFFSET].map(|at| process.state.word(at));
    let (mut period, mut next_pair) = (FIRST_PERIOD, clock::now() + FIRST_PERIOD.as_nanos() as u64);
    loop {
        let seen = wake_word.load(Acquire);
        let wish = request.load(Acquire);
        if wish != reply.load(Relaxed) {
            control::set_paused(wish & 1 == 1);
            reply.store(wish, Release);
        }
        let until_window = control::follow_timed_window();
        let rings = process.rings.all();
        for ring in &rings {
            let drained = lock(&process.drain.segments).drain(process, ring);
            if drained && ring.taken.load(Acquire) && !ring.prefaulted.swap(true, Relaxed) {
                ring.mapping.prefault();
            }
        }
        if clock::now() >= next_pair {
            lock(&process.drain.segments).follow_clock(process, &rings);
            period = (period * 2).min(LAST_PERIOD);
            next_pair = clock::now() + period.as_nanos() as u64;
            for ring in rings.iter().filter(|ring| !ring.taken.load(Acquire)) {
                ring.prefaulted.store(false, Relaxed);
                ring.mapping.release_pages();
            }
        }
        let until_pair = Duration::from_nanos(next_pair.saturating_sub(clock::now()));
        wait(
            wake_word,
            seen,
            until_window.map_or(until_pair, |time| time.min(until_pair)),
        );
    }
}
