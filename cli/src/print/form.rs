//! The three forms in which a listing is written: a table, CSV and JSON.

use std::io::{self, Write};

use hsatap_analysis::exchange::csv_text::guarded;
use hsatap_analysis::tables::{Align, Heading, Kind, Row, plain_cell};
use hsatap_analysis::value::Value;

use crate::print::layout::{Format, Layout, Named, Names};
use crate::print::output::clean;
use crate::print::table::{Remark, Table};

/// One row as text: a table's cells, the fields of CSV, or one line of JSON.
pub struct Entry {
    pub texts: Vec<String>,
    pub remarks: Vec<Remark>,
}

pub enum Form<W: Write> {
    Table {
        table: Table,
        columns: Vec<Named>,
        out: W,
    },
    Csv {
        writer: Box<csv::Writer<W>>,
        places: Vec<usize>,
        is_on_terminal: bool,
    },
    Json {
        keys: Vec<String>,
        places: Vec<usize>,
        out: W,
    },
}

impl<W: Write> Form<W> {
    /// `kinds` are those of the keys, if they are known.
    pub fn new(
        out: W,
        is_on_terminal: bool,
        layout: &Layout,
        names: &Names,
        kinds: &[Kind],
    ) -> io::Result<Self> {
        let chosen = layout.columns.iter().filter(|name| !name.trim().is_empty());
        if layout.format == Format::Table {
            let columns = chosen.map(|name| names.for_table(name));
            let columns = columns.collect::<io::Result<_>>()?;
            return Ok(Self::table(out, layout, names, kinds, columns));
        }

        let places = chosen.map(|name| names.for_data(name));
        let mut places: Vec<usize> = places.collect::<io::Result<_>>()?;
        if places.is_empty() {
            places.extend(0..names.keys.len());
        }
        let keys = Vec::from_iter(places.iter().map(|place| names.keys[*place].clone()));
        if layout.format == Format::Json {
            return Ok(Self::Json { keys, places, out });
        }
        let mut writer = Box::new(csv::Writer::from_writer(out));
        writer.write_record(&keys).map_err(io_error)?;
        Ok(Self::Csv {
            writer,
            places,
            is_on_terminal,
        })
    }

    fn table(out: W, layout: &Layout, names: &Names, kinds: &[Kind], chosen: Vec<Named>) -> Self {
        let is_choice = !chosen.is_empty();
        let mut columns = chosen;
        if !is_choice {
            columns.extend((0..names.headings.len()).map(Named::Heading));
        }

        let heading = |named: &Named| match *named {
            Named::Heading(place) => names.headings[place],
            Named::Key(place) => Heading {
                align: match kinds.get(place) {
                    Some(Kind::Integer | Kind::Real) => Align::Right,
                    _ => Align::Left,
                },
                ..Heading::left(&names.keys[place])
            },
        };
        let headings = Vec::from_iter(columns.iter().map(heading));
        let mut table = Table::new(&headings, layout.width.limit());
        if is_choice {
            table.keep_all_columns();
        }
        Self::Table {
            table,
            columns,
            out,
        }
    }

    /// Whether [`Self::texts`] looks at the row.
    pub fn needs_row(&self) -> bool {
        match self {
            Self::Table { columns, .. } => columns.iter().any(|c| matches!(c, Named::Key(_))),
            _ => true,
        }
    }

    /// The text of a row. `cells` makes those of the table's own headings.
    pub fn texts(
        &self,
        row: &Row,
        cells: impl FnOnce(&Row) -> Vec<String>,
    ) -> io::Result<Vec<String>> {
        Ok(match self {
            Self::Table { columns, .. } => {
                let cells = cells(row);
                let text = |named: &Named| match *named {
                    Named::Heading(place) => cells[place].clone(),
                    Named::Key(place) => plain_cell(&row[place]),
                };
                columns.iter().map(text).collect()
            }
            Self::Csv {
                places,
                is_on_terminal,
                ..
            } => {
                let field = |place: &usize| csv_field(&row[*place], *is_on_terminal);
                places.iter().map(field).collect()
            }
            Self::Json { keys, places, .. } => {
                let values = places.iter().map(|place| &row[*place]);
                let mut line = Vec::new();
                let mut serializer = serde_json::Serializer::new(&mut line);
                serde::Serializer::collect_map(&mut serializer, keys.iter().zip(values))?;
                vec![String::from_utf8(line).map_err(io::Error::other)?]
            }
        })
    }

    pub fn write(&mut self, entry: Entry) -> io::Result<()> {
        match self {
            Self::Table { table, out, .. } => table.push(out, &entry.texts)?,
            Self::Csv { writer, .. } => writer.write_record(&entry.texts).map_err(io_error)?,
            Self::Json { out, .. } => writeln!(out, "{}", entry.texts.concat())?,
        }
        for remark in entry.remarks {
            self.remark(remark)?;
        }
        Ok(())
    }

    /// Only a table has a place for it.
    pub fn remark(&mut self, remark: Remark) -> io::Result<()> {
        match self {
            Self::Table { table, out, .. } => table.remark(out, remark),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Table { table, mut out, .. } => {
                table.finish(&mut out)?;
                out.flush()
            }
            Self::Csv { mut writer, .. } => writer.flush(),
            Self::Json { mut out, .. } => out.flush(),
        }
    }
}

fn csv_field(value: &Value, is_on_terminal: bool) -> String {
    let field = match value.as_str() {
        Some(text) => guarded(text),
        None => value.to_cell(),
    };
    // A file keeps every character of the text, and only a terminal has to be protected.
    if is_on_terminal {
        clean(&field).into()
    } else {
        field.into()
    }
}

/// Unwraps an error of the output, so that a closed pipe is still known as one.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
