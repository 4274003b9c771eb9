//! Removes a half-made output when the command is interrupted.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::thread;

use hsatap_analysis::exchange::new_output::remove_temporaries;
use libc::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ, c_int};

use crate::launch::child::end_like;
use crate::launch::signals::{Disposition, SignalSet};

/// From now on, an interrupt removes the temporary files beside `output` before it ends the process.
///
/// Call this before any other thread starts, so that only the one that it starts takes the signals.
pub fn remove_temporaries_beside(output: &Path) {
    // A file that grows past its limit then gives an error, after which destructors clean up.
    Disposition::Ignored.set_for(SIGXFSZ);
    let signals = SignalSet::of(&[SIGINT, SIGTERM, SIGHUP]);
    signals.block();

    let output = output.to_owned();
    thread::spawn(move || {
        let signal = wait_for(&signals);
        remove_temporaries(&output);
        end_like(ExitStatus::from_raw(signal));
    });
}

/// Waits for one of some blocked signals. One that is ignored, as under `nohup`, does not count.
fn wait_for(signals: &SignalSet) -> c_int {
    loop {
        if let Some(signal) = signals.take()
            && Disposition::of(signal) != Disposition::Ignored
        {
            return signal;
        }
    }
}
