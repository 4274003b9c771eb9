//! The flags that say how a listing is printed, and what the names of columns in them mean.

use std::io;

use clap::{Args, ValueEnum};
use hsatap_analysis::tables::{Definition, Heading};

use crate::print::terminal::{Width, wrapped};

/// The width of the text that explains a column in `--help`, beside its name.
const MEANING_WIDTH: usize = 76;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Table,
    /// With a header line
    Csv,
    /// One object a line
    Json,
}

/// How to print a listing.
#[derive(Args, Clone, Default)]
pub struct Layout {
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    pub format: Format,
    /// Only these columns, in this order; --help lists them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// Sort by these columns; a minus sign before one puts the largest first, as in -time
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub sort: Vec<String>,
    /// Only the first N rows
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    #[command(flatten)]
    pub width: Width,
}

impl Layout {
    /// Every row and column, in a format.
    pub fn whole(format: Format) -> Self {
        Self {
            format,
            ..Self::default()
        }
    }

    /// The same, but with nothing shortened if the user has asked for whole names.
    pub fn widened_if(&self, wants_whole_names: bool) -> Self {
        let mut layout = self.clone();
        layout.width.wide |= wants_whole_names;
        layout
    }
}

/// The columns that a listing can be asked for.
pub struct Names<'a> {
    /// Those of its table for people.
    pub headings: &'a [Heading<'a>],
    /// Those of its rows.
    pub keys: &'a [String],
}

/// One of them, by its place among the headings or among the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    Heading(usize),
    Key(usize),
}

/// How a heading is typed: `START s` is `start`, and `IN LIBRARY` is `in_library`.
fn typed_name(text: &str) -> String {
    let text = text.trim();
    let without_unit = text.strip_suffix(" s").unwrap_or(text);
    without_unit.to_lowercase().replace([' ', '-'], "_")
}

impl Names<'_> {
    fn heading(&self, name: &str) -> Option<usize> {
        let mut headings = self.headings.iter();
        headings.position(|heading| typed_name(heading.text) == typed_name(name))
    }

    fn key(&self, name: &str) -> Option<usize> {
        let mut keys = self.keys.iter();
        keys.position(|key| typed_name(key) == typed_name(name))
    }

    /// A column of a table. A heading comes before a key of the same name.
    pub fn for_table(&self, name: &str) -> io::Result<Named> {
        let heading = self.heading(name).map(Named::Heading);
        let found = heading.or_else(|| self.key(name).map(Named::Key));
        found.ok_or_else(|| self.no_such_column(name))
    }

    /// The place in a row of the value that a name stands for.
    pub fn place_of(&self, named: Named) -> io::Result<usize> {
        let heading = match named {
            Named::Key(place) => return Ok(place),
            Named::Heading(place) => &self.headings[place],
        };
        let place = heading.column.and_then(|column| self.key(column));
        place.ok_or_else(|| {
            let name = typed_name(heading.text);
            io::Error::other(format!(
                "`{name}` is only shown in a table, and is not sorted by"
            ))
        })
    }

    /// A column of CSV or JSON. A key comes before a heading of the same name.
    pub fn for_data(&self, name: &str) -> io::Result<usize> {
        match self.key(name) {
            Some(place) => Ok(place),
            None => self.place_of(self.for_table(name)?),
        }
    }

    fn no_such_column(&self, name: &str) -> io::Error {
        let mut names = Vec::from_iter(self.headings.iter().map(|h| typed_name(h.text)));
        let other_keys = self.keys.iter().filter(|key| self.heading(key).is_none());
        names.extend(other_keys.cloned());
        io::Error::other(format!(
            "there is no column `{name}`; there are {}",
            names.join(", ")
        ))
    }
}

/// The part of `--help` that says what each column means.
pub fn columns_help(definition: &Definition, headings: &[Heading]) -> String {
    let mut help = headings_help("The table's columns", Some(definition), headings);
    help += "\nThe columns of CSV and JSON, which --columns and --sort take too:\n";
    for (name, meaning) in definition.listing.column_names().zip(definition.meanings) {
        help += &help_item(name, meaning);
    }
    help
}

/// The same for the headings of one table.
pub fn headings_help(title: &str, definition: Option<&Definition>, headings: &[Heading]) -> String {
    let mut help = format!("{title}:\n");
    for heading in headings {
        let of_column = || definition?.meaning_of(heading.column?);
        let meaning = heading.meaning.or_else(of_column);
        let mut meaning = meaning.unwrap_or_default().to_string();
        if heading.text.ends_with(" s") {
            meaning += " It is in seconds from the start of the trace.";
        }
        help += &help_item(heading.text, &meaning);
    }
    help
}

fn help_item(name: &str, meaning: &str) -> String {
    let mut item = String::new();
    for (index, line) in wrapped(meaning, MEANING_WIDTH).iter().enumerate() {
        let label = if index == 0 { name } else { "" };
        item += &format!("  {label:21} {line}\n");
    }
    item
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::print::table::right;

    #[test]
    fn a_column_is_named_by_its_heading_or_its_key_in_any_case() {
        let headings = [
            right("START s").of("start_ns"),
            right("GPU").of("device"),
            right("SPREAD"),
        ];
        let keys = ["gpu", "start_ns", "device"].map(String::from);
        let names = Names {
            headings: &headings,
            keys: &keys,
        };
        assert_eq!(names.for_table(" Start").unwrap(), Named::Heading(0));
        assert_eq!(names.for_table("START-NS").unwrap(), Named::Key(1));
        assert_eq!(names.for_table("gpu").unwrap(), Named::Heading(1));
        assert_eq!(names.for_data("gpu").unwrap(), 0);
        assert_eq!(names.for_data("start").unwrap(), 1);
        assert!(names.for_data("spread").is_err());
        assert_eq!(
            names.for_table("x").unwrap_err().to_string(),
            "there is no column `x`; there are start, gpu, spread, start_ns, device"
        );
    }
}
