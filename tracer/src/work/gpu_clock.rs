//! Turns a GPU's ticks into host time.
//!
//! The runtime's conversion takes a lock and sometimes an ioctl. So it is asked only now and then,
//! and ticks near its latest answer are placed on the line through that and its first.

use crate::{api, sys};

/// The furthest that the line is trusted from the latest answer. Drift of 100 ppm that starts just
/// then moves a time by 0.2 µs.
const REACH_NS: f64 = 2e6;

#[derive(Default)]
pub struct GpuClock {
    agent: u64,
    /// Ticks and nanoseconds.
    first: Option<(u64, u64)>,
    latest: (u64, u64),
    ns_per_tick: f64,
    reach_ticks: u64,
}

impl GpuClock {
    pub fn new(agent: u64) -> Self {
        Self {
            agent,
            ..Self::default()
        }
    }

    /// Nanoseconds on `CLOCK_BOOTTIME` for a start and an end. The end goes first and the start
    /// follows from it, so that a new answer in between cannot change the length.
    #[inline]
    pub fn convert(&mut self, (start, end): (u64, u64)) -> Option<(u64, u64)> {
        if end.abs_diff(self.latest.0) >= self.reach_ticks {
            self.anchor_at(end)?;
        }
        let end_ns = self
            .latest
            .1
            .wrapping_add_signed(self.span(self.latest.0, end));
        let start_ns = if start.abs_diff(end) < self.reach_ticks {
            end_ns.wrapping_add_signed(self.span(end, start))
        } else {
            self.ask(start)?
        };
        Some((start_ns, end_ns))
    }

    #[inline]
    fn span(&self, from: u64, to: u64) -> i64 {
        let ns = to.wrapping_sub(from) as i64 as f64 * self.ns_per_tick;
        (ns + 0.5f64.copysign(ns)) as i64
    }

    #[cold]
    fn ask(&self, ticks: u64) -> Option<u64> {
        let (_discreet, mut ns) = (sys::Discreet::new(), 0);
        // SAFETY: see the parent module. `ns` is a valid place for the result.
        let status = unsafe {
            api::hsa_amd_profiling_convert_tick_to_system_domain::real()(
                self.agent,
                ticks,
                &raw mut ns as u64,
            )
        };
        (status == 0).then_some(ns)
    }

    #[cold]
    fn anchor_at(&mut self, ticks: u64) -> Option<()> {
        self.latest = (ticks, self.ask(ticks)?);
        let first = *self.first.get_or_insert(self.latest);
        self.reach_ticks = 0;
        if ticks > first.0 && self.latest.1 > first.1 {
            self.ns_per_tick = (self.latest.1 - first.1) as f64 / (ticks - first.0) as f64;
            // A short line has an uncertain slope, so it is not followed far.
            self.reach_ticks = ((ticks - first.0) / 8).min((REACH_NS / self.ns_per_tick) as u64);
        }
        Some(())
    }
}
