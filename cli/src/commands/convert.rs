//! `export`, `report` and `import`: the commands that make files.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use hsatap_analysis::export::{self, Format};
use hsatap_analysis::filter::Filter;
use hsatap_analysis::survey::Survey;
use hsatap_analysis::{import, report};

use crate::commands::interrupt;
use crate::commands::selection::{Events, Opened, Processes};
use crate::print::output::{self, say, shell};
use crate::print::words::contents;

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// A file for ui.perfetto.dev
    Perfetto,
    /// A JSON file in Kineto's dialect, for HolisticTraceAnalysis and chrome://tracing
    Chrome,
    /// A folder of rocprofv3's CSV files
    Rocprofv3,
    /// A database with a table for each listing
    Sqlite,
    /// A folder of Parquet files, partitioned by host and process
    Parquet,
}

#[derive(Args)]
pub struct Export {
    /// The trace folder
    trace: PathBuf,
    /// The format
    #[arg(long, value_enum, ignore_case = true, value_name = "FORMAT")]
    to: Target,
    /// Where to write. It must not exist yet
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Only the calls of these APIs
    #[arg(long, value_delimiter = ',', value_parser = ["hsa", "hip", "roctx"])]
    api: Vec<String>,
    #[command(flatten)]
    events: Events,
}

#[derive(Args)]
pub struct Report {
    /// The trace folder
    trace: PathBuf,
    /// The HTML file to write. It must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    processes: Processes,
}

#[derive(Args)]
pub struct Import {
    /// rocprofv3's JSON or CSV files, gzipped or not, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The trace folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn export(arguments: &Export) -> Result<()> {
    interrupt::remove_drafts_beside(&arguments.output);
    let trace = Opened::new(&arguments.trace)?;
    let filter = Filter {
        apis: arguments.api.clone(),
        ..arguments.events.filter(&trace)?
    };
    let format = [
        Format::Perfetto,
        Format::Chrome,
        Format::Rocprofv3,
        Format::Sqlite,
        Format::Parquet,
    ][arguments.to as usize];
    export::export(&trace, &filter, format, &arguments.output)?;
    trace.bar.finish_and_clear();
    say(format_args!("wrote {}", arguments.output.display()));
    let mut ranks = trace
        .processes
        .iter()
        .filter(|process| filter.process(process))
        .filter_map(|process| process.rank());
    if format == Format::Chrome
        && ranks
            .next()
            .is_some_and(|first| ranks.any(|rank| rank != first))
    {
        say("HolisticTraceAnalysis wants a file for each rank; export each with --rank N");
    }
    trace.virtual_notice().into_iter().for_each(say);
    Ok(())
}

pub fn report(arguments: &Report) -> Result<()> {
    interrupt::remove_drafts_beside(&arguments.output);
    let trace = Opened::new(&arguments.trace)?;
    report::write(
        &trace,
        &arguments.processes.filter(&trace)?,
        &arguments.output,
    )?;
    trace.bar.finish_and_clear();
    say(format_args!(
        "wrote {}; open it in a browser",
        arguments.output.display()
    ));
    Ok(())
}

pub fn import(Import { files, output }: &Import) -> Result<()> {
    interrupt::remove_drafts_beside(output);
    let files = import::files_in(files)?;
    let bar = output::progress(
        "importing",
        files
            .iter()
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum(),
    );
    let remarks = import::import(&files, output, &|bytes| bar.inc(bytes))?;
    drop(bar);
    remarks.into_iter().for_each(say);
    let trace = Opened::new(output)?;
    let imported = contents(&Survey::new(&trace, &Filter::default(), |_, _| {})?);
    trace.bar.finish_and_clear();
    say(format_args!(
        "imported {imported}; next: {}",
        shell(&["hsatap", "summary", &output.to_string_lossy()])
    ));
    Ok(())
}
