//! The ticks that records carry: the TSC where the kernel trusts it, or else nanoseconds.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsatap_format::entry::Clock;

static USE_TSC: AtomicBool = AtomicBool::new(false);

/// Chooses the clock. It must not change once a record has been written.
pub fn choose(allow_tsc: bool) {
    let source = std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    USE_TSC.store(
        allow_tsc && source.is_ok_and(|name| name == b"tsc\n"),
        Relaxed,
    );
}

#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    if USE_TSC.load(Relaxed) {
        unsafe { std::arch::x86_64::_rdtsc() }
    } else {
        now()
    }
}

pub fn read(clock: libc::clockid_t) -> u64 {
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

/// This moment on both clocks: the tightest of a few readings.
pub fn pair() -> Clock {
    let readings = [(); 5].map(|()| (ticks(), now(), ticks()));
    let best = readings
        .into_iter()
        .min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    let (before, time, after) = best.unwrap_or_default();
    Clock {
        ticks: if USE_TSC.load(Relaxed) {
            before.midpoint(after)
        } else {
            time
        },
        time,
    }
}
