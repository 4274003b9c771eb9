//! Other tools' formats.

pub mod csv_text;
pub mod draft;
pub mod export;
pub mod import;
pub(crate) mod lanes;
