//! Collects rows into Arrow's batches.

use std::io;
use std::sync::Arc;

use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Float64Builder, Int64Builder, ListBuilder, StringBuilder,
};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use hsatap_trace::Result;
use hsatap_trace::value::Value;

use crate::source::{Column, Type};

/// A batch ends at this many rows, or at this many bytes of text.
const ROW_LIMIT: usize = 16 << 10;
const TEXT_LIMIT: usize = 8 << 20;

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| {
        let data_type = match column.holds {
            Type::Integer => DataType::Int64,
            Type::Real => DataType::Float64,
            Type::Flag => DataType::Boolean,
            Type::Text => DataType::Utf8,
            Type::IntegerList => DataType::new_list(DataType::Int64, true),
            Type::TextList => DataType::new_list(DataType::Utf8, true),
        };
        Field::new(&column.name, data_type, true)
    };
    Arc::new(Schema::new(Vec::from_iter(columns.iter().map(field))))
}

enum Builder {
    Integer(Int64Builder),
    Real(Float64Builder),
    Flag(BooleanBuilder),
    Text(StringBuilder),
    IntegerList(ListBuilder<Int64Builder>),
    TextList(ListBuilder<StringBuilder>),
}

impl Builder {
    fn new(holds: Type) -> Self {
        match holds {
            Type::Integer => Self::Integer(Default::default()),
            Type::Real => Self::Real(Default::default()),
            Type::Flag => Self::Flag(Default::default()),
            Type::Text => Self::Text(Default::default()),
            Type::IntegerList => Self::IntegerList(Default::default()),
            Type::TextList => Self::TextList(Default::default()),
        }
    }

    /// Adds a value, and returns how many bytes of text the column has.
    fn push(&mut self, value: &Value) -> usize {
        let items = match value {
            Value::List(items) => Some(items.iter()),
            _ => None,
        };
        match self {
            Self::Integer(numbers) => numbers.append_option(integer(value)),
            Self::Real(numbers) => numbers.append_option(value.as_f64()),
            Self::Flag(flags) => flags.append_option(match value {
                Value::Bool(flag) => Some(*flag),
                _ => None,
            }),
            Self::IntegerList(lists) => lists.append_option(items.map(|items| items.map(integer))),
            Self::Text(texts) => {
                texts.append_option((*value != Value::Null).then(|| value.to_cell()));
                return texts.values_slice().len();
            }
            Self::TextList(lists) => {
                lists.append_option(items.map(|items| items.map(Value::as_str)));
                return lists.values().values_slice().len();
            }
        }
        0
    }

    fn finish(&mut self) -> ArrayRef {
        let builder: &mut dyn ArrayBuilder = match self {
            Self::Integer(builder) => builder,
            Self::Real(builder) => builder,
            Self::Flag(builder) => builder,
            Self::Text(builder) => builder,
            Self::IntegerList(builder) => builder,
            Self::TextList(builder) => builder,
        };
        builder.finish()
    }
}

/// A number that Arrow's type cannot hold is null.
fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Int(number) => Some(*number),
        _ => value.as_u64()?.try_into().ok(),
    }
}

/// The batch that is being filled.
pub struct Batch {
    schema: SchemaRef,
    builders: Vec<Builder>,
    row_count: usize,
    text_len: usize,
}

impl Batch {
    pub fn new(columns: &[Column]) -> Self {
        let builders = columns.iter().map(|column| Builder::new(column.holds));
        Self {
            schema: schema_of(columns),
            builders: builders.collect(),
            row_count: 0,
            text_len: 0,
        }
    }

    pub fn push(&mut self, row: &[Value]) {
        self.row_count += 1;
        self.text_len = 0;
        for (builder, value) in self.builders.iter_mut().zip(row) {
            self.text_len += builder.push(value);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.row_count == 0
    }

    pub fn is_full(&self) -> bool {
        self.row_count >= ROW_LIMIT || self.text_len >= TEXT_LIMIT
    }

    /// Takes the rows out.
    pub fn take(&mut self) -> Result<RecordBatch> {
        self.row_count = 0;
        self.text_len = 0;
        let arrays = self.builders.iter_mut().map(Builder::finish).collect();
        let batch = RecordBatch::try_new(self.schema.clone(), arrays);
        Ok(batch.map_err(io::Error::other)?)
    }
}
