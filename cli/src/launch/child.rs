//! Runs the program so that signals reach it, and it ends, as they would without us.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{
    SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, sigset_t,
};

const FORWARDED: [c_int; 8] = [
    SIGHUP,
    SIGINT,
    SIGQUIT,
    SIGTERM,
    SIGUSR1,
    SIGUSR2,
    SIGALRM,
    libc::SIGABRT,
];
/// How long after us the rest of our process group may get the same signal.
const GROUP_DELAY_NS: i64 = 5_000_000;

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's start-up code ignores `SIGPIPE`, so what we inherited is noted before it runs.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: the call only reads, and zeroes are a valid `sigaction`.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(SIGPIPE, std::ptr::null(), &mut action);
            PIPE_WAS_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
        }
    }
    note
};

pub fn set_of(signals: &[c_int]) -> sigset_t {
    // SAFETY: zeroes are an empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        signals
            .iter()
            .for_each(|signal| _ = libc::sigaddset(&mut set, *signal));
        set
    }
}

/// Takes one of some blocked signals, if one comes in time.
fn take(signals: &[c_int], nanoseconds: i64) -> bool {
    // SAFETY: both pointers are to live values.
    unsafe {
        libc::sigtimedwait(
            &set_of(signals),
            null_mut(),
            &libc::timespec {
                tv_sec: 0,
                tv_nsec: nanoseconds,
            },
        ) > 0
    }
}

/// A signal for the whole process group, such as Ctrl-C, reaches the program by itself and must not
/// be sent again. Nothing in a signal says so, but a second process in the group can tell: it gets
/// only those.
struct Witness(UnixStream);

impl Witness {
    fn start() -> io::Result<Self> {
        let (ours, mut theirs) = UnixStream::pair()?;
        // SAFETY: there is no other thread yet, and the child never returns.
        if unsafe { libc::fork() } == 0 {
            drop(ours);
            // SAFETY: the name is a C string, and nothing uses the standard streams from here on.
            unsafe {
                libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
                (0..3).for_each(|stream| _ = libc::close(stream));
            }
            let mut signal = [0];
            while theirs.read_exact(&mut signal).is_ok()
                && theirs
                    .write_all(&[take(&[signal[0].into()], GROUP_DELAY_NS).into()])
                    .is_ok()
            {}
            // SAFETY: it takes no pointer.
            unsafe { libc::_exit(0) }
        }
        Ok(Self(ours))
    }

    fn also_got(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        self.0
            .write_all(&[signal as u8])
            .and_then(|()| self.0.read_exact(&mut answer))
            .is_ok()
            && answer == [1]
    }
}

/// `started` may start threads, which then take none of the signals that are passed on.
pub fn run(mut command: Command, started: impl FnOnce()) -> io::Result<ExitStatus> {
    let (awaited, mut before) = (set_of(&[&FORWARDED[..], &[SIGCHLD]].concat()), set_of(&[]));
    // SAFETY: the sets are live, and the closure makes only calls that are safe after `fork`.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut before);
        let on_child = libc::signal(SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(SIGCHLD, on_child);
            libc::signal(
                SIGPIPE,
                if PIPE_WAS_IGNORED.load(Relaxed) {
                    libc::SIG_IGN
                } else {
                    libc::SIG_DFL
                },
            );
            libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
            Ok(())
        });
    }
    let mut witness = Witness::start()?;
    let mut child = command.spawn()?;
    started();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // SAFETY: the set is live, and the child has not been reaped, so its ID is still its own.
        unsafe {
            let (signal, pid) = (libc::sigwaitinfo(&awaited, null_mut()), child.id() as i32);
            if FORWARDED.contains(&signal)
                && !(witness.also_got(signal) && libc::getpgid(pid) == libc::getpgrp())
            {
                libc::kill(pid, signal);
            }
        }
    };
    // Signals that were meant for the program are spent. A new one may stop the closing work.
    while take(&FORWARDED, 0) {}
    // SAFETY: the set is live.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
    }
    Ok(status)
}

/// Ends with the program's status, or by its signal.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(0) as u8);
    };
    // SAFETY: the set is live. A core of ours would replace the program's, so none is written.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(&[signal]), null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
