//! How a row is shown to people: fewer columns than CSV and JSON have, in readable units.

use hsatap_trace::units;
use hsatap_trace::value::Value;

use super::columns::{Listing, Row};

/// Which side of its column a cell keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// For names.
    Left,
    /// For numbers.
    Right,
}

/// The heading of a column of text.
#[derive(Clone, Copy)]
pub struct Heading<'a> {
    /// What it says.
    pub text: &'a str,
    /// How its column is aligned.
    pub align: Align,
    /// The listing's column that it shows, by which it is sorted.
    pub column: Option<&'a str>,
    /// What it means, if the listing's column does not say so.
    pub meaning: Option<&'a str>,
    /// Whether its cells are sentences, which are continued on the next line and never shortened.
    pub is_prose: bool,
}

impl<'a> Heading<'a> {
    /// The heading of a column that is aligned left.
    pub const fn left(text: &'a str) -> Self {
        Self {
            text,
            align: Align::Left,
            column: None,
            meaning: None,
            is_prose: false,
        }
    }

    /// The heading of a column that is aligned right.
    pub const fn right(text: &'a str) -> Self {
        Self {
            align: Align::Right,
            ..Self::left(text)
        }
    }

    /// The same, for a column of the listing.
    pub const fn of(self, column: &'a str) -> Self {
        Self {
            column: Some(column),
            ..self
        }
    }

    /// The same, with a meaning of its own.
    pub const fn meaning(self, meaning: &'a str) -> Self {
        Self {
            meaning: Some(meaning),
            ..self
        }
    }

    /// The same, for cells that are sentences.
    pub const fn prose(self) -> Self {
        Self {
            is_prose: true,
            ..self
        }
    }
}

/// How a cell's text is made from a row. Each variant names the column that it shows.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Cell {
    /// The value as it is.
    Plain(&'static str),
    /// A number of bytes, such as `4.00 MiB`.
    Size(&'static str),
    /// A moment, in seconds from the start of the trace.
    Moment(&'static str),
    /// Anything else, made from the whole row. It is explained and sorted by the column named.
    Computed(&'static str, fn(&Listing, &Row) -> String),
}

impl Cell {
    /// The name of the column that it shows.
    pub const fn column(self) -> &'static str {
        match self {
            Self::Plain(name) | Self::Size(name) | Self::Moment(name) | Self::Computed(name, _) => {
                name
            }
        }
    }
}

/// One column of text.
#[derive(Clone, Copy)]
pub struct TextColumn {
    /// Its heading.
    pub heading: Heading<'static>,
    /// What stands under the heading.
    pub cell: Cell,
}

impl TextColumn {
    /// A column that is aligned left.
    pub const fn left(heading: &'static str, cell: Cell) -> Self {
        Self {
            heading: Heading::left(heading).of(cell.column()),
            cell,
        }
    }

    /// A column that is aligned right.
    pub const fn right(heading: &'static str, cell: Cell) -> Self {
        Self {
            heading: Heading::right(heading).of(cell.column()),
            cell,
        }
    }

    /// The same, for cells that are sentences.
    pub const fn prose(self) -> Self {
        Self {
            heading: self.heading.prose(),
            ..self
        }
    }

    /// Its text for one row. `origin` is the start of the trace.
    pub fn text(&self, listing: &Listing, row: &Row, origin: u64) -> String {
        let integer = |column| listing.get(row, column).as_u64();
        match self.cell {
            Cell::Plain(column) => plain_cell(listing.get(row, column)),
            Cell::Size(column) => or_dash(integer(column).map(units::size)),
            Cell::Moment(column) => {
                or_dash(integer(column).map(|time| seconds_since(origin, time)))
            }
            Cell::Computed(_, compute) => compute(listing, row),
        }
    }
}

/// A value as text, with a dash for null.
pub fn plain_cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        known => known.to_cell().into(),
    }
}

/// A row's `duration_ns`, or else its `state`.
pub fn duration_or_state(listing: &Listing, row: &Row) -> String {
    let duration = listing.get(row, "duration_ns").as_u64();
    duration.map_or_else(|| plain_cell(listing.get(row, "state")), units::time)
}

/// Something that may be unknown as text, with a dash if it is.
pub fn or_dash<T: ToString>(value: Option<T>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "-".into(),
    }
}

/// The seconds from `origin` to `time`, to the microsecond. Both are in nanoseconds.
pub fn seconds_since(origin: u64, time: u64) -> String {
    format!("{:.6}", (time as f64 - origin as f64) / 1e9)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::Kind;

    const LISTING: Listing = Listing {
        name: "numbers",
        columns: &[("known", Kind::Integer), ("unknown", Kind::Integer)],
    };

    fn text(cell: Cell) -> String {
        let row = vec![Value::Uint(4 << 20), Value::Null];
        TextColumn::right("", cell).text(&LISTING, &row, 194_304)
    }

    #[test]
    fn cells_have_readable_units() {
        assert_eq!(text(Cell::Plain("known")), "4194304");
        assert_eq!(text(Cell::Size("known")), "4.00 MiB");
        assert_eq!(text(Cell::Moment("known")), "0.004000");
    }

    #[test]
    fn null_is_a_dash_in_every_unit() {
        for cell in [Cell::Plain, Cell::Size, Cell::Moment] {
            assert_eq!(text(cell("unknown")), "-");
        }
    }

    #[test]
    fn a_moment_before_the_origin_is_negative() {
        assert_eq!(seconds_since(3_000, 1_000), "-0.000002");
    }
}
