//! Runs the program so that signals reach it, and it ends, as they would without us.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::OnceLock;
use std::time::Duration;

use libc::{SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use libc::{SIGCHLD, SIGPIPE, SIGXFSZ, c_int};
use rustix::process::{DumpableBehavior, Pid, getpgid, getpgrp, set_dumpable_behavior};

use super::signals::{Disposition, SignalSet};

/// The signals that are passed on to the program.
const FORWARDED: [c_int; 8] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT,
];
/// How long after us the rest of our process group may get the same signal.
const GROUP_DELAY: Duration = Duration::from_millis(5);

/// Rust's start-up code ignores `SIGPIPE`, so what we inherited is noted before that runs.
static INHERITED_SIGPIPE: OnceLock<Disposition> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_inherited_sigpipe;

extern "C" fn note_inherited_sigpipe() {
    INHERITED_SIGPIPE.get_or_init(|| Disposition::of(SIGPIPE));
}

/// A second process in our process group, which tells whom a signal was sent to.
///
/// A signal for the whole group, such as Ctrl-C, reaches the program by itself and must not be sent
/// again. Nothing in a signal says so, but the witness gets only those.
struct Witness(UnixStream);

impl Witness {
    /// There must be no other thread yet, and the forwarded signals must be blocked.
    fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: there is no other thread yet, and the child never returns.
        if unsafe { libc::fork() } == 0 {
            drop(ours);
            Self::answer_questions(theirs);
        }
        Ok(Self(ours))
    }

    /// The witness's whole life. It ends when we do, which closes the socket.
    fn answer_questions(mut socket: UnixStream) -> ! {
        // SAFETY: the name is a C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr()) };
        // Whoever reads our output must not wait for the witness to close it.
        for stream in 0..3 {
            // SAFETY: nothing uses the standard streams from here on.
            unsafe { libc::close(stream) };
        }

        let mut signal = [0];
        while socket.read_exact(&mut signal).is_ok() {
            let taken = SignalSet::of(&[signal[0].into()]).take_within(GROUP_DELAY);
            if socket.write_all(&[taken.is_some().into()]).is_err() {
                break;
            }
        }
        // SAFETY: it takes no pointer.
        unsafe { libc::_exit(0) }
    }

    fn also_got(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        self.0.write_all(&[signal as u8]).is_ok()
            && self.0.read_exact(&mut answer).is_ok()
            && answer == [1]
    }
}

/// Runs a program to its end. `started` may start threads, which then take none of the signals that
/// are passed on.
pub fn run(mut command: Command, started: impl FnOnce()) -> io::Result<ExitStatus> {
    let awaited = SignalSet::of(&[&FORWARDED[..], &[SIGCHLD]].concat());
    let inherited_mask = awaited.block();
    let inherited_sigchld = Disposition::of(SIGCHLD);
    let inherited_sigpipe = *INHERITED_SIGPIPE.get().unwrap_or(&Disposition::Default);
    // While it is ignored, a child's status is thrown away.
    Disposition::Default.set_for(SIGCHLD);

    let restore_inherited = move || {
        inherited_sigchld.set_for(SIGCHLD);
        inherited_sigpipe.set_for(SIGPIPE);
        inherited_mask.set_as_mask();
        Ok(())
    };
    // SAFETY: the closure makes only calls that are safe after `fork`.
    unsafe { command.pre_exec(restore_inherited) };

    let mut witness = Witness::start()?;
    let mut child = command.spawn()?;
    started();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if let Some(signal) = awaited.take()
            && signal != SIGCHLD
        {
            forward(signal, &child, &mut witness);
        }
    };

    // Signals that were meant for the program are spent. A new one may stop the closing work.
    let forwarded = SignalSet::of(&FORWARDED);
    while forwarded.take_within(Duration::ZERO).is_some() {}
    // Past a limit on the size of files, sealing must only fail.
    Disposition::Ignored.set_for(SIGXFSZ);
    inherited_mask.set_as_mask();
    Ok(status)
}

/// Sends a signal on to the program, unless the program got it too.
fn forward(signal: c_int, child: &Child, witness: &mut Witness) {
    let was_for_group = witness.also_got(signal);
    let is_in_group = getpgid(Some(Pid::from_child(child))) == Ok(getpgrp());
    if !(was_for_group && is_in_group) {
        // SAFETY: the child has not been reaped, so its ID is still its own.
        unsafe { libc::kill(child.id() as i32, signal) };
    }
}

/// Ends with the program's status, or by its signal.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(0) as u8);
    };
    // A core of ours would replace the program's, so none is written.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    Disposition::Default.set_for(signal);
    SignalSet::of(&[signal]).unblock();
    // SAFETY: it takes no pointer, and the signal runs no code of ours.
    unsafe { libc::raise(signal) };
    // The first process of a PID namespace survives that, and ends as a shell would report it.
    ExitCode::from(128 + signal as u8)
}
