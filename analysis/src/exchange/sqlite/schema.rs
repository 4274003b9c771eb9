//! The tables, and a database in which they are all empty.

use std::io;
use std::path::Path;

use hsatap_trace::{Error, Result};
use rusqlite::Connection;

use crate::tables::{Kind, Listing, TABLES};

/// The statements that make the tables.
pub fn schema() -> String {
    let listings = TABLES.iter().map(|table| table.listing());
    listings.map(create_table_statement).collect()
}

pub fn database_error(error: rusqlite::Error) -> Error {
    Error::Output(io::Error::other(error))
}

pub fn create_table_statement(listing: &Listing) -> String {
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
pub fn create_database(path: &Path) -> Result<Connection> {
    let database = Connection::open(path).map_err(database_error)?;
    // A database that is not finished is thrown away, so it needs no guard against a crash.
    // SQLite writes each page with a call of its own, so large ones are faster.
    let setup = format!(
        "PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {}",
        schema()
    );
    database.execute_batch(&setup).map_err(database_error)?;
    Ok(database)
}
