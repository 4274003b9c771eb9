//! Answers a query.
//!
//! A query that goes once through one table gets its rows straight from the walk. For any other, the
//! tables are filled first, so that SQLite can index them and read them again.

use std::fmt::Display;
use std::io;
use std::path::Path;

use hsatap_trace::value::Value;
use hsatap_trace::{Error, Result, Trace};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

use super::feed::Feed;
use super::groups::Groups;
use super::schema::{create_database, database_error};
use super::{load, needs};
use crate::filter::Filter;
use crate::tables::{Request, Row, Table, read_batches};

/// Runs a query. `begin` gets its columns' names, and makes what `push` is given with each row.
pub fn query<T>(
    trace: &Trace,
    sql: &str,
    begin: impl FnOnce(Vec<String>) -> io::Result<T>,
    push: impl FnMut(&mut T, Row) -> io::Result<()>,
) -> Result<T> {
    query_within(trace, &Filter::default(), sql, begin, push)
}

/// The same on the events that pass a filter.
pub fn query_within<T>(
    trace: &Trace,
    filter: &Filter,
    sql: &str,
    begin: impl FnOnce(Vec<String>) -> io::Result<T>,
    push: impl FnMut(&mut T, Row) -> io::Result<()>,
) -> Result<T> {
    // An empty path is a temporary file, so the size of the trace is no matter.
    let database = create_database(Path::new(""))?;
    check_is_select(&database, sql)?;
    let requests = needs::requests_of(&database, sql).map_err(database_error)?;

    let answer = |statement: Statement| run(statement, begin, push);
    if let [only] = requests[..]
        && needs::is_one_pass(&database, sql)
    {
        return answer_in_one_pass(&database, trace, filter, only.table, sql, answer);
    }
    load::fill(&database, trace, filter, &requests)?;
    answer(database.prepare(sql).map_err(database_error)?)
}

/// Puts a feed in the place of the query's one table, and has `answer` run the query on that.
fn answer_in_one_pass<T>(
    database: &Connection,
    trace: &Trace,
    filter: &Filter,
    table: &'static Table,
    sql: &str,
    answer: impl FnOnce(Statement) -> Result<T>,
) -> Result<T> {
    let listing = table.listing();
    let removal = format!("DROP TABLE {}", listing.name);
    database.execute_batch(&removal).map_err(database_error)?;
    let feed = Feed::new(database, listing.name, listing).map_err(database_error)?;

    feed.offer_order(needs::may_group(sql));
    let mut statement = database.prepare(sql).map_err(database_error)?;
    let scan = feed.planned_scan();
    let columns = scan.columns;
    let requests = [Request { table, columns }];

    if !scan.order.is_empty() {
        let gathered = read_batches(trace, filter, &requests, |deliveries| {
            Groups::gather(deliveries.batches(), columns, &scan.order)
        })?;
        if let Some(groups) = gathered {
            feed.supply(columns, groups);
            return answer(statement);
        }
        // SQLite has to sort these rows itself.
        feed.offer_order(false);
        statement = database.prepare(sql).map_err(database_error)?;
    }
    read_batches(trace, filter, &requests, |deliveries| {
        feed.supply(columns, deliveries.batches());
        answer(statement)
    })
}

fn run<T>(
    mut statement: Statement,
    begin: impl FnOnce(Vec<String>) -> io::Result<T>,
    mut push: impl FnMut(&mut T, Row) -> io::Result<()>,
) -> Result<T> {
    let column_count = statement.column_count();
    let column_names = Vec::from_iter(statement.column_names().into_iter().map(String::from));

    // The first row can take the whole trace, whose progress must be shown until `begin` is called.
    let mut rows = statement.query([]).map_err(database_error)?;
    let mut next = rows.next().map_err(database_error)?;
    let mut sink = begin(column_names)?;
    while let Some(row) = next {
        let mut values = Vec::with_capacity(column_count);
        for column in 0..column_count {
            let cell = row.get_ref(column).map_err(database_error)?;
            values.push(value_of(cell));
        }
        push(&mut sink, values)?;
        next = rows.next().map_err(database_error)?;
    }
    Ok(sink)
}

fn query_error(cause: impl Display) -> Error {
    let message = format!("the query: {cause}; `hsatap sql --schema` shows the tables");
    Error::Output(io::Error::other(message))
}

/// Refuses a statement that could write anything, such as `ATTACH`, before the trace is read.
fn check_is_select(database: &Connection, sql: &str) -> Result {
    let statement = database.prepare(sql).map_err(query_error)?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(query_error("it must be one SELECT"));
    }
    Ok(())
}

fn value_of(cell: ValueRef<'_>) -> Value<'_> {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(number) => Value::Float(number),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::Text(String::from_utf8_lossy(bytes))
        }
    }
}
