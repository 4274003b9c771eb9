//! `sql`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use hsatap_analysis::exchange::sqlite;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::tables::{TABLES, table_names};

use crate::input::Last;
use crate::print::layout::Layout;
use crate::print::printer::Printer;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder, or another tool's file or folder
    #[arg(required_unless_present = "schema")]
    trace: Option<PathBuf>,
    #[arg(required_unless_present = "schema", help = query_help())]
    query: Option<String>,
    /// Print the tables and their columns
    #[arg(long)]
    schema: bool,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    last: Last,
}

fn query_help() -> String {
    let mut names = table_names(TABLES);
    let last = names.pop().unwrap_or_default();
    format!("One SELECT on {} or {last}", names.join(", "))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    match (&arguments.trace, &arguments.query) {
        (Some(trace), Some(query)) if !arguments.schema => print_answer(trace, query, arguments),
        _ => Ok(io::stdout().write_all(sqlite::schema().as_bytes())?),
    }
}

fn print_answer(path: &Path, query: &str, arguments: &Arguments) -> Result<()> {
    let trace = arguments.last.open(path)?;
    let filter = arguments.last.apply(&trace, Filter::default());
    let start_printing = |columns: Vec<String>| {
        trace.clear_progress();
        trace.say_if_virtual();
        Printer::with_keys(&arguments.layout, &columns)
    };
    let printer = sqlite::query_within(&trace, &filter, query, start_printing, Printer::push_row)?;
    Ok(printer.finish()?)
}
