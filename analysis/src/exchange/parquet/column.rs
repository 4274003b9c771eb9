//! One column of the rows that are not written yet.
//!
//! The crate's own writers take several times as long for a cell as it takes to make it. So integers
//! and texts, which nearly all cells are, have encoders of ours.

use std::fs::File;

use parquet::data_type::{BoolType, DataType, DoubleType};
use parquet::errors::Result;
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use super::integers::Integers;
use super::texts::Texts;
use crate::tables::{Batch, Kind, Scalar};

pub enum Column {
    Integers(Integers),
    Reals(Numbers<DoubleType>),
    Flags(Numbers<BoolType>),
    Texts(Texts),
}

impl Column {
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::Integer => Self::Integers(Integers::default()),
            Kind::Real => Self::Reals(Numbers::new()),
            Kind::Flag => Self::Flags(Numbers::new()),
            Kind::Text | Kind::Nested | Kind::Any => Self::Texts(Texts::default()),
        }
    }

    /// Its line in a Parquet schema.
    pub fn declaration(&self, name: &str) -> String {
        match self {
            Self::Integers(_) => format!("optional int64 {name};"),
            Self::Reals(_) => format!("optional double {name};"),
            Self::Flags(_) => format!("optional boolean {name};"),
            Self::Texts(_) => format!("optional binary {name} (STRING);"),
        }
    }

    /// Adds the cells of one of a batch's columns.
    pub fn extend(&mut self, batch: &Batch, column: usize) {
        let cells = batch.column(column).iter();
        match self {
            Self::Integers(integers) => integers.extend(batch, column),
            Self::Reals(reals) => reals.extend(cells, |cell| match cell {
                Scalar::Real(number) => Some(number),
                _ => None,
            }),
            Self::Flags(flags) => flags.extend(cells, |cell| match cell {
                Scalar::Flag(flag) => Some(flag),
                _ => None,
            }),
            Self::Texts(texts) => texts.extend(batch, column),
        }
    }

    /// About how much memory its cells take.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.bytes(),
            Self::Reals(reals) => reals.bytes(),
            Self::Flags(flags) => flags.bytes(),
            Self::Texts(texts) => texts.bytes(),
        }
    }

    /// Writes its cells as the next column of a row group, which `description` describes.
    pub fn write_and_clear(
        &mut self,
        description: ColumnDescPtr,
        group: &mut SerializedRowGroupWriter<File>,
    ) -> Result<()> {
        match self {
            Self::Integers(integers) => {
                integers.pages().write(description, group)?;
                *integers = Integers::default();
            }
            Self::Texts(texts) => {
                texts.pages().write(description, group)?;
                texts.clear();
            }
            Self::Reals(reals) => reals.write_and_clear(group)?,
            Self::Flags(flags) => flags.write_and_clear(group)?,
        }
        Ok(())
    }
}

/// The cells of a column that the crate encodes.
pub struct Numbers<Type: DataType> {
    /// For each row, 1 if it has a value and 0 if it is null.
    definition_levels: Vec<i16>,
    values: Vec<Type::T>,
}

impl<Type: DataType> Numbers<Type> {
    fn new() -> Self {
        Self {
            definition_levels: Vec::new(),
            values: Vec::new(),
        }
    }

    fn extend(
        &mut self,
        cells: impl Iterator<Item = Scalar>,
        value_of: impl Fn(Scalar) -> Option<Type::T>,
    ) {
        for value in cells.map(value_of) {
            self.definition_levels.push(value.is_some().into());
            if let Some(value) = value {
                self.values.push(value);
            }
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.definition_levels[..]) + size_of_val(&self.values[..])
    }

    fn write_and_clear(&mut self, group: &mut SerializedRowGroupWriter<File>) -> Result<()> {
        // The schema was made from the columns, so it has one for each.
        if let Some(mut out) = group.next_column()? {
            let levels = Some(&self.definition_levels[..]);
            out.typed::<Type>()
                .write_batch(&self.values, levels, None)?;
            out.close()?;
        }
        self.definition_levels.clear();
        self.values.clear();
        Ok(())
    }
}
