//! `check`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::survey::{Item, Level, Survey, verdict};
use hsatap_analysis::units::count;
use hsatap_analysis::value::Value;

use crate::commands::selection::Opened;
use crate::print::output::{self, Format, Rows, line};
use crate::print::words::contents;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder
    trace: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    /// Exit 1 for findings too, not only for what the trace lacks
    #[arg(long, visible_alias = "strict")]
    fail_on_findings: bool,
}

/// Returns whether the check fails.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let mut trace = Opened::new(&arguments.trace)?;
    trace.reports_damage = true;
    let survey = Survey::new(&trace, &Filter::default(), |_, _| {})?;
    trace.bar.finish_and_clear();
    let items = survey.items();
    let printed = if arguments.format == Format::Table {
        page(&survey, &items)
    } else {
        rows(arguments.format, &survey, &items)
    };
    output::unless_closed(printed)?;
    Ok(items.iter().any(|item| {
        item.level == Level::Missing || arguments.fail_on_findings && item.level == Level::Finding
    }))
}

fn rows(format: Format, survey: &Survey, items: &[Item]) -> io::Result<()> {
    let columns = ["level", "kind", "pid", "text"];
    let mut rows = Rows::new(format, columns.map(String::from).into())?;
    for process in &survey.trace.processes {
        for runtime in &process.runtimes {
            rows.push(vec![
                "runtime".into(),
                Value::from(&*runtime.api),
                process.about.pid.into(),
                Value::from(&*runtime.path),
            ])?;
        }
    }
    items
        .iter()
        .map(|item| item.to_value(survey))
        .try_for_each(|item| rows.push(columns.map(|column| item.get(column).clone()).into()))?;
    rows.push(vec![
        "verdict".into(),
        Value::Null,
        Value::Null,
        verdict(items).into(),
    ])?;
    rows.finish()
}

fn page(survey: &Survey, items: &[Item]) -> io::Result<()> {
    let mut out = output::stdout();
    let about = |process| {
        items
            .iter()
            .filter(move |item| item.process == process)
            .map(|item| format!("  {:8} {}", item.level.name(), item.text))
    };
    line(
        &mut out,
        format_args!("{}: {}", survey.trace.path.display(), contents(survey)),
    )?;
    about(None).try_for_each(|text| line(&mut out, text))?;
    for activity in &survey.processes {
        let (process, outcome) = (activity.process, &activity.outcome);
        writeln!(out)?;
        line(
            &mut out,
            format_args!("{} on {}", process.label(), process.about.host),
        )?;
        for runtime in &process.runtimes {
            line(
                &mut out,
                format_args!("  {:8} {} ({})", runtime.api, runtime.path, runtime.route),
            )?;
        }
        process
            .virtual_driver
            .iter()
            .try_for_each(|driver| line(&mut out, format_args!("  driver   {driver}")))?;
        let launches = [
            count(outcome.launch_calls, "kernel launch"),
            count(outcome.graph_launches, "graph launch"),
        ];
        writeln!(
            out,
            "  work     {} by HIP, {} on the queues",
            launches.join(" and "),
            count(activity.launches, "dispatch")
        )?;
        about(Some(process.index)).try_for_each(|text| line(&mut out, text))?;
    }
    writeln!(out)?;
    line(&mut out, format_args!("Verdict: {}", verdict(items)))?;
    out.flush()
}
