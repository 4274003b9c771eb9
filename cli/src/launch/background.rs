//! Compresses the trace while the program runs, on cores that would be idle.

use std::cell::{Cell, LazyCell};
use std::fs;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hsatap_trace::store::HeadStart;

use super::signals::SignalSet;

/// The pause between looks doubles from the shortest to the longest while there is nothing to do.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A step of about a millisecond that takes this long has had no core.
const STARVED: Duration = Duration::from_millis(200);
/// No process is nested deeper in its recorder.
const ANCESTOR_LIMIT: usize = 64;

/// The thread that compresses.
pub struct Background {
    thread: JoinHandle<HeadStart>,
    is_over: Arc<AtomicBool>,
    /// Dropping it ends a pause. Parking would not pause at all, since a scope unparks its owner.
    running: Sender<()>,
}

impl Background {
    /// The caller must have blocked the signals that it waits for.
    pub fn start(trace: PathBuf) -> Option<Self> {
        let is_over = Arc::new(AtomicBool::new(false));
        let (running, ending) = mpsc::channel();
        let compress = {
            let is_over = is_over.clone();
            move || compress_until(&ending, &trace, &is_over)
        };
        let builder = thread::Builder::new().name("hsatap-compress".into());
        Some(Self {
            thread: builder.spawn(compress).ok()?,
            is_over,
            running,
        })
    }

    /// Stops the thread, and returns what it has done.
    pub fn finish(self) -> HeadStart {
        self.is_over.store(true, Relaxed);
        drop(self.running);
        self.thread.join().unwrap_or_default()
    }
}

fn compress_until(ending: &Receiver<()>, trace: &Path, is_over: &AtomicBool) -> HeadStart {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut head_start = HeadStart::default();
    let mut pause = SHORTEST_PAUSE;
    while ending.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let had_nothing_to_do = has_spare_core(cores) && !catch_up(&mut head_start, trace, is_over);
        pause = if had_nothing_to_do {
            LONGEST_PAUSE.min(2 * pause)
        } else {
            SHORTEST_PAUSE
        };
    }
    head_start
}

/// Whether there is a core for every thread that wants one. The count is the whole machine's, so a
/// job that has part of a busy machine gets no head start.
fn has_spare_core(cores: usize) -> bool {
    // The file reads like `0.20 0.18 0.12 3/80 11206`, where 3 threads can run.
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let runnable = load.split([' ', '/']).nth(3).map(str::parse::<usize>);
    matches!(runnable, Some(Ok(runnable)) if runnable <= cores)
}

/// Returns whether there was anything to do.
///
/// Idle priority cannot be undone, and on a full machine such a thread takes seconds even to end,
/// which would delay our own end. So each spell of work has its own thread, which stops if it starves.
fn catch_up(head_start: &mut HeadStart, trace: &Path, is_over: &AtomicBool) -> bool {
    let advance = || {
        // The priority is lowered only once there is work.
        let has_idle_priority = LazyCell::new(take_idle_priority);
        let last_step = Cell::new(Instant::now());
        let has_starved = Cell::new(false);
        head_start.advance(trace, is_descendant, || {
            if last_step.replace(Instant::now()).elapsed() >= STARVED {
                has_starved.set(true);
            }
            !has_starved.get() && !is_over.load(Relaxed) && *has_idle_priority
        })
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, advance);
        thread.is_ok_and(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// Returns whether the calling thread now runs only when no other wants the core.
fn take_idle_priority() -> bool {
    // Past a limit on the size of files, a write must only fail.
    SignalSet::of(&[libc::SIGXFSZ]).block();
    // SAFETY: zeroes are valid parameters, and the call changes only this thread.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) == 0 }
}

/// Whether we started a process. The ranks of a job share a trace, and each has its own recorder.
pub fn is_descendant(pid: u32) -> bool {
    let ancestors = std::iter::successors(Some(pid), |pid| parent_of(*pid));
    let mut ancestors = ancestors.take(ANCESTOR_LIMIT);
    ancestors.any(|ancestor| ancestor == std::process::id())
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parent.trim().parse().ok()
}
