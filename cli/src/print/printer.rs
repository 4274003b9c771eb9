//! Prints a listing in the format that was asked for.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::ValueEnum;
use hsatap_analysis::exchange::csv_text::guarded;
use hsatap_analysis::tables::{Heading, Listing, Row, TextColumn, plain_cell};
use hsatap_analysis::value::Value;

use crate::print::output::{Out, clean, json_line, stdout};
use crate::print::table::Table;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people
    Table,
    /// With a header line
    Csv,
    /// One object a line
    Json,
}

/// A listing on its way out. It is made for standard output, and tests give it another.
pub enum Printer<W: Write = Out> {
    Table {
        table: Table,
        out: W,
    },
    Csv {
        writer: Box<csv::Writer<W>>,
        is_on_terminal: bool,
    },
    Json {
        keys: Vec<String>,
        out: W,
    },
}

impl Printer {
    /// `headings` are those of the table for people.
    pub fn new(format: Format, listing: &Listing, headings: &[Heading]) -> io::Result<Self> {
        let columns = listing.column_names().map(String::from).collect();
        Self::with_columns(format, columns, headings)
    }

    /// For rows that belong to no listing.
    pub fn with_columns(
        format: Format,
        columns: Vec<String>,
        headings: &[Heading],
    ) -> io::Result<Self> {
        Self::start(
            stdout(),
            io::stdout().is_terminal(),
            format,
            columns,
            headings,
        )
    }
}

impl<W: Write> Printer<W> {
    fn start(
        out: W,
        is_on_terminal: bool,
        format: Format,
        columns: Vec<String>,
        headings: &[Heading],
    ) -> io::Result<Self> {
        Ok(match format {
            Format::Table => Self::Table {
                table: Table::new(headings),
                out,
            },
            Format::Json => Self::Json { keys: columns, out },
            Format::Csv => {
                let mut writer = Box::new(csv::Writer::from_writer(out));
                writer.write_record(&columns).map_err(io_error)?;
                Self::Csv {
                    writer,
                    is_on_terminal,
                }
            }
        })
    }

    /// Prints an item. Only the form that the format needs is made: its row, or its table's cells.
    pub fn push<'a>(
        &mut self,
        row: impl FnOnce() -> Row<'a>,
        cells: impl FnOnce() -> Vec<String>,
    ) -> io::Result<()> {
        match self {
            Self::Table { table, out } => table.push(out, &cells()),
            _ => self.push_row(row()),
        }
    }

    /// Prints a row. A table shows all its values as they are.
    pub fn push_row(&mut self, row: Row) -> io::Result<()> {
        match self {
            Self::Table { table, out } => {
                table.push(out, &Vec::from_iter(row.iter().map(plain_cell)))
            }
            Self::Csv {
                writer,
                is_on_terminal,
            } => write_csv_row(writer, &row, *is_on_terminal).map_err(io_error),
            Self::Json { keys, out } => {
                let keys = keys.iter().map(String::as_str);
                json_line(out, &Value::fields(keys.zip(row)))
            }
        }
    }

    /// Adds a line under a table's latest row. The other formats have no place for it.
    pub fn remark(&mut self, text: impl Display) -> io::Result<()> {
        match self {
            Self::Table { table, out } => table.remark(out, &text.to_string()),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Table { table, mut out } => {
                table.finish(&mut out)?;
                out.flush()
            }
            Self::Csv { mut writer, .. } => writer.flush(),
            Self::Json { mut out, .. } => out.flush(),
        }
    }
}

fn write_csv_row(
    writer: &mut csv::Writer<impl Write>,
    row: &Row,
    is_on_terminal: bool,
) -> csv::Result<()> {
    for value in row {
        let cell = match value.as_str() {
            Some(text) => guarded(text),
            None => value.to_cell(),
        };
        // A file keeps every character of the text, and only a terminal has to be protected.
        if is_on_terminal {
            writer.write_field(clean(&cell).as_bytes())?;
        } else {
            writer.write_field(cell.as_bytes())?;
        }
    }
    writer.write_record(None::<&[u8]>)
}

/// Unwraps an error of the output, so that a closed pipe is still known as one.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// A listing, and the columns of it that people see.
#[derive(Clone, Copy)]
pub struct View {
    pub listing: &'static Listing,
    pub columns: &'static [TextColumn],
}

/// A [`Printer`] that makes its table's cells from the rows themselves.
pub struct ViewPrinter {
    pub printer: Printer,
    view: View,
    /// The start of the trace, from which a table counts moments.
    origin: u64,
}

impl ViewPrinter {
    pub fn new(format: Format, view: View) -> io::Result<Self> {
        let headings = Vec::from_iter(view.columns.iter().map(|column| column.heading));
        Ok(Self {
            printer: Printer::new(format, view.listing, &headings)?,
            view,
            origin: 0,
        })
    }

    pub fn counting_from(self, origin: u64) -> Self {
        Self { origin, ..self }
    }

    pub fn push(&mut self, row: Row) -> io::Result<()> {
        let Printer::Table { table, out } = &mut self.printer else {
            return self.printer.push_row(row);
        };
        let View { listing, columns } = self.view;
        let cells = columns
            .iter()
            .map(|column| column.text(listing, &row, self.origin));
        table.push(out, &Vec::from_iter(cells))
    }

    pub fn finish(self) -> io::Result<()> {
        self.printer.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::print::table::{left, right};

    fn printed(format: Format, is_on_terminal: bool) -> String {
        let mut out = Vec::new();
        let columns = ["name", "count", "grid"].map(String::from).into();
        let headings = [left("NAME"), right("N"), left("GRID")];
        let mut printer =
            Printer::start(&mut out, is_on_terminal, format, columns, &headings).unwrap();
        printer
            .push_row(vec![
                "=a\x07".into(),
                Value::Int(-1),
                Value::list([1_u32, 2]),
            ])
            .unwrap();
        printer.remark("note").unwrap();
        printer
            .push_row(vec![Value::Null, Value::Null, Value::Null])
            .unwrap();
        printer.finish().unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn csv_guards_text_but_not_a_negative_number() {
        assert_eq!(
            printed(Format::Csv, false),
            "name,count,grid\n'=a\x07,-1,\"[1,2]\"\n,,\n"
        );
    }

    #[test]
    fn csv_on_a_terminal_has_no_control_characters() {
        assert_eq!(
            printed(Format::Csv, true),
            "name,count,grid\n'=a\\u{7},-1,\"[1,2]\"\n,,\n"
        );
    }

    #[test]
    fn json_has_every_key_in_every_line() {
        let expected = concat!(
            r#"{"name":"=a\u0007","count":-1,"grid":[1,2]}"#,
            "\n",
            r#"{"name":null,"count":null,"grid":null}"#,
            "\n",
        );
        assert_eq!(printed(Format::Json, false), expected);
    }

    #[test]
    fn only_a_table_has_remarks() {
        let expected = "NAME      N  GRID\n=a\\u{7}  -1  [1,2]\nnote\n-         -  -\n";
        assert_eq!(printed(Format::Table, false), expected);
    }
}
