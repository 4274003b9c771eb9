//! Durations, summed up in bounded memory.

/// Up to this many values are kept, and give exact quantiles.
const EXACT_LIMIT: usize = 4096;
/// Past that, each doubling has `1 << PRECISION` buckets, so a quantile is within 0.2%.
const PRECISION: u32 = 8;

/// A count, a total and the extremes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many values.
    pub count: u64,
    /// Their sum.
    pub total: u64,
    /// The largest.
    pub max: u64,
}

impl Tally {
    /// Takes in a value.
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        self.merge(&Self {
            count: 1,
            total: value,
            max: value,
        });
    }

    /// Takes in another tally.
    #[inline(always)]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.max = self.max.max(other.max);
    }
}

/// The spread of some durations.
#[derive(Clone, Debug, Default)]
pub struct Distribution {
    /// Their count, total and largest.
    pub tally: Tally,
    min: u64,
    /// The first value, and the sum of squares of the differences from it.
    anchor: f64,
    squares: f64,
    values: Vec<u64>,
    /// The counts of the buckets from `first_bucket` on.
    buckets: Vec<u64>,
    first_bucket: usize,
}

#[inline]
fn bucket_of(value: u64) -> usize {
    let shift = (value | 1).ilog2().saturating_sub(PRECISION);
    ((shift as usize) << PRECISION) + (value >> shift) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    ((bucket - (shift << PRECISION)) as u64) << shift | (1 << shift) >> 1
}

impl Distribution {
    /// Takes in a value.
    #[inline]
    pub fn add(&mut self, value: u64) {
        self.add_many(value, 1);
    }

    #[inline]
    fn add_many(&mut self, value: u64, count: u64) {
        if self.tally.count == 0 {
            (self.min, self.anchor) = (value, value as f64);
        }
        self.tally.merge(&Tally {
            count,
            total: value.saturating_mul(count),
            max: value,
        });
        self.min = self.min.min(value);
        self.squares += (value as f64 - self.anchor).powi(2) * count as f64;
        if self.tally.count <= EXACT_LIMIT as u64 {
            return self
                .values
                .extend(std::iter::repeat_n(value, count as usize));
        }
        if self.buckets.is_empty() {
            self.first_bucket = bucket_of(self.min);
            std::mem::take(&mut self.values)
                .into_iter()
                .for_each(|value| self.count_in(bucket_of(value), 1));
        }
        self.count_in(bucket_of(value), count);
    }

    /// Takes in the values of another.
    pub fn merge(&mut self, other: &Self) {
        let mut exact = self.tally;
        exact.merge(&other.tally);
        other
            .counts()
            .into_iter()
            .for_each(|(value, count)| self.add_many(value, count));
        (self.tally, self.min) = (exact, other.min().map_or(self.min, |min| min.min(self.min)));
    }

    #[inline]
    fn count_in(&mut self, bucket: usize, count: u64) {
        if bucket < self.first_bucket {
            self.buckets
                .splice(..0, std::iter::repeat_n(0, self.first_bucket - bucket));
            self.first_bucket = bucket;
        }
        let place = bucket - self.first_bucket;
        if place >= self.buckets.len() {
            self.buckets.resize(place + 1, 0);
        }
        self.buckets[place] += count;
    }

    /// The smallest value.
    pub fn min(&self) -> Option<u64> {
        (self.tally.count > 0).then_some(self.min)
    }

    /// The largest value.
    pub fn max(&self) -> Option<u64> {
        (self.tally.count > 0).then_some(self.tally.max)
    }

    /// The sum.
    pub fn total(&self) -> Option<u64> {
        (self.tally.count > 0).then_some(self.tally.total)
    }

    /// The mean.
    pub fn mean(&self) -> Option<f64> {
        Some(self.total()? as f64 / self.tally.count as f64)
    }

    /// The sample standard deviation.
    pub fn deviation(&self) -> Option<f64> {
        let (count, offset) = (self.tally.count as f64, self.mean()? - self.anchor);
        (count > 1.0)
            .then(|| ((self.squares - count * offset * offset).max(0.0) / (count - 1.0)).sqrt())
    }

    /// Each distinct value and how often it came, in order.
    pub fn counts(&self) -> Vec<(u64, u64)> {
        if self.buckets.is_empty() {
            let mut values = self.values.clone();
            values.sort_unstable();
            return values
                .chunk_by(u64::eq)
                .map(|same| (same[0], same.len() as u64))
                .collect();
        }
        let filled = self
            .buckets
            .iter()
            .enumerate()
            .filter(|(_, count)| **count > 0);
        filled
            .map(|(place, count)| {
                (
                    middle_of(self.first_bucket + place).clamp(self.min, self.tally.max),
                    *count,
                )
            })
            .collect()
    }

    /// The value below which this share of the values lies.
    pub fn quantile(&self, share: f64) -> Option<u64> {
        let (counts, rank) = (
            self.counts(),
            self.tally.count.checked_sub(1)? as f64 * share,
        );
        let at = |rank: u64| {
            let mut seen = 0;
            counts
                .iter()
                .find(|(_, count)| (seen += count, seen > rank).1)
                .map(|found| found.0)
        };
        let (low, high) = (at(rank as u64)?, at(rank.ceil() as u64)?);
        Some(low + ((high - low) as f64 * rank.fract()) as u64)
    }

    /// The median.
    pub fn median(&self) -> Option<u64> {
        self.quantile(0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_are_exact() {
        let mut spread = Distribution::default();
        assert_eq!((spread.median(), spread.mean()), (None, None));
        [40, 10, 30, 20]
            .into_iter()
            .for_each(|value| spread.add(value));
        assert_eq!(
            (spread.median(), spread.min(), spread.total()),
            (Some(25), Some(10), Some(100))
        );
        assert!((spread.deviation().unwrap() - 12.9099).abs() < 1e-3);
    }

    #[test]
    fn many_values_are_within_the_stated_error() {
        let (mut random, mut spread) = (fastrand::Rng::with_seed(3), Distribution::default());
        let mut values: Vec<u64> = (0..50_001)
            .map(|_| random.u64(..) >> random.u32(10..64))
            .collect();
        values.iter().for_each(|value| spread.add(*value));
        values.sort_unstable();
        for percent in [1, 25, 50, 99] {
            let (exact, found) = (
                values[500 * percent],
                spread.quantile(percent as f64 / 100.0).unwrap(),
            );
            assert!(exact.abs_diff(found) <= exact / 500, "{exact} {found}");
        }
    }
}
