//! The totals that are summed over all processes: of kernels, functions, copies and ranges.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use hsatap_trace::launch::Launch;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::walk::Range;
use rustc_hash::FxHashMap;

use crate::answers::kernels::Kernels;
use crate::answers::statistics::Tally;

/// The most range names that are told apart. A program may put a step's number in each name.
const RANGE_NAME_LIMIT: usize = 50_000;
/// The name under which the ranges past that limit are counted.
const OTHER_RANGES: &str = "(other ranges)";

/// The calls of one function that the program itself made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionUse<'t> {
    /// The function.
    pub name: &'t str,
    /// The durations of the calls that returned.
    pub times: Tally,
}

/// The copies in one direction, or the fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyUse {
    /// As in [`Transfer::direction`], or `unknown`.
    pub direction: &'static str,
    /// The size of all those whose size is known.
    pub bytes: u64,
    /// Their durations. A copy with no times counts as taking none.
    pub times: Tally,
}

/// The ranges of one name, and the work that was submitted directly in them.
#[derive(Default)]
pub struct RangeUse {
    /// How many there were.
    pub count: u64,
    /// The host's time in those that were closed.
    pub host: Tally,
    /// Their kernels.
    pub kernels: Tally,
    /// Their copies.
    pub copies: Tally,
}

#[derive(Default)]
pub(super) struct Totals<'t> {
    pub kernels: Kernels<'t>,
    pub functions: Functions<'t>,
    /// In the shape of [`Survey::transfers`](super::Survey::transfers).
    pub transfers: BTreeMap<&'static str, (u64, Tally)>,
    pub ranges: Ranges,
}

impl<'t> Totals<'t> {
    #[inline]
    pub fn add_launch(&mut self, launch: &Launch<'t>) {
        self.kernels.add(launch);
        if let Some(name) = &launch.origin.range {
            let duration = launch.ending.duration().unwrap_or(0);
            self.ranges.named(name).kernels.add(duration);
        }
    }

    pub fn add_transfer(&mut self, transfer: &Transfer) {
        let duration = transfer.ending.duration().unwrap_or(0);
        let direction = transfer.direction.unwrap_or("unknown");

        let (bytes, times) = self.transfers.entry(direction).or_default();
        *bytes = bytes.saturating_add(transfer.bytes.unwrap_or(0));
        times.add(duration);

        if let Some(name) = &transfer.origin.range {
            self.ranges.named(name).copies.add(duration);
        }
    }

    /// Takes in the totals of other processes.
    pub fn merge(&mut self, other: Self) {
        self.kernels.merge(other.kernels);
        for (name, times) in &other.functions.0 {
            self.functions.add(name, times);
        }
        for (direction, (more_bytes, more_times)) in other.transfers {
            let (bytes, times) = self.transfers.entry(direction).or_default();
            *bytes = bytes.saturating_add(more_bytes);
            times.merge(&more_times);
        }
        for (name, more) in other.ranges.0 {
            let range_use = self.ranges.named(&name);
            range_use.count += more.count;
            range_use.host.merge(&more.host);
            range_use.kernels.merge(&more.kernels);
            range_use.copies.merge(&more.copies);
        }
    }

    pub fn add_range(&mut self, range: &Range) {
        let range_use = self.ranges.named(&range.name);
        range_use.count += 1;
        if let Some(end) = range.end {
            range_use.host.add(end.saturating_sub(range.start));
        }
    }
}

/// The durations of the program's own calls, by function.
#[derive(Default)]
pub(super) struct Functions<'t>(FxHashMap<&'t str, Tally>);

impl<'t> Functions<'t> {
    pub fn add(&mut self, name: &'t str, times: &Tally) {
        self.0.entry(name).or_default().merge(times);
    }

    /// In the shape of [`Survey::functions`](super::Survey::functions).
    pub fn by_time(self) -> Vec<(&'t str, Tally)> {
        let mut functions = Vec::from_iter(self.0);
        functions.sort_by_key(|(name, times)| (Reverse(times.total), *name));
        functions
    }
}

/// Ranges, by name.
#[derive(Default)]
pub(super) struct Ranges(FxHashMap<Rc<str>, RangeUse>);

impl Ranges {
    fn named(&mut self, name: &Rc<str>) -> &mut RangeUse {
        let has_room = self.0.len() < RANGE_NAME_LIMIT || self.0.contains_key(name);
        let name = if has_room {
            name.clone()
        } else {
            OTHER_RANGES.into()
        };
        self.0.entry(name).or_default()
    }

    /// In the shape of [`Survey::ranges`](super::Survey::ranges).
    pub fn by_time(self) -> Vec<(Rc<str>, RangeUse)> {
        let mut ranges = Vec::from_iter(self.0);
        ranges.sort_by_key(|(name, range_use)| {
            let kernel_time = Reverse(range_use.kernels.total);
            let host_time = Reverse(range_use.host.total);
            (kernel_time, host_time, name.clone())
        });
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn range_names_past_the_limit_are_counted_together() {
        let mut ranges = Ranges::default();
        for step in 0..RANGE_NAME_LIMIT + 3 {
            ranges.named(&format!("step {step}").into()).count += 1;
        }
        ranges.named(&"step 0".into()).count += 1;

        assert_eq!(ranges.0.len(), RANGE_NAME_LIMIT + 1);
        assert_eq!(ranges.0[OTHER_RANGES].count, 3);
        assert_eq!(ranges.0["step 0"].count, 2);
    }
}
