//! Durations, summed up in bounded memory.

/// Up to this many values are kept, and give exact quantiles.
const EXACT_LIMIT: u64 = 4096;
/// Past that, each doubling has `1 << PRECISION` buckets, so a quantile is within 0.2%.
const PRECISION: u32 = 8;

/// A count, a total and the largest value.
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

/// A value, and how often it came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    /// The value.
    pub value: u64,
    /// How often it came.
    pub count: u64,
}

/// Counts of values, in buckets whose width grows with the value. As in a floating-point number, a
/// bucket's number is an exponent and then the value's leading bits.
#[derive(Clone, Debug, Default)]
struct Histogram {
    /// The counts of the buckets from `first_bucket` on.
    counts: Vec<u64>,
    first_bucket: usize,
}

impl Histogram {
    #[inline]
    fn add(&mut self, value: u64, count: u64) {
        let bucket = bucket_of(value);
        if self.counts.is_empty() {
            self.first_bucket = bucket;
        } else if bucket < self.first_bucket {
            let new_buckets = std::iter::repeat_n(0, self.first_bucket - bucket);
            self.counts.splice(..0, new_buckets);
            self.first_bucket = bucket;
        }

        let index = bucket - self.first_bucket;
        if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] += count;
    }

    /// The middle and the count of each bucket that has values, in order.
    fn frequencies(&self) -> impl Iterator<Item = Frequency> {
        (self.first_bucket..)
            .zip(&self.counts)
            .filter(|(_, count)| **count > 0)
            .map(|(bucket, &count)| Frequency {
                value: middle_of(bucket),
                count,
            })
    }
}

#[inline]
fn bucket_of(value: u64) -> usize {
    // The lowest bit is set because 0 has no logarithm.
    let dropped_bits = (value | 1).ilog2().saturating_sub(PRECISION);
    let leading_bits = (value >> dropped_bits) as usize;
    ((dropped_bits as usize) << PRECISION) + leading_bits
}

fn middle_of(bucket: usize) -> u64 {
    // The highest of the leading bits is set, and has added one to the exponent.
    let dropped_bits = (bucket >> PRECISION).saturating_sub(1);
    let leading_bits = (bucket - (dropped_bits << PRECISION)) as u64;
    let width = 1 << dropped_bits;
    leading_bits * width + width / 2
}

/// The spread of some durations.
#[derive(Clone, Debug, Default)]
pub struct Distribution {
    /// Their count, total and largest.
    pub tally: Tally,
    min: u64,
    /// The first value. Squares are taken of the differences from it, which keeps their precision.
    anchor: f64,
    sum_of_squares: f64,
    /// The values, while there are at most [`EXACT_LIMIT`].
    exact_values: Vec<u64>,
    /// The values, once there are more.
    histogram: Histogram,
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
            self.min = value;
            self.anchor = value as f64;
        }
        self.tally.merge(&Tally {
            count,
            total: value.saturating_mul(count),
            max: value,
        });
        self.min = self.min.min(value);
        self.sum_of_squares += (value as f64 - self.anchor).powi(2) * count as f64;

        if self.tally.count <= EXACT_LIMIT {
            let repeated = std::iter::repeat_n(value, count as usize);
            self.exact_values.extend(repeated);
            return;
        }
        if !self.exact_values.is_empty() {
            self.move_values_to_histogram();
        }
        self.histogram.add(value, count);
    }

    #[cold]
    fn move_values_to_histogram(&mut self) {
        for value in std::mem::take(&mut self.exact_values) {
            self.histogram.add(value, 1);
        }
    }

    /// Takes in the values of another.
    pub fn merge(&mut self, other: &Self) {
        let mut exact_tally = self.tally;
        exact_tally.merge(&other.tally);

        for Frequency { value, count } in other.frequencies() {
            self.add_many(value, count);
        }

        // The other's values may have been rounded to buckets, but its total and extremes were not.
        self.tally = exact_tally;
        if let Some(other_min) = other.min() {
            self.min = self.min.min(other_min);
        }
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

    /// The sample standard deviation, of two values or more.
    pub fn deviation(&self) -> Option<f64> {
        if self.tally.count < 2 {
            return None;
        }
        let count = self.tally.count as f64;
        let offset = self.mean()? - self.anchor;
        // Rounding can take the difference below zero.
        let squares_about_mean = (self.sum_of_squares - count * offset * offset).max(0.0);
        Some((squares_about_mean / (count - 1.0)).sqrt())
    }

    /// Each distinct value and how often it came, in order. Where there are more than 4,096 values,
    /// they are rounded by up to 0.2%.
    pub fn frequencies(&self) -> Vec<Frequency> {
        if self.exact_values.is_empty() {
            let within_extremes = |bucket: Frequency| Frequency {
                value: bucket.value.clamp(self.min, self.tally.max),
                ..bucket
            };
            return self.histogram.frequencies().map(within_extremes).collect();
        }

        let mut values = self.exact_values.clone();
        values.sort_unstable();
        values
            .chunk_by(u64::eq)
            .map(|equal| Frequency {
                value: equal[0],
                count: equal.len() as u64,
            })
            .collect()
    }

    /// [`Self::frequencies`] as pairs of a value and its count.
    pub fn counts(&self) -> Vec<(u64, u64)> {
        self.frequencies()
            .into_iter()
            .map(|frequency| (frequency.value, frequency.count))
            .collect()
    }

    /// The value below which this share of the values lies. Between two values it is interpolated.
    pub fn quantile(&self, share: f64) -> Option<u64> {
        let frequencies = self.frequencies();
        let last_rank = self.tally.count.checked_sub(1)?;
        let rank = last_rank as f64 * share;

        let below = value_at_rank(&frequencies, rank as u64)?;
        let above = value_at_rank(&frequencies, rank.ceil() as u64)?;
        Some(below + ((above - below) as f64 * rank.fract()) as u64)
    }

    /// The median.
    pub fn median(&self) -> Option<u64> {
        self.quantile(0.5)
    }
}

