//! Columns, and something that makes rows for them.

use std::sync::Arc;

use hsatap_analysis::tables::{Kind, Listing, Row};
use hsatap_trace::Result;

/// The nested columns that always have one shape. Any other is JSON text, as it is in Parquet.
const INTEGER_LISTS: [&str; 5] = ["grid", "workgroup", "cluster", "tile", "solutions"];
const TEXT_LISTS: [&str; 3] = ["stack", "command", "hints"];

/// What a column holds in Arrow, unless it is null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Integer,
    Real,
    Flag,
    Text,
    IntegerList,
    TextList,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub holds: Type,
}

/// Takes each row.
pub type Sink<'s> = dyn FnMut(Row) -> Result + 's;

/// Rows that can be read any number of times, on any thread.
#[derive(Clone)]
pub struct Source {
    pub columns: Vec<Column>,
    pub each_row: Arc<dyn Fn(&mut Sink) -> Result + Send + Sync>,
}

pub fn columns_of(listing: &Listing) -> Vec<Column> {
    let column = |&(name, kind): &(&str, Kind)| Column {
        name: name.into(),
        holds: match kind {
            Kind::Integer => Type::Integer,
            Kind::Real => Type::Real,
            Kind::Flag => Type::Flag,
            Kind::Nested if INTEGER_LISTS.contains(&name) => Type::IntegerList,
            Kind::Nested if TEXT_LISTS.contains(&name) => Type::TextList,
            Kind::Text | Kind::Nested | Kind::Any => Type::Text,
        },
    };
    listing.columns.iter().map(column).collect()
}
