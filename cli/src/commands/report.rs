//! `report`, and what `view` and `diff --html` share with it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use hsatap_analysis::exchange::new_output::write_new;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::report::{Report, USUAL_SIZE_LIMIT};

use crate::input::{Opened, Processes, Window};
use crate::interrupt;
use crate::print::output::say;

const MEGABYTE: usize = 1_000_000;

#[derive(Args)]
pub struct Arguments {
    /// The HTML file to write. It must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Leave out arguments, and then the latest events, to keep the file under this size
    #[arg(
        long,
        value_name = "MB",
        default_value_t = (USUAL_SIZE_LIMIT / MEGABYTE) as u16,
        value_parser = clap::value_parser!(u16).range(1..=500)
    )]
    max_size: u16,
    #[command(flatten)]
    source: Source,
}

/// A trace, and the part of it that a page shows.
#[derive(Args)]
pub struct Source {
    /// The trace folder, or another tool's file or folder
    trace: PathBuf,
    #[command(flatten)]
    processes: Processes,
    #[command(flatten)]
    window: Window,
}

impl Source {
    pub fn open(&self) -> Result<(Opened, Filter)> {
        let trace = self.window.open(&self.trace)?;
        let filter = self.processes.filter(&trace)?;
        let filter = self.window.apply(&trace, filter);
        Ok((trace, filter))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    interrupt::remove_temporaries_beside(&arguments.output);
    let size_limit = usize::from(arguments.max_size) * MEGABYTE;
    let (trace, filter) = arguments.source.open()?;
    write(&arguments.output, size_limit, || {
        let report = Report::new(&trace, &filter);
        trace.clear_progress();
        report
    })
}

/// Writes a page, and tells the user. The trace is read only once the path is known to be free.
pub fn write(
    path: &Path,
    size_limit: usize,
    read: impl FnOnce() -> hsatap_analysis::Result<Report>,
) -> Result<()> {
    let left_out = write_new(path, |out| read()?.write_file(out, size_limit))?;
    say(format_args!(
        "wrote {}; open it in a browser",
        path.display()
    ));
    if !left_out.is_empty() {
        say(format_args!(
            "to stay near {} MB, its timeline lacks {}. `hsatap view` shows everything, and --from \
             and --until choose another part",
            size_limit / MEGABYTE,
            left_out.join(", and ")
        ));
    }
    Ok(())
}
