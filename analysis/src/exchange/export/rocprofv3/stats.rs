//! rocprofv3's statistics files.

use std::io;

use rustc_hash::FxHashMap;

use super::sheet::Sheet;
use crate::answers::statistics::Tally;

#[derive(Clone, Copy, Default)]
pub struct Moments {
    tally: Tally,
    /// The least value's complement, so that the default is the largest.
    not_min: u64,
    squares: u128,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, value: u64) {
        self.tally.add(value);
        (self.not_min, self.squares) = (
            self.not_min.max(!value),
            self.squares.saturating_add(u128::from(value).pow(2)),
        );
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.tally.merge(&other.tally);
        Self {
            not_min: self.not_min.max(other.not_min),
            squares: self.squares.saturating_add(other.squares),
            ..self
        }
    }

    fn deviation(&self) -> f64 {
        let (count, total) = (u128::from(self.tally.count), u128::from(self.tally.total));
        let spread = self
            .squares
            .saturating_mul(count)
            .saturating_sub(total * total);
        if count < 2 {
            0.0
        } else {
            (spread as f64 / (count * (count - 1)) as f64).sqrt()
        }
    }
}

/// As C prints it, with a sign and two digits in the exponent.
fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

fn real(value: f64) -> String {
    if value > 0.01 {
        format!("{value:.6}")
    } else {
        scientific(value, 8)
    }
}

fn percentage(value: f64) -> String {
    match value {
        1.0.. => format!("{value:.2}"),
        _ if value > 0.01 => format!("{value:.4}"),
        _ => scientific(value, 3),
    }
}

pub fn write(path: String, rows: &FxHashMap<String, Moments>) -> io::Result<()> {
    let (mut sheet, mut rows) = (
        Sheet::new(
            path,
            "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev",
        ),
        Vec::from_iter(rows),
    );
    rows.sort_by_key(|(name, moments)| (std::cmp::Reverse(moments.tally.total), *name));
    let all: f64 = rows
        .iter()
        .map(|(_, moments)| moments.tally.total as f64)
        .sum();
    for (name, moments) in rows {
        let Tally { count, total, max } = moments.tally;
        sheet
            .text(name)
            .numbers(&[count, total])
            .bare(&real(total as f64 / count as f64))
            .bare(&percentage(100.0 * total as f64 / all.max(1.0)));
        sheet
            .numbers(&[!moments.not_min, max])
            .bare(&real(moments.deviation()))
            .end_row()?;
    }
    sheet.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelled_as_rocprofv3_spells_them() {
        assert_eq!(
            [0.0, 0.01, 65.5].map(real),
            ["0.00000000e+00", "1.00000000e-02", "65.500000"]
        );
        assert_eq!(
            [85.151, 0.25, 0.001234].map(percentage),
            ["85.15", "0.2500", "1.234e-03"]
        );
    }
}
