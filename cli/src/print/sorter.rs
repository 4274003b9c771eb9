//! Holds a listing's rows back until they can be printed in another order.

use std::cmp::Ordering;
use std::io;

use hsatap_analysis::tables::Row;
use hsatap_analysis::value::Value;

/// The most rows that are held. With a limit, only twice as many as that are.
const HELD_ROW_LIMIT: usize = 2_000_000;

/// One of the columns to sort by.
pub struct SortColumn {
    /// Its place in a row.
    pub place: usize,
    pub is_descending: bool,
}

/// A value as it is compared.
#[derive(PartialEq, PartialOrd)]
enum Key {
    Integer(i128),
    Real(f64),
    Text(String),
    List(Vec<Key>),
}

impl Key {
    fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Float(number) if number.is_nan() => return None,
            Value::Int(number) => Self::Integer((*number).into()),
            Value::Uint(number) | Value::Hex(number) => Self::Integer((*number).into()),
            Value::Float(number) => Self::Real(*number),
            Value::List(items) => Self::List(items.iter().filter_map(Self::of).collect()),
            other => Self::Text(other.to_cell().into()),
        })
    }
}

pub struct SortKey(Vec<Option<Key>>);

pub struct Sorter<T> {
    columns: Vec<SortColumn>,
    limit: usize,
    rows: Vec<(SortKey, T)>,
    /// Whether the first `limit` rows are in order, so that the last of them is the one to beat.
    has_been_cut: bool,
}

impl<T> Sorter<T> {
    pub fn new(columns: Vec<SortColumn>, limit: usize) -> Self {
        Self {
            columns,
            limit,
            rows: Vec::new(),
            has_been_cut: false,
        }
    }

    /// A row's key, unless the row cannot be among those that are printed.
    pub fn key_if_wanted(&self, row: &Row) -> Option<SortKey> {
        let values = self.columns.iter().map(|column| &row[column.place]);
        let key = SortKey(values.map(Key::of).collect());
        let last_place = self.limit.checked_sub(1)?;
        if !self.has_been_cut {
            return Some(key);
        }
        let (last, _) = &self.rows[last_place];
        compare(&self.columns, &key, last).is_lt().then_some(key)
    }

    pub fn push(&mut self, key: SortKey, row: T) -> io::Result<()> {
        if self.rows.len() / 2 >= self.limit {
            self.cut();
            self.has_been_cut = true;
        }
        if self.rows.len() == HELD_ROW_LIMIT {
            return Err(io::Error::other(
                "--sort holds at most 2 million rows; add --limit or a filter, or use `hsatap sql`",
            ));
        }
        self.rows.push((key, row));
        Ok(())
    }

    /// The row that was pushed last.
    pub fn latest(&mut self) -> Option<&mut T> {
        self.rows.last_mut().map(|(_, row)| row)
    }

    fn cut(&mut self) {
        let columns = &self.columns;
        self.rows
            .sort_by(|(left, _), (right, _)| compare(columns, left, right));
        self.rows.truncate(self.limit);
    }

    pub fn into_sorted(mut self) -> impl Iterator<Item = T> {
        self.cut();
        self.rows.into_iter().map(|(_, row)| row)
    }
}

/// What is unknown comes last in either direction.
fn compare(columns: &[SortColumn], left: &SortKey, right: &SortKey) -> Ordering {
    let mut order = Ordering::Equal;
    for (column, pair) in columns.iter().zip(left.0.iter().zip(&right.0)) {
        order = order.then_with(|| {
            match pair {
                (Some(left), Some(right)) if column.is_descending => right.partial_cmp(left),
                (Some(left), Some(right)) => left.partial_cmp(right),
                (left, right) => Some(left.is_none().cmp(&right.is_none())),
            }
            .unwrap_or(Ordering::Equal)
        });
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The places of some values, in sorted order.
    fn order(values: &[Option<u64>], is_descending: bool, limit: usize) -> Vec<usize> {
        let column = SortColumn {
            place: 0,
            is_descending,
        };
        let mut sorter = Sorter::new(vec![column], limit);
        for (place, value) in values.iter().enumerate() {
            if let Some(key) = sorter.key_if_wanted(&vec![Value::from(*value)]) {
                sorter.push(key, place).unwrap();
            }
        }
        sorter.into_sorted().collect()
    }

    #[test]
    fn ties_keep_their_order_and_the_unknown_comes_last() {
        let values = [None, Some(10), Some(9), Some(10)];
        assert_eq!(order(&values, false, usize::MAX), [2, 1, 3, 0]);
        assert_eq!(order(&values, true, usize::MAX), [1, 3, 2, 0]);
    }

    #[test]
    fn a_limit_gives_the_start_of_the_whole_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let values = Vec::from_iter((0..500).map(|_| Some(random.u64(0..100))));
        let whole = order(&values, true, usize::MAX);
        for limit in [0, 1, 7, 499] {
            assert_eq!(order(&values, true, limit), whole[..limit]);
        }
    }
}
