//! Parquet: a folder for each listing, partitioned as `host=NAME/process=NUMBER`.

use std::fs::{self, File};
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hsatap_format::files::plain;
use hsatap_trace::process::Process;
use hsatap_trace::value::Value;
use hsatap_trace::{Result, Trace};
use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::Type;

use super::exporter::{Exporter, Output};
use crate::filter::Filter;
use crate::tables::{Kind, Listing, Row, TABLES, each_row};

pub(super) static EXPORTER: Exporter = Exporter {
    name: "parquet",
    help: "A folder of Parquet files, partitioned by host and process",
    output: Output::Folder(write),
    advice: None,
};

/// Readers take these columns from a file's path, so the file does not hold them.
const PARTITION_COLUMNS: [&str; 2] = ["host", "process"];

/// A group of rows is written when it takes about this much memory.
const ROW_GROUP_BYTES: usize = 24 << 20;
/// The memory of one cell: a number, and its definition level.
const CELL_BYTES: usize = 10;
/// The memory that a text takes beside its bytes.
const TEXT_OVERHEAD_BYTES: usize = 64;

fn write(trace: &Trace, filter: &Filter, folder: &Path) -> Result {
    let mut writers = Vec::new();
    for table in TABLES {
        writers.push(TableWriter {
            folder: folder.join(table.listing().name),
            listing: table.listing(),
            file: None,
        });
    }

    each_row(trace, filter, TABLES, |table, process, row| {
        Ok(writers[table].push(process, &row)?)
    })?;

    for writer in writers {
        writer.finish(trace)?;
    }
    Ok(())
}

/// Writes one listing, with a file for each process. A listing of totals has one file.
struct TableWriter {
    folder: PathBuf,
    listing: &'static Listing,
    /// The file of the latest row. One process's rows all come before those of the next.
    file: Option<PartitionFile>,
}

impl TableWriter {
    fn push(&mut self, process: Option<&Process>, row: &Row) -> io::Result<()> {
        let process_index = process.map(|process| process.index);
        if let Some(earlier) = self
            .file
            .take_if(|file| file.process_index != process_index)
        {
            earlier.finish().map_err(io::Error::other)?;
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.create_file(process)?),
        };
        file.push(row).map_err(io::Error::other)
    }

    fn finish(mut self, trace: &Trace) -> io::Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            // A table with no rows still gets a file, so that queries on it find its columns.
            None => {
                let is_partitioned = self.listing.column_names().any(|name| name == "process");
                self.create_file(trace.processes.first().filter(|_| is_partitioned))?
            }
        };
        file.finish().map_err(io::Error::other)
    }

    fn create_file(&self, process: Option<&Process>) -> io::Result<PartitionFile> {
        let mut folder = self.folder.clone();
        if let Some(process) = process {
            let host = plain(&process.about.host);
            let host = if host.is_empty() { "unknown" } else { &host };
            folder.push(format!("host={host}/process={}", process.index));
        }
        fs::create_dir_all(&folder)?;
        let file = File::create(folder.join("part-0.parquet"))?;
        PartitionFile::new(file, self.listing, process).map_err(io::Error::other)
    }
}

/// One Parquet file, and the rows that are not written yet.
struct PartitionFile {
    process_index: Option<usize>,
    writer: SerializedFileWriter<File>,
    columns: Vec<Column>,
    /// About how much memory the columns' values take.
    buffered_bytes: usize,
}

impl PartitionFile {
    fn new(file: File, listing: &Listing, process: Option<&Process>) -> ParquetResult<Self> {
        let mut columns = Vec::new();
        for (place, &(name, kind)) in listing.columns.iter().enumerate() {
            if !PARTITION_COLUMNS.contains(&name) {
                columns.push(Column::new(name, place, kind));
            }
        }
        let schema = schema_of(listing.name, &columns)?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();

        Ok(Self {
            process_index: process.map(|process| process.index),
            writer: SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?,
            columns,
            buffered_bytes: 0,
        })
    }

