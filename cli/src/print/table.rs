//! Columns for people. A table streams: its first rows set the widths.

use std::io::{self, Write};

use crate::print::output::clean;

const SAMPLE: usize = 1000;

pub struct Table {
    /// Each column's width, and whether it is aligned left.
    columns: Vec<(usize, bool)>,
    held: Vec<Vec<String>>,
    streaming: bool,
}

impl Table {
    /// Headings are separated by commas. One that starts with `<` is aligned left.
    pub fn new(headings: &str) -> Self {
        Self::with(headings.split(',').map(|heading| {
            (
                heading.trim_start_matches('<').into(),
                heading.starts_with('<'),
            )
        }))
    }

    pub fn with(headings: impl Iterator<Item = (String, bool)>) -> Self {
        let (held, columns): (Vec<String>, _) = headings
            .map(|(name, left)| (clean(&name).into(), (name.len(), left)))
            .unzip();
        Self {
            columns,
            held: vec![held],
            streaming: false,
        }
    }

    /// A row of a single cell is a remark, which takes no part in the columns.
    pub fn push(&mut self, out: &mut impl Write, row: Vec<String>) -> io::Result<()> {
        let row: Vec<String> = row.iter().map(|cell| clean(cell).into()).collect();
        if row.len() == self.columns.len() {
            self.columns
                .iter_mut()
                .zip(&row)
                .for_each(|(column, cell)| column.0 = column.0.max(cell.chars().count().min(200)));
        }
        self.held.push(row);
        self.streaming |= self.held.len() > SAMPLE;
        if self.streaming {
            self.flush(out)
        } else {
            Ok(())
        }
    }

    fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        for row in self.held.drain(..) {
            let padded = row.iter().zip(&self.columns).map(|(cell, &(width, left))| {
                if left || row.len() < self.columns.len() {
                    format!("{cell:width$}")
                } else {
                    format!("{cell:>width$}")
                }
            });
            writeln!(out, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.flush(out)
    }

    /// Prints a whole table under a title, unless it has no rows.
    pub fn section(
        out: &mut impl Write,
        title: &str,
        headings: &str,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> io::Result<()> {
        let (mut table, mut rows) = (Self::new(headings), rows.into_iter().peekable());
        if rows.peek().is_none() {
            return Ok(());
        }
        writeln!(out, "\n{title}")?;
        rows.try_for_each(|row| table.push(out, row))?;
        table.finish(out)
    }
}
