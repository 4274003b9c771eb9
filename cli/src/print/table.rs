//! Columns for people, fitted to the width of a line. A table streams: its first rows choose the
//! columns.

use std::io::{self, Write};

use console::{Alignment, Style, measure_text_width, pad_str};
use hsatap_analysis::tables::{Align, Heading};

use crate::print::fit::{self, GAP};
use crate::print::output::clean;
use crate::print::terminal::{self, HEADING, TITLE, shortened, wrapped, wrapped_strictly};

/// How many rows are held back, to find the widths, before any is printed.
const HELD_ROW_LIMIT: usize = 1000;
/// With no limit on a line, a longer cell sticks out, so that it does not widen every row.
const PADDING_LIMIT: usize = 200;

/// A row of a table, from anything that prints.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { Vec::from([$($cell.to_string()),*]) };
}
pub(crate) use cells;

/// The heading of a column of names.
pub const fn left(text: &str) -> Heading<'_> {
    Heading::left(text)
}

/// The heading of a column of numbers.
pub const fn right(text: &str) -> Heading<'_> {
    Heading::right(text)
}

/// A line under a row, which takes no part in the columns.
pub enum Remark {
    /// It is shortened in the middle.
    Name(String),
    /// It is continued on the next line.
    Prose(String),
    /// It stays whole, so that it can be pasted into a shell.
    Command(String),
}

enum Line {
    Headings,
    Cells(Vec<String>),
    Remark(Remark),
}

struct Format {
    title: String,
    align: Align,
    is_prose: bool,
}

pub struct Table {
    limit: usize,
    formats: Vec<Format>,
    columns: Vec<fit::Column>,
    /// It is empty while it has to be worked out again.
    widths: Vec<usize>,
    held_lines: Vec<Line>,
    is_streaming: bool,
    may_leave_out_columns: bool,
    /// The style of a cell of the first column, by its text.
    first_style: fn(&str) -> Style,
}

impl Table {
    /// `limit` is the width of a line.
    pub fn new(headings: &[Heading], limit: usize) -> Self {
        let mut formats = Vec::new();
        let mut columns = Vec::new();
        for heading in headings {
            let title = clean(heading.text).into_owned();
            let width = measure_text_width(&title);
            columns.push(fit::Column {
                heading: width,
                natural: width,
                can_shrink: false,
                is_shown: true,
            });
            formats.push(Format {
                title,
                align: heading.align,
                is_prose: heading.is_prose,
            });
        }
        Self {
            limit,
            formats,
            columns,
            widths: Vec::new(),
            held_lines: vec![Line::Headings],
            is_streaming: false,
            may_leave_out_columns: true,
            first_style: |_| Style::new(),
        }
    }

    /// For columns that the user has chosen.
    pub fn keep_all_columns(&mut self) {
        self.may_leave_out_columns = false;
    }

    pub fn style_first_column(&mut self, style_of: fn(&str) -> Style) {
        self.first_style = style_of;
    }

    pub fn push(&mut self, out: &mut impl Write, cells: &[String]) -> io::Result<()> {
        let cells: Vec<String> = cells.iter().map(|cell| clean(cell).into()).collect();
        let columns = self.columns.iter_mut().zip(&self.formats);
        for ((column, format), cell) in columns.zip(&cells) {
            // A query's columns are all aligned left, whatever they hold.
            if !column.can_shrink && format.align == Align::Left && !is_number(cell) {
                column.can_shrink = true;
                self.widths.clear();
            }
            let width = measure_text_width(cell);
            if width > column.natural {
                column.natural = width;
                self.widths.clear();
            }
        }
        self.push_line(out, Line::Cells(cells))
    }

    /// Adds a line of text under the latest row.
    pub fn remark(&mut self, out: &mut impl Write, remark: Remark) -> io::Result<()> {
        self.push_line(out, Line::Remark(remark))
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.print_held_lines(out)?;

        let pairs = self.formats.iter().zip(&self.columns);
        let left_out = pairs.filter(|(_, column)| !column.is_shown);
        let titles = Vec::from_iter(left_out.map(|(format, _)| format.title.as_str()));
        if titles.is_empty() {
            return Ok(());
        }
        let note = format!("(no room for {}: --wide shows all)", titles.join(", "));
        terminal::paragraph(out, &note, self.limit)
    }

