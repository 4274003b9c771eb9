//! Whether two sets of durations differ by more than their noise.
//!
//! The test is Yuen's, on logarithms: Welch's t-test on the middle 60% of each set. It shrugs off
//! outliers and unequal spreads, and unlike a rank test it can be sure enough, from a dozen launches,
//! to survive the correction for thousands of comparisons. That correction is Holm's.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::answers::statistics::Distribution;

/// The chance that any of the comparisons finds a change where there is none.
pub const FALSE_ALARM_RATE: f64 = 0.01;
/// The fewest durations on each side that can be tested.
pub const LEAST_COUNT: u64 = 3;
const TRIMMED: f64 = 0.2;
/// GPUs count in steps of 10 ns, so equal durations do not prove that there is no noise.
const TICK_NS: f64 = 10.0;

/// The trimmed mean of the logarithms, its variance, and its degrees of freedom.
fn moments(durations: &Distribution) -> [f64; 3] {
    let count = durations.tally.count;
    let (cut, counts) = ((count as f64 * TRIMMED) as u64, durations.counts());
    let mut seen = 0;
    let kept = counts.iter().map(|(value, times)| {
        seen += times;
        (
            ((*value).max(1) as f64).ln(),
            seen.min(count - cut)
                .saturating_sub((seen - times).max(cut)) as f64,
        )
    });
    let kept: Vec<(f64, f64)> = kept.filter(|(_, weight)| *weight > 0.0).collect();
    let (size, cut) = ((count - 2 * cut) as f64, cut as f64);
    let mean = kept
        .iter()
        .map(|(value, weight)| value * weight)
        .sum::<f64>()
        / size;
    // For the variance, what was cut counts as the nearest value that was kept.
    let all = || {
        kept.iter()
            .copied()
            .chain([kept[0].0, kept[kept.len() - 1].0].map(|edge| (edge, cut)))
    };
    let center = all().map(|(value, weight)| value * weight).sum::<f64>() / count as f64;
    let squares = all()
        .map(|(value, weight)| (value - center).powi(2) * weight)
        .sum::<f64>();
    [
        mean,
        squares / (size * (size - 1.0)) + (TICK_NS / mean.exp()).powi(2) / 12.0 / size,
        size - 1.0,
    ]
}

/// The change of the typical duration, as a share, and the two-sided p-value of there being none.
pub fn compare(before: &Distribution, after: &Distribution) -> Option<(f64, f64)> {
    if before.tally.count.min(after.tally.count) < LEAST_COUNT {
        return None;
    }
    let ([a, variance_a, freedom_a], [b, variance_b, freedom_b]) =
        (moments(before), moments(after));
    let variance = variance_a + variance_b;
    let freedom =
        variance.powi(2) / (variance_a.powi(2) / freedom_a + variance_b.powi(2) / freedom_b);
    Some((
        (b - a).exp_m1(),
        2.0 * StudentsT::new(0.0, 1.0, freedom)
            .ok()?
            .sf((b - a).abs() / variance.sqrt()),
    ))
}

/// Turns p-values into ones that allow for all of them having been looked at.
pub fn correct(mut values: Vec<&mut f64>) {
    values.sort_by(|a, b| a.total_cmp(b));
    let (count, mut highest) = (values.len(), 0f64);
    for (place, value) in values.into_iter().enumerate() {
        highest = highest.max(*value * (count - place) as f64).min(1.0);
        *value = highest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Durations with 3% of noise, of which one in thirty is up to three times as long.
    fn noisy(random: &mut fastrand::Rng, typical: f64, count: usize) -> Distribution {
        let mut all = Distribution::default();
        for _ in 0..count {
            let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt()
                * (std::f64::consts::TAU * random.f64()).cos();
            let outlier = if random.u8(..30) == 0 {
                1.0 + 2.0 * random.f64()
            } else {
                1.0
            };
            all.add((typical * (0.03 * normal).exp() * outlier) as u64);
        }
        all
    }

    /// Which of some problems are found to have changed, when the first `changed` are 20% slower.
    fn found(
        random: &mut fastrand::Rng,
        problems: usize,
        changed: usize,
        count: usize,
    ) -> Vec<usize> {
        let test = |place| {
            let typical = 5000.0 * 1000f64.powf(random.f64());
            compare(
                &noisy(random, typical, count),
                &noisy(
                    random,
                    typical * if place < changed { 1.2 } else { 1.0 },
                    count,
                ),
            )
            .unwrap()
            .1
        };
        let mut values: Vec<f64> = (0..problems).map(test).collect();
        correct(values.iter_mut().collect());
        (0..problems)
            .filter(|place| values[*place] < FALSE_ALARM_RATE)
            .collect()
    }

    #[test]
    fn equal_runs_rarely_raise_an_alarm() {
        let mut random = fastrand::Rng::with_seed(7);
        let alarms = (0..600)
            .filter(|round| !found(&mut random, 100, 0, [12, 20, 50][round % 3]).is_empty())
            .count();
        println!("{alarms} false alarms in 600 comparisons of 100 problems");
        assert!(alarms <= 18, "{alarms}");
    }

    #[test]
    fn a_regression_is_found_among_thousands_of_problems() {
        let found = found(&mut fastrand::Rng::with_seed(8), 7000, 200, 20);
        println!("{} of 200 regressions found", found.len());
        // One false alarm is within the rate, which the test above measures.
        let right = found.iter().filter(|place| **place < 200).count();
        assert!(right >= 190 && found.len() - right <= 1, "{found:?}");
    }

    #[test]
    fn the_statistic_is_welchs_when_nothing_is_trimmed() {
        let of = |logs: [f64; 4]| {
            logs.iter().fold(Distribution::default(), |mut all, log| {
                (all.add((1e9 * log.exp()) as u64), all).1
            })
        };
        // t is 3 / sqrt(5 / 6) with 6 degrees of freedom.
        let (change, p) = compare(&of([1.0, 2.0, 3.0, 4.0]), &of([4.0, 5.0, 6.0, 7.0])).unwrap();
        assert!(
            (change - 3f64.exp_m1()).abs() < 1e-6 && (p - 0.01669).abs() < 1e-4,
            "{p}"
        );
    }
}
