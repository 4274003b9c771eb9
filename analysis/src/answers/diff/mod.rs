//! Matches the kernels and GEMM problems of two runs, and says what changed and why.

mod side;
mod significance;

use std::collections::BTreeMap;

pub use side::Measured;
pub use significance::{FALSE_ALARM_RATE, LEAST_COUNT};

use hsatap_trace::error::Result;
use hsatap_trace::names::ShortNames;
use hsatap_trace::trace::Trace;

use self::side::Side;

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
        ["slower", "faster", "new", "gone", "too few", "within noise"][self as usize]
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
    pub test: Option<(f64, f64)>,
    /// What differs besides the time.
    pub reasons: Vec<String>,
}

impl Change<'_> {
    /// What became of it.
    pub fn verdict(&self) -> Verdict {
        match (&self.sides, self.test) {
            ([None, _], _) => Verdict::New,
            ([_, None], _) => Verdict::Gone,
            (_, None) => Verdict::TooFew,
            (_, Some((change, p))) if p >= FALSE_ALARM_RATE || change.abs() < LEAST_CHANGE => {
                Verdict::WithinNoise
            }
            (_, Some((change, _))) => {
                if change > 0.0 {
                    Verdict::Slower
                } else {
                    Verdict::Faster
                }
            }
        }
    }

    /// Some measure of each side.
    pub fn both<T>(&self, measure: impl Fn(&Measured) -> Option<T>) -> [Option<T>; 2] {
        self.sides.each_ref().map(|side| measure(side.as_ref()?))
    }

    fn percent(&self, measure: impl Fn(&Measured) -> Option<f64>) -> Option<f64> {
        let [before, after] = self.both(measure);
        Some(100.0 * (after? / before.filter(|before| *before > 0.0)? - 1.0))
    }

    /// The change of the mean, in percent.
    pub fn mean_change(&self) -> Option<f64> {
        self.percent(|side| side.durations.mean())
    }

    /// The change of the median, in percent.
    pub fn median_change(&self) -> Option<f64> {
        self.percent(|side| Some(side.durations.median()? as f64))
    }

    /// How much more GPU time it takes in all.
    pub fn added_time(&self) -> f64 {
        let [before, after] = self
            .both(|side| side.durations.total())
            .map(|total| total.unwrap_or(0) as f64);
        after - before
    }
}

/// Compares two runs, leaving out the first `skip` launches of everything. The changes come in the
/// order of their verdicts, and then by the time that they add or save.
pub fn diff<'t>(traces: [&'t Trace; 2], skip: u64) -> Result<Vec<Change<'t>>> {
    let (names, sides) = (
        ShortNames::new(&traces),
        [Side::new(traces[0], skip)?, Side::new(traces[1], skip)?],
    );
    // An imported run has no arguments, so its GEMMs can be matched only by their kernels.
    let by_problem = sides.iter().all(|side| !side.hides_problems());
    let mut all: BTreeMap<(&str, String), Change> = BTreeMap::new();
    for (place, side) in sides.into_iter().enumerate() {
        for (kind, key, label, measured) in side.items(by_problem, &names) {
            let change = all.entry((kind, key)).or_insert(Change {
                kind,
                label,
                sides: [None, None],
                test: None,
                reasons: Vec::new(),
            });
            match &mut change.sides[place] {
                Some(earlier) => earlier.merge(&measured),
                none => *none = Some(measured),
            }
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    for change in &mut all {
        if let [Some(before), Some(after)] = &change.sides {
            (change.test, change.reasons) = (
                significance::compare(&before.durations, &after.durations),
                before.differences(after, &names),
            );
        }
    }
    significance::correct(
        all.iter_mut()
            .filter_map(|change| Some(&mut change.test.as_mut()?.1))
            .collect(),
    );
    all.sort_by(|a, b| {
        a.verdict()
            .cmp(&b.verdict())
            .then(b.added_time().abs().total_cmp(&a.added_time().abs()))
    });
    Ok(all)
}
