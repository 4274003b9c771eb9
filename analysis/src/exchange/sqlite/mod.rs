//! SQLite, with a table for each listing; and queries on a trace in the same schema.
//!
//! | Module | Its job |
//! |---|---|
//! | `query` | Answers a query, by the cheapest way to give SQLite its rows |
//! | `needs` | Finds which tables and columns a query reads, and how often |
//! | `load` | Fills tables |
//! | `groups` | Puts rows in the order of a `GROUP BY`, in far less time than SQLite sorts them |
//! | `feed` | A virtual table, through which SQLite reads batches of rows |
//! | `schema` | Makes the empty tables |

mod feed;
mod groups;
mod load;
mod needs;
mod query;
mod schema;
#[cfg(test)]
mod tests;

use std::path::Path;

use hsatap_trace::{Result, Trace};

pub use self::query::{query, query_within};
pub use self::schema::schema;
use super::exporter::{Exporter, Output};
use crate::filter::Filter;
use crate::tables::Request;

pub(super) static EXPORTER: Exporter = Exporter {
    name: "sqlite",
    help: "A database with a table for each listing",
    output: Output::File(write),
    advice: None,
};

fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    let database = schema::create_database(path)?;
    load::fill(&database, trace, filter, &Request::everything())
}
