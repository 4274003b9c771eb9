//! One Parquet file, which is written a group of rows at a time.

use std::fs::File;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::column::Column;
use crate::tables::{Batch, Request};

/// A group is written when it has about this many rows, or takes about this much memory.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_BYTES: usize = 24 << 20;

/// A file, and the rows that are not written yet.
pub struct TableFile {
    writer: SerializedFileWriter<File>,
    columns: Vec<Column>,
    row_count: usize,
}

impl TableFile {
    pub fn new(file: File, request: &Request) -> Result<Self> {
        let listing = request.table.listing();
        // A group's column is about a page long, so an index of pages would tell a reader nothing.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_data_page_row_count_limit(GROUP_ROWS);

        let mut columns = Vec::new();
        let mut fields = String::new();
        for place in request.columns.places() {
            let (name, kind) = listing.columns[place];
            let column = Column::new(kind);
            fields += &column.declaration(name);
            columns.push(column);
        }

        let schema = parse_message_type(&format!("message {} {{ {fields} }}", listing.name))?;
        let properties = Arc::new(properties.build());
        Ok(Self {
            writer: SerializedFileWriter::new(file, Arc::new(schema), properties)?,
            columns,
            row_count: 0,
        })
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        for (place, column) in self.columns.iter_mut().enumerate() {
            column.extend(batch, place);
        }
        self.row_count += batch.row_count();

        let bytes: usize = self.columns.iter().map(Column::bytes).sum();
        if self.row_count >= GROUP_ROWS || bytes > GROUP_BYTES {
            self.write_group()?;
        }
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let descriptions = self.writer.schema_descr().columns().to_vec();
        let mut group = self.writer.next_row_group()?;
        for (column, description) in self.columns.iter_mut().zip(descriptions) {
            column.write_and_clear(description, &mut group)?;
        }
        group.close()?;
        self.row_count = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if self.row_count > 0 {
            self.write_group()?;
        }
        self.writer.close()?;
        Ok(())
    }
}
