//! How much of the GPU's time went to GEMMs that were not decoded.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The time of all kernels, and of those that only look like GEMMs.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    total: u64,
    by_maker: BTreeMap<&'static str, u64>,
}

impl Coverage {
    pub(super) fn count(&mut self, duration: u64) {
        self.total = self.total.saturating_add(duration);
    }

    pub(super) fn count_undecoded(&mut self, maker: &'static str, duration: u64) {
        let time = self.by_maker.entry(maker).or_default();
        *time = time.saturating_add(duration);
    }

    /// Each maker of kernels that were not decoded, with their share of all kernels' time, the
    /// largest first.
    pub fn undecoded_shares(&self) -> Vec<(&'static str, f64)> {
        let mut times = Vec::from_iter(&self.by_maker);
        times.sort_by_key(|(_, time)| Reverse(**time));
        let share = |time: u64| time as f64 / self.total.max(1) as f64;
        Vec::from_iter(
            times
                .into_iter()
                .map(|(maker, time)| (*maker, share(*time))),
        )
    }
}
