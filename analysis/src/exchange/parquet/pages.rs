//! Compresses the pages of one column of a row group, and has the crate frame them.

use std::fs::File;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::bit_packing;

/// Some values that data pages refer to by their numbers.
pub struct Dictionary<'a> {
    pub len: usize,
    /// In the plain encoding.
    pub bytes: &'a [u8],
}

/// One column of a row group, with one page of data.
pub struct Pages<'a> {
    pub dictionary: Option<Dictionary<'a>>,
    /// For each row, 1 if it has a value and 0 if it is null.
    pub definition_levels: &'a [u8],
    /// Those that are not null, and how they are encoded.
    pub values: Vec<u8>,
    pub encoding: Encoding,
    pub statistics: Statistics,
}

impl Pages<'_> {
    /// Writes them as the next column of a row group, which `column` describes.
    pub fn write(
        self,
        column: ColumnDescPtr,
        group: &mut SerializedRowGroupWriter<File>,
    ) -> Result<()> {
        let mut metadata = ColumnChunkMetaData::builder(column);
        let mut encodings = vec![Encoding::RLE, self.encoding];
        let mut uncompressed_len = 0;
        let mut chunk = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut chunk);
        if let Some(dictionary) = &self.dictionary {
            let written = pages.write_page(dictionary.page()?)?;
            metadata = metadata.set_dictionary_page_offset(Some(written.offset as i64));
            encodings.push(Encoding::PLAIN);
            uncompressed_len += written.uncompressed_size;
        }
        let data = pages.write_page(self.data_page()?)?;
        uncompressed_len += data.uncompressed_size;
        let chunk = Bytes::from(chunk.into_inner()?);

        let row_count = self.definition_levels.len();
        let metadata = metadata
            .set_compression(Compression::SNAPPY)
            .set_encodings(encodings)
            .set_num_values(row_count as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(uncompressed_len as i64)
            .set_data_page_offset(data.offset as i64)
            .set_statistics(self.statistics);
        let written = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: row_count as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        group.append_column(&chunk, written)
    }

    /// It has the levels after their length in bytes, and then the values.
    fn data_page(&self) -> Result<CompressedPage> {
        let mut levels = Vec::new();
        bit_packing::write_run(self.definition_levels, 1, &mut levels);
        let levels_len = (levels.len() as u32).to_le_bytes();
        let bytes = [&levels_len[..], &levels, &self.values].concat();

        let page = Page::DataPage {
            buf: compressed(&bytes)?,
            num_values: self.definition_levels.len() as u32,
            encoding: self.encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        Ok(CompressedPage::new(page, bytes.len()))
    }
}

impl Dictionary<'_> {
    fn page(&self) -> Result<CompressedPage> {
        let page = Page::DictionaryPage {
            buf: compressed(self.bytes)?,
            num_values: self.len as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        Ok(CompressedPage::new(page, self.bytes.len()))
    }
}

fn compressed(bytes: &[u8]) -> Result<Bytes> {
    Ok(snap::raw::Encoder::new().compress_vec(bytes)?.into())
}
