//! `import`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use hsatap_analysis::exchange::import::{files_in, import, total_size};
use hsatap_analysis::filter::Filter;
use hsatap_analysis::survey::Survey;

use crate::input::Opened;
use crate::interrupt;
use crate::print::output::{progress, say, shell};
use crate::print::words::contents;

#[derive(Args)]
pub struct Arguments {
    /// Files of rocprofv3, PyTorch's profiler, rpd, rocprof or rocprofv2, gzipped or not, or folders of them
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
    if let [folder] = &arguments.files[..] {
        let folder = folder.display();
        ensure!(
            !files.is_empty(),
            "{folder}: it has no CSV, JSON, .db or .rpd file to import"
        );
    }
    let bar = progress("importing", total_size(&files));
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
