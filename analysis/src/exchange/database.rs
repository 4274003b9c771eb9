//! Reads other tools' SQLite files, which may have been cut short and are never changed.

use std::cell::Cell;
use std::io;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};

/// How every SQLite file starts.
pub const MAGIC: &[u8] = b"SQLite format 3\0";

pub struct Database<'a> {
    connection: Connection,
    /// The names of its tables.
    pub tables: Vec<String>,
    /// Whether some rows could not be read.
    is_damaged: Cell<bool>,
    /// It is called for each row.
    on_row: Box<dyn Fn() + 'a>,
}

pub fn error(cause: rusqlite::Error) -> io::Error {
    io::Error::other(cause)
}

/// A name as SQL takes it, whatever it holds.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn is_damage(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt)
}

impl<'a> Database<'a> {
    /// `is_own_copy` lets SQLite write, so that it can undo what a killed writer left half done.
    pub fn open(path: &Path, is_own_copy: bool) -> io::Result<Self> {
        let access = if is_own_copy {
            OpenFlags::SQLITE_OPEN_READ_WRITE
        } else {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        };
        // A relative path could be taken for a URI.
        let connection =
            Connection::open_with_flags(path.canonicalize()?, access).map_err(error)?;
        for (setting, is_on) in [
            // A view is a program, and could run for ever.
            (DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false),
            (DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false),
            // Only with this does SQLite open a file that is shorter than its header says.
            (DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true),
        ] {
            connection.set_db_config(setting, is_on).map_err(error)?;
        }

        let mut database = Self {
            connection,
            tables: Vec::new(),
            is_damaged: Cell::new(false),
            on_row: Box::new(|| {}),
        };
        let mut tables = Vec::new();
        database.for_each_row(
            "SELECT name FROM sqlite_master WHERE type = 'table'",
            |row| {
                tables.push(row.text(0).into_owned());
                Ok(())
            },
        )?;
        database.tables = tables;
        Ok(database)
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.get()
    }

    /// Calls `add_read` with shares of `size` as rows are read from the tables whose names start so.
    pub fn show_progress(&mut self, prefixes: &[&str], size: u64, add_read: impl Fn(u64) + 'a) {
        let is_read = |table: &&String| prefixes.iter().any(|prefix| table.starts_with(prefix));
        let tables = self.tables.iter().filter(is_read);
        let row_count = tables
            .map(|table| self.last_row_id(table))
            .fold(0, u64::saturating_add);
        let share = size / row_count.max(1);
        self.on_row = Box::new(move || add_read(share));
    }

    /// It is about the number of a table's rows, and takes no time to find. It is 0 if there are none.
    pub fn last_row_id(&self, table: &str) -> u64 {
        let query = format!("SELECT max(rowid) FROM {}", quoted(table));
        let found = self.connection.query_row(&query, [], |row| row.get(0));
        found.unwrap_or(0)
    }

    /// Calls `add` with each row of a query, up to where the file is damaged.
    pub fn for_each_row(
        &self,
        query: &str,
        mut add: impl FnMut(&Cells) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut statement = match self.connection.prepare(query) {
            Ok(statement) => statement,
            Err(cause) => return self.excuse_damage(cause),
        };
        let mut rows = statement.raw_query();
        loop {
            match rows.next() {
                Ok(Some(row)) => add(&Cells(row))?,
                Ok(None) => return Ok(()),
                Err(cause) => return self.excuse_damage(cause),
            }
            (self.on_row)();
        }
    }

    fn excuse_damage(&self, cause: rusqlite::Error) -> io::Result<()> {
        if is_damage(&cause) {
            self.is_damaged.set(true);
            return Ok(());
        }
        let cause = match cause {
            // Its text would have the whole query.
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            other => other.to_string(),
        };
        Err(io::Error::other(format!(
            "its tables cannot be read: {cause}"
        )))
    }
}

/// One row. SQLite lets any cell hold any type, and rpd has empty text in some columns of numbers.
pub struct Cells<'r>(&'r Row<'r>);

impl Cells<'_> {
    pub fn text(&self, column: usize) -> std::borrow::Cow<'_, str> {
        match self.0.get_ref(column) {
            Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => String::from_utf8_lossy(bytes),
            _ => "".into(),
        }
    }

    pub fn optional_number<T: TryFrom<i64>>(&self, column: usize) -> Option<T> {
        self.0.get_ref(column).ok()?.as_i64().ok()?.try_into().ok()
    }

    pub fn number_or_zero<T: TryFrom<i64> + Default>(&self, column: usize) -> T {
        self.optional_number(column).unwrap_or_default()
    }

    pub fn real(&self, column: usize) -> Option<f64> {
        self.0.get(column).ok()
    }
}
