//! `diff`.

mod page;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use hsatap_analysis::diff::{CHANGES, Change, LEAST_COUNT, Verdict, change_row, diff};
use hsatap_analysis::units::count;

use self::page::Page;
use super::exit_status;
use crate::input::Opened;
use crate::print::output::{self, say};
use crate::print::printer::{self, Printer};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For people
    Table,
    /// For a pull request
    Markdown,
    /// Every row, with a header line
    Csv,
    /// Every row, one object a line
    Json,
}

#[derive(Args)]
pub struct Arguments {
    /// The earlier trace
    a: PathBuf,
    /// The later trace
    b: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    /// Leave out the first N launches of each kernel and problem, as warm-up
    #[arg(
        long,
        visible_alias = "skip-warmup",
        value_name = "N",
        default_value_t = 0
    )]
    skip: u64,
    /// Exit 1 if anything is significantly slower by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    /// How many rows a table shows of each verdict
    #[arg(long, default_value_t = 15, value_name = "N")]
    top: usize,
}

fn parse_percent(text: &str) -> Result<f64, String> {
    match text.trim().trim_end_matches('%').trim().parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent),
        _ => Err("expected a percentage such as 5 or 2.5%".into()),
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let traces = [Opened::new(&arguments.a)?, Opened::new(&arguments.b)?];
    let changes = diff([&traces[0], &traces[1]], arguments.skip)?;
    for (side, trace) in traces.iter().enumerate() {
        trace.clear_progress();
        let has_launches = changes.iter().any(|change| change.sides[side].is_some());
        ensure!(
            has_launches,
            "{}: it has no kernel launches to compare",
            trace.path.display()
        );
    }
    let mut processes = traces.iter().flat_map(|trace| &trace.processes);
    if processes.any(|process| process.is_imported()) {
        say("an imported trace has no GEMM sizes, so GEMMs are matched by their kernels");
    }

    let notice = traces.iter().find_map(Opened::virtual_notice);
    output::unless_closed(print(arguments, &changes, notice))?;

    let has_regression = match arguments.fail_above {
        Some(limit) => has_regression_above(&changes, limit)?,
        None => false,
    };
    Ok(exit_status(has_regression))
}

fn print(arguments: &Arguments, changes: &[Change], notice: Option<String>) -> io::Result<()> {
    let mut out = output::stdout();
    match arguments.format {
        Format::Csv => print_rows(printer::Format::Csv, changes, notice)?,
        Format::Json => print_rows(printer::Format::Json, changes, notice)?,
        Format::Markdown => Page::new(changes, arguments.top, notice).print_markdown(&mut out)?,
        Format::Table => {
            let title = format!(
                "A is {}, B is {}",
                arguments.a.display(),
                arguments.b.display()
            );
            Page::new(changes, arguments.top, notice).print_text(&mut out, &title)?;
        }
    }
    out.flush()
}

fn print_rows(
    format: printer::Format,
    changes: &[Change],
    notice: Option<String>,
) -> io::Result<()> {
    if let Some(notice) = notice {
        say(notice);
    }
    let mut printer = Printer::new(format, &CHANGES, &[])?;
    for change in changes {
        printer.push_row(change_row(change))?;
    }
    printer.finish()
}

/// It is an error if nothing could be tested, so that a gate in CI cannot pass for want of data.
fn has_regression_above(changes: &[Change], limit_percent: f64) -> Result<bool> {
    ensure!(
        changes.iter().any(|change| change.comparison().is_some()),
        "--fail-above has nothing to test: no kernel has {LEAST_COUNT} timed launches in both traces"
    );
    let slower = changes
        .iter()
        .filter(|change| change.verdict() == Verdict::Slower);
    let comparisons = slower.filter_map(Change::comparison);
    let failing = comparisons
        .filter(|comparison| 100.0 * comparison.change > limit_percent)
        .count();
    if failing > 0 {
        let regressions = count(failing as u64, "significant regression");
        say(format_args!("{regressions} above {limit_percent}%"));
    }
    Ok(failing > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_finite_percentage_that_is_not_negative() {
        assert_eq!(parse_percent("5"), Ok(5.0));
        assert_eq!(parse_percent(" 2.5 % "), Ok(2.5));
        for text in ["-1", "inf", "NaN", "%", "five"] {
            assert!(parse_percent(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_limit_with_nothing_to_test_is_an_error() {
        let message = has_regression_above(&[], 5.0).unwrap_err().to_string();
        assert!(message.starts_with("--fail-above has nothing to test"));
    }
}
