//! rocprofv3 puts a marker's message in quotes, and does not escape the quotes in it.

use std::io::{self, BufRead, Cursor, Read};

/// After the message come the process, thread, correlation ID, start and end.
const NUMBERS_AFTER_MESSAGE: usize = 5;
const LINE_LIMIT: u64 = 1 << 20;

/// A CSV file with those quotes escaped.
pub struct EscapedQuotes<R> {
    input: R,
    /// The line that is being handed out.
    line: Cursor<Vec<u8>>,
    /// Whether what has been read ends in the middle of a line.
    is_mid_line: bool,
}

impl<R: BufRead> EscapedQuotes<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            line: Cursor::default(),
            is_mid_line: false,
        }
    }

    pub fn is_mid_line(&self) -> bool {
        self.is_mid_line
    }

    fn read_next_line(&mut self) -> io::Result<()> {
        self.line.set_position(0);
        let line = self.line.get_mut();
        line.clear();
        self.input
            .by_ref()
            .take(LINE_LIMIT)
            .read_until(b'\n', line)?;
        if let Some(last) = line.last() {
            self.is_mid_line = !b"\r\n".contains(last);
        }
        if let Some(escaped) = escape_message(line) {
            *line = escaped.into_bytes();
        }
        Ok(())
    }
}

impl<R: BufRead> Read for EscapedQuotes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() {
            self.read_next_line()?;
        }
        self.line.read(buffer)
    }
}

/// A line as it should have been, if it is a marker's and its message has a bare quote.
fn escape_message(line: &[u8]) -> Option<String> {
    let rest = std::str::from_utf8(line.strip_prefix(b"\"MARKER")?).ok()?;
    let (domain_end, rest) = rest.split_once("\",\"")?;
    let (message, numbers) = rest.rsplit_once("\",")?;

    let cells = numbers.trim_end().split(',');
    let number_count = cells.filter(|cell| cell.parse::<u64>().is_ok()).count();
    let has_bare_quote = message.replace("\"\"", "").contains('"');
    if number_count != NUMBERS_AFTER_MESSAGE || !has_bare_quote {
        return None;
    }
    let message = message.replace('"', "\"\"");
    Some(format!("\"MARKER{domain_end}\",\"{message}\",{numbers}"))
}
