//! A file for each command, which parses, calls and prints.
//!
//! A listing with no flags of its own needs no file here: `listing` makes its command.

mod calls;
mod check;
mod completions;
mod copies;
mod ctl;
mod diff;
mod doctor;
mod export;
mod gemms;
mod headers;
mod import;
mod kernels;
mod kernels_by;
mod launches;
mod listing;
mod man;
mod memory;
mod objects;
mod ranks;
mod record;
mod report;
mod snapshot;
mod sql;
mod status;
mod summary;
mod tensile;
mod top;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::launch::libraries;

/// The exit status of a command that found something.
const FINDING: u8 = 1;

/// A HIP and HSA tracer for AMD GPUs
#[derive(Parser)]
#[command(name = "hsatap", version, max_term_width = 100)]
#[command(
    after_help = "Start with:\n  hsatap record -o t -- ./program\n  hsatap summary t\n\n\
    Exit status: 0 fine, 1 a finding (check, diff, doctor, ranks, status), 2 could not do it. `record` ends as the program did."
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program and record its calls, kernels and copies
    Record(record::Arguments),
    /// Say what this machine has, what will be traced, and what to change
    Doctor(doctor::Arguments),
    /// Show where the time went, what was in flight, and whether the trace is complete
    Summary(summary::Arguments),
    /// List the API calls
    Calls(calls::Arguments),
    /// List the kernel dispatches
    Launches(launches::Arguments),
    /// List the kernels by total time, or the lines that launched them
    Kernels(kernels::Arguments),
    /// List the copies and fills
    Copies(copies::Arguments),
    #[command(flatten)]
    Listing(listing::Arguments),
    /// Say which rank a job waits for, and why
    Ranks(ranks::Arguments),
    /// List who held the memory: at the peak, at the end, or when it ran out
    Memory(memory::Arguments),
    /// Say which GEMM each Tensile launch was
    Gemms(gemms::Arguments),
    /// Say what a trace lacks, and what the program did wrong
    Check(check::Arguments),
    /// List or extract the code objects of a trace or of files
    Objects(objects::Arguments),
    /// Compare the kernels and GEMMs of two runs
    Diff(diff::Arguments),
    /// Write one HTML file with a timeline, tables and charts
    Report(report::Arguments),
    /// Serve the report of a trace of any size to a browser on this machine
    View(view::Arguments),
    /// Write a trace in another tool's format
    Export(export::Arguments),
    /// Query a trace with SQL
    Sql(sql::Arguments),
    /// Make a trace of rocprofv3's, PyTorch's or rpd's files
    Import(import::Arguments),
    /// Work with Tensile libraries
    #[command(subcommand)]
    Tensile(tensile::Command),
    /// Say how each process is doing, what it has in flight, and whether it is stuck
    Status(status::Arguments),
    /// Watch a running program in the terminal
    Top(top::Arguments),
    /// Copy a trace, live or not, into a sealed and compressed one
    Snapshot(snapshot::Arguments),
    /// Pause or resume a live recording
    Ctl(ctl::Arguments),
    /// Print the path of the library to preload
    LibPath(libraries::Arguments),
    /// Write the C headers that plugins are built with
    Headers(headers::Arguments),
    /// Print completions for a shell
    Completions(completions::Arguments),
    /// Print the man page
    Man,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        match self.command {
            // These choose their own exit status.
            Command::Record(arguments) => return record::run(&arguments),
            Command::Doctor(arguments) => return doctor::run(&arguments),
            Command::Check(arguments) => return check::run(&arguments),
            Command::Ranks(arguments) => return ranks::run(&arguments),
            Command::Status(arguments) => return status::run(&arguments),
            Command::Diff(arguments) => return diff::run(&arguments),
            Command::Tensile(command) => return tensile::run(&command),

            Command::Summary(arguments) => summary::run(&arguments)?,
            Command::Calls(arguments) => calls::run(&arguments)?,
            Command::Launches(arguments) => launches::run(&arguments)?,
            Command::Kernels(arguments) => kernels::run(&arguments)?,
            Command::Copies(arguments) => copies::run(&arguments)?,
            Command::Listing(arguments) => listing::run(&arguments)?,
            Command::Memory(arguments) => memory::run(&arguments)?,
            Command::Gemms(arguments) => gemms::run(&arguments)?,
            Command::Objects(arguments) => objects::run(&arguments)?,
            Command::Report(arguments) => report::run(&arguments)?,
            Command::View(arguments) => view::run(&arguments)?,
            Command::Export(arguments) => export::run(&arguments)?,
            Command::Sql(arguments) => sql::run(&arguments)?,
            Command::Import(arguments) => import::run(&arguments)?,
            Command::Top(arguments) => top::run(&arguments)?,
            Command::Snapshot(arguments) => snapshot::run(&arguments)?,
            Command::Ctl(arguments) => ctl::run(&arguments)?,
            Command::LibPath(arguments) => libraries::run(&arguments)?,
            Command::Headers(arguments) => headers::run(&arguments)?,
            Command::Completions(arguments) => completions::run(&arguments, Self::command())?,
            Command::Man => man::run(Self::command())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The exit status of a command that looks for something wrong.
fn exit_status(has_finding: bool) -> ExitCode {
    if has_finding {
        ExitCode::from(FINDING)
    } else {
        ExitCode::SUCCESS
    }
}

#[cfg(test)]
mod tests {
    use hsatap_analysis::exchange::EXPORTERS;
    use hsatap_analysis::tables::TABLES;
    use hsatap_format::ops::Api;

    use super::*;

    fn parse(line: &str) -> Result<Command, clap::Error> {
        let words = ["hsatap"].into_iter().chain(line.split(' '));
        Ok(Arguments::try_parse_from(words)?.command)
    }

    #[test]
    fn no_names_or_flags_clash() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn each_listing_that_asks_for_a_command_has_one() {
        for table in TABLES.iter().filter(|table| table.command.is_some()) {
            let name = table.listing().name;
            let Ok(Command::Listing(arguments)) = parse(&format!("{name} t --pid 1")) else {
                panic!("`{name}` is no command");
            };
            assert_eq!(arguments.table.listing().name, name);
        }
        assert!(parse("processes t").is_err());
    }

    #[test]
    fn each_export_is_a_value_of_to() {
        for exporter in EXPORTERS {
            let line = format!("export t -o out --to {}", exporter.name.to_uppercase());
            let Ok(Command::Export(arguments)) = parse(&line) else {
                panic!("`{line}` was refused");
            };
            assert_eq!(arguments.to.name, exporter.name);
        }
        assert!(parse("export t -o out --to gif").is_err());
    }

    #[test]
    fn each_domain_is_a_value_of_api() {
        for command in ["calls t", "export t -o out --to sqlite"] {
            assert!(parse(&format!("{command} --api {}", Api::NAMES.join(","))).is_ok());
            assert!(parse(&format!("{command} --api cuda")).is_err());
        }
    }
}
