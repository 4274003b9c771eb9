//! rocprofv3 puts a marker's message in quotes, and does not escape the quotes in it.

use std::io::{self, BufRead, Cursor, Read};

/// After the message come the process, thread, correlation ID, start and end.
const NUMBERS: usize = 5;
const LINE_LIMIT: u64 = 1 << 20;

/// A CSV file with those quotes escaped.
pub struct Mended<R> {
    input: R,
    line: Cursor<Vec<u8>>,
}

impl<R> Mended<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            line: Cursor::default(),
        }
    }
}

fn mended(line: &[u8]) -> Option<Vec<u8>> {
    let rest = std::str::from_utf8(line.strip_prefix(b"\"MARKER")?).ok()?;
    let (domain, rest) = rest.split_once("\",\"")?;
    let (message, numbers) = rest.rsplit_once("\",")?;
    let is_number = |cell: &&str| cell.parse::<u64>().is_ok();
    let is_own = numbers.trim_end().split(',').filter(is_number).count() == NUMBERS;
    (is_own && message.replace("\"\"", "").contains('"')).then(|| {
        format!(
            "\"MARKER{domain}\",\"{}\",{numbers}",
            message.replace('"', "\"\"")
        )
        .into()
    })
}

impl<R: BufRead> Read for Mended<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() {
            self.line.set_position(0);
            let line = self.line.get_mut();
            line.clear();
            self.input
                .by_ref()
                .take(LINE_LIMIT)
                .read_until(b'\n', line)?;
            if let Some(better) = mended(line) {
                *line = better;
            }
        }
        self.line.read(buffer)
    }
}
