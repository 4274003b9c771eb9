//! One row of a CSV file, whose cells are found by their headings.
//!
//! A column's heading can differ between a tool's versions, so it is asked for by all that it has had.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io;

use csv::ByteRecord;
use rustc_hash::FxHashMap;

use super::numbers::{real, whole};
use crate::exchange::csv_text::unguarded;

type Headings<'h> = &'h [&'static str];

/// A heading in lower case and without punctuation, in which the dialects differ.
pub fn heading_key(heading: &[u8]) -> String {
    key_bytes(heading).map(char::from).collect()
}

fn key_bytes(heading: &[u8]) -> impl Iterator<Item = u8> {
    let kept = heading.iter().filter(|byte| byte.is_ascii_alphanumeric());
    kept.map(u8::to_ascii_lowercase)
}

#[derive(Default)]
pub struct Header {
    /// As the file has them, without the empty ones at the end.
    headings: Vec<String>,
    keys: Vec<String>,
    /// Whether cells are apart by something other than commas, as where those mark decimals.
    pub(super) has_other_delimiter: bool,
    /// The column of each heading that has been asked for.
    columns: RefCell<FxHashMap<&'static str, Option<usize>>>,
}

impl Header {
    pub fn new(cells: &ByteRecord) -> Self {
        let mut headings = Vec::new();
        for cell in cells {
            headings.push(String::from_utf8_lossy(cell.trim_ascii()).into_owned());
        }
        while headings.pop_if(|heading| heading.is_empty()).is_some() {}
        let keys = headings
            .iter()
            .map(|heading| heading_key(heading.as_bytes()));
        Self {
            keys: keys.collect(),
            headings,
            has_other_delimiter: false,
            columns: RefCell::default(),
        }
    }

    pub fn has(&self, heading: &'static str) -> bool {
        self.column_of(heading).is_some()
    }

    /// The place and the heading of each column that has none of these headings.
    pub fn columns_other_than(&self, known: &[&str]) -> Vec<(usize, &str)> {
        let known = Vec::from_iter(known.iter().map(|heading| heading_key(heading.as_bytes())));
        let mut others = Vec::new();
        for (column, key) in self.keys.iter().enumerate() {
            if !key.is_empty() && !known.contains(key) {
                others.push((column, &*self.headings[column]));
            }
        }
        others
    }

    pub(super) fn is_repeated_by(&self, cells: &ByteRecord) -> bool {
        let mut pairs = self.keys.iter().zip(cells);
        let is_wide_enough = !self.keys.is_empty() && cells.len() >= self.keys.len();
        is_wide_enough && pairs.all(|(key, cell)| key.bytes().eq(key_bytes(cell)))
    }

    fn column_of(&self, heading: &'static str) -> Option<usize> {
        *self.columns.borrow_mut().entry(heading).or_insert_with(|| {
            let wanted = heading_key(heading.as_bytes());
            self.keys.iter().position(|key| *key == wanted)
        })
    }
}

pub struct Row<'a> {
    pub header: &'a Header,
    cells: &'a ByteRecord,
}

fn missing(headings: Headings) -> io::Error {
    io::Error::other(format!("{} is missing", headings[0]))
}

impl<'a> Row<'a> {
    pub fn new(header: &'a Header, cells: &'a ByteRecord) -> Self {
        Self { header, cells }
    }

    pub(super) fn check_width(&self) -> io::Result<()> {
        let width = self.header.keys.len();
        if self
            .cells
            .iter()
            .skip(width)
            .any(|cell| !cell.trim_ascii().is_empty())
        {
            let cause = format!("{} cells under {width} headings", self.cells.len());
            return Err(io::Error::other(cause));
        }
        Ok(())
    }

    /// Whether it is something that people put under a table: a total, or the end of Markdown's fence.
    pub(super) fn is_footer(&self) -> bool {
        let first = (0..self.cells.len()).find_map(|column| self.cell(column));
        let first = first.unwrap_or_default().to_lowercase();
        ["total", "totals", "grand total", "sum", "```"].contains(&first.as_str())
    }

