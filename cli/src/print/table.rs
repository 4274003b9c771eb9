//! Columns for people. A table streams: its first rows set the widths.

use std::io::{self, Write};

use hsatap_analysis::tables::{Align, Heading};

use crate::print::output::clean;

/// How many rows are held back, to find the widths, before any is printed.
const HELD_ROW_LIMIT: usize = 1000;
/// A longer cell sticks out, so that one long name does not widen every row.
const WIDTH_LIMIT: usize = 200;
const GAP: &str = "  ";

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

struct Column {
    width: usize,
    align: Align,
}

enum Line {
    Cells(Vec<String>),
    /// It takes no part in the columns.
    Remark(String),
}

pub struct Table {
    columns: Vec<Column>,
    held_lines: Vec<Line>,
    is_streaming: bool,
}

impl Table {
    pub fn new(headings: &[Heading]) -> Self {
        let mut columns = Vec::new();
        let mut titles = Vec::new();
        for heading in headings {
            columns.push(Column {
                width: heading.text.len(),
                align: heading.align,
            });
            titles.push(clean(heading.text).into());
        }
        Self {
            columns,
            held_lines: vec![Line::Cells(titles)],
            is_streaming: false,
        }
    }

    pub fn push(&mut self, out: &mut impl Write, cells: &[String]) -> io::Result<()> {
        let cells: Vec<String> = cells.iter().map(|cell| clean(cell).into()).collect();
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            let width = cell.chars().count().min(WIDTH_LIMIT);
            column.width = column.width.max(width);
        }
        self.push_line(out, Line::Cells(cells))
    }

    /// Adds a line of text under the latest row.
    pub fn remark(&mut self, out: &mut impl Write, text: &str) -> io::Result<()> {
        self.push_line(out, Line::Remark(clean(text).into()))
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.print_held_lines(out)
    }

    fn push_line(&mut self, out: &mut impl Write, line: Line) -> io::Result<()> {
        self.held_lines.push(line);
        if self.is_streaming || self.held_lines.len() > HELD_ROW_LIMIT {
            self.is_streaming = true;
            self.print_held_lines(out)?;
        }
        Ok(())
    }

    fn print_held_lines(&mut self, out: &mut impl Write) -> io::Result<()> {
        for line in self.held_lines.drain(..) {
            let text = match line {
                Line::Cells(cells) => pad(&cells, &self.columns),
                Line::Remark(text) => text,
            };
            writeln!(out, "{}", text.trim_end())?;
        }
        Ok(())
    }
}

fn pad(cells: &[String], columns: &[Column]) -> String {
    let mut padded = Vec::new();
    for (cell, &Column { width, align }) in cells.iter().zip(columns) {
        padded.push(match align {
            Align::Left => format!("{cell:width$}"),
            Align::Right => format!("{cell:>width$}"),
        });
    }
    padded.join(GAP)
}

/// Prints a whole table under a title, unless it has no rows.
pub fn print_section(
    out: &mut impl Write,
    title: &str,
    headings: &[Heading],
    rows: &[Vec<String>],
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{}", clean(title))?;
    let mut table = Table::new(headings);
    for row in rows {
        table.push(out, row)?;
    }
    table.finish(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widest_cell_sets_a_column_and_a_remark_does_not() {
        let mut out = Vec::new();
        let mut table = Table::new(&[left("NAME"), right("N")]);
        table.push(&mut out, &cells!["µ", 100]).unwrap();
        table.remark(&mut out, "  a long remark").unwrap();
        table.push(&mut out, &cells!["tab\t!", 2]).unwrap();
        table.finish(&mut out).unwrap();

        let expected = "NAME      N\nµ       100\n  a long remark\ntab\\t!    2\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }

    #[test]
    fn a_long_table_is_printed_as_it_grows() {
        let mut out = Vec::new();
        let mut table = Table::new(&[right("N")]);
        for _ in 1..HELD_ROW_LIMIT {
            table.push(&mut out, &cells![1]).unwrap();
        }
        assert_eq!(out, b"");

        table.push(&mut out, &cells![1]).unwrap();
        table.push(&mut out, &cells![1]).unwrap();
        assert_eq!(out.len(), "1\n".len() * (HELD_ROW_LIMIT + 2));
    }

    #[test]
    fn a_section_without_rows_has_no_title() {
        let mut out = Vec::new();
        print_section(&mut out, "Title", &[left("NAME")], &[]).unwrap();
        assert_eq!(out, b"");
    }
}
