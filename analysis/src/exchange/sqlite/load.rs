//! Fills the tables of a database from a trace.

use std::iter;

use hsatap_trace::{Result, Trace};
use rusqlite::Connection;

use super::feed::{Feed, SqlCell};
use super::schema::database_error;
use crate::exchange::database::quoted;
use crate::filter::Filter;
use crate::tables::{Batch, CALLS, Request, read_batches};

/// Fills some tables. The columns that are not requested stay null.
pub fn fill(database: &Connection, trace: &Trace, filter: &Filter, requests: &[Request]) -> Result {
    database.execute_batch("BEGIN").map_err(database_error)?;
    let mut loaders = Vec::new();
    for request in requests {
        loaders.push(Loader::new(database, *request).map_err(database_error)?);
    }
    read_batches(trace, filter, requests, |deliveries| {
        for delivery in deliveries {
            let delivery = delivery?;
            let loader = &loaders[delivery.table];
            loader.insert(delivery.batch).map_err(database_error)?;
        }
        Ok(())
    })?;

    // Launches, copies and nested calls all refer to a call by its ID.
    if requests.iter().any(has_call_ids) {
        let index = "CREATE INDEX calls_by_id ON calls (id)";
        database.execute_batch(index).map_err(database_error)?;
    }
    database.execute_batch("COMMIT").map_err(database_error)
}

fn has_call_ids(request: &Request) -> bool {
    request.table.listing().name == CALLS.name && request.column_names().any(|name| name == "id")
}

/// Fills one table.
struct Loader<'d> {
    database: &'d Connection,
    request: Request,
    feed: Feed,
}

impl<'d> Loader<'d> {
    fn new(database: &'d Connection, request: Request) -> rusqlite::Result<Self> {
        let listing = request.table.listing();
        Ok(Self {
            database,
            request,
            feed: Feed::new(database, &format!("new_{}", listing.name), listing)?,
        })
    }

    /// Most of SQLite's time goes into taking cells. So a column that has one value all through the
    /// batch is a parameter of the statement, which it takes once.
    fn insert(&self, batch: Batch) -> rusqlite::Result<()> {
        let listing = self.request.table.listing();
        let mut names = Vec::new();
        let mut sources = Vec::new();
        let mut constants = Vec::new();
        for (column, place) in self.request.columns.places().enumerate() {
            let (name, kind) = listing.columns[place];
            names.push(quoted(name));
            match batch.column(column).constant() {
                Some(cell) => {
                    sources.push("?".into());
                    constants.push(SqlCell::new(&batch, cell, kind));
                }
                None => sources.push(quoted(name)),
            }
        }
        // A statement needs a column, even if it only adds rows to be counted.
        if names.is_empty() {
            names.push("rowid".into());
            sources.push("NULL".into());
        }

        let table = listing.name;
        let mut statement = self.database.prepare_cached(&format!(
            "INSERT INTO {table} ({}) SELECT {} FROM new_{table}",
            names.join(", "),
            sources.join(", ")
        ))?;
        for (number, constant) in (1..).zip(constants) {
            statement.raw_bind_parameter::<usize, _>(number, constant)?;
        }
        self.feed
            .supply(self.request.columns, iter::once(Ok(batch)));
        statement.raw_execute()?;
        Ok(())
    }
}