    /// Prints a whole table under a title, unless it has no rows.
    pub fn print_section(
        mut self,
        out: &mut impl Write,
        title: &str,
        rows: &[Vec<String>],
    ) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        print_title(out, title, self.limit)?;
        for row in rows {
            self.push(out, row)?;
        }
        self.finish(out)
    }

    fn push_line(&mut self, out: &mut impl Write, line: Line) -> io::Result<()> {
        self.held_lines.push(line);
        if self.is_streaming || self.held_lines.len() > HELD_ROW_LIMIT {
            self.print_held_lines(out)?;
        }
        Ok(())
    }

    fn print_held_lines(&mut self, out: &mut impl Write) -> io::Result<()> {
        if !self.is_streaming && self.may_leave_out_columns {
            fit::leave_out_columns(&mut self.columns, self.limit);
        }
        self.is_streaming = true;
        if self.widths.is_empty() {
            self.widths = fit::widths(&self.columns, self.limit);
        }

        for line in &self.held_lines {
            match line {
                Line::Headings => {
                    let titles = self.formats.iter().map(|format| format.title.as_str());
                    let text = self.joined(titles, &Style::new());
                    writeln!(out, "{}", HEADING.apply_to(text))?;
                }
                Line::Cells(cells) => self.print_row(out, cells)?,
                Line::Remark(remark) => self.print_remark(out, remark)?,
            }
        }
        self.held_lines.clear();
        Ok(())
    }

    /// A row takes several lines if its sentences do.
    fn print_row(&self, out: &mut impl Write, cells: &[String]) -> io::Result<()> {
        let mut parts = Vec::new();
        for ((cell, format), &width) in cells.iter().zip(&self.formats).zip(&self.widths) {
            parts.push(match width {
                0 => Vec::new(),
                _ if format.is_prose => wrapped_strictly(cell, width),
                _ => vec![shortened(cell, width)],
            });
        }
        let style = (self.first_style)(cells.first().map_or("", String::as_str));
        let line_count = parts.iter().map(Vec::len).max().unwrap_or(0);
        for index in 0..line_count {
            let pieces = parts
                .iter()
                .map(|lines| lines.get(index).map_or("", |text| text));
            writeln!(out, "{}", self.joined(pieces, &style))?;
        }
        Ok(())
    }

    fn joined<'a>(&self, cells: impl Iterator<Item = &'a str>, first_style: &Style) -> String {
        let mut line = String::new();
        for (place, cell) in cells.enumerate() {
            if !self.columns[place].is_shown {
                continue;
            }
            let alignment = match self.formats[place].align {
                Align::Left => Alignment::Left,
                Align::Right => Alignment::Right,
            };
            let padded = pad_str(cell, self.widths[place].min(PADDING_LIMIT), alignment, None);
            if place == 0 {
                line += &first_style.apply_to(padded).to_string();
            } else {
                line += GAP;
                line += &padded;
            }
        }
        line.trim_end().into()
    }

    fn print_remark(&self, out: &mut impl Write, remark: &Remark) -> io::Result<()> {
        match remark {
            Remark::Name(text) => writeln!(out, "{}", shortened(&clean(text), self.limit)),
            Remark::Command(text) => writeln!(out, "{}", clean(text)),
            Remark::Prose(text) => terminal::indented(out, text, self.limit),
        }
    }
}

/// A dash stands for a number that is unknown.
fn is_number(cell: &str) -> bool {
    cell == "-" || cell.parse::<f64>().is_ok()
}

/// Starts a section of a page.
pub fn print_title(out: &mut impl Write, title: &str, limit: usize) -> io::Result<()> {
    writeln!(out)?;
    for line in wrapped(&clean(title), limit) {
        writeln!(out, "{}", TITLE.apply_to(line))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(headings: &[Heading], limit: usize, rows: &[Vec<String>]) -> String {
        let mut out = Vec::new();
        let table = Table::new(headings, limit);
        table.print_section(&mut out, "Title", rows).unwrap();
        console::strip_ansi_codes(&String::from_utf8(out).unwrap()).into()
    }

    #[test]
    fn the_widest_cell_sets_a_column() {
        let rows = [cells!["µ", 100], cells!["tab\t!", 2]];
        let expected = "\nTitle\nNAME      N\nµ       100\ntab\\t!    2\n";
        assert_eq!(printed(&[left("NAME"), right("N")], 100, &rows), expected);
    }

    #[test]
    fn a_table_says_which_columns_it_has_no_room_for() {
        let headings = [right("A"), right("B"), left("NAME")];
        let rows = [cells![1234567, 1234567, "n".repeat(40) + "ending"]];
        let expected = "\nTitle\n      A  NAME\n1234567  nnnnnnnnnnnnnnnnnnnnn...nending\n\
            (no room for B: --wide shows all)\n";
        assert_eq!(printed(&headings, 40, &rows), expected);
    }

    #[test]
    fn a_number_is_never_shortened() {
        let rows = [cells![u64::MAX, "n".repeat(40)]];
        let table = printed(&[left("N"), left("NAME")], 44, &rows);
        assert!(table.contains("\n18446744073709551615  nnn"), "{table}");
    }

    #[test]
    fn sentences_go_on_in_their_column() {
        let headings = [right("N"), left("WHY").prose()];
        let rows = [cells![1, "it is built for another processor than this one"]];
        let expected = "\nTitle\nN  WHY\n1  it is built for another processor\n   than this one\n";
        assert_eq!(printed(&headings, 40, &rows), expected);
    }

    #[test]
    fn a_long_table_is_printed_as_it_grows_and_still_fits() {
        let mut out = Vec::new();
        let mut table = Table::new(&[right("N"), left("NAME")], 40);
        for _ in 1..HELD_ROW_LIMIT {
            table.push(&mut out, &cells![1, "name"]).unwrap();
        }
        assert_eq!(out, b"");

        table.push(&mut out, &cells![1, "name"]).unwrap();
        let late_row = cells![u64::MAX, "name".repeat(50)];
        table.push(&mut out, &late_row).unwrap();
        let text = String::from_utf8(out).unwrap();
        assert_eq!(text.lines().count(), HELD_ROW_LIMIT + 2);
        assert_eq!(text.lines().last().unwrap().len(), 40);
    }

    #[test]
    fn a_section_without_rows_has_no_title() {
        assert_eq!(printed(&[left("NAME")], 100, &[]), "");
    }
}
