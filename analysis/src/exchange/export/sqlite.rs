//! SQLite, with a table for each listing; and queries on a trace in the same schema.

use std::io;
use std::path::Path;

use hsatap_trace::error::{Error, Result};
use hsatap_trace::trace::Trace;
use hsatap_trace::value::Value;
use rusqlite::types::{ToSqlOutput, Value as Owned, ValueRef};
use rusqlite::{Connection, Statement};

use crate::filter::Filter;
use crate::tables::{Kind, Row, TABLES, Table, each_row};

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Output(io::Error::other(error))
    }
}

/// The statements that make the tables.
pub fn schema() -> String {
    let column = |(name, kind): &(&str, Kind)| match kind {
        Kind::Integer | Kind::Flag => format!("\"{name}\" INTEGER"),
        Kind::Real => format!("\"{name}\" REAL"),
        // With no type, a result that is a number stays one.
        Kind::Any => format!("\"{name}\""),
        Kind::Text | Kind::Nested => format!("\"{name}\" TEXT"),
    };
    TABLES
        .iter()
        .map(|table| table.listing())
        .map(|table| {
            format!(
                "CREATE TABLE {} ({});\n",
                table.name,
                table
                    .columns
                    .iter()
                    .map(column)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        })
        .collect()
}

fn cell<'a>(value: &'a Value) -> ToSqlOutput<'a> {
    ToSqlOutput::Borrowed(match *value {
        Value::Null => ValueRef::Null,
        Value::Bool(value) => ValueRef::Integer(value.into()),
        Value::Int(value) => ValueRef::Integer(value),
        Value::Uint(value) if value >> 63 == 0 => ValueRef::Integer(value as i64),
        Value::Float(value) => ValueRef::Real(value),
        _ => {
            return value.as_str().map_or_else(
                || ToSqlOutput::Owned(Owned::Text(value.to_cell().into())),
                ToSqlOutput::from,
            );
        }
    })
}

fn open(path: &Path) -> Result<Connection> {
    let database = Connection::open(path)?;
    database.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {}",
        schema()
    ))?;
    Ok(database)
}

fn fill(database: &Connection, trace: &Trace, filter: &Filter, wanted: &[&Table]) -> Result {
    let statement = |table: &&Table| {
        let table = table.listing();
        database.prepare(&format!(
            "INSERT INTO {} VALUES ({})",
            table.name,
            vec!["?"; table.columns.len()].join(",")
        ))
    };
    let mut inserts: Vec<Statement> = wanted
        .iter()
        .map(statement)
        .collect::<rusqlite::Result<_>>()?;
    database.execute_batch("BEGIN")?;
    each_row(trace, filter, wanted, |table, _, row| {
        Ok(inserts[table]
            .execute(rusqlite::params_from_iter(row.iter().map(cell)))
            .map(drop)?)
    })?;
    Ok(database.execute_batch("COMMIT; CREATE INDEX calls_by_id ON calls (id)")?)
}

pub(super) fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    fill(&open(path)?, trace, filter, TABLES)
}

/// Runs a query. `begin` gets its columns' names, and makes what `push` is given with each row.
pub fn query<T>(
    trace: &Trace,
    sql: &str,
    begin: impl FnOnce(Vec<String>) -> io::Result<T>,
    mut push: impl FnMut(&mut T, Row) -> io::Result<()>,
) -> Result<T> {
    // An empty path is a temporary file, so the size of the trace is no matter.
    let database = open(Path::new(""))?;
    let refuse = |cause: String| {
        Error::Output(io::Error::other(format!(
            "the query: {cause}; `hsatap sql --schema` shows the tables"
        )))
    };
    match database
        .prepare(sql)
        .map_err(|error| refuse(error.to_string()))?
    {
        statement if statement.readonly() && statement.column_count() > 0 => {}
        _ => return Err(refuse("it must be one SELECT".into())),
    }
    let lowered = sql.to_lowercase();
    let words: Vec<&str> = lowered
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .collect();
    // `calls` is also a column of other tables, and is by far the dearest table to fill.
    let is_read = |name: &str| {
        database
            .execute_batch(&format!("SAVEPOINT trial; DROP TABLE {name}"))
            .is_ok()
            && {
                let fails = database.prepare(sql).is_err();
                database
                    .execute_batch(
                        &schema()
                            .lines()
                            .filter(|line| line.contains(&format!("TABLE {name} ")))
                            .chain(["RELEASE trial"])
                            .collect::<String>(),
                    )
                    .is_ok()
                    && fails
            }
    };
    let mut wanted = TABLES.to_vec();
    wanted.retain(|table| words.contains(&table.listing().name) && is_read(table.listing().name));
    fill(&database, trace, &Filter::default(), &wanted)?;
    let mut statement = database.prepare(sql)?;
    let (count, mut sink) = (
        statement.column_count(),
        begin(
            statement
                .column_names()
                .into_iter()
                .map(String::from)
                .collect(),
        )?,
    );
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let value = |place| {
            Ok(match row.get_ref(place)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(value) => Value::Int(value),
                ValueRef::Real(value) => Value::Float(value),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                    Value::Text(String::from_utf8_lossy(bytes))
                }
            })
        };
        push(&mut sink, (0..count).map(value).collect::<Result<_>>()?)?;
    }
    Ok(sink)
}
