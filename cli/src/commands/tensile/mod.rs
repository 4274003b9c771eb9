//! `tensile`, with a file for each of its commands.

mod check;
mod create;
mod list;
mod trim;
mod tune;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// List a library's targets and problem types, or its solutions
    List(list::Arguments),
    /// Check that a library's files agree with each other
    Check(check::Arguments),
    /// Generate a library from logic files, with portable kernels
    Create(create::Arguments),
    /// Copy only the part of a library that traced runs used
    Trim(trim::Arguments),
    /// Look for faster solutions for a trace's GEMMs, and write the file that makes a library use them
    Tune(tune::Arguments),
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Check(arguments) => return check::run(arguments),
        Command::List(arguments) => list::run(arguments)?,
        Command::Create(arguments) => create::run(arguments)?,
        Command::Trim(arguments) => trim::run(arguments)?,
        Command::Tune(arguments) => tune::run(arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}
