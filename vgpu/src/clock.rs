//! The host's clock and the GPU's.

use crate::raw::os;

/// The GPU's clock claims to run at 100 MHz.
pub const NS_PER_TICK: u64 = 10;
/// The GPU's clock has an origin of its own, so that an untranslated timestamp stands out.
const ORIGIN_TICKS: u64 = 1 << 44;

/// The time in nanoseconds, on the clock that the runtime uses as the system's.
pub fn now() -> u64 {
    os::read_clock(libc::CLOCK_BOOTTIME)
}

/// The clock that the GPU takes its timestamps from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuClock {
    /// How much faster it runs than it claims, in parts per million.
    pub drift_ppm: i64,
}

impl GpuClock {
    /// What it reads at a time of the host's.
    pub fn ticks_at(self, ns: u64) -> u64 {
        // The wide division is slow, and most runs have no drift.
        let drift_ns = match self.drift_ppm {
            0 => 0,
            ppm => (i128::from(ns) * i128::from(ppm) / 1_000_000) as i64,
        };
        ORIGIN_TICKS + ns.wrapping_add_signed(drift_ns) / NS_PER_TICK
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_has_as_many_more_ticks_as_the_drift_says() {
        let ticks = |drift_ppm| GpuClock { drift_ppm }.ticks_at(1_000_000_000) - ORIGIN_TICKS;

        assert_eq!(ticks(0), 100_000_000);
        assert_eq!(ticks(50), 100_005_000);
        assert_eq!(ticks(-50), 99_995_000);
    }
}
