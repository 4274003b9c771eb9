//! `doctor`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::exit_status;
use crate::machine::{self, Observation, Report};
use crate::print::layout::{Format, Layout};
use crate::print::output;
use crate::print::printer::Printer;
use crate::print::terminal::{BAD, GOOD, HEADING, Width, labelled};

#[derive(Args)]
pub struct Arguments {
    /// Where the trace will go
    #[arg(
        short,
        long,
        value_name = "DIR",
        env = "HSATAP_OUTPUT",
        default_value = "."
    )]
    output: PathBuf,
    /// The Python whose packages are searched for ROCm
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: OsString,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    width: Width,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let report = machine::examine(&arguments.output, &arguments.python);
    let printed = match arguments.format {
        Format::Table => print_page(&mut output::stdout(), &report, arguments.width.limit()),
        format => print_rows(format, &report.observations),
    };
    output::unless_closed(printed)?;
    Ok(exit_status(report.changes().next().is_some()))
}

fn print_rows(format: Format, observations: &[Observation]) -> io::Result<()> {
    let keys = ["topic", "text", "change"].map(String::from);
    let mut printer = Printer::with_keys(&Layout::whole(format), &keys)?;
    for observation in observations {
        printer.push_row(vec![
            observation.topic.into(),
            observation.text.as_str().into(),
            observation.change.as_deref().into(),
        ])?;
    }
    printer.finish()
}

fn print_page(out: &mut impl Write, report: &Report, limit: usize) -> io::Result<()> {
    for observation in &report.observations {
        let style = match observation.change {
            Some(_) => BAD,
            None => HEADING,
        };
        let label = format!("{:8}", observation.topic);
        labelled(out, &label, &style, &observation.text, limit)?;
    }

    writeln!(out)?;
    for change in report.changes() {
        labelled(out, "Change: ", &BAD, change, limit)?;
    }
    if report.changes().next().is_none() {
        labelled(
            out,
            "Ready: ",
            &GOOD,
            "hsatap record -o t -- PROGRAM",
            limit,
        )?;
    }
    out.flush()
}
