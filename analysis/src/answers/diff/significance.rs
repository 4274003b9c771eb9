//! Whether two sets of durations differ by more than their noise.
//!
//! The test is Yuen's, on logarithms: Welch's t-test on the middle 60% of each set. It shrugs off
//! outliers and unequal spreads, and unlike a rank test it can be sure enough, from a dozen launches,
//! to survive the correction for thousands of comparisons. That correction is Holm's.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::answers::statistics::{Distribution, Frequency};

/// The chance that any of the comparisons finds a change where there is none.
pub const FALSE_ALARM_RATE: f64 = 0.01;
/// The fewest durations on each side that can be tested.
pub const LEAST_COUNT: u64 = 3;
/// The share of the durations that is cut from each end.
const TRIMMED_SHARE: f64 = 0.2;
/// GPUs count in steps of 10 ns, so equal durations do not prove that there is no noise.
const TICK_NS: f64 = 10.0;
/// Rounding to steps adds a variance of the step's square, divided by this.
const ROUNDING_DIVISOR: f64 = 12.0;

/// How two sets of durations compare.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The change of the typical duration, as a share: 0.2 is 20% slower.
    pub change: f64,
    /// The chance of seeing so large a change, in either direction, if there is none.
    pub p_value: f64,
}

/// The logarithm of a duration, and how many durations it stands for.
#[derive(Clone, Copy)]
struct Sample {
    log: f64,
    weight: f64,
}

/// An estimate of the logarithm of the typical duration.
struct Estimate {
    mean: f64,
    /// The variance of `mean`, not that of one duration.
    variance: f64,
    degrees_of_freedom: f64,
}

impl Estimate {
    fn of(durations: &Distribution) -> Option<Self> {
        let count = durations.tally.count;
        if count < LEAST_COUNT {
            return None;
        }
        let cut = (count as f64 * TRIMMED_SHARE) as u64;
        let kept_count = (count - 2 * cut) as f64;
        let mut samples = trimmed(durations, cut);
        let mean = weighted_sum(&samples, |log| log) / kept_count;

        // For the variance, what was cut counts as the nearest value that was kept.
        let lowest = samples.first()?.log;
        let highest = samples.last()?.log;
        for log in [lowest, highest] {
            let weight = cut as f64;
            samples.push(Sample { log, weight });
        }
        let center = weighted_sum(&samples, |log| log) / count as f64;
        let squares = weighted_sum(&samples, |log| (log - center).powi(2));

        let spread_variance = squares / (kept_count * (kept_count - 1.0));
        let relative_tick = TICK_NS / mean.exp();
        let rounding_variance = relative_tick.powi(2) / ROUNDING_DIVISOR / kept_count;
        Some(Self {
            mean,
            variance: spread_variance + rounding_variance,
            degrees_of_freedom: kept_count - 1.0,
        })
    }
}

/// The durations in order, without the `cut` shortest and the `cut` longest.
fn trimmed(durations: &Distribution, cut: u64) -> Vec<Sample> {
    let kept_ranks = cut..durations.tally.count - cut;
    let mut samples = Vec::new();
    let mut rank = 0;

    for Frequency { value, count } in durations.frequencies() {
        let first_kept = rank.max(kept_ranks.start);
        rank += count;
        let end_of_kept = rank.min(kept_ranks.end);

        if first_kept < end_of_kept {
            samples.push(Sample {
                // 0 has no logarithm.
                log: (value.max(1) as f64).ln(),
                weight: (end_of_kept - first_kept) as f64,
            });
        }
    }
    samples
}

fn weighted_sum(samples: &[Sample], term: impl Fn(f64) -> f64) -> f64 {
    samples
        .iter()
        .map(|sample| term(sample.log) * sample.weight)
        .sum()
}

/// Compares two sets of durations, if each has at least [`LEAST_COUNT`].
pub(super) fn compare(before: &Distribution, after: &Distribution) -> Option<Comparison> {
    let before = Estimate::of(before)?;
    let after = Estimate::of(after)?;
    let difference = after.mean - before.mean;
    let variance = before.variance + after.variance;

    // This is the Welch-Satterthwaite equation.
    let uncertainty = |side: &Estimate| side.variance.powi(2) / side.degrees_of_freedom;
    let degrees_of_freedom = variance.powi(2) / (uncertainty(&before) + uncertainty(&after));

    let statistic = difference.abs() / variance.sqrt();
    let distribution = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?;
    Some(Comparison {
        change: difference.exp_m1(),
        p_value: 2.0 * distribution.sf(statistic),
    })
}

