//! rocpd, the SQLite file that rocprofv3 writes and AMD's viewers read, in its schema 3.
//!
//! Each process has a set of tables whose names end in an ID of its own.
//!
//! | Module | Its job |
//! |---|---|
//! | `import` | Reads such a file |
//! | `export` | Writes one |
//! | `agents` | The JSON that describes an agent there |
//! | `schema` | Its tables and views |

mod agents;
mod export;
pub(super) mod import;
mod schema;

use super::exporter::{Exporter, Output};

pub(super) static EXPORTER: Exporter = Exporter {
    name: "rocpd",
    help: "rocprofv3's database, for AMD's viewers and its rocpd scripts",
    output: Output::File(export::write),
    advice: None,
};
