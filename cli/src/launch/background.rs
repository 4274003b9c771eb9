//! Compresses the trace while the program runs, on cores that would be idle.

use std::cell::{Cell, LazyCell};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError::Timeout, Sender, channel};
use std::thread::{self, Builder, JoinHandle};
use std::time::{Duration, Instant};

use hsatap_analysis::HeadStart;

use super::child::set_of;

/// The pause between looks doubles from the first to the second while there is nothing to do.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// A step of about a millisecond that takes this long has had no core.
const STARVED: Duration = Duration::from_millis(200);
/// No process is nested deeper in its recorder.
const ANCESTOR_LIMIT: usize = 64;

pub struct Background {
    thread: JoinHandle<HeadStart>,
    is_over: Arc<AtomicBool>,
    /// Dropping it ends a pause. Parking would not pause at all, since a scope unparks its owner.
    running: Sender<()>,
}

/// Whether we started a process. The ranks of a job share a trace, and each has its own recorder.
fn is_descendant(pid: u32) -> bool {
    let parent = |pid: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:"))?
            .trim()
            .parse()
            .ok()
    };
    let mut line = std::iter::successors(Some(pid), parent).take(ANCESTOR_LIMIT);
    line.any(|ancestor| ancestor == std::process::id())
}

/// Returns whether the calling thread now runs only when no other wants the core.
fn step_back() -> bool {
    // SAFETY: both pointers are to live values, and both calls change only this thread.
    unsafe {
        // Past a limit on the size of files, a write must only fail.
        libc::pthread_sigmask(
            libc::SIG_BLOCK,
            &set_of(&[libc::SIGXFSZ]),
            std::ptr::null_mut(),
        );
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) == 0
    }
}

/// Whether there is a core for every thread that wants one. The count is the whole machine's, so a
/// job that has part of a busy machine gets no head start.
fn has_spare_core(cores: usize) -> bool {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let running = load
        .split([' ', '/'])
        .nth(3)
        .and_then(|count| count.parse::<usize>().ok());
    running.is_some_and(|running| running <= cores)
}

/// Returns whether there was anything to do.
///
/// Idle priority cannot be undone, and on a full machine such a thread takes seconds even to end,
/// which would delay our own end. So each spell of work has its own thread, which stops if it starves.
fn catch_up(head_start: &mut HeadStart, trace: &Path, is_over: &AtomicBool) -> bool {
    let work = || {
        let (may_work, asked) = (LazyCell::new(step_back), Cell::new(Some(Instant::now())));
        head_start.advance(trace, is_descendant, || {
            asked.set(
                asked
                    .get()
                    .filter(|last| last.elapsed() < STARVED)
                    .map(|_| Instant::now()),
            );
            asked.get().is_some() && !is_over.load(Relaxed) && *may_work
        })
    };
    thread::scope(|scope| {
        let thread = Builder::new().spawn_scoped(scope, work);
        thread.is_ok_and(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

impl Background {
    /// The caller must have blocked the signals that it waits for.
    pub fn start(trace: PathBuf) -> Option<Self> {
        let is_over = Arc::new(AtomicBool::new(false));
        let (flag, (running, end)) = (is_over.clone(), channel());
        let work = move || {
            let (mut head_start, mut pause) = (HeadStart::default(), PAUSES[0]);
            let cores = thread::available_parallelism().map_or(1, usize::from);
            while end.recv_timeout(pause) == Err(Timeout) {
                let is_quiet = has_spare_core(cores) && !catch_up(&mut head_start, &trace, &flag);
                pause = if is_quiet {
                    PAUSES[1].min(2 * pause)
                } else {
                    PAUSES[0]
                };
            }
            head_start
        };
        let thread = Builder::new()
            .name("hsatap-compress".into())
            .spawn(work)
            .ok()?;
        Some(Self {
            thread,
            is_over,
            running,
        })
    }

    pub fn finish(self) -> HeadStart {
        self.is_over.store(true, Relaxed);
        drop(self.running);
        self.thread.join().unwrap_or_default()
    }
}
