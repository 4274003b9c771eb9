//! `snapshot`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use hsatap_analysis::exchange::new_output::make_folder;
use hsatap_analysis::gemms::keep_solutions;
use hsatap_analysis::units::{count, size};
use hsatap_trace::store::disk_use;

use crate::input::Last;
use crate::interrupt;
use crate::print::output::{say, shell};

#[derive(Args)]
pub struct Arguments {
    /// The trace folder, which is left as it is
    trace: PathBuf,
    /// The trace folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    last: Last,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = &arguments.output;
    interrupt::remove_temporaries_beside(output);
    let trace = arguments.last.open(&arguments.trace)?;
    if trace.processes.is_empty() {
        let path = trace.path.display();
        bail!("{path}: no process has begun to record there yet");
    }
    let from = arguments.last.start(&trace);
    make_folder(output, |folder| trace.snapshot(folder, from))?;
    trace.clear_progress();
    if let Err(error) = keep_solutions(&trace, output) {
        say(format_args!(
            "the snapshot keeps no solution numbers: {error}"
        ));
    }

    let processes = count(trace.processes.len() as u64, "process");
    let bytes = size(disk_use(output));
    let next = shell(&["hsatap", "summary", &output.to_string_lossy()]);
    say(format_args!("wrote {processes} ({bytes}); next: {next}"));
    Ok(())
}
