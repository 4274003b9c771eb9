//! The first release's way to choose an export. [`Exporter`] also reaches the formats added since.

use std::path::Path;

use hsatap_trace::{Result, Trace};

pub use super::sqlite;
use super::{Exporter, chrome, parquet, perfetto, rocprofv3};
use crate::filter::Filter;

/// A format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Perfetto's protobuf.
    Perfetto,
    /// Chrome's JSON, as Kineto writes it.
    Chrome,
    /// A folder of rocprofv3's CSV files.
    Rocprofv3,
    /// A database with a table for each listing.
    Sqlite,
    /// A folder of Parquet files for each listing.
    Parquet,
}

impl Format {
    fn exporter(self) -> &'static Exporter {
        match self {
            Self::Perfetto => &perfetto::EXPORTER,
            Self::Chrome => &chrome::EXPORTER,
            Self::Rocprofv3 => &rocprofv3::EXPORTER,
            Self::Sqlite => &sqlite::EXPORTER,
            Self::Parquet => &parquet::EXPORTER,
        }
    }
}

/// Exports what passes a filter, to a path that must not exist yet.
pub fn export(trace: &Trace, filter: &Filter, format: Format, path: &Path) -> Result {
    format.exporter().export(trace, filter, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_leads_to_the_export_of_its_name() {
        use Format::*;
        for format in [Perfetto, Chrome, Rocprofv3, Sqlite, Parquet] {
            assert_eq!(format.exporter().name, format!("{format:?}").to_lowercase());
        }
    }
}
