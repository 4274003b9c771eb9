//! `sql`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::export::sqlite;

use crate::commands::selection::Opened;
use crate::print::output::{self, Format, Printer, Rows, cell};
use crate::print::table::Table;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder
    #[arg(required_unless_present = "schema")]
    trace: Option<PathBuf>,
    /// One SELECT on calls, launches, copies, ranges, kernels, gemms, processes, objects or object_kernels
    #[arg(required_unless_present = "schema")]
    query: Option<String>,
    /// Print the tables and their columns
    #[arg(long)]
    schema: bool,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (Some(trace), Some(query), false) = (&arguments.trace, &arguments.query, arguments.schema)
    else {
        return Ok(io::stdout().write_all(sqlite::schema().as_bytes())?);
    };
    let trace = Opened::new(trace)?;
    let begin = |columns: Vec<String>| {
        trace.bar.finish_and_clear();
        trace.virtual_notice().into_iter().for_each(output::say);
        Ok(match arguments.format {
            Format::Table => Printer::Table(
                Table::with(columns.into_iter().map(|column| (column, true))),
                output::stdout(),
            ),
            format => Printer::Rows(Rows::new(format, columns)?.into()),
        })
    };
    let printer = sqlite::query(&trace, query, begin, |printer, row| match printer {
        Printer::Table(table, out) => table.push(out, row.iter().map(cell).collect()),
        Printer::Rows(rows) => rows.push(row),
    })?;
    Ok(printer.finish()?)
}
