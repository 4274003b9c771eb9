//! The ticks that records carry: the TSC where the kernel trusts it, or else nanoseconds.

use std::arch::asm;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsatap_format::entry::Clock;

const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
/// How often [`pair`] reads both clocks. An interrupt spoils at most one or two readings.
const READINGS: usize = 5;

static USES_TSC: AtomicBool = AtomicBool::new(false);

/// Chooses the clock. It must not change once a record has been written.
pub fn choose(allows_tsc: bool) {
    let kernel_trusts_tsc = std::fs::read(CLOCK_SOURCE).is_ok_and(|name| name == b"tsc\n");
    USES_TSC.store(allows_tsc && kernel_trusts_tsc, Relaxed);
}

/// Some ticks, as a record needs them.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub ticks: u64,
    /// The XOR of their halves, which goes into a check sum.
    pub sum: u32,
}

impl From<u64> for Stamp {
    #[inline(always)]
    fn from(ticks: u64) -> Self {
        let sum = ticks as u32 ^ (ticks >> u32::BITS) as u32;
        Self { ticks, sum }
    }
}

/// The processor gives the halves apart. The benchmark of calls shows the cost of joining them first
/// and parting them again, because the next reading waits for that.
#[inline(always)]
pub fn stamp() -> Stamp {
    if !USES_TSC.load(Relaxed) {
        return now().into();
    }
    let low: u64;
    let high: u64;
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        asm!("rdtsc", out("rax") low, out("rdx") high, options(nomem, nostack, preserves_flags))
    };
    Stamp {
        ticks: high << u32::BITS | low,
        sum: (high ^ low) as u32,
    }
}

#[inline(always)]
pub fn ticks() -> u64 {
    stamp().ticks
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Nanoseconds on `CLOCK_BOOTTIME`.
#[cold]
pub fn now() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// Nanoseconds since 1970.
pub fn wall_time() -> u64 {
    read(libc::CLOCK_REALTIME)
}

/// This moment in ticks and in nanoseconds.
pub fn pair() -> Clock {
    if !USES_TSC.load(Relaxed) {
        let time = now();
        return Clock { ticks: time, time };
    }
    let mut best = Clock::default();
    let mut least_spread = u64::MAX;
    for _ in 0..READINGS {
        let before = ticks();
        let time = now();
        let after = ticks();
        let spread = after.wrapping_sub(before);
        if spread <= least_spread {
            least_spread = spread;
            best.ticks = before.midpoint(after);
            best.time = time;
        }
    }
    best
}