    fn push(&mut self, row: &Row) -> ParquetResult<()> {
        for column in &mut self.columns {
            self.buffered_bytes += column.push(&row[column.place]);
        }
        if self.buffered_bytes > ROW_GROUP_BYTES {
            self.write_row_group()?;
        }
        Ok(())
    }

    fn write_row_group(&mut self) -> ParquetResult<()> {
        let mut group = self.writer.next_row_group()?;
        for column in &mut self.columns {
            // The schema was made from these columns, so it has one for each.
            if let Some(mut out) = group.next_column()? {
                column.write_and_clear(&mut out)?;
                out.close()?;
            }
        }
        group.close()?;
        self.buffered_bytes = 0;
        Ok(())
    }

    fn finish(mut self) -> ParquetResult<()> {
        if self.buffered_bytes > 0 {
            self.write_row_group()?;
        }
        self.writer.close()?;
        Ok(())
    }
}

fn schema_of(table_name: &str, columns: &[Column]) -> ParquetResult<Type> {
    let fields: String = columns.iter().map(Column::declaration).collect();
    parse_message_type(&format!("message {table_name} {{ {fields} }}"))
}

/// One column of the rows that are not written yet.
struct Column {
    name: &'static str,
    /// Its place in a listing's row.
    place: usize,
    /// For each row, 1 if it has a value and 0 if it is null.
    definition_levels: Vec<i16>,
    /// The values that are not null.
    values: Values,
}

enum Values {
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    Flags(Vec<bool>),
    Texts(Vec<ByteArray>),
}

impl Column {
    fn new(name: &'static str, place: usize, kind: Kind) -> Self {
        let values = match kind {
            Kind::Integer => Values::Integers(Vec::new()),
            Kind::Real => Values::Reals(Vec::new()),
            Kind::Flag => Values::Flags(Vec::new()),
            Kind::Text | Kind::Nested | Kind::Any => Values::Texts(Vec::new()),
        };
        Self {
            name,
            place,
            definition_levels: Vec::new(),
            values,
        }
    }

    /// Its line in a Parquet schema.
    fn declaration(&self) -> String {
        let name = self.name;
        match self.values {
            Values::Integers(_) => format!("optional int64 {name};"),
            Values::Reals(_) => format!("optional double {name};"),
            Values::Flags(_) => format!("optional boolean {name};"),
            Values::Texts(_) => format!("optional binary {name} (STRING);"),
        }
    }

    /// Adds a row's value, and returns about how much memory that takes.
    fn push(&mut self, value: &Value) -> usize {
        let has_value = !matches!(value, Value::Null);
        self.definition_levels.push(has_value.into());
        if !has_value {
            return CELL_BYTES;
        }

        match &mut self.values {
            Values::Integers(integers) => integers.push(match value {
                Value::Int(number) => *number,
                _ => value.as_u64().unwrap_or(0) as i64,
            }),
            Values::Reals(reals) => reals.push(value.as_f64().unwrap_or(f64::NAN)),
            Values::Flags(flags) => flags.push(*value == Value::Bool(true)),
            Values::Texts(texts) => {
                let text = value.to_cell().into_owned();
                let text_bytes = text.capacity() + TEXT_OVERHEAD_BYTES;
                texts.push(text.into_bytes().into());
                return CELL_BYTES + text_bytes;
            }
        }
        CELL_BYTES
    }

    fn write_and_clear(&mut self, out: &mut SerializedColumnWriter) -> ParquetResult<()> {
        let levels = take(&mut self.definition_levels);
        let levels = Some(&levels[..]);
        match &mut self.values {
            Values::Integers(all) => out
                .typed::<Int64Type>()
                .write_batch(&take(all), levels, None),
            Values::Reals(all) => out
                .typed::<DoubleType>()
                .write_batch(&take(all), levels, None),
            Values::Flags(all) => out
                .typed::<BoolType>()
                .write_batch(&take(all), levels, None),
            Values::Texts(all) => {
                out.typed::<ByteArrayType>()
                    .write_batch(&take(all), levels, None)
            }
        }?;
        Ok(())
    }
}
