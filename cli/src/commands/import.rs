//! `import`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::exchange::rocprofv3::import::{files_in, import};
use hsatap_analysis::filter::Filter;
use hsatap_analysis::survey::Survey;

use crate::input::Opened;
use crate::interrupt;
use crate::print::output::{progress, say, shell};
use crate::print::words::contents;

#[derive(Args)]
pub struct Arguments {
    /// rocprofv3's JSON or CSV files, gzipped or not, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The trace folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = &arguments.output;
    interrupt::remove_temporaries_beside(output);
    let files = files_in(&arguments.files)?;
    let sizes = files
        .iter()
        .filter_map(|file| Some(file.metadata().ok()?.len()));
    let bar = progress("importing", sizes.sum());
    let remarks = import(&files, output, &|bytes| bar.inc(bytes))?;
    drop(bar);
    for remark in remarks {
        say(remark);
    }

    let trace = Opened::new(output)?;
    let survey = Survey::new(&trace, &Filter::default(), |_, _| {})?;
    trace.clear_progress();
    let next = shell(&["hsatap", "summary", &output.to_string_lossy()]);
    say(format_args!("imported {}; next: {next}", contents(&survey)));
    Ok(())
}
