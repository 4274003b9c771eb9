//! A column of integers. Most are times and IDs, which are close to the one above.

use std::iter;

use parquet::basic::Encoding;
use parquet::file::statistics::Statistics;

use super::bit_packing::Differences;
use super::pages::Pages;
use crate::tables::{Batch, Scalar};

/// The cells that are not written yet.
#[derive(Default)]
pub struct Integers {
    /// For each row, 1 if it has a value and 0 if it is null.
    definition_levels: Vec<u8>,
    values: Differences,
    min: Option<i64>,
    max: Option<i64>,
}

impl Integers {
    pub fn extend(&mut self, batch: &Batch, column: usize) {
        let cells = batch.column(column);
        let mut values = Vec::with_capacity(batch.row_count());
        if let Some(integers) = cells.integers() {
            self.definition_levels
                .extend(iter::repeat_n(1, batch.row_count()));
            values.extend(integers);
        } else {
            let levels = cells
                .iter()
                .map(|cell| u8::from(integer_in(cell).is_some()));
            self.definition_levels.extend(levels);
            values.extend(cells.iter().filter_map(integer_in));
        }
        self.values.extend(&values);

        // Many columns have one value all through a batch, and are spared the search.
        if cells.constant().is_some() {
            values.truncate(1);
        }
        self.min = values.iter().copied().chain(self.min).min();
        self.max = values.iter().copied().chain(self.max).max();
    }

    /// About how much memory the cells take.
    pub fn bytes(&self) -> usize {
        self.definition_levels.len() + self.values.bytes()
    }

    pub fn pages(&self) -> Pages<'_> {
        let null_count = self.definition_levels.len() - self.values.count();
        Pages {
            dictionary: None,
            definition_levels: &self.definition_levels,
            values: self.values.encoded(),
            encoding: Encoding::DELTA_BINARY_PACKED,
            statistics: Statistics::int64(self.min, self.max, None, Some(null_count as u64), false),
        }
    }
}

#[inline]
fn integer_in(cell: Scalar) -> Option<i64> {
    match cell {
        Scalar::Integer(number) => Some(number),
        Scalar::Huge(number) => Some(number as i64),
        _ => None,
    }
}
