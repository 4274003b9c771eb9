//! Pausing and resuming: on request, and by `--delay` and `--duration`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use hsatap_format::entry::Window;

use crate::config::{self, mask};
use crate::os::clock;

static HAS_OPENED: AtomicBool = AtomicBool::new(false);
static HAS_CLOSED: AtomicBool = AtomicBool::new(false);

pub fn set_paused(paused: bool) {
    if mask::set_paused(paused)
        && let Some(recorder) = super::existing()
    {
        let time = clock::now();
        recorder.write(Window { time, paused });
    }
}

/// Opens or closes the timed window if that is due, and says how long it is until the next change.
pub fn follow_timetable() -> Option<Duration> {
    let options = config::options();
    let elapsed = Duration::from_nanos(clock::now().saturating_sub(config::get().start));

    if let Some(opens_at) = options.delay {
        if elapsed < opens_at {
            return Some(opens_at - elapsed);
        }
        if !HAS_OPENED.swap(true, SeqCst) {
            set_paused(false);
        }
    }

    let closes_at = options.delay.unwrap_or_default() + options.duration?;
    if elapsed < closes_at {
        return Some(closes_at - elapsed);
    }
    if !HAS_CLOSED.swap(true, SeqCst) {
        set_paused(true);
    }
    None
}
