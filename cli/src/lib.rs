//! The `hsatap` command: arguments, launching and printing.

mod commands;
mod input;
mod launch;
mod print;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{
    check, convert, ctl, diff, gemms, headers, listings, manual, objects, record, sql, summary,
    tensile,
};
use crate::launch::libraries;
use crate::print::output;

/// The exit status of a command that found something.
const FINDING: u8 = 1;
/// That of one that could not do its job.
const FAILURE: u8 = 2;

/// A HIP and HSA tracer for AMD GPUs
#[derive(Parser)]
#[command(name = "hsatap", version, max_term_width = 100)]
#[command(
    after_help = "Start with:\n  hsatap record -o t -- ./program\n  hsatap summary t\n\n\
    Exit status: 0 fine, 1 a finding (check, diff), 2 could not do it. `record` ends as the program did."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program and record its calls, kernels and copies
    Record(record::Arguments),
    /// Show where the time went, what was in flight, and whether the trace is complete
    Summary(summary::Arguments),
    /// List the API calls
    Calls(listings::Calls),
    /// List the kernel dispatches
    Launches(listings::Kernels),
    /// List the kernels by total time
    Kernels(listings::Kernels),
    /// List the copies and fills
    Copies(listings::Plain),
    /// List the ROCTx ranges and marks
    Ranges(listings::Plain),
    /// Say which GEMM each Tensile launch was
    Gemms(gemms::Arguments),
    /// Say what a trace lacks, and what the program did wrong
    Check(check::Arguments),
    /// List or extract the code objects of a trace or of files
    Objects(objects::Arguments),
    /// Compare the kernels and GEMMs of two runs
    Diff(diff::Arguments),
    /// Write one HTML file with a timeline, tables and charts
    Report(convert::Report),
    /// Write a trace in another tool's format
    Export(convert::Export),
    /// Query a trace with SQL
    Sql(sql::Arguments),
    /// Make a trace of rocprofv3's output
    Import(convert::Import),
    /// Work with Tensile libraries
    #[command(subcommand)]
    Tensile(tensile::Command),
    /// Pause or resume a live recording
    Ctl(ctl::Arguments),
    /// Print the path of the library to preload
    LibPath(libraries::Arguments),
    /// Write the C headers that plugins are built with
    Headers(headers::Arguments),
    /// Print completions for a shell
    Completions(manual::Completions),
    /// Print the man page
    Man,
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let found = |any: bool| ExitCode::from(if any { FINDING } else { 0 });
    match command {
        Command::Record(arguments) => return record::run(&arguments),
        Command::Check(arguments) => return check::run(&arguments).map(found),
        Command::Tensile(command) => return tensile::run(command).map(found),
        Command::Diff(arguments) => return diff::run(&arguments).map(found),
        Command::Report(arguments) => convert::report(&arguments),
        Command::Export(arguments) => convert::export(&arguments),
        Command::Import(arguments) => convert::import(&arguments),
        Command::Sql(arguments) => sql::run(&arguments),
        Command::Summary(arguments) => summary::run(&arguments),
        Command::Calls(arguments) => listings::calls(&arguments),
        Command::Launches(arguments) => listings::launches(&arguments),
        Command::Kernels(arguments) => listings::kernels(&arguments),
        Command::Copies(arguments) => listings::copies(&arguments),
        Command::Ranges(arguments) => listings::ranges(&arguments),
        Command::Gemms(arguments) => gemms::run(&arguments),
        Command::Objects(arguments) => objects::run(&arguments),
        Command::Ctl(arguments) => ctl::run(&arguments),
        Command::LibPath(arguments) => libraries::run(&arguments),
        Command::Headers(arguments) => headers::run(&arguments),
        Command::Completions(arguments) => manual::completions(&arguments),
        Command::Man => manual::page(),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let inner = error.downcast_ref().and_then(|error| match error {
        hsatap_analysis::Error::Output(inner) => Some(inner),
        hsatap_analysis::Error::File { .. } => None,
    });
    inner
        .or(error.downcast_ref())
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::say(format_args!("{error:#}"));
            ExitCode::from(FAILURE)
        }
    }
}
