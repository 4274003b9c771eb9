//! `diff`.

mod page;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use hsatap_analysis::answers::diff::{
    Change, Difference, LEAST_COUNT, TotalChange, Verdict, compare,
};
use hsatap_analysis::filter::Filter;
use hsatap_analysis::report::{Report, USUAL_SIZE_LIMIT};
use hsatap_analysis::tables::changes::{self, CHANGES, TOTALS, change_row, total_row};
use hsatap_analysis::units::count;

use self::page::Page;
use super::{exit_status, report};
use crate::input::{Opened, Window};
use crate::interrupt;
use crate::print::layout::{self, Layout, headings_help};
use crate::print::output::{self, say};
use crate::print::printer::Printer;
use crate::print::terminal::Width;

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
#[command(after_long_help = columns_help())]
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
    /// Exit 1 if a kernel, a problem, a rank, a GPU or the total is significantly slower by more
    /// than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    /// How many rows a table shows of each verdict
    #[arg(long, default_value_t = 15, value_name = "N")]
    top: usize,
    /// Show only the GPU time of the whole, of each rank and of each GPU
    #[arg(long)]
    totals: bool,
    /// Write a page that shows the two runs side by side, and print no table [default: diff.html]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["format", "totals"])]
    html: Option<Option<PathBuf>>,
    /// Another way to name the file of --html. It must not exist yet
    #[arg(short, long, value_name = "FILE", requires = "html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    width: Width,
}

impl Arguments {
    /// Where the page goes, if one is wanted.
    fn page_path(&self) -> Option<&Path> {
        let named = self.html.as_ref()?.as_deref();
        let named = self.output.as_deref().or(named);
        Some(named.unwrap_or(Path::new("diff.html")))
    }
}

fn columns_help() -> String {
    let totals = headings_help(
        "The columns of the totals",
        Some(&TOTALS),
        page::TOTAL_HEADINGS,
    );
    let kernels = layout::columns_help(&changes::DEFINITION, page::HEADINGS);
    format!("{totals}\n{kernels}")
}

fn parse_percent(text: &str) -> Result<f64, String> {
    match text.trim().trim_end_matches('%').trim().parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent),
        _ => Err("expected a percentage such as 5 or 2.5%".into()),
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    if let Some(path) = arguments.page_path() {
        interrupt::remove_temporaries_beside(path);
    }
    let traces = [
        arguments.window.open(&arguments.a)?,
        arguments.window.open(&arguments.b)?,
    ];
    let filter_of = |trace| arguments.window.apply(trace, Filter::default());
    let filters = [&filter_of(&traces[0]), &filter_of(&traces[1])];
    let difference = compare([&traces[0], &traces[1]], filters, arguments.skip)?;
    let changes = &difference.changes;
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
        say("an imported trace has no kernel arguments, so GEMMs are matched by their kernels");
    }

    let notice = traces.iter().find_map(Opened::virtual_notice);
    if let Some(path) = arguments.page_path() {
        let remarks = page::remarks(&difference, arguments.skip);
        report::write(path, USUAL_SIZE_LIMIT, || {
            Report::comparing([&traces[0], &traces[1]], filters, &difference, &remarks)
        })?;
    } else {
        output::unless_closed(print(arguments, &difference, notice))?;
    }

    let has_regression = match arguments.fail_above {
        Some(limit) => has_regression_above(changes, &difference.totals, limit)?,
        None => false,
    };
    Ok(exit_status(has_regression))
}

fn print(arguments: &Arguments, difference: &Difference, notice: Option<String>) -> io::Result<()> {
    let row_format = match arguments.format {
        Format::Csv => layout::Format::Csv,
        Format::Json => layout::Format::Json,
        Format::Table | Format::Markdown => return print_page(arguments, difference, notice),
    };
    if let Some(notice) = notice {
        say(notice);
    }

    let (listing, rows) = if arguments.totals {
        (
            &TOTALS.listing,
            Vec::from_iter(difference.totals.iter().map(total_row)),
        )
    } else {
        (
            &CHANGES,
            Vec::from_iter(difference.changes.iter().map(change_row)),
        )
    };
    let mut printer = Printer::new(&Layout::whole(row_format), listing, &[])?;
    for row in rows {
        printer.push_row(row)?;
    }
    printer.finish()
}

fn print_page(
    arguments: &Arguments,
    difference: &Difference,
    notice: Option<String>,
) -> io::Result<()> {
    let mut out = output::stdout();
    let page = if arguments.totals {
        Page::of_totals(difference, notice)
    } else {
        Page::new(difference, arguments.top, notice)
    };
    if arguments.format == Format::Markdown {
        page.print_markdown(&mut out)?;
    } else {
        let title = format!(
            "A is {}, B is {}",
            arguments.a.display(),
            arguments.b.display()
        );
        page.print_text(&mut out, &title, arguments.width.limit())?;
    }
    out.flush()
}

/// It is an error if nothing could be tested, so that a gate in CI cannot pass for want of data.
fn has_regression_above(
    changes: &[Change],
    totals: &[TotalChange],
    limit_percent: f64,
) -> Result<bool> {
    let mut failing = Vec::new();
    for total in totals {
        if total.verdict() == Verdict::Slower {
            failing.push((total.part.to_string(), total.change()));
        }
    }
    for change in changes {
        if let (Verdict::Slower, Some(comparison)) = (change.verdict(), change.comparison()) {
            failing.push((change.label.clone(), comparison.change));
        }
    }
    failing.retain(|(_name, change)| 100.0 * change > limit_percent);

    let Some((name, change)) = failing
        .iter()
        .max_by(|(_, left), (_, right)| left.total_cmp(right))
    else {
        // A total can be tested where the runs share no kernel, unless most kernels ran only once.
        let has_enough = |side: usize| {
            let mut sides = changes
                .iter()
                .filter_map(|change| change.sides[side].as_ref());
            sides.any(|measured| measured.durations.tally.count >= LEAST_COUNT)
        };
        ensure!(
            has_enough(0) && has_enough(1),
            "--fail-above has nothing to test: a trace has no kernel with {LEAST_COUNT} timed launches"
        );
        return Ok(false);
    };
    say(format_args!(
        "{} above {limit_percent}%; the largest is {name}, at {:+.1}%",
        count(failing.len() as u64, "significant regression"),
        100.0 * change
    ));
    Ok(true)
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
        let message = has_regression_above(&[], &[], 5.0).unwrap_err().to_string();
        assert!(message.starts_with("--fail-above has nothing to test"));
    }
}
