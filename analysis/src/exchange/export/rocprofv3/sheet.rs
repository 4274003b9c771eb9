//! A CSV file as rocprofv3 writes it: text in quotes, numbers bare, and no file without rows.

use std::fs::File;
use std::io;

use crate::exchange::csv_text::guarded;
use crate::exchange::export::behind::{BLOCK_LEN, Behind};

pub struct Sheet {
    path: String,
    file: Option<Behind>,
    bytes: Vec<u8>,
    has_rows: bool,
}

impl Sheet {
    pub fn new(path: String, columns: &str) -> Self {
        Self {
            path,
            file: None,
            bytes: format!("\"{}\"\n", columns.replace(',', "\",\"")).into(),
            has_rows: false,
        }
    }

    #[inline]
    pub fn bare(&mut self, cell: &str) -> &mut Self {
        self.bytes.extend_from_slice(cell.as_bytes());
        self.bytes.push(b',');
        self
    }

    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        let text = guarded(text);
        self.bytes.push(b'"');
        self.bytes.extend_from_slice(
            if text.contains('"') {
                text.replace('"', "\"\"").into()
            } else {
                text
            }
            .as_bytes(),
        );
        self.bare("\"")
    }

    #[inline]
    pub fn numbers(&mut self, numbers: &[u64]) -> &mut Self {
        numbers.iter().fold(self, |sheet, number| {
            sheet.bare(itoa::Buffer::new().format(*number))
        })
    }

    #[inline]
    pub fn end_row(&mut self) -> io::Result<()> {
        self.bytes.pop();
        self.bytes.push(b'\n');
        self.has_rows = true;
        if self.bytes.len() > BLOCK_LEN {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn open(&mut self) -> io::Result<Behind> {
        self.file
            .take()
            .map_or_else(|| Behind::new(File::create(&self.path)?), Ok)
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = self.open()?;
        self.file.insert(file).put(&mut self.bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.has_rows {
            self.open()?.finish(self.bytes)
        } else {
            Ok(())
        }
    }
}
