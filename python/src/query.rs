//! Keeps the answer to an SQL query in a file with no name.
//!
//! Arrow needs each column's type before the first row. SQLite has types only for values, so the
//! whole answer must be seen first.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use hsatap_analysis::exchange::sqlite;
use hsatap_analysis::tables::Row;
use hsatap_trace::value::Value;
use hsatap_trace::{Result, Trace};

use crate::source::{Column, Sink, Source, Type};

struct Answer {
    names: Vec<String>,
    /// For each column, the type that holds all its values so far, if it has had one.
    types: Vec<Option<Type>>,
    /// A JSON array for each row.
    lines: BufWriter<File>,
}

impl Answer {
    fn new(names: Vec<String>) -> io::Result<Self> {
        Ok(Self {
            types: vec![None; names.len()],
            names,
            lines: BufWriter::new(tempfile::tempfile()?),
        })
    }

    fn push(&mut self, row: Row) -> io::Result<()> {
        for (so_far, value) in self.types.iter_mut().zip(&row) {
            *so_far = match (*so_far, value) {
                (_, Value::Null) => *so_far,
                (None | Some(Type::Integer), Value::Int(_)) => Some(Type::Integer),
                (Some(Type::Text), _) | (_, Value::Text(_)) => Some(Type::Text),
                _ => Some(Type::Real),
            };
        }
        serde_json::to_writer(&mut self.lines, &row)?;
        writeln!(self.lines)
    }
}

pub fn answer(trace: &Trace, sql: &str) -> Result<Source> {
    let answer = sqlite::query(trace, sql, Answer::new, Answer::push)?;
    let file = answer.lines.into_inner().map_err(io::Error::from)?;

    let mut columns = Vec::new();
    for (name, holds) in answer.names.into_iter().zip(answer.types) {
        let holds = holds.unwrap_or(Type::Text);
        columns.push(Column { name, holds });
    }
    let types = Vec::from_iter(columns.iter().map(|column| column.holds));
    let each_row = Arc::new(move |sink: &mut Sink| read_rows(&file, &types, sink));
    Ok(Source { columns, each_row })
}

fn read_rows(file: &File, types: &[Type], sink: &mut Sink) -> Result {
    // Each reader needs a position of its own.
    let reopened = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    for line in BufReader::new(reopened).lines() {
        let cells: Vec<serde_json::Value> =
            serde_json::from_str(&line?).map_err(io::Error::from)?;
        sink(cells.iter().zip(types).map(value_of).collect())?;
    }
    Ok(())
}

fn value_of<'a>((cell, holds): (&'a serde_json::Value, &Type)) -> Value<'a> {
    match (cell.as_str(), cell.as_i64()) {
        // JSON has no number for infinity.
        (Some(text), _) if *holds == Type::Real => text.parse::<f64>().ok().into(),
        (Some(text), _) => text.into(),
        (None, Some(integer)) => integer.into(),
        (None, None) => cell.as_f64().into(),
    }
}
