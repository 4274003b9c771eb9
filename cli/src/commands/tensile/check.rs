//! `tensile check`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::tables::Cell::Plain;
use hsatap_analysis::tables::libraries::{FAULTS, fault_row};
use hsatap_analysis::tables::{Row, TextColumn};
use hsatap_analysis::units::count;
use hsatap_tensile::check::check;
use hsatap_tensile::library::Library;

use crate::commands::exit_status;
use crate::print::layout::Layout;
use crate::print::output::{progress, say, unless_closed};
use crate::print::printer::{View, ViewPrinter};

const VIEW: View = View {
    definition: &FAULTS,
    columns: &[
        TextColumn::left("FILE", Plain("file")),
        TextColumn::left("FAULT", Plain("fault")).prose(),
        TextColumn::left("KERNEL", Plain("kernel")),
    ],
};

#[derive(Args)]
#[command(after_long_help = VIEW.help())]
pub struct Arguments {
    /// The library's folder
    folder: PathBuf,
    #[command(flatten)]
    layout: Layout,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut rows = Vec::new();
    let mut file_count = 0;
    let mut solution_count = 0;
    for library in Library::open_all(&arguments.folder)? {
        let bar = progress("checking", library.files.len() as u64);
        let report = check(&library, &mut |done| bar.set_position(done as u64));
        file_count += report.files.len() as u64;
        solution_count += report.solutions as u64;
        for fault in report.faults {
            rows.push(fault_row(&library, fault));
        }
    }

    let fault_count = rows.len() as u64;
    if fault_count > 0 {
        unless_closed(print_faults(&arguments.layout, rows))?;
    }
    say(format_args!(
        "{} in {} and {}",
        count(fault_count, "fault"),
        count(file_count, "file"),
        count(solution_count, "solution")
    ));
    Ok(exit_status(fault_count > 0))
}

fn print_faults(layout: &Layout, rows: Vec<Row>) -> io::Result<()> {
    let mut printer = ViewPrinter::new(layout, VIEW)?;
    for row in rows {
        printer.push(row)?;
    }
    printer.finish()
}
