//! CSV files as tools write them, or as a spreadsheet saves them again. It knows no tool's columns.
//!
//! | Module | Its job |
//! |---|---|
//! | `row` | Finds cells by their headings |
//! | `numbers` | Reads numbers in any locale |
//! | `quotes` | Escapes the quotes that rocprofv3 does not |

mod numbers;
mod quotes;
mod row;

use std::io::{self, BufRead};

use csv::{ByteRecord, Reader, ReaderBuilder};

use self::quotes::EscapedQuotes;
use self::row::heading_key;
pub use self::row::{Header, Row};

/// How far down the header may be.
const HEADER_LINES: usize = 20;
/// Each kind of file has a heading with one of these keys, and no row has such a cell.
const HEADER_KEYS: [&str; 6] = [
    "starttimestamp",
    "kernelname",
    "agenttype",
    "totaldurationns",
    "roctxid",
    "pcsample",
];
/// Those headings are shorter than this, so longer cells need no look.
const HEADING_LEN_LIMIT: usize = 24;
const DELIMITERS: [u8; 4] = *b",;\t|";
/// The most bytes of one row. A quote that is never closed makes a row of the whole file.
const ROW_LIMIT: u64 = 16 << 20;

fn is_header_cell(cell: &[u8]) -> bool {
    cell.len() < HEADING_LEN_LIMIT && HEADER_KEYS.contains(&heading_key(cell).as_str())
}

/// The delimiter of the first header among the first lines of a file.
fn find_delimiter(start: &[u8]) -> Option<u8> {
    let lines = start.split_inclusive(|byte| b"\r\n".contains(byte));
    for line in lines.filter(|line| *line != b"\n").take(HEADER_LINES) {
        for delimiter in DELIMITERS {
            let mut cells = line.split(|byte| *byte == delimiter);
            if line.contains(&delimiter) && cells.any(|cell| is_header_cell(cell.trim_ascii())) {
                return Some(delimiter);
            }
        }
    }
    None
}

/// A file's header, and the rows under it.
pub struct Sheet<R> {
    pub header: Header,
    reader: Reader<io::Take<EscapedQuotes<R>>>,
    /// The reader counts a line at its LF, which after a CR it has yet to see.
    uncounted_lines: u64,
}

impl<R: BufRead> Sheet<R> {
    /// It is `None` if the first lines have no header that is known.
    pub fn new(mut input: R) -> io::Result<Option<Self>> {
        let start = input.fill_buf()?;
        let uncounted_lines = u64::from(start.windows(2).any(|pair| pair == b"\r\n"));
        let Some(delimiter) = find_delimiter(start) else {
            return Ok(None);
        };
        let mut sheet = Self {
            header: Header::default(),
            reader: ReaderBuilder::new()
                .delimiter(delimiter)
                .has_headers(false)
                .flexible(true)
                .from_reader(io::Read::take(EscapedQuotes::new(input), ROW_LIMIT)),
            uncounted_lines,
        };

        let mut cells = ByteRecord::new();
        while sheet.read_cells(&mut cells)? {
            if cells.iter().any(|cell| is_header_cell(cell.trim_ascii())) {
                sheet.header = Header::new(&cells);
                sheet.header.has_other_delimiter = delimiter != b',';
                return Ok(Some(sheet));
            }
        }
        Ok(None)
    }

    /// Calls `add` with each row. If the last is cut short, it gives an error of the kind
    /// `UnexpectedEof` in its place.
    pub fn for_each_row(mut self, mut add: impl FnMut(&Row) -> io::Result<()>) -> io::Result<()> {
        let mut cells = ByteRecord::new();
        let mut next_cells = ByteRecord::new();
        let mut has_row = self.read_cells(&mut cells)?;
        while has_row {
            has_row = self.read_cells(&mut next_cells)?;
            let row = Row::new(&self.header, &cells);
            let is_open_ended = !has_row && self.reader.get_ref().get_ref().is_mid_line();
            if is_open_ended && row.seems_cut() && !row.is_footer() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let added = row.check_width().and_then(|()| add(&row));
            if let Err(cause) = added
                && !row.is_footer()
            {
                if is_open_ended && cells.iter().next_back().is_some_and(<[u8]>::is_empty) {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                let line = self.line_of(&cells);
                return Err(io::Error::other(format!("line {line}: {cause}")));
            }
            std::mem::swap(&mut cells, &mut next_cells);
        }
        Ok(())
    }

    /// Reads the next line that is neither empty nor the header again, as it is where files were
    /// joined with `cat`.
    fn read_cells(&mut self, cells: &mut ByteRecord) -> io::Result<bool> {
        while self.reader.read_byte_record(cells)? {
            if self.reader.get_ref().limit() == 0 {
                let line = self.line_of(cells);
                let cause = format!("line {line}: the row does not end; is a quote left open?");
                return Err(io::Error::other(cause));
            }
            self.reader.get_mut().set_limit(ROW_LIMIT);
            let is_empty = cells.iter().all(|cell| cell.trim_ascii().is_empty());
            if !is_empty && !self.header.is_repeated_by(cells) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn line_of(&self, cells: &ByteRecord) -> u64 {
        cells.position().map_or(0, csv::Position::line) + self.uncounted_lines
    }
}

/// Notices times whose last digits a spreadsheet has made zeroes.
#[derive(Default)]
pub struct RoundingCheck {
    rounded_count: usize,
    has_exact_time: bool,
}

impl RoundingCheck {
    /// Fewer times than this can all end in zeroes by chance.
    const LEAST_SAMPLE: usize = 8;

    pub fn add(&mut self, row: &Row) {
        if self.has_exact_time {
            return;
        }
        for headings in [["Start_Timestamp", "BeginNs"], ["End_Timestamp", "EndNs"]] {
            match row.optional_number(&headings) {
                Ok(Some(time)) if numbers::looks_rounded(time) => self.rounded_count += 1,
                _ => self.has_exact_time = true,
            }
        }
    }

    pub fn remark(&self) -> Option<&'static str> {
        let is_rounded = !self.has_exact_time && self.rounded_count >= Self::LEAST_SAMPLE;
        is_rounded.then_some(
            "its timestamps have only 15 digits that count, as a spreadsheet leaves them, \
             so times are a little off",
        )
    }
}
