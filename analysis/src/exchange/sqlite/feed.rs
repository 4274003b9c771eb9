//! A virtual table, through which SQLite reads batches of rows once, from the first to the last.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;

use rusqlite::types::{ToSql, ToSqlOutput, ValueRef};
use rusqlite::vtab::{
    Context, Filters, IndexInfo, VTab, VTabConnection, VTabCursor, eponymous_only_module,
    sqlite3_vtab, sqlite3_vtab_cursor,
};
use rusqlite::{Connection, Error, Result};

use super::schema::create_table_statement;
use crate::tables::{Batch, Columns, Kind, Listing, Scalar};

/// SQLite has one bit for the use of all the columns from this place on.
const LAST_COLUMN_BIT: usize = 63;

type Batches = Box<dyn Iterator<Item = hsatap_trace::Result<Batch>>>;

/// What a statement expects of a feed.
#[derive(Clone, Default)]
pub struct Scan {
    pub columns: Columns,
    /// The places in the listing of the columns by which the rows must ascend.
    pub order: Vec<usize>,
}

/// The rows for one scan.
struct Supply {
    columns: Columns,
    batches: Batches,
}

/// What a feed shares with its table.
struct Shared {
    listing: &'static Listing,
    offers_order: Cell<bool>,
    planned: RefCell<Scan>,
    supply: RefCell<Option<Supply>>,
}

/// Our end of a virtual table.
pub struct Feed(Rc<Shared>);

impl Feed {
    /// Gives a connection a table with a listing's columns. It is no part of the database's file.
    pub fn new(database: &Connection, name: &str, listing: &'static Listing) -> Result<Self> {
        let shared = Rc::new(Shared {
            listing,
            offers_order: Cell::new(false),
            planned: RefCell::default(),
            supply: RefCell::default(),
        });
        database.create_module(name, eponymous_only_module::<Table>(), Some(shared.clone()))?;
        Ok(Self(shared))
    }

    /// Says whether statements that are prepared from now on may ask for their rows in an order.
    pub fn offer_order(&self, is_offered: bool) {
        self.0.offers_order.set(is_offered);
    }

    /// What the statement that was prepared last expects.
    pub fn planned_scan(&self) -> Scan {
        self.0.planned.borrow().clone()
    }

    /// Gives the next scan its rows. The columns that they lack are null.
    pub fn supply(
        &self,
        columns: Columns,
        batches: impl Iterator<Item = hsatap_trace::Result<Batch>> + 'static,
    ) {
        let batches = Box::new(batches);
        self.0.supply.replace(Some(Supply { columns, batches }));
    }
}

#[repr(C)]
struct Table {
    base: sqlite3_vtab,
    shared: Rc<Shared>,
}

// SAFETY: the struct has C's layout, and SQLite's own part is its first field.
#[allow(unsafe_code)]
unsafe impl VTab<'_> for Table {
    type Aux = Rc<Shared>;
    type Cursor = Cursor;

    fn connect(
        _: &mut VTabConnection,
        shared: Option<&Rc<Shared>>,
        _: &[&[u8]],
    ) -> Result<(String, Self)> {
        let shared = shared.expect("the module was made with it").clone();
        let declaration = create_table_statement(shared.listing);
        let base = sqlite3_vtab::default();
        Ok((declaration, Self { base, shared }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<()> {
        let used = info.col_used();
        let is_used = |place: usize, _: &str| used >> place.min(LAST_COLUMN_BIT) & 1 == 1;
        let columns = Columns::of(self.shared.listing, is_used);

        let order = ascending_order(info, columns).filter(|_| self.shared.offers_order.get());
        let order = order.unwrap_or_default();
        info.set_order_by_consumed(!order.is_empty());
        self.shared.planned.replace(Scan { columns, order });
        Ok(())
    }

    fn open(&mut self) -> Result<Cursor> {
        Ok(Cursor {
            base: sqlite3_vtab_cursor::default(),
            shared: self.shared.clone(),
            places: Vec::new(),
            later: None,
            batch: Batch::default(),
            row: 0,
        })
    }
}

/// The columns by which SQLite would like the rows, unless it wants some to descend.
fn ascending_order(info: &IndexInfo, columns: Columns) -> Option<Vec<usize>> {
    let mut order = Vec::new();
    for term in info.order_bys() {
        let place = usize::try_from(term.column()).ok()?;
        if term.is_order_by_desc() || !columns.has(place) {
            return None;
        }
        order.push(place);
    }
    Some(order)
}

#[repr(C)]
struct Cursor {
    base: sqlite3_vtab_cursor,
    shared: Rc<Shared>,
    /// For each column of the listing, its place in the batches.
    places: Vec<Option<usize>>,
    later: Option<Batches>,
    batch: Batch,
    row: usize,
}

impl Cursor {
    /// After the last batch, it leaves an empty one.
    fn take_next_batch(&mut self) -> Result<()> {
        let next = self.later.as_mut().and_then(Iterator::next).transpose();
        let next = next.map_err(|error| Error::ModuleError(error.to_string()))?;
        self.batch = next.unwrap_or_default();
        self.row = 0;
        Ok(())
    }
}

// SAFETY: the struct has C's layout, and SQLite's own part is its first field.
#[allow(unsafe_code)]
unsafe impl VTabCursor for Cursor {
    fn filter(&mut self, _: c_int, _: Option<&str>, _: &Filters) -> Result<()> {
        let listing = self.shared.listing;
        let Some(supply) = self.shared.supply.take() else {
            let message = format!("the rows of `{}` can be read only once", listing.name);
            return Err(Error::ModuleError(message));
        };
        let places = (0..listing.columns.len()).map(|place| supply.columns.index_of(place));
        self.places = places.collect();
        self.later = Some(supply.batches);
        self.take_next_batch()
    }

    #[inline]
    fn next(&mut self) -> Result<()> {
        self.row += 1;
        if self.eof() {
            self.take_next_batch()?;
        }
        Ok(())
    }

    #[inline]
    fn eof(&self) -> bool {
        self.row >= self.batch.row_count()
    }

    #[inline]
    fn column(&self, result: &mut Context, column: c_int) -> Result<()> {
        // A result is null until it is set.
        let Some(place) = self.places[column as usize] else {
            return Ok(());
        };
        let cell = self.batch.cell(self.row, place);
        let (_name, kind) = self.shared.listing.columns[column as usize];
        result.set_result(&SqlCell::new(&self.batch, cell, kind))
    }

    fn rowid(&self) -> Result<i64> {
        Err(Error::ModuleError("these rows have no numbers".into()))
    }
}

/// A cell of a batch, as SQLite takes it.
pub(super) struct SqlCell<'b> {
    batch: &'b Batch,
    cell: Scalar,
    kind: Kind,
}

impl<'b> SqlCell<'b> {
    /// `kind` is that of its column.
    pub fn new(batch: &'b Batch, cell: Scalar, kind: Kind) -> Self {
        Self { batch, cell, kind }
    }
}

impl ToSql for SqlCell<'_> {
    #[inline(always)]
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self.cell {
            Scalar::Null => ValueRef::Null,
            Scalar::Flag(flag) => ValueRef::Integer(flag.into()),
            Scalar::Integer(number) => ValueRef::Integer(number),
            Scalar::Real(number) => ValueRef::Real(number),
            Scalar::Text(id) => ValueRef::Text(self.batch.text(id)),
            // SQLite's integers are signed. A larger one stays exact where its column allows text.
            Scalar::Huge(number) if self.kind == Kind::Integer => ValueRef::Real(number as f64),
            Scalar::Huge(number) => return Ok(number.to_string().into()),
        }))
    }
}
