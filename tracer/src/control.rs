//! The enable mask, and the capture windows that change it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::time::Duration;

use hsatap_format::entry::Window;
use hsatap_format::ops::{ApiId, SPARE_OPS};
use hsatap_format::options::glob_matches;

use crate::{clock, plugins, recorder, setup};

/// A function's calls are recorded.
pub const RECORD: u8 = 1;
/// They get a call stack too.
pub const STACK: u8 = 2;
/// They pass through the plugin host.
pub const WATCH: u8 = 4;

const WITH_STACKS: [&str; 8] = [
    "hip*Launch*",
    "hip*Malloc*",
    "hipHostAlloc",
    "hipMemAlloc*",
    "hipMemCreate",
    "hip*Synchronize*",
    "hsa*_allocate",
    "hsa_signal_wait_*",
];

static MASK: [AtomicU8; SPARE_OPS as usize] = [const { AtomicU8::new(0) }; SPARE_OPS as usize];
static KERNELS: AtomicBool = AtomicBool::new(false);
static COPIES: AtomicBool = AtomicBool::new(false);
static PAUSED: AtomicBool = AtomicBool::new(false);
/// How many of the two moments of a timed window have passed.
static MOMENTS_PASSED: AtomicU8 = AtomicU8::new(0);
/// Set when nothing can be recorded.
static STOPPED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn flags(id: u16) -> u8 {
    MASK.get(usize::from(id))
        .map_or(0, |flags| flags.load(Relaxed))
}

#[inline]
pub fn records_kernels() -> bool {
    KERNELS.load(Relaxed)
}

pub fn records_copies() -> bool {
    COPIES.load(Relaxed)
}

pub fn is_paused() -> bool {
    PAUSED.load(SeqCst)
}

pub fn start() {
    let options = setup::options();
    PAUSED.store(options.paused || options.delay.is_some(), SeqCst);
    apply();
    follow_timed_window();
}

pub fn stop() {
    STOPPED.store(true, SeqCst);
    apply();
}

pub fn set_paused(paused: bool) {
    if PAUSED.swap(paused, SeqCst) != paused {
        apply();
        if let Some(process) = recorder::existing() {
            process.write(Window {
                time: clock::now(),
                paused,
            });
        }
    }
}

/// Brings the mask up to date with the options, the pause and the plugins.
pub fn apply() {
    static CHOSEN: OnceLock<Vec<(ApiId, u8)>> = OnceLock::new();
    static CHANGES: AtomicU32 = AtomicU32::new(0);
    let options = setup::options();
    let chosen = CHOSEN.get_or_init(|| {
        let stack =
            |id: ApiId| options.stacks && WITH_STACKS.iter().any(|g| glob_matches(g, id.name()));
        let flags = |id| {
            if !options.selects(id) {
                0
            } else if stack(id) {
                RECORD | STACK
            } else {
                RECORD
            }
        };
        ApiId::ALL.iter().map(|&id| (id, flags(id))).collect()
    });
    // Whoever stores last has seen the latest change, so two callers need no lock.
    let mut seen = CHANGES.fetch_add(1, SeqCst).wrapping_add(1);
    loop {
        let on = !is_paused() && !STOPPED.load(SeqCst) && setup::config().records;
        for &(id, flags) in chosen {
            MASK[id as usize].store(
                if on { flags } else { 0 } | if plugins::is_watched(id) { WATCH } else { 0 },
                Relaxed,
            );
        }
        COPIES.store(on && options.copies, Relaxed);
        KERNELS.store(on && options.kernels, SeqCst);
        let now = CHANGES.load(SeqCst);
        if std::mem::replace(&mut seen, now) == now {
            break;
        }
    }
}

/// Opens or closes the window of `--delay` and `--duration` if it is time, and says how long it is
/// until the next change.
pub fn follow_timed_window() -> Option<Duration> {
    let options = setup::options();
    let elapsed = Duration::from_nanos(clock::now().saturating_sub(setup::config().start));
    let end = options
        .duration
        .map(|duration| duration + options.delay.unwrap_or_default());
    for (passed, moment, paused) in [(1, options.delay, false), (2, end, true)] {
        match moment {
            Some(moment) if moment > elapsed => return Some(moment - elapsed),
            Some(_) if MOMENTS_PASSED.fetch_max(passed, SeqCst) < passed => set_paused(paused),
            _ => {}
        }
    }
    None
}
