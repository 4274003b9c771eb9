//! `status`.

mod prometheus;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueEnum};
use hsatap_analysis::answers::status::{Status, oldest_work, queue_label, statuses};
use hsatap_analysis::tables::status::{STATUS, status_row};
use hsatap_analysis::tables::{Heading, or_dash};
use hsatap_analysis::units::{number, time};
use hsatap_format::options::parse_duration;

use super::exit_status;
use crate::launch::request::ask_for_pulse;
use crate::print::layout::{self, Layout, columns_help};
use crate::print::output::{self, say};
use crate::print::printer::Printer;
use crate::print::table::{Remark, cells, left, right};
use crate::print::terminal::Width;

/// What `stuck` goes by without `--stuck-after`.
pub const USUAL_LIMIT: Duration = Duration::from_secs(60);
/// A pulse that is younger than this is taken as it is.
const FRESH_NS: u64 = 40_000_000;
/// How long the processes have to answer with a new one, and the pause between looks.
const PATIENCE: Duration = Duration::from_millis(25);
const POLL: Duration = Duration::from_millis(1);
/// How many of a process's threads a table shows.
const THREAD_LIMIT: usize = 16;

const HEADINGS: &[Heading] = &[
    right("PID").of("pid"),
    left("HOST").of("host"),
    right("RANK").of("rank"),
    left("STATE").of("state"),
    right("CALLS/s").of("calls_per_s"),
    right("LAUNCHES/s").of("launches_per_s"),
    right("OPEN").of("open_calls"),
    right("UNFINISHED").of("unfinished_kernels"),
    right("OLDEST").of("oldest_ns"),
    right("LOST").of("lost"),
];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For people
    Table,
    /// With a header line
    Csv,
    /// One object a line
    Json,
    /// For a node exporter's text file
    Prometheus,
}

#[derive(Args)]
#[command(after_long_help = columns_help(&STATUS, HEADINGS))]
pub struct Arguments {
    /// The trace folder
    trace: PathBuf,
    /// Exit 1 if work has been outstanding with no progress for this long, such as 60s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    stuck_after: Option<Duration>,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    width: Width,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut all = statuses(&arguments.trace)?;
    if all.is_empty() {
        let path = arguments.trace.display();
        say(format_args!(
            "{path}: no process has begun to record there yet"
        ));
    }
    freshen(&mut all);

    let limit = arguments.stuck_after.unwrap_or(USUAL_LIMIT);
    let print_as = |format| print_rows(format, arguments.width, &all, limit);
    output::unless_closed(match arguments.format {
        Format::Table => print_as(layout::Format::Table),
        Format::Csv => print_as(layout::Format::Csv),
        Format::Json => print_as(layout::Format::Json),
        Format::Prometheus => prometheus::print(&mut output::stdout(), &all, limit),
    })?;
    let is_any_stuck = all
        .iter()
        .any(|status| status.is_stuck(limit) == Some(true));
    Ok(exit_status(is_any_stuck && arguments.stuck_after.is_some()))
}

/// A pulse can be a second old. Processes on this host are woken, and so write a new one.
fn freshen(all: &mut [Status]) {
    let is_old = |status: &Status| status.pulse_age().is_none_or(|age| age > FRESH_NS);
    let can_answer = |status: &Status| status.is_running() && !status.vitals.is_stopped;
    let mut awaited = Vec::from_iter(
        all.iter_mut()
            .filter(|status| can_answer(status) && is_old(status)),
    );
    for status in &awaited {
        ask_for_pulse(&status.vitals.folder);
    }
    let start = Instant::now();
    while !awaited.is_empty() && start.elapsed() < PATIENCE {
        std::thread::sleep(POLL);
        awaited.retain_mut(|status| {
            status.vitals.refresh_pulse();
            is_old(status)
        });
    }
}

fn print_rows(
    format: layout::Format,
    width: Width,
    all: &[Status],
    limit: Duration,
) -> io::Result<()> {
    let layout = Layout {
        width,
        ..Layout::whole(format)
    };
    let mut printer = Printer::new(&layout, &STATUS.listing, HEADINGS)?;
    for status in all {
        printer.push(|| status_row(status, limit), || table_row(status, limit))?;
        for line in details(status, limit) {
            printer.remark(Remark::Prose(format!("  {line}")))?;
        }
    }
    printer.finish()
}

/// The cells under [`HEADINGS`].
pub fn table_row(status: &Status, limit: Duration) -> Vec<String> {
    let rate = |total| or_dash(status.rate(total).map(|rate| number(rate.round() as u64)));
    let state = status.condition().name();
    cells![
        status.vitals.about.pid,
        status.vitals.about.host,
        or_dash(status.rank()),
        match status.is_stuck(limit) {
            Some(true) => format!("{state}, STUCK"),
            _ => state.into(),
        },
        rate(|totals| totals.calls),
        rate(|totals| totals.launches),
        or_dash(status.open_calls()),
        or_dash(status.unfinished_kernels().map(number)),
        or_dash(status.oldest().map(time)),
        number(status.lost()),
    ]
}

/// What a process has in flight, a line for each thing.
pub fn details(status: &Status, limit: Duration) -> Vec<String> {
    let mut lines = Vec::new();
    if status.vitals.is_stopped {
        lines.push("a signal or a debugger has stopped it".into());
    } else if status.is_running() && status.is_stuck(limit).is_none() {
        let age = status.pulse_age().filter(|age| *age > 2_000_000_000);
        lines.extend(age.map(|age| format!("its latest pulse is {} old", time(age))));
    } else if !status.is_running() && status.calls().len() + status.backlogs().len() > 0 {
        lines.push("at its last pulse, up to a second before its end:".into());
    }
    if let (Some(true), Some(stall)) = (status.is_stuck(limit), status.longest_stall()) {
        lines.push(format!("stuck: {}", stall.text));
    }

    for backlog in status.backlogs() {
        lines.push(format!(
            "{}: {} unfinished; the oldest, for {}: {}",
            queue_label(backlog),
            number(backlog.count),
            time(status.age_of(backlog.submitted)),
            oldest_work(backlog)
        ));
    }
    let mut calls = Vec::from_iter(status.calls());
    calls.sort_by_key(|call| call.start);
    for call in calls.iter().take(THREAD_LIMIT) {
        let age = time(status.age_of(call.start));
        let mut line = format!("thread {}: in {} for {age}", call.tid, call.function);
        if !call.range.is_empty() {
            line += &format!(", in the range {}", call.range);
        }
        lines.push(line);
    }
    if let more @ 1.. = calls.len().saturating_sub(THREAD_LIMIT) {
        lines.push(format!("and {more} more, which --format json lists"));
    }
    lines
}

/// The titles of [`table_row`]'s cells.
pub fn headings() -> &'static [Heading<'static>] {
    HEADINGS
}
