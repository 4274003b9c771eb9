//! Turns a GPU's ticks into host time.
//!
//! The runtime's conversion takes a lock and sometimes an ioctl. So it is asked only now and then,
//! and ticks near its latest answer are placed on the line through that and its first.

use crate::api::hsa::Ticks;

/// The furthest that the line is trusted from the latest answer. Drift of 100 ppm that starts just
/// then moves a time by 0.2 µs.
const REACH_NS: f64 = 2e6;
/// A short line has an uncertain slope, so it is followed for only this share of its own length.
const REACH_SHARE: u64 = 8;

/// One moment on both clocks.
#[derive(Clone, Copy, Default)]
struct Anchor {
    tick: u64,
    ns: u64,
}

#[derive(Default)]
pub struct GpuClock {
    first: Option<Anchor>,
    latest: Anchor,
    ns_per_tick: f64,
    reach_ticks: u64,
}

impl GpuClock {
    /// Nanoseconds on `CLOCK_BOOTTIME` for a start and an end. `ask` is the runtime's conversion.
    ///
    /// The end goes first and the start follows from it, so that a new answer in between cannot
    /// change the length.
    #[inline(always)]
    pub fn convert(
        &mut self,
        ticks: Ticks,
        ask: impl Fn(u64) -> Option<u64>,
    ) -> Option<(u64, u64)> {
        if ticks.end.abs_diff(self.latest.tick) >= self.reach_ticks {
            self.add_anchor(ticks.end, ask(ticks.end)?);
        }
        let end_ns = self.follow_line(self.latest, ticks.end);
        if ticks.start.abs_diff(ticks.end) >= self.reach_ticks {
            return Some((ask(ticks.start)?, end_ns));
        }
        let end = Anchor {
            tick: ticks.end,
            ns: end_ns,
        };
        Some((self.follow_line(end, ticks.start), end_ns))
    }

    #[inline]
    fn follow_line(&self, from: Anchor, tick: u64) -> u64 {
        let span_ns = tick.wrapping_sub(from.tick).cast_signed() as f64 * self.ns_per_tick;
        // `round` would be a call into libm on the oldest x86-64.
        let rounded = (span_ns + 0.5f64.copysign(span_ns)) as i64;
        from.ns.wrapping_add_signed(rounded)
    }

    #[cold]
    fn add_anchor(&mut self, tick: u64, ns: u64) {
        self.latest = Anchor { tick, ns };
        let first = *self.first.get_or_insert(self.latest);
        self.reach_ticks = 0;
        if tick > first.tick && ns > first.ns {
            let line_ticks = tick - first.tick;
            self.ns_per_tick = (ns - first.ns) as f64 / line_ticks as f64;
            self.reach_ticks = (line_ticks / REACH_SHARE).min((REACH_NS / self.ns_per_tick) as u64);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_drifting_clock_is_followed_with_few_questions() {
        // The clock runs at 100 MHz, and 100 ppm slower from half way.
        let truth = |tick: u64| 5000 + tick * 10 + tick.saturating_sub(5_000_000) / 1000;
        let questions = Cell::new(0);
        let ask = |tick| {
            questions.set(questions.get() + 1);
            Some(truth(tick))
        };

        let mut clock = GpuClock::default();
        for start in (1000..10_000_000).step_by(1000) {
            let end = start + 700;
            let (start_ns, end_ns) = clock.convert(Ticks { start, end }, ask).unwrap();
            assert!(start_ns.abs_diff(truth(start)) <= 200, "at {start}");
            assert!(end_ns.abs_diff(truth(end)) <= 200, "at {end}");
        }
        assert!(questions.get() < 120, "{}", questions.get());
    }
}
