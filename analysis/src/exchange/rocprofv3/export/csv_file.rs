//! A CSV file as rocprofv3 writes it: text in quotes, numbers bare, and no file without rows.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use crate::exchange::background_writer::{self, BackgroundWriter};
use crate::exchange::csv_text::guarded;

/// A file that is written a cell at a time. The `csv` crate would quote by a cell's content, and
/// rocprofv3 quotes by its column.
pub struct CsvFile {
    path: PathBuf,
    /// The file is created when there is something to write.
    writer: Option<BackgroundWriter>,
    /// What is not written yet. A comma follows each cell until its row is ended.
    block: Vec<u8>,
    has_rows: bool,
}

impl CsvFile {
    pub fn new(path: PathBuf, headings: &[&str]) -> Self {
        let header = format!("\"{}\"\n", headings.join("\",\""));
        Self {
            path,
            writer: None,
            block: header.into_bytes(),
            has_rows: false,
        }
    }

    /// Adds a cell in quotes, which a spreadsheet will not take for a formula.
    #[inline]
    pub fn text(&mut self, text: &str) {
        let mut text = guarded(text);
        if text.contains('"') {
            text = text.replace('"', "\"\"").into();
        }
        self.block.push(b'"');
        self.block.extend_from_slice(text.as_bytes());
        self.block.extend_from_slice(b"\",");
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) {
        self.unquoted(itoa::Buffer::new().format(number));
    }

    /// Adds a cell as it stands, so it must hold no text from the trace.
    #[inline]
    pub fn unquoted(&mut self, cell: &str) {
        self.block.extend_from_slice(cell.as_bytes());
        self.block.push(b',');
    }

    #[inline]
    pub fn end_row(&mut self) -> io::Result<()> {
        self.block.pop();
        self.block.push(b'\n');
        self.has_rows = true;
        if background_writer::is_full(&self.block) {
            self.write_block()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.has_rows {
            return Ok(());
        }
        match self.writer.take() {
            Some(writer) => writer.finish(self.block),
            None => std::fs::write(self.path, self.block),
        }
    }

    fn write_block(&mut self) -> io::Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self
                .writer
                .insert(BackgroundWriter::new(File::create(&self.path)?)?),
        };
        writer.write_block(&mut self.block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text of a file with these rows of a name and a number, if there is a file.
    fn written(rows: &[(&str, u64)]) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file.csv");
        let mut file = CsvFile::new(path.clone(), &["Name", "Count"]);
        for (name, count) in rows {
            file.text(name);
            file.number(*count);
            file.end_row().unwrap();
        }
        file.finish().unwrap();
        std::fs::read_to_string(path).ok()
    }

    #[test]
    fn text_is_quoted_and_is_never_a_formula() {
        let text = written(&[("12", 12), ("=say \"hi\"", 0)]).unwrap();
        assert_eq!(
            text,
            "\"Name\",\"Count\"\n\"12\",12\n\"'=say \"\"hi\"\"\",0\n"
        );
    }

    #[test]
    fn there_is_no_file_without_rows() {
        assert_eq!(written(&[]), None);
    }

    #[test]
    fn a_file_of_several_blocks_is_whole() {
        let name = "x".repeat(1000);
        let text = written(&vec![(&*name, 7); 3000]).unwrap();
        let rows = format!("\"{name}\",7\n").repeat(3000);
        assert!(text == format!("\"Name\",\"Count\"\n{rows}"));
    }
}
