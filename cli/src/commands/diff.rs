//! `diff`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use hsatap_analysis::diff::{
    self, CHANGES, Change, FALSE_ALARM_RATE, LEAST_CHANGE, LEAST_COUNT, Verdict, change_row,
};
use hsatap_analysis::units::{count, time};

use crate::commands::selection::Opened;
use crate::print::output::{self, Printer, cells, clean, or_dash, say};
use crate::print::table::Table;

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
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a percentage such as 5 or 2.5%".into())
}

const HEADINGS: &str =
    "<VERDICT,MEDIAN A,MEDIAN B,MEDIAN,MEAN,CALLS,<KERNEL OR PROBLEM,<LIKELY REASON";

/// Returns whether there is a regression to fail on.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let traces = [Opened::new(&arguments.a)?, Opened::new(&arguments.b)?];
    let changes = diff::diff([&traces[0], &traces[1]], arguments.skip)?;
    traces.iter().for_each(|trace| trace.bar.finish_and_clear());
    for (place, trace) in traces.iter().enumerate() {
        ensure!(
            changes.iter().any(|change| change.sides[place].is_some()),
            "{}: it has no kernel launches to compare",
            trace.path.display()
        );
    }
    if traces
        .iter()
        .flat_map(|trace| &trace.processes)
        .any(|process| process.is_imported())
    {
        say("an imported trace has no GEMM sizes, so GEMMs are matched by their kernels");
    }
    let notice = traces.iter().find_map(Opened::virtual_notice);
    let printed = match arguments.format {
        Format::Csv => rows(output::Format::Csv, &changes, notice),
        Format::Json => rows(output::Format::Json, &changes, notice),
        _ => page(arguments, &changes, notice),
    };
    output::unless_closed(printed)?;
    let Some(limit) = arguments.fail_above else {
        return Ok(false);
    };
    ensure!(
        changes.iter().any(|change| change.test.is_some()),
        "--fail-above has nothing to test: no kernel has {LEAST_COUNT} timed launches in both traces"
    );
    let failing = changes
        .iter()
        .filter(|change| {
            change.verdict() == Verdict::Slower
                && change.test.is_some_and(|test| 100.0 * test.0 > limit)
        })
        .count();
    if failing > 0 {
        say(format_args!(
            "{} above {limit}%",
            count(failing as u64, "significant regression")
        ));
    }
    Ok(failing > 0)
}

fn rows(format: output::Format, changes: &[Change], notice: Option<String>) -> io::Result<()> {
    notice.into_iter().for_each(say);
    let mut printer = Printer::new(format, &CHANGES, "")?;
    changes
        .iter()
        .try_for_each(|change| printer.push(|| change_row(change), Vec::new))?;
    printer.finish()
}

fn row(change: &Change) -> Vec<String> {
    let ([before, after], [calls_a, calls_b]) = (
        change.both(|side| side.durations.median().map(time)),
        change.both(|side| Some(side.calls)),
    );
    let [median, mean] = [change.median_change(), change.mean_change()]
        .map(|percent| or_dash(percent.map(|percent| format!("{percent:+.1}%"))));
    let calls = if calls_a == calls_b {
        or_dash(calls_a)
    } else {
        format!("{} -> {}", or_dash(calls_a), or_dash(calls_b))
    };
    let unexplained = change.reasons.is_empty() && change.verdict() <= Verdict::Faster;
    let reasons = if unexplained {
        "none in the traces".into()
    } else {
        change
            .reasons
            .iter()
            .take(3)
            .cloned()
            .collect::<Vec<_>>()
            .join("; ")
    };
    cells![
        change.verdict().name(),
        or_dash(before),
        or_dash(after),
        median,
        mean,
        calls,
        change.label,
        reasons
    ]
}

fn totals(changes: &[Change]) -> [String; 3] {
    let counts = Verdict::ALL.map(|verdict| {
        (
            changes
                .iter()
                .filter(|change| change.verdict() == verdict)
                .count(),
            verdict,
        )
    });
    let said = counts
        .iter()
        .filter(|(number, verdict)| *number > 0 || *verdict != Verdict::TooFew)
        .map(|(number, verdict)| match verdict {
            Verdict::TooFew => format!("{number} with too few launches to tell"),
            _ => format!("{number} {}", verdict.name()),
        });
    let [before, after] = [0, 1].map(|side| {
        changes
            .iter()
            .filter_map(|change| change.sides[side].as_ref()?.durations.total())
            .fold(0, u64::saturating_add)
    });
    let mut each: Vec<f64> = changes
        .iter()
        .filter_map(Change::median_change)
        .filter(|percent| *percent > -100.0)
        .collect();
    each.sort_by(f64::total_cmp);
    let mean = (each
        .iter()
        .map(|percent| (percent / 100.0).ln_1p())
        .sum::<f64>()
        / each.len() as f64)
        .exp_m1()
        * 100.0;
    let middle = each
        .get(each.len() / 2)
        .map(|high| (high + each[(each.len() - 1) / 2]) / 2.0);
    [
        said.collect::<Vec<_>>().join(", "),
        format!(
            "GPU time: {} -> {} ({:+.1}%)",
            time(before),
            time(after),
            100.0 * (after as f64 / before.max(1) as f64 - 1.0)
        ),
        middle.map_or("Nothing is in both traces".into(), |middle| {
            format!(
                "Over the {} in both: mean change {mean:+.1}%, median change {middle:+.1}%",
                each.len()
            )
        }),
    ]
}

/// Text that Markdown shows as it is, and that links to nobody.
fn markdown(text: &str) -> String {
    let text = clean(text).replace('|', "\\|");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    if text.is_empty() {
        text
    } else {
        format!("{fence} {text} {fence}")
    }
}

fn page(arguments: &Arguments, changes: &[Change], notice: Option<String>) -> io::Result<()> {
    let (mut out, groups) = (
        output::stdout(),
        changes.chunk_by(|a, b| a.verdict() == b.verdict()),
    );
    let has_news = changes
        .iter()
        .any(|change| change.verdict() < Verdict::TooFew);
    let shown: Vec<_> = groups
        .filter(|group| !has_news || group[0].verdict() < Verdict::TooFew)
        .flat_map(|group| group.iter().take(arguments.top))
        .map(row)
        .collect();
    let rest = format!(
        "{} of {} shown. A change counts if it is at least {}%, and has p < {FALSE_ALARM_RATE} after allowing for every comparison.",
        shown.len(),
        changes.len(),
        100.0 * LEAST_CHANGE,
    );
    let lines = totals(changes).into_iter().chain(notice);
    if arguments.format == Format::Markdown {
        lines
            .into_iter()
            .try_for_each(|line| writeln!(out, "- {}", clean(&line)))?;
        writeln!(
            out,
            "\n| Verdict | Median A | Median B | Median | Mean | Calls | Kernel or problem | Likely reason |\n|---|--:|--:|--:|--:|--:|---|---|"
        )?;
        shown.iter().try_for_each(|row| {
            writeln!(
                out,
                "| {} | {} | {} |",
                row[..6].join(" | "),
                markdown(&row[6]),
                markdown(&row[7])
            )
        })?;
    } else {
        lines
            .into_iter()
            .try_for_each(|line| output::line(&mut out, line))?;
        Table::section(
            &mut out,
            &clean(&format!(
                "A is {}, B is {}",
                arguments.a.display(),
                arguments.b.display()
            )),
            HEADINGS,
            shown,
        )?;
    }
    writeln!(out, "\n{rest}").and_then(|()| out.flush())
}
