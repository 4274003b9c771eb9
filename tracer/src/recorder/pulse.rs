//! Writes the pulse, which `hsatap status` reads.

use hsatap_format::files;
use hsatap_format::pulse::Totals;

use super::Recorder;
use crate::config::mask;
use crate::os::{clock, file_system};

/// The drain thread writes one in each round, but not more often than this. It has a round each
/// second, whenever a ring fills, and when `hsatap status` wakes it.
const SPACING_NS: u64 = 20_000_000;
/// Rates are taken over between one and two of these.
const RATE_PERIOD_NS: u64 = 950_000_000;

#[derive(Default)]
pub struct Pulses {
    next_time: u64,
    /// The totals from which rates are taken, and those that will replace them.
    earlier: Totals,
    later: Totals,
}

impl Pulses {
    pub fn write_if_due(&mut self, recorder: &Recorder) {
        if clock::now() >= self.next_time {
            self.write(recorder);
        }
    }

    pub fn write(&mut self, recorder: &Recorder) {
        let Some(mut segments) = recorder.segments.lock() else {
            return;
        };
        if segments.is_closed() {
            return;
        }
        segments.following.catch_up(recorder);
        let follower = &segments.following.follower;
        let mut pulse = follower.pulse(&clock::pair());
        if let Some(directory) = recorder.directory.lock() {
            directory.complete(&mut pulse, follower.pools());
        }
        pulse.realtime = clock::wall_time();
        pulse.is_paused = mask::is_paused();
        pulse.is_stopped = mask::is_stopped();

        if self.later.time == 0 {
            self.later = pulse.totals.clone();
            self.earlier = pulse.totals.clone();
        } else if pulse.time - self.later.time >= RATE_PERIOD_NS {
            self.earlier = std::mem::replace(&mut self.later, pulse.totals.clone());
        }
        pulse.earlier = self.earlier.clone();

        // It is overwritten in place, since a rename would make ext4 flush it each time. The trace
        // lacks nothing if this fails.
        let _ = file_system::write_at(&recorder.folder.join(files::PULSE), 0, &pulse.to_file());
        self.next_time = clock::now() + SPACING_NS;
    }
}
