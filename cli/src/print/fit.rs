//! Shares the width of a line out among a table's columns.
//!
//! Numbers are never shortened. Names are, the longest first. If that is not enough, columns are
//! left out from the right, but never the first or the last.

/// The space between two columns.
pub const GAP: &str = "  ";
/// A name is not shortened to less than this.
const LEAST_NAME_WIDTH: usize = 12;
/// The same for the last column, which says what a row is about.
const LEAST_LAST_WIDTH: usize = 28;

#[derive(Clone, Copy)]
pub struct Column {
    /// The width of its heading.
    pub heading: usize,
    /// The width of its widest cell, or of its heading.
    pub natural: usize,
    pub can_shrink: bool,
    pub is_shown: bool,
}

fn least_width(columns: &[Column], place: usize) -> usize {
    let column = columns[place];
    let least = match column.can_shrink {
        false => column.natural,
        true if place + 1 == columns.len() => LEAST_LAST_WIDTH,
        true => LEAST_NAME_WIDTH,
    };
    least.max(column.heading).min(column.natural)
}

/// The widths of the columns if no name is wider than `cap`. A column that is left out has none.
fn capped_widths(columns: &[Column], cap: usize) -> Vec<usize> {
    let width = |(place, column): (usize, &Column)| match column.is_shown {
        true => cap.clamp(least_width(columns, place), column.natural),
        false => 0,
    };
    columns.iter().enumerate().map(width).collect()
}

fn line_width(columns: &[Column], cap: usize) -> usize {
    let shown = columns.iter().filter(|column| column.is_shown).count();
    let cells: usize = capped_widths(columns, cap).iter().sum();
    cells + GAP.len() * shown.saturating_sub(1)
}

/// Hides columns until the others can be fitted.
pub fn leave_out_columns(columns: &mut [Column], limit: usize) {
    for place in (1..columns.len().saturating_sub(1)).rev() {
        if line_width(columns, 0) <= limit {
            return;
        }
        columns[place].is_shown = false;
    }
}

/// The width of each column.
pub fn widths(columns: &[Column], limit: usize) -> Vec<usize> {
    if line_width(columns, usize::MAX) <= limit {
        return capped_widths(columns, usize::MAX);
    }
    let fits = |cap: &usize| line_width(columns, *cap) <= limit;
    let cap = (0..limit).rev().find(fits).unwrap_or(0);
    let mut widths = capped_widths(columns, cap);

    // Numbers can grow after the columns have been chosen, and then the last name gives way.
    let excess = line_width(columns, cap).saturating_sub(limit);
    if let (Some(last), Some(width)) = (columns.last(), widths.last_mut())
        && last.can_shrink
    {
        *width = width.saturating_sub(excess).max(last.heading);
    }
    widths
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names have negative widths here.
    fn fitted(naturals: &[isize], limit: usize) -> Vec<usize> {
        let column = |natural: &isize| Column {
            heading: 1,
            natural: natural.unsigned_abs(),
            can_shrink: *natural < 0,
            is_shown: true,
        };
        let mut columns = Vec::from_iter(naturals.iter().map(column));
        leave_out_columns(&mut columns, limit);
        widths(&columns, limit)
    }

    #[test]
    fn the_longest_names_give_way_first() {
        assert_eq!(fitted(&[8, -20, -60], 100), [8, 20, 60]);
        assert_eq!(fitted(&[8, -20, -3000], 100), [8, 20, 68]);
        assert_eq!(fitted(&[8, -200, -300], 100), [8, 44, 44]);
    }

    #[test]
    fn columns_are_left_out_from_the_right_and_numbers_stay_whole() {
        assert_eq!(fitted(&[20, 20, 20, 20, -50], 80), [20, 20, 0, 0, 36]);
    }
}
