//! The listings: one definition of their columns and rows, for tables, CSV, JSON, SQL and Parquet.

mod events;
mod inventory;
mod totals;

pub use events::{CALLS, COPIES, LAUNCHES, RANGES, call_row, copy_row, launch_row, range_row};
pub use inventory::{
    OBJECT_KERNELS, OBJECTS, PROCESSES, object_kernel_rows, object_rows, process_row,
};
pub use totals::{GEMMS, KERNELS, gemm_row, kernel_row};

use hsatap_trace::value::Value;

/// What a column holds, unless it is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A whole number.
    Integer,
    /// A real number.
    Real,
    /// True or false.
    Flag,
    /// Text, a name, or a hex string.
    Text,
    /// Any value. Where cells are flat, it is JSON.
    Nested,
    /// A number, a name or anything else.
    Any,
}

/// A listing's name and columns.
pub struct Listing {
    /// Its name, which is also its table's.
    pub name: &'static str,
    /// Its columns.
    pub columns: &'static [(&'static str, Kind)],
}

/// A row's values, in the order of the columns.
pub type Row<'a> = Vec<Value<'a>>;

impl Listing {
    /// A row's value in the column of this name.
    pub fn get<'r, 'a>(&self, row: &'r [Value<'a>], column: &str) -> &'r Value<'a> {
        self.columns
            .iter()
            .position(|found| found.0 == column)
            .and_then(|place| row.get(place))
            .unwrap_or(&Value::Null)
    }

    /// A row as one object.
    pub fn object<'a>(&self, row: Row<'a>) -> Value<'a> {
        Value::fields(self.columns.iter().map(|column| column.0).zip(row))
    }
}

/// Defines a listing together with the function that makes its rows.
macro_rules! listing {
    (
        $(#[$doc:meta])* $constant:ident $name:literal,
        $vis:vis fn $function:ident<$life:lifetime>($($param:ident: $ty:ty),*) {
            $(let $pattern:pat = $setup:expr;)*
        } => {
            $($column:ident $kind:ident: $value:expr,)*
        }
    ) => {
        $(#[$doc])*
        pub const $constant: $crate::tables::Listing = $crate::tables::Listing {
            name: $name,
            columns: &[$((stringify!($column), $crate::tables::Kind::$kind)),*],
        };

        #[doc = concat!("A row of [`", stringify!($constant), "`].")]
        $vis fn $function<$life>($($param: $ty),*) -> $crate::tables::Row<$life> {
            $(let $pattern = $setup;)*
            vec![$(::hsatap_trace::value::Value::from($value)),*]
        }
    };
}
pub(crate) use listing;
