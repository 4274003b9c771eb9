//! rocprofv3's statistics files, which sum up the durations of each name.

use std::cmp::Reverse;
use std::io;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::csv_file::CsvFile;
use crate::answers::statistics::Tally;

const HEADINGS: &[&str] = &[
    "Name",
    "Calls",
    "TotalDurationNs",
    "AverageNs",
    "Percentage",
    "MinNs",
    "MaxNs",
    "StdDev",
];

/// A program can give each marker a new name, so past this many names the rest share one row.
const NAME_LIMIT: usize = 100_000;
const OTHER_NAMES: &str = "(others)";

/// rocprofv3 prints a number in scientific notation unless it is above this.
const SMALLEST_PLAIN: f64 = 0.01;

/// Some durations, summed up.
#[derive(Clone, Copy)]
pub struct Durations {
    tally: Tally,
    min: u64,
    sum_of_squares: u128,
}

impl Durations {
    #[inline]
    fn of_one(duration: u64) -> Self {
        let mut tally = Tally::default();
        tally.add(duration);
        Self {
            tally,
            min: duration,
            sum_of_squares: u128::from(duration).pow(2),
        }
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.tally.merge(&other.tally);
        self.min = self.min.min(other.min);
        self.sum_of_squares = self.sum_of_squares.saturating_add(other.sum_of_squares);
    }

    /// The standard deviation of a sample. The sums are integers, so nothing cancels.
    fn deviation(&self) -> f64 {
        let count = u128::from(self.tally.count);
        if count < 2 {
            return 0.0;
        }
        let total = u128::from(self.tally.total);
        let spread = self
            .sum_of_squares
            .saturating_mul(count)
            .saturating_sub(total * total);
        (spread as f64 / (count * (count - 1)) as f64).sqrt()
    }
}

/// The rows of one statistics file.
#[derive(Default)]
pub struct Statistics {
    by_name: FxHashMap<String, Durations>,
}

impl Statistics {
    /// Counts one duration under a name.
    #[inline]
    pub fn add(&mut self, name: &str, duration: u64) {
        self.add_all(name, &Durations::of_one(duration));
    }

    /// Counts several durations under a name.
    #[inline]
    pub fn add_all(&mut self, name: &str, durations: &Durations) {
        if let Some(known) = self.by_name.get_mut(name) {
            known.merge(durations);
            return;
        }
        let has_room = self.by_name.len() < NAME_LIMIT;
        let name = if has_room { name } else { OTHER_NAMES };
        self.by_name
            .entry(name.into())
            .and_modify(|others| others.merge(durations))
            .or_insert(*durations);
    }

    /// The durations of all names together, if there are any.
    pub fn total(&self) -> Option<Durations> {
        let mut rows = self.by_name.values();
        let mut total = *rows.next()?;
        for row in rows {
            total.merge(row);
        }
        Some(total)
    }

    /// Writes the file, with the largest total first.
    pub fn write(&self, path: PathBuf) -> io::Result<()> {
        let mut rows = Vec::from_iter(&self.by_name);
        rows.sort_by_key(|(name, durations)| (Reverse(durations.tally.total), *name));
        let totals = rows
            .iter()
            .map(|(_, durations)| durations.tally.total as f64);
        let grand_total = totals.sum::<f64>().max(1.0);

        let mut file = CsvFile::new(path, HEADINGS);
        for (name, durations) in rows {
            let Tally { count, total, max } = durations.tally;
            file.text(name);
            file.number(count);
            file.number(total);
            file.unquoted(&format_real(total as f64 / count as f64));
            file.unquoted(&format_percentage(100.0 * total as f64 / grand_total));
            file.number(durations.min);
            file.number(max);
            file.unquoted(&format_real(durations.deviation()));
            file.end_row()?;
        }
        file.finish()
    }
}

fn format_real(value: f64) -> String {
    if value > SMALLEST_PLAIN {
        format!("{value:.6}")
    } else {
        format_scientific(value, 8)
    }
}

fn format_percentage(value: f64) -> String {
    if value >= 1.0 {
        format!("{value:.2}")
    } else if value > SMALLEST_PLAIN {
        format!("{value:.4}")
    } else {
        format_scientific(value, 3)
    }
}

/// As C prints it, with a sign and two digits in the exponent.
fn format_scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let exponent: i32 = exponent.parse().unwrap_or(0);
    format!("{digits}e{exponent:+03}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelled_as_rocprofv3_spells_them() {
        assert_eq!(format_real(0.0), "0.00000000e+00");
        assert_eq!(format_real(0.01), "1.00000000e-02");
        assert_eq!(format_real(65.5), "65.500000");
        assert_eq!(format_percentage(85.151), "85.15");
        assert_eq!(format_percentage(0.25), "0.2500");
        assert_eq!(format_percentage(0.001234), "1.234e-03");
    }

    #[test]
    fn rows_sum_up_each_name_with_the_largest_first() {
        let mut statistics = Statistics::default();
        statistics.add("short", 20);
        for duration in [20, 10, 30] {
            statistics.add("long", duration);
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        statistics.write(file.path().into()).unwrap();

        let text = std::fs::read_to_string(file.path()).unwrap();
        let rows: Vec<&str> = text.lines().skip(1).collect();
        let expected = [
            r#""long",3,60,20.000000,75.00,10,30,10.000000"#,
            r#""short",1,20,20.000000,25.00,20,20,0.00000000e+00"#,
        ];
        assert_eq!(rows, expected);
    }

    #[test]
    fn names_past_the_limit_are_counted_together() {
        let mut statistics = Statistics::default();
        for number in 0..NAME_LIMIT + 3 {
            statistics.add(&number.to_string(), 1);
        }
        assert_eq!(statistics.by_name[OTHER_NAMES].tally.count, 3);
        assert_eq!(
            statistics.total().unwrap().tally.count,
            NAME_LIMIT as u64 + 3
        );
    }
}