    /// Whether it lacks cells, or digits of a time in its last cell.
    pub(super) fn seems_cut(&self) -> bool {
        let time = |headings| self.optional_number::<u64>(headings).ok().flatten();
        let start = time(&["Start_Timestamp"]);
        let end = time(&["End_Timestamp"]);
        let lacks_digits = start.zip(end).is_some_and(|(start, end)| end < start / 2);
        self.cells.len() < self.header.keys.len() || lacks_digits
    }

    fn cell(&self, column: usize) -> Option<Cow<'a, str>> {
        let cell = self.cells.get(column)?.trim_ascii();
        (!cell.is_empty()).then(|| String::from_utf8_lossy(cell))
    }

    /// The first cell under these headings that is not empty, with its heading.
    fn find(&self, headings: Headings) -> Option<(&'static str, Cow<'a, str>)> {
        let cell_under = |&heading| Some((heading, self.cell(self.header.column_of(heading)?)?));
        headings.iter().find_map(cell_under)
    }

    /// The text of a cell, which is empty if there is none.
    pub fn text(&self, headings: Headings) -> Cow<'a, str> {
        match self.find(headings) {
            Some((_heading, Cow::Borrowed(cell))) => unguarded(cell).into(),
            Some((_heading, Cow::Owned(cell))) => cell.into(),
            None => "".into(),
        }
    }

    pub fn required_text(&self, headings: Headings) -> io::Result<Cow<'a, str>> {
        let text = self.text(headings);
        if text.is_empty() {
            return Err(missing(headings));
        }
        // Text that was copied from a web page has no-break spaces.
        if text.contains('\u{a0}') {
            return Ok(text.replace('\u{a0}', " ").into());
        }
        Ok(text)
    }

    pub fn optional_number<T: TryFrom<u64>>(&self, headings: Headings) -> io::Result<Option<T>> {
        let Some((heading, text)) = self.find(headings) else {
            return Ok(None);
        };
        let refusal = |cause| io::Error::other(format!("{heading}: {cause}"));
        let number = whole(&text).map_err(refusal)?;
        match T::try_from(number) {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(refusal(format!("{number} is too large"))),
        }
    }

    pub fn number<T: TryFrom<u64>>(&self, headings: Headings) -> io::Result<T> {
        self.optional_number(headings)?
            .ok_or_else(|| missing(headings))
    }

    pub fn number_or_zero<T: TryFrom<u64> + Default>(&self, headings: Headings) -> io::Result<T> {
        Ok(self.optional_number(headings)?.unwrap_or_default())
    }

    /// The number after the letters of a cell such as `Agent 4`.
    pub fn labelled_number(&self, headings: Headings) -> io::Result<u32> {
        let text = self.required_text(headings)?;
        let digits = text.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let number = whole(digits).ok().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| io::Error::other(format!("{}: `{text}` has no number", headings[0])))
    }

    /// Whether a cell starts as a number does.
    pub fn has_digits_at(&self, column: usize) -> bool {
        let cell = self.cell(column).unwrap_or_default();
        cell.starts_with(|letter: char| letter.is_ascii_digit()) && !cell.starts_with("0x")
    }

    /// A number that need not be whole, unless its cell is empty.
    pub fn real_at(&self, column: usize) -> io::Result<Option<f64>> {
        let number = self
            .cell(column)
            .map(|cell| real(&cell, !self.header.has_other_delimiter))
            .transpose();
        let heading = &self.header.headings[column];
        number.map_err(|cause| io::Error::other(format!("{heading}: {cause}")))
    }

    pub fn real(&self, heading: &'static str) -> io::Result<f64> {
        let column = self.header.column_of(heading);
        let number = column.map(|column| self.real_at(column)).transpose()?;
        number.flatten().ok_or_else(|| missing(&[heading]))
    }
}
