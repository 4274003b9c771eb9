//! `report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::report;

use crate::input::{Processes, Window};
use crate::interrupt;
use crate::print::output::say;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder
    trace: PathBuf,
    /// The HTML file to write. It must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    processes: Processes,
    #[command(flatten)]
    window: Window,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = &arguments.output;
    interrupt::remove_temporaries_beside(output);
    let trace = arguments.window.open(&arguments.trace)?;
    let filter = arguments.processes.filter(&trace)?;
    let filter = arguments.window.apply(&trace, filter);
    report::write(&trace, &filter, output)?;
    trace.clear_progress();
    say(format_args!(
        "wrote {}; open it in a browser",
        output.display()
    ));
    Ok(())
}
