//! Inserts a listing's rows into SQLite many at a time, which saves most of its cost for each.

use hsatap_trace::value::Value;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Statement, params_from_iter};

use crate::tables::{Listing, Row, Wanted};

const BATCH_ROWS: usize = 64;

/// Fills one table.
pub struct Inserter<'d> {
    database: &'d Connection,
    listing: &'static Listing,
    /// The places in a row of the columns that are filled. There is at least one.
    places: Vec<usize>,
    full_batch: Statement<'d>,
    /// The cells of the rows that are not inserted yet. Their texts' memory is used again.
    cells: Vec<(Cell, String)>,
    used: usize,
}

/// A value that does not borrow from its row.
#[derive(Clone, Copy, Default)]
enum Cell {
    #[default]
    Null,
    Integer(i64),
    Real(f64),
    Text,
}

fn insert_statement(listing: &Listing, places: &[usize], rows: usize) -> String {
    let names = places
        .iter()
        .map(|place| format!("\"{}\"", listing.columns[*place].0));
    let names = Vec::from_iter(names).join(",");
    let row = format!("({})", vec!["?"; places.len()].join(","));
    format!(
        "INSERT INTO {} ({names}) VALUES {}",
        listing.name,
        vec![row; rows].join(",")
    )
}

impl<'d> Inserter<'d> {
    pub fn new(
        database: &'d Connection,
        listing: &'static Listing,
        wanted: Wanted,
    ) -> rusqlite::Result<Self> {
        let is_wanted = |place: &usize| *place == 0 || wanted.has(listing.columns[*place].0);
        let places = Vec::from_iter((0..listing.columns.len()).filter(is_wanted));
        Ok(Self {
            database,
            listing,
            full_batch: database.prepare(&insert_statement(listing, &places, BATCH_ROWS))?,
            cells: vec![Default::default(); places.len() * BATCH_ROWS],
            places,
            used: 0,
        })
    }

    pub fn push(&mut self, row: &Row) -> rusqlite::Result<()> {
        for (place, (cell, text)) in self.places.iter().zip(&mut self.cells[self.used..]) {
            *cell = cell_of(&row[*place], text);
        }
        self.used += self.places.len();
        if self.used == self.cells.len() {
            self.used = 0;
            self.full_batch
                .execute(params_from_iter(self.cells.iter().map(parameter)))?;
        }
        Ok(())
    }

    pub fn finish(self) -> rusqlite::Result<()> {
        if self.used > 0 {
            let rest = insert_statement(self.listing, &self.places, self.used / self.places.len());
            self.database.execute(
                &rest,
                params_from_iter(self.cells[..self.used].iter().map(parameter)),
            )?;
        }
        Ok(())
    }
}

/// A value as a cell. If that is text, it goes into `text`.
fn cell_of(value: &Value, text: &mut String) -> Cell {
    match *value {
        Value::Null => Cell::Null,
        Value::Bool(flag) => Cell::Integer(flag.into()),
        Value::Int(number) => Cell::Integer(number),
        // SQLite's integers are signed, so a larger number is kept as text.
        Value::Uint(number) if number <= i64::MAX as u64 => Cell::Integer(number as i64),
        Value::Float(number) => Cell::Real(number),
        _ => {
            text.clear();
            text.push_str(&value.to_cell());
            Cell::Text
        }
    }
}

fn parameter((cell, text): &(Cell, String)) -> ToSqlOutput<'_> {
    ToSqlOutput::Borrowed(match *cell {
        Cell::Null => ValueRef::Null,
        Cell::Integer(number) => ValueRef::Integer(number),
        Cell::Real(number) => ValueRef::Real(number),
        Cell::Text => ValueRef::from(text.as_str()),
    })
}
