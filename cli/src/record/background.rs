//! Compresses the trace while the program runs, on cores that would be idle.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hsatap_analysis::HeadStart;

use super::child::set_of;

/// The pause between looks doubles from the first to the second while there is nothing to do.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// No process is nested deeper in its recorder.
const ANCESTOR_LIMIT: usize = 64;

pub struct Background {
    thread: JoinHandle<HeadStart>,
    is_over: Arc<AtomicBool>,
}

/// Whether we started a process. The ranks of a job share a trace, and each has its own recorder.
fn is_descendant(pid: u32) -> bool {
    let parent = |pid: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    let mut line = std::iter::successors(Some(pid), parent).take(ANCESTOR_LIMIT);
    line.any(|ancestor| ancestor == std::process::id())
}

/// Returns whether the calling thread now runs only when no other wants the core.
fn step_back() -> bool {
    // SAFETY: both pointers are to live values, and both calls change only this thread.
    unsafe {
        // Past a limit on the size of files, a write must only fail.
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(&[libc::SIGXFSZ]), std::ptr::null_mut());
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) == 0
    }
}

impl Background {
    /// The caller must have blocked the signals that it waits for.
    pub fn start(trace: PathBuf) -> Option<Self> {
        let is_over = Arc::new(AtomicBool::new(false));
        let flag = is_over.clone();
        let work = move || {
            let (mut head_start, mut pause) = (HeadStart::default(), PAUSES[0]);
            // On a full machine an idle thread is slow to end, so it stays as it is until it has work.
            let may_work = LazyCell::new(step_back);
            let go_on = || *may_work && !flag.load(Relaxed);
            while !flag.load(Relaxed) {
                let has_worked = head_start.advance(&trace, is_descendant, go_on);
                pause = if has_worked { PAUSES[0] } else { PAUSES[1].min(2 * pause) };
                thread::park_timeout(pause);
            }
            head_start
        };
        let thread = thread::Builder::new().name("hsatap-compress".into()).spawn(work).ok()?;
        Some(Self { thread, is_over })
    }

    pub fn finish(self) -> HeadStart {
        self.is_over.store(true, Relaxed);
        self.thread.thread().unpark();
        self.thread.join().unwrap_or_default()
    }
}
