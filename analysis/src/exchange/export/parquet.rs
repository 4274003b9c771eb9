//! Parquet: a folder for each listing, partitioned as `host=NAME/process=NUMBER`.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use hsatap_format::files::plain;
use hsatap_trace::error::{Error, Result};
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use hsatap_trace::value::Value;
use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::filter::Filter;
use crate::tables::{Kind, Listing, Row, TABLES, each_row};

/// A group of rows is written when it takes about this much memory.
const GROUP_BYTES: usize = 24 << 20;

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::Output(io::Error::other(error))
    }
}

#[derive(Default)]
struct Column {
    /// 1 for each row that has a value.
    present: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

struct Part {
    process: Option<usize>,
    writer: SerializedFileWriter<File>,
    /// Each with its place in a row.
    columns: Vec<(usize, Kind, Column)>,
    bytes: usize,
}

impl Part {
    fn new(folder: &Path, table: &Listing, process: Option<&Process>) -> Result<Self> {
        let host = |process: &Process| {
            Some(plain(&process.about.host))
                .filter(|host| !host.is_empty())
                .unwrap_or("unknown".into())
        };
        let folder = folder.join(table.name).join(
            process
                .map(|p| format!("host={}/process={}", host(p), p.index))
                .unwrap_or_default(),
        );
        // Readers take these two from the path.
        let kept: Vec<_> = table
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| !["host", "process"].contains(&column.0))
            .collect();
        let field = |(_, (name, kind)): &(usize, &(&str, Kind))| match kind {
            Kind::Integer => format!("optional int64 {name};"),
            Kind::Real => format!("optional double {name};"),
            Kind::Flag => format!("optional boolean {name};"),
            Kind::Text | Kind::Nested | Kind::Any => format!("optional binary {name} (STRING);"),
        };
        let schema = parse_message_type(&format!(
            "message {} {{ {} }}",
            table.name,
            kept.iter().map(field).collect::<String>()
        ))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        fs::create_dir_all(&folder)?;
        let writer = SerializedFileWriter::new(
            File::create(folder.join("part-0.parquet"))?,
            Arc::new(schema),
            Arc::new(properties),
        )?;
        let columns = kept
            .into_iter()
            .map(|(place, column)| (place, column.1, Column::default()))
            .collect();
        Ok(Self {
            process: process.map(|process| process.index),
            writer,
            columns,
            bytes: 0,
        })
    }

    fn push(&mut self, row: &Row) -> Result {
        for (place, kind, column) in &mut self.columns {
            let value = &row[*place];
            column.present.push((*value != Value::Null).into());
            self.bytes += 10;
            match (*kind, value) {
                (_, Value::Null) => {}
                (Kind::Integer, Value::Int(number)) => column.integers.push(*number),
                (Kind::Integer, _) => column.integers.push(value.as_u64().unwrap_or(0) as i64),
                (Kind::Real, _) => column.reals.push(value.as_f64().unwrap_or(f64::NAN)),
                (Kind::Flag, _) => column.flags.push(*value == Value::Bool(true)),
                _ => {
                    let text = value.to_cell().into_owned();
                    self.bytes += text.capacity() + 64;
                    column.texts.push(text.into_bytes().into());
                }
            }
        }
        if self.bytes > GROUP_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result {
        let mut group = self.writer.next_row_group()?;
        for (_, kind, column) in &mut self.columns {
            let (Some(mut out), column) = (group.next_column()?, std::mem::take(column)) else {
                break;
            };
            let present = Some(&column.present[..]);
            match kind {
                Kind::Integer => {
                    out.typed::<Int64Type>()
                        .write_batch(&column.integers, present, None)
                }
                Kind::Real => out
                    .typed::<DoubleType>()
                    .write_batch(&column.reals, present, None),
                Kind::Flag => out
                    .typed::<BoolType>()
                    .write_batch(&column.flags, present, None),
                Kind::Text | Kind::Nested | Kind::Any => {
                    out.typed::<ByteArrayType>()
                        .write_batch(&column.texts, present, None)
                }
            }?;
            out.close()?;
        }
        self.bytes = 0;
        Ok(group.close().map(drop)?)
    }

    fn finish(mut self) -> Result {
        if self.bytes > 0 {
            self.flush()?;
        }
        Ok(self.writer.close().map(drop)?)
    }
}

pub fn write(trace: &Trace, filter: &Filter, folder: &Path) -> Result {
    let mut parts: Vec<Option<Part>> = TABLES.iter().map(|_| None).collect();
    each_row(trace, filter, TABLES, |table, process, row| {
        parts[table]
            .take_if(|part| part.process != process.map(|process| process.index))
            .map(Part::finish)
            .transpose()?;
        match &mut parts[table] {
            Some(part) => part.push(&row),
            none => none
                .insert(Part::new(folder, TABLES[table].listing(), process)?)
                .push(&row),
        }
    })?;
    // A table with no rows still gets a file, so that queries on it find its columns.
    for (table, part) in TABLES.iter().map(|table| table.listing()).zip(parts) {
        let process = trace
            .processes
            .first()
            .filter(|_| table.columns.iter().any(|column| column.0 == "process"));
        part.map_or_else(|| Part::new(folder, table, process), Ok)?
            .finish()?;
    }
    Ok(())
}
