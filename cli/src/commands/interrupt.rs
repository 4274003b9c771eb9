//! Removes a half-made output when the command is interrupted.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use hsatap_analysis::draft;

use crate::launch::child::{end_like, set_of};

/// Call this before any other thread starts, so that only the one that it starts takes the signals.
pub fn remove_drafts_beside(output: &Path) {
    let (signals, output) = (
        set_of(&[libc::SIGINT, libc::SIGTERM, libc::SIGHUP]),
        output.to_owned(),
    );
    // SAFETY: the set is live. A file that grows too large then gives an error, and not a signal.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::sigprocmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
    std::thread::spawn(move || {
        let mut signal = 0;
        // SAFETY: both pointers are to live values, and zeroes are a valid `sigaction`.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            while libc::sigwait(&signals, &mut signal) != 0
                || libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                    && action.sa_sigaction == libc::SIG_IGN
            {}
        }
        draft::remove_own(&output);
        end_like(ExitStatus::from_raw(signal));
    });
}
