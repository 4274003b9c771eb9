//! `sql`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use hsatap_analysis::exchange::sqlite;
use hsatap_analysis::tables::{TABLES, table_names};

use crate::input::Opened;
use crate::print::printer::{Format, Printer};
use crate::print::table::left;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder
    #[arg(required_unless_present = "schema")]
    trace: Option<PathBuf>,
    #[arg(required_unless_present = "schema", help = query_help())]
    query: Option<String>,
    /// Print the tables and their columns
    #[arg(long)]
    schema: bool,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
}

fn query_help() -> String {
    let mut names = table_names(TABLES);
    let last = names.pop().unwrap_or_default();
    format!("One SELECT on {} or {last}", names.join(", "))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    match (&arguments.trace, &arguments.query) {
        (Some(trace), Some(query)) if !arguments.schema => {
            print_answer(trace, query, arguments.format)
        }
        _ => Ok(io::stdout().write_all(sqlite::schema().as_bytes())?),
    }
}

fn print_answer(path: &Path, query: &str, format: Format) -> Result<()> {
    let trace = Opened::new(path)?;
    let start_printing = |columns: Vec<String>| {
        trace.clear_progress();
        trace.say_if_virtual();
        let headings = Vec::from_iter(columns.iter().map(|column| left(column)));
        Printer::with_columns(format, columns.clone(), &headings)
    };
    let printer = sqlite::query(&trace, query, start_printing, Printer::push_row)?;
    Ok(printer.finish()?)
}