/// Turns p-values into ones that allow for all of them having been looked at.
pub(super) fn correct<'a>(comparisons: impl IntoIterator<Item = &'a mut Comparison>) {
    let mut surest_first = Vec::from_iter(comparisons);
    surest_first.sort_by(|left, right| left.p_value.total_cmp(&right.p_value));

    let count = surest_first.len();
    let mut highest: f64 = 0.0;
    for (rank, comparison) in surest_first.into_iter().enumerate() {
        let corrected = comparison.p_value * (count - rank) as f64;
        // The correction must not change their order.
        highest = highest.max(corrected).min(1.0);
        comparison.p_value = highest;
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use fastrand::Rng;

    use super::*;

    /// A number from the standard normal distribution, by the Box-Muller transform.
    fn normal(random: &mut Rng) -> f64 {
        let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
        let angle = TAU * random.f64();
        radius * angle.cos()
    }

    /// Durations with 3% of noise, of which one in thirty is up to three times as long.
    fn noisy(random: &mut Rng, typical: f64, count: usize) -> Distribution {
        let mut durations = Distribution::default();
        for _ in 0..count {
            let mut duration = typical * (0.03 * normal(random)).exp();
            if random.u8(..30) == 0 {
                duration *= 1.0 + 2.0 * random.f64();
            }
            durations.add(duration as u64);
        }
        durations
    }

    /// Two made-up runs.
    struct Experiment {
        problems: usize,
        /// How many of the first problems are 20% slower in the second run.
        slowed: usize,
        launches: usize,
    }

    impl Experiment {
        /// The indices of the problems that are found to have changed.
        fn alarms(&self, random: &mut Rng) -> Vec<usize> {
            let mut comparisons = Vec::new();
            for index in 0..self.problems {
                let typical = 5000.0 * 1000f64.powf(random.f64());
                let factor = if index < self.slowed { 1.2 } else { 1.0 };
                let before = noisy(random, typical, self.launches);
                let after = noisy(random, typical * factor, self.launches);
                comparisons.push(compare(&before, &after).unwrap());
            }

            correct(&mut comparisons);
            (0..self.problems)
                .filter(|index| comparisons[*index].p_value < FALSE_ALARM_RATE)
                .collect()
        }
    }

    #[test]
    fn equal_runs_rarely_raise_an_alarm() {
        let mut random = Rng::with_seed(7);
        let mut false_alarms = 0;
        for launches in [12, 20, 50].repeat(200) {
            let experiment = Experiment {
                problems: 100,
                slowed: 0,
                launches,
            };
            if !experiment.alarms(&mut random).is_empty() {
                false_alarms += 1;
            }
        }

        println!("{false_alarms} false alarms in 600 comparisons of 100 problems");
        assert!(false_alarms <= 18, "{false_alarms}");
    }

    #[test]
    fn a_regression_is_found_among_thousands_of_problems() {
        let experiment = Experiment {
            problems: 7000,
            slowed: 200,
            launches: 20,
        };
        let alarms = experiment.alarms(&mut Rng::with_seed(8));
        let true_alarms = alarms.partition_point(|index| *index < experiment.slowed);

        println!("{true_alarms} of 200 regressions found");
        assert!(true_alarms >= 190, "{alarms:?}");
        // One false alarm is within the rate, which the test above measures.
        assert!(alarms.len() - true_alarms <= 1, "{alarms:?}");
    }

    #[test]
    fn the_statistic_is_welchs_when_nothing_is_trimmed() {
        let with_logs =
            |logs: [f64; 4]| Distribution::from_iter(logs.map(|log| (1e9 * log.exp()) as u64));
        let before = with_logs([1.0, 2.0, 3.0, 4.0]);
        let after = with_logs([4.0, 5.0, 6.0, 7.0]);

        // The statistic is 3 / sqrt(5 / 6), with 6 degrees of freedom.
        let Comparison { change, p_value } = compare(&before, &after).unwrap();
        assert!((change - 3f64.exp_m1()).abs() < 1e-6, "{change}");
        assert!((p_value - 0.01669).abs() < 1e-4, "{p_value}");
    }

    #[test]
    fn an_outlier_is_trimmed_away() {
        let before = Distribution::from_iter([1000; 5]);
        let after = Distribution::from_iter([1000, 1000, 1000, 1000, 90_000]);
        assert_eq!(compare(&before, &after).unwrap().change, 0.0);
    }

    #[test]
    fn the_correction_is_holms() {
        let mut comparisons = [0.5, 0.0625, 0.015625, 0.078125].map(|p_value| Comparison {
            change: 0.0,
            p_value,
        });
        correct(&mut comparisons);
        assert_eq!(
            comparisons.map(|comparison| comparison.p_value),
            [0.5, 0.1875, 0.0625, 0.1875]
        );
    }
}
