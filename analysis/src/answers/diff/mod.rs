//! Matches the kernels and GEMM problems of two runs, and says what changed and why.
//!
//! | Module | Its job |
//! |---|---|
//! | `side` | Walks one run, and measures each of its kernels and problems |
//! | `totals` | Compares the GPU time of the whole runs, of each rank and of each GPU |
//! | `reasons` | Says what differs between two measurements, besides the time |
//! | `measured` | One kernel or problem in one run |
//! | `subject` | Decides what counts as the same kernel or problem in both runs |
//! | `significance` | Tells a change from noise |

mod measured;
mod reasons;
mod side;
mod significance;
mod subject;
mod totals;

use std::collections::BTreeMap;

use hsatap_trace::error::Result;
use hsatap_trace::names::ShortNames;
use hsatap_trace::trace::Trace;
pub use measured::Measured;
pub use significance::{Comparison, FALSE_ALARM_RATE, LEAST_COUNT};
pub use totals::{Part, Sum, TotalChange};

use self::side::{Measurement, Side};
use crate::filter::Filter;

/// A change smaller than this is noise however sure the test is: runs differ that much by chance.
pub const LEAST_CHANGE: f64 = 0.01;

/// What became of a kernel or a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It takes significantly longer.
    Slower,
    /// It takes significantly less.
    Faster,
    /// Only the second run has it.
    New,
    /// Only the first run has it.
    Gone,
    /// It has too few timed launches to tell.
    TooFew,
    /// No change stands out from the noise.
    WithinNoise,
}

impl Verdict {
    /// All of them, in the order of a report.
    pub const ALL: [Self; 6] = [
        Self::Slower,
        Self::Faster,
        Self::New,
        Self::Gone,
        Self::TooFew,
        Self::WithinNoise,
    ];

    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::New => "new",
            Self::Gone => "gone",
            Self::TooFew => "too few",
            Self::WithinNoise => "within noise",
        }
    }
}

/// One kernel or problem in both runs.
pub struct Change<'t> {
    /// `kernel` or `gemm`.
    pub kind: &'static str,
    /// A short name.
    pub label: String,
    /// What the first and the second run measured.
    pub sides: [Option<Measured<'t>>; 2],
    /// The change of the typical duration as a share, and its corrected p-value.
    /// See [`Self::comparison`].
    pub test: Option<(f64, f64)>,
    /// What differs besides the time.
    pub reasons: Vec<String>,
}

impl Change<'_> {
    /// How its durations compare, if both runs have enough of them. The p-value allows for all the
    /// other comparisons of the same two runs.
    pub fn comparison(&self) -> Option<Comparison> {
        let (change, p_value) = self.test?;
        Some(Comparison { change, p_value })
    }

    /// What became of it.
    pub fn verdict(&self) -> Verdict {
        let [before, after] = &self.sides;
        if before.is_none() {
            return Verdict::New;
        }
        if after.is_none() {
            return Verdict::Gone;
        }
        let Some(Comparison { change, p_value }) = self.comparison() else {
            return Verdict::TooFew;
        };

        if p_value >= FALSE_ALARM_RATE || change.abs() < LEAST_CHANGE {
            Verdict::WithinNoise
        } else if change > 0.0 {
            Verdict::Slower
        } else {
            Verdict::Faster
        }
    }

    /// Some measure of each side.
    pub fn both<T>(&self, measure: impl Fn(&Measured) -> Option<T>) -> [Option<T>; 2] {
        self.sides.each_ref().map(|side| measure(side.as_ref()?))
    }

    fn percent_change(&self, measure: impl Fn(&Measured) -> Option<f64>) -> Option<f64> {
        let [before, after] = self.both(measure);
        let ratio = after? / before.filter(|before| *before > 0.0)?;
        Some(100.0 * (ratio - 1.0))
    }

    /// The change of the mean, in percent.
    pub fn mean_change(&self) -> Option<f64> {
        self.percent_change(|side| side.durations.mean())
    }

    /// The change of the median, in percent.
    pub fn median_change(&self) -> Option<f64> {
        self.percent_change(|side| Some(side.durations.median()? as f64))
    }

    /// How much more GPU time it takes in all.
    pub fn added_time(&self) -> f64 {
        let [before, after] = self.both(|side| side.durations.total());
        after.unwrap_or(0) as f64 - before.unwrap_or(0) as f64
    }
}

/// All that differs between two runs.
#[non_exhaustive]
pub struct Difference<'t> {
    /// Each kernel or problem, in the order of their verdicts and then by the time that they add or
    /// save.
    pub changes: Vec<Change<'t>>,
    /// The whole, each rank and each GPU.
    pub totals: Vec<TotalChange>,
}

/// The changes that [`compare`] finds in two whole runs.
pub fn diff<'t>(traces: [&'t Trace; 2], skip: u64) -> Result<Vec<Change<'t>>> {
    let all = Filter::default();
    Ok(compare(traces, [&all, &all], skip)?.changes)
}

/// Compares the launches of two runs that pass their filters' processes and times, leaving out the
/// first `skip` of everything.
pub fn compare<'t>(
    traces: [&'t Trace; 2],
    filters: [&Filter; 2],
    skip: u64,
) -> Result<Difference<'t>> {
    let names = ShortNames::new(&traces);
    let sides = [
        Side::new(traces[0], filters[0], skip)?,
        Side::new(traces[1], filters[1], skip)?,
    ];
    let totals = totals::compare(&sides[0].sums, &sides[1].sums);

    let mut changes = match_sides(sides, &names);
    compare_sides(&mut changes, &names);

    changes.sort_by(|left, right| {
        let by_verdict = left.verdict().cmp(&right.verdict());
        let larger_first = f64::total_cmp(&right.added_time().abs(), &left.added_time().abs());
        by_verdict.then(larger_first)
    });
    Ok(Difference { changes, totals })
}

/// Gives each kernel or problem of either run a change that has its measurements.
fn match_sides<'t>(sides: [Side<'t>; 2], names: &ShortNames) -> Vec<Change<'t>> {
    // An imported run has no arguments, so its GEMMs can be matched only by their kernels.
    let by_problem = !sides.iter().any(Side::hides_problems);
    let mut changes = BTreeMap::new();

    for (side_index, side) in sides.into_iter().enumerate() {
        for Measurement { subject, measured } in side.measurements(by_problem, names) {
            let kind = subject.key.kind;
            let change = changes.entry(subject.key).or_insert(Change {
                kind,
                label: subject.label,
                sides: [None, None],
                test: None,
                reasons: Vec::new(),
            });

            // One run can do a problem with several kernels, or have a kernel in several objects.
            match &mut change.sides[side_index] {
                Some(earlier) => earlier.merge(&measured),
                empty => *empty = Some(measured),
            }
        }
    }
    changes.into_values().collect()
}

/// Fills in the test and the reasons of each change that has both sides.
fn compare_sides(changes: &mut [Change], names: &ShortNames) {
    let mut comparisons = Vec::new();
    for change in changes.iter_mut() {
        let mut comparison = None;
        if let [Some(before), Some(after)] = &change.sides {
            comparison = significance::compare(&before.durations, &after.durations);
            change.reasons = reasons::between(before, after, names);
        }
        comparisons.push(comparison);
    }

    significance::correct(comparisons.iter_mut().flatten());
    for (change, comparison) in changes.iter_mut().zip(comparisons) {
        change.test = comparison.map(|tested| (tested.change, tested.p_value));
    }
}
