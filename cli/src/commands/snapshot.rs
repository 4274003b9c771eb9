//! `snapshot`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use hsatap_analysis::exchange::new_output::make_folder;
use hsatap_analysis::units::{count, size};
use hsatap_format::options::parse_duration;
use hsatap_trace::store::disk_use;

use crate::input::Opened;
use crate::interrupt;
use crate::print::output::{say, shell};

#[derive(Args)]
pub struct Arguments {
    /// The trace folder, which is left as it is
    trace: PathBuf,
    /// The trace folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Keep at least this last stretch of the trace, such as 30s, and leave out what can be
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    last: Option<Duration>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = &arguments.output;
    interrupt::remove_temporaries_beside(output);
    let trace = Opened::new(&arguments.trace)?;
    if trace.processes.is_empty() {
        let path = trace.path.display();
        bail!("{path}: no process has begun to record there yet");
    }
    let start_of = |last: Duration| trace.end().saturating_sub(last.as_nanos() as u64);
    let from = arguments.last.map(start_of);
    make_folder(output, |folder| trace.snapshot(folder, from))?;
    trace.clear_progress();

    let processes = count(trace.processes.len() as u64, "process");
    let bytes = size(disk_use(output));
    let next = shell(&["hsatap", "summary", &output.to_string_lossy()]);
    say(format_args!("wrote {processes} ({bytes}); next: {next}"));
    Ok(())
}
