//! `check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use console::Style;
use hsatap_analysis::answers::findings::{Findings, Level};
use hsatap_analysis::filter::Filter;
use hsatap_analysis::survey::{Activity, Survey, USUAL_GAP_COUNT};
use hsatap_analysis::tables::items::{ITEMS, item_rows};
use hsatap_analysis::units::count;

use super::exit_status;
use crate::input::Last;
use crate::print::layout::{Format, Layout};
use crate::print::output;
use crate::print::printer::Printer;
use crate::print::terminal::{BAD, DOUBTFUL, GOOD, Width, labelled, paragraph};
use crate::print::words::contents;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder, or another tool's file or folder
    trace: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    /// Exit 1 for findings too, not only for what the trace lacks
    #[arg(long, visible_alias = "strict")]
    fail_on_findings: bool,
    #[command(flatten)]
    last: Last,
    #[command(flatten)]
    width: Width,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let trace = arguments
        .last
        .open(&arguments.trace)?
        .without_damage_warnings();
    let filter = arguments.last.apply(&trace, Filter::default());
    let survey = Survey::in_parallel(&trace, &filter, USUAL_GAP_COUNT)?;
    trace.clear_progress();

    let findings = survey.findings();
    let printed = match arguments.format {
        Format::Table => print_page(
            &mut output::stdout(),
            &survey,
            &findings,
            arguments.width.limit(),
        ),
        format => print_rows(format, &survey, &findings),
    };
    output::unless_closed(printed)?;

    let has = |level| findings.count(level) > 0;
    let fails = has(Level::Missing) || (arguments.fail_on_findings && has(Level::Finding));
    Ok(exit_status(fails))
}

fn print_rows(format: Format, survey: &Survey, findings: &Findings) -> io::Result<()> {
    let mut printer = Printer::new(&Layout::whole(format), &ITEMS.listing, &[])?;
    for row in item_rows(survey.trace, findings) {
        printer.push_row(row)?;
    }
    printer.finish()
}

fn print_page(
    out: &mut impl Write,
    survey: &Survey,
    findings: &Findings,
    limit: usize,
) -> io::Result<()> {
    let heading = format!("{}: {}", survey.trace.path.display(), contents(survey));
    paragraph(out, &heading, limit)?;
    print_findings(out, findings, None, limit)?;
    for activity in &survey.processes {
        writeln!(out)?;
        print_process(out, activity, limit)?;
        print_findings(out, findings, Some(activity.process.index), limit)?;
    }
    writeln!(out)?;
    let verdict = findings.completeness();
    let style = if verdict.is_complete() { GOOD } else { BAD };
    labelled(out, "Verdict: ", &style, &verdict.to_string(), limit)?;
    out.flush()
}

/// Prints the findings about one process, or with `None` those about the whole trace.
fn print_findings(
    out: &mut impl Write,
    findings: &Findings,
    process: Option<usize>,
    limit: usize,
) -> io::Result<()> {
    for finding in findings.about(process) {
        let style = match finding.level() {
            Level::Missing => BAD,
            Level::Finding => DOUBTFUL,
            Level::Note => Style::new(),
        };
        let label = label_of(finding.level().name());
        labelled(out, &label, &style, &finding.to_string(), limit)?;
    }
    Ok(())
}

fn print_process(out: &mut impl Write, activity: &Activity, limit: usize) -> io::Result<()> {
    let process = activity.process;
    let heading = match process.about.host.as_str() {
        "" => process.label(),
        host => format!("{} on {host}", process.label()),
    };
    paragraph(out, &heading, limit)?;
    let mut print_labelled =
        |label, text: &str| labelled(out, &label_of(label), &Style::new(), text, limit);
    for runtime in &process.runtimes {
        print_labelled(
            &runtime.api,
            &format!("{} ({})", runtime.path, runtime.route),
        )?;
    }
    if let Some(driver) = &process.virtual_driver {
        print_labelled("driver", driver)?;
    }
    if process.is_imported() {
        // Its calls have no results, so nothing says how many of them launched something.
        return print_labelled("work", &count(activity.launches, "dispatch"));
    }
    let work = format!(
        "{} and {} by HIP, {} on the queues",
        count(activity.outcome.launch_calls, "kernel launch"),
        count(activity.outcome.graph_launches, "graph launch"),
        count(activity.launches, "dispatch")
    );
    print_labelled("work", &work)
}

fn label_of(word: &str) -> String {
    format!("  {word:8} ")
}
