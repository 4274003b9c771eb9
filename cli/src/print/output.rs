//! Standard output and standard error, and the formats of listings.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use clap::ValueEnum;
use hsatap_analysis::csv_text::guarded;
use hsatap_analysis::listing::{Listing, Row};
use hsatap_analysis::value::Value;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::print::table::Table;

pub type Out = BufWriter<StdoutLock<'static>>;

pub fn stdout() -> Out {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Text that a terminal shows and does not obey.
pub fn clean(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if acts(c) {
                c.escape_default().to_string()
            } else {
                c.into()
            }
        })
        .collect()
}

/// Tells the user, on standard error. A closed one is no reason to fail.
pub fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("hsatap: {}\n", clean(&message.to_string())).as_bytes());
}

/// Writes one line, of which any part may come from a trace.
pub fn line(out: &mut impl Write, text: impl Display) -> io::Result<()> {
    writeln!(out, "{}", clean(&text.to_string()))
}

/// Words as a shell takes them.
pub fn shell(words: &[impl AsRef<str>]) -> String {
    shell_words::join(words.iter().map(AsRef::as_ref))
}

/// A bar that shows on a terminal, and goes when it is dropped.
pub fn progress(what: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total)
        .with_style(style)
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people
    Table,
    /// With a header line
    Csv,
    /// One object a line
    Json,
}

pub fn json_line(out: &mut impl Write, value: &Value) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Writes rows as CSV or JSON.
pub struct Rows {
    columns: Vec<String>,
    csv: Option<csv::Writer<Out>>,
    out: Out,
    on_terminal: bool,
}

fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl Rows {
    pub fn new(format: Format, columns: Vec<String>) -> io::Result<Self> {
        let mut csv = (format == Format::Csv).then(|| csv::Writer::from_writer(stdout()));
        csv.iter_mut()
            .try_for_each(|csv| csv.write_record(&columns))
            .map_err(io_error)?;
        Ok(Self {
            columns,
            csv,
            out: stdout(),
            on_terminal: io::stdout().is_terminal(),
        })
    }

    pub fn push(&mut self, row: Row) -> io::Result<()> {
        let Some(csv) = &mut self.csv else {
            return json_line(
                &mut self.out,
                &Value::fields(self.columns.iter().map(String::as_str).zip(row)),
            );
        };
        for value in &row {
            let cell = value.as_str().map_or_else(|| value.to_cell(), guarded);
            csv.write_field(
                if self.on_terminal {
                    clean(&cell)
                } else {
                    Cow::Borrowed(&*cell)
                }
                .as_bytes(),
            )
            .map_err(io_error)?;
        }
        csv.write_record(None::<&[u8]>).map_err(io_error)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.csv.iter_mut().try_for_each(csv::Writer::flush)?;
        self.out.flush()
    }
}

/// A listing on its way out, in any format.
pub enum Printer {
    Table(Table, Out),
    Rows(Box<Rows>),
}

impl Printer {
    /// `headings` are those of the table, as [`Table::new`] takes them.
    pub fn new(format: Format, listing: &Listing, headings: &str) -> io::Result<Self> {
        Ok(match format {
            Format::Table => Self::Table(Table::new(headings), stdout()),
            _ => Self::Rows(
                Rows::new(
                    format,
                    listing
                        .columns
                        .iter()
                        .map(|column| column.0.into())
                        .collect(),
                )?
                .into(),
            ),
        })
    }

    /// Prints an item, of which only the form that is needed is made.
    pub fn push<'a>(
        &mut self,
        row: impl FnOnce() -> Row<'a>,
        cells: impl FnOnce() -> Vec<String>,
    ) -> io::Result<()> {
        match self {
            Self::Table(table, out) => table.push(out, cells()),
            Self::Rows(rows) => rows.push(row()),
        }
    }

    /// Prints a row whose table has some of the same columns.
    pub fn push_row(&mut self, listing: &Listing, row: Row, shown: &[&str]) -> io::Result<()> {
        match self {
            Self::Table(table, out) => table.push(
                out,
                shown
                    .iter()
                    .map(|column| cell(listing.get(&row, column)))
                    .collect(),
            ),
            Self::Rows(rows) => rows.push(row),
        }
    }

    /// Adds a line under a table's latest row.
    pub fn remark(&mut self, text: impl Display) -> io::Result<()> {
        if let Self::Table(table, out) = self {
            table.push(out, vec![text.to_string()])
        } else {
            Ok(())
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Table(table, mut out) => table.finish(&mut out).and_then(|()| out.flush()),
            Self::Rows(rows) => rows.finish(),
        }
    }
}

/// A value in a table.
pub fn cell(value: &Value) -> String {
    if *value == Value::Null {
        "-".into()
    } else {
        value.to_cell().into()
    }
}

/// Something that may be unknown, in a table.
pub fn or_dash<T: ToString>(value: Option<T>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// A table's cells, from anything that prints.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use cells;

/// For commands whose exit status is a verdict, which a closed pipe must not change.
pub fn unless_closed(printed: io::Result<()>) -> io::Result<()> {
    printed.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}
