//! The host's clock and the GPU's.

use crate::config;

pub const NS_PER_TICK: u64 = 10;

pub fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn now() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// The GPU's clock has its own rate and origin, so that an untranslated timestamp stands out.
pub fn ticks(ns: u64) -> u64 {
    let drift = match config::get().drift_ppm {
        0 => 0,
        ppm => (i128::from(ns) * i128::from(ppm) / 1_000_000) as i64,
    };
    ns.wrapping_add_signed(drift) / NS_PER_TICK + (1 << 44)
}
