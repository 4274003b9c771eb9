//! SQLite, with a table for each listing; and queries on a trace in the same schema.

use std::fmt::Display;
use std::io;
use std::path::Path;

use hsatap_trace::value::Value;
use hsatap_trace::{Error, Result, Trace};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::exporter::{Exporter, Output};
use super::inserter::Inserter;
use crate::filter::Filter;
use crate::tables::{Kind, Listing, Row, Scope, TABLES, Table};

pub(super) static EXPORTER: Exporter = Exporter {
    name: "sqlite",
    help: "A database with a table for each listing",
    output: Output::File(write),
    advice: None,
};

fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    let database = create_database(path)?;
    fill(&database, &Scope::new(trace, filter.clone()), TABLES)
}

/// The statements that make the tables.
pub fn schema() -> String {
    let listings = TABLES.iter().map(|table| table.listing());
    listings.map(create_table_statement).collect()
}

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
    mut push: impl FnMut(&mut T, Row) -> io::Result<()>,
) -> Result<T> {
    // An empty path is a temporary file, so the size of the trace is no matter.
    let database = create_database(Path::new(""))?;
    check_is_select(&database, sql)?;
    let tables = tables_read_by(&database, sql).map_err(database_error)?;
    let columns = columns_named_by(sql);
    let scope = Scope::new(trace, filter.clone()).with_columns(columns);
    fill(&database, &scope, &tables)?;

    let mut statement = database.prepare(sql).map_err(database_error)?;
    let column_count = statement.column_count();
    let column_names = statement.column_names().into_iter().map(String::from);
    let mut sink = begin(column_names.collect())?;

    let mut rows = statement.query([]).map_err(database_error)?;
    while let Some(row) = rows.next().map_err(database_error)? {
        let mut values = Vec::with_capacity(column_count);
        for column in 0..column_count {
            let cell = row.get_ref(column).map_err(database_error)?;
            values.push(value_of(cell));
        }
        push(&mut sink, values)?;
    }
    Ok(sink)
}

fn database_error(error: rusqlite::Error) -> Error {
    Error::Output(io::Error::other(error))
}

fn query_error(cause: impl Display) -> Error {
    let message = format!("the query: {cause}; `hsatap sql --schema` shows the tables");
    Error::Output(io::Error::other(message))
}

fn create_table_statement(listing: &Listing) -> String {
    let mut columns = Vec::new();
    for (name, kind) in listing.columns {
        let column_type = match kind {
            Kind::Integer | Kind::Flag => " INTEGER",
            Kind::Real => " REAL",
            Kind::Text | Kind::Nested => " TEXT",
            // With no type, a result that is a number stays one.
            Kind::Any => "",
        };
        columns.push(format!("\"{name}\"{column_type}"));
    }
    format!("CREATE TABLE {} ({});\n", listing.name, columns.join(", "))
}

/// Makes a database in which every table is empty.
fn create_database(path: &Path) -> Result<Connection> {
    let database = Connection::open(path).map_err(database_error)?;
    // A database that is not finished is thrown away, so it needs no guard against a crash.
    let setup = format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {}",
        schema()
    );
    database.execute_batch(&setup).map_err(database_error)?;
    Ok(database)
}

/// Fills some tables. The columns that the scope does not want stay null.
fn fill(database: &Connection, scope: &Scope, tables: &[&Table]) -> Result {
    let wanted = scope.wanted();
    let mut inserters = Vec::new();
    for table in tables {
        inserters.push(Inserter::new(database, table.listing(), wanted).map_err(database_error)?);
    }

    database.execute_batch("BEGIN").map_err(database_error)?;
    scope.each_row(tables, |table, _process, row| {
        inserters[table].push(&row).map_err(database_error)
    })?;
    for inserter in inserters {
        inserter.finish().map_err(database_error)?;
    }
    database.execute_batch("COMMIT").map_err(database_error)?;

    // Launches, copies and nested calls all refer to a call by its ID.
    if wanted.has("id") {
        let index = "CREATE INDEX calls_by_id ON calls (id)";
        database.execute_batch(index).map_err(database_error)?;
    }
    Ok(())
}

/// Refuses a statement that could write anything, such as `ATTACH`, before the trace is read.
fn check_is_select(database: &Connection, sql: &str) -> Result {
    let statement = database.prepare(sql).map_err(query_error)?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(query_error("it must be one SELECT"));
    }
    Ok(())
}

/// The tables that a query needs. Only those are filled.
fn tables_read_by(database: &Connection, sql: &str) -> rusqlite::Result<Vec<&'static Table>> {
    let lowered = sql.to_lowercase();
    let words = words_of(&lowered);

    let mut tables = Vec::new();
    for &table in TABLES {
        // The word alone is not enough. `calls` is also a column of other tables, and is by far
        // the slowest table to fill.
        let listing = table.listing();
        if words.contains(&listing.name) && fails_without(database, listing, sql)? {
            tables.push(table);
        }
    }
    Ok(tables)
}

fn words_of(sql: &str) -> Vec<&str> {
    let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let words = sql.split(is_separator);
    words.filter(|word| !word.is_empty()).collect()
}

/// The columns, of any table, that a query may read. It is `None` if it may read some without
/// naming them.
fn columns_named_by(sql: &str) -> Option<Vec<&'static str>> {
    let lowered = sql.to_lowercase();
    let words = words_of(&lowered);
    let has_star = lowered.replace("count(*)", "").contains('*');
    // `IN` can be followed by a bare table, which then stands for all its columns.
    let is_table = |word: &str| TABLES.iter().any(|table| table.listing().name == word);
    let has_bare_table = words
        .windows(2)
        .any(|pair| pair[0] == "in" && is_table(pair[1]));
    if has_star || has_bare_table || words.contains(&"natural") {
        return None;
    }
    let all = TABLES
        .iter()
        .flat_map(|table| table.listing().column_names());
    Some(all.filter(|name| words.contains(name)).collect())
}

/// Whether SQLite refuses a query while a table, which must still be empty, is gone.
fn fails_without(database: &Connection, listing: &Listing, sql: &str) -> rusqlite::Result<bool> {
    database.execute_batch(&format!("DROP TABLE {}", listing.name))?;
    let fails = database.prepare(sql).is_err();
    database.execute_batch(&create_table_statement(listing))?;
    Ok(fails)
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