/// The value that has `rank` values before it.
fn value_at_rank(frequencies: &[Frequency], rank: u64) -> Option<u64> {
    let mut seen = 0;
    for frequency in frequencies {
        seen += frequency.count;
        if seen > rank {
            return Some(frequency.value);
        }
    }
    None
}

#[cfg(test)]
impl FromIterator<u64> for Distribution {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut distribution = Self::default();
        for value in values {
            distribution.add(value);
        }
        distribution
    }
}

/// The middle one of a few values, or the later of the two in the middle.
pub fn median<T: Copy + PartialOrd>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(|one, other| one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal));
    sorted.get(sorted.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_values_have_no_statistics() {
        let empty = Distribution::default();
        assert_eq!(empty.min(), None);
        assert_eq!(empty.max(), None);
        assert_eq!(empty.mean(), None);
        assert_eq!(empty.median(), None);
        assert_eq!(Distribution::from_iter([7]).deviation(), None);
    }

    #[test]
    fn few_values_are_exact() {
        let spread = Distribution::from_iter([40, 10, 30, 20]);
        assert_eq!(spread.min(), Some(10));
        assert_eq!(spread.max(), Some(40));
        assert_eq!(spread.total(), Some(100));
        assert_eq!(spread.median(), Some(25));
        assert_eq!(spread.quantile(1.0), Some(40));
        assert_eq!(spread.deviation(), Some((500.0f64 / 3.0).sqrt()));
    }

    #[test]
    fn values_are_rounded_only_past_the_limit() {
        let mut spread = Distribution::from_iter(1_000_000..1_000_000 + EXACT_LIMIT);
        assert_eq!(spread.frequencies().len(), 4096);

        // Buckets are 2,048 wide here, and one begins at 999,424. The last middle is past the largest.
        spread.add(1_000_000);
        assert_eq!(
            spread.counts(),
            [(1_000_448, 1473), (1_002_496, 2048), (1_004_095, 576)]
        );
    }

    #[test]
    fn many_values_are_within_the_stated_error() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut values: Vec<u64> = (0..50_001)
            .map(|_| random.u64(..) >> random.u32(10..64))
            .collect();
        let spread = Distribution::from_iter(values.clone());
        values.sort_unstable();

        for percent in [1, 25, 50, 99] {
            let exact = values[500 * percent];
            let found = spread.quantile(percent as f64 / 100.0).unwrap();
            assert!(exact.abs_diff(found) <= exact / 500, "{exact} {found}");
        }
    }

    #[test]
    fn the_deviation_of_large_close_values_keeps_its_precision() {
        let base = 1 << 50;
        let spread = Distribution::from_iter([base - 1, base, base + 1]);
        assert_eq!(spread.deviation(), Some(1.0));
    }

    #[test]
    fn a_merge_keeps_the_exact_total_and_extremes() {
        let mut merged = Distribution::from_iter([1_002_000]);
        merged.merge(&Distribution::from_iter(1_000_000..1_005_001));

        assert_eq!(merged.tally.count, 5002);
        assert_eq!(merged.total(), Some(1_002_000 + 5001 * 1_002_500));
        assert_eq!(merged.min(), Some(1_000_000));
        assert_eq!(merged.max(), Some(1_005_000));
    }

    #[test]
    fn the_largest_values_do_not_overflow() {
        let spread = Distribution::from_iter([u64::MAX; 5000]);
        assert_eq!(spread.total(), Some(u64::MAX));
        assert_eq!(spread.median(), Some(u64::MAX));
    }
}
