//! The histogram that the report shows for a kernel or a GEMM.

use hsatap_trace::value::{Value, record};

use crate::answers::statistics::Distribution;

/// `report/src/charts/histogram.js` puts its axis's marks at every tenth of these.
const BIN_COUNT: usize = 40;

/// Counts in bins of equal ratio, from the least duration to the largest. It is null if there are none.
pub fn histogram(durations: &Distribution) -> Value<'static> {
    let (Some(low), Some(high)) = (durations.min(), durations.max()) else {
        return Value::Null;
    };
    let log_ratio = |duration: u64| (duration.max(1) as f64 / low.max(1) as f64).ln();
    let bin_count = if low == high { 1 } else { BIN_COUNT };

    let mut bins = vec![0_u64; bin_count];
    for (duration, count) in durations.counts() {
        let share = log_ratio(duration) / log_ratio(high);
        let bin = (share * BIN_COUNT as f64) as usize;
        bins[bin.min(bin_count - 1)] += count;
    }
    record! { low: low, high: high, bins: Value::list(bins) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn histogram_of(durations: &[u64]) -> serde_json::Value {
        let mut distribution = Distribution::default();
        for duration in durations {
            distribution.add(*duration);
        }
        json!(histogram(&distribution))
    }

    #[test]
    fn equal_durations_share_one_bin() {
        assert_eq!(
            histogram_of(&[7, 7]),
            json!({"low": 7, "high": 7, "bins": [2]})
        );
        assert_eq!(histogram_of(&[]), json!(null));
    }

    #[test]
    fn bins_have_equal_ratios() {
        let mut expected = [0; BIN_COUNT];
        expected[0] = 1;
        expected[BIN_COUNT / 3] = 2;
        expected[BIN_COUNT - 1] = 1;
        assert_eq!(histogram_of(&[1, 4, 4, 64])["bins"], json!(expected[..]));
    }
}
