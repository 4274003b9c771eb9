//! `memory`.

use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hsatap_analysis::answers::memory::{Census, Grouping, Held, Holder, holders_of};
use hsatap_analysis::answers::places::By;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::memory::{At, HOLDERS, MEMORY, held_row, holder_row, take_censuses};
use hsatap_analysis::tables::{Heading, or_dash, seconds_since};
use hsatap_analysis::units::{number, size, time};

use crate::input::{Last, Opened, Processes};
use crate::print::layout::{Layout, columns_help};
use crate::print::output::say;
use crate::print::printer::Printer;
use crate::print::stack::{print_stack, warn_if_stacks_are_lacking};
use crate::print::table::{Remark, cells, left, right};

const LOCATION: Heading = left("WHERE")
    .of("device")
    .meaning("The GPU that holds it, or `host` or `managed`.");
const HEADINGS: &[Heading] = &[
    right("PID").of("pid"),
    LOCATION,
    right("BYTES").of("bytes"),
    left("KIND").of("kind"),
    right("AGE").of("age_ns"),
    right("CALL").of("call"),
    left("ADDRESS").of("address"),
    left("RANGE").of("range"),
];
const HOLDER_HEADINGS: &[Heading] = &[
    LOCATION,
    right("BYTES").of("bytes"),
    right("COUNT").of("allocations"),
    right("LARGEST").of("largest_bytes"),
    left("PLACE").of("place"),
];
/// How many processes' totals follow a table.
const TOTAL_LIMIT: usize = 16;

#[derive(Args)]
#[command(after_long_help = columns_help(&MEMORY, HEADINGS))]
pub struct Arguments {
    /// The trace folder, or another tool's file or folder
    trace: PathBuf,
    /// The moment: each process's peak, its end, oom for its last failure to allocate, or a time
    /// such as 1.5s
    #[arg(long, value_name = "WHEN", default_value = "peak", value_parser = At::parse)]
    at: At,
    /// Sum the allocations by where they were made. All but range need --stacks when recording
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Grouping::NAMES).try_map(|name| Grouping::named(&name).ok_or("unknown")))]
    by: Option<Grouping>,
    /// With --by, count installed files whose path contains this as your own (may be repeated)
    #[arg(long, value_name = "TEXT", requires = "by")]
    own: Vec<String>,
    /// Show the call stack of each row, if the trace has stacks
    #[arg(long)]
    stacks: bool,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    processes: Processes,
    #[command(flatten)]
    last: Last,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let trace = arguments.last.open(&arguments.trace)?;
    ensure!(
        !trace.processes.iter().any(|process| process.is_imported()),
        "{}: it is imported, and an import has no allocations",
        trace.path.display()
    );
    let filter = arguments
        .last
        .apply(&trace, arguments.processes.filter(&trace)?);
    let censuses = take_censuses(&trace, &filter, arguments.at)?;
    trace.clear_progress();
    let needs_stacks = arguments
        .by
        .is_some_and(|by| by != Grouping::Place(By::Range));
    if needs_stacks || arguments.stacks {
        warn_if_stacks_are_lacking(&trace);
    }
    if censuses
        .iter()
        .any(|census| !census.process.has_every_allocation())
    {
        say(
            "warning: not every call is on record, so some allocations may be missing or long freed",
        );
    }

    let all = censuses.iter().flat_map(|census| &census.all);
    let printer = match arguments.by {
        Some(grouping) => print_holders(arguments, &holders_of(all, grouping, &arguments.own))?,
        None => print_allocations(arguments, all)?,
    };
    Ok(printer.finish_with(totals(&trace, &censuses))?)
}

fn print_allocations<'a>(
    arguments: &Arguments,
    all: impl Iterator<Item = &'a Held<'a>>,
) -> io::Result<Printer> {
    let mut symbolizer = Symbolizer::default();
    let mut printer = Printer::new(&arguments.layout, &MEMORY.listing, HEADINGS)?;
    for held in all {
        let allocation = &held.holding.allocation;
        let line = || {
            cells![
                held.process.about.pid,
                held.location(),
                size(allocation.size),
                if held.holding.is_alias {
                    "alias"
                } else {
                    held.kind()
                },
                time(held.age),
                allocation.call,
                format!("{:#x}", allocation.address),
                or_dash(held.holding.asker.range.as_deref()),
            ]
        };
        printer.push(|| held_row(held, &mut symbolizer), line)?;
        if arguments.stacks {
            let frames = symbolizer.readable(held.process, held.frames());
            print_stack(&mut printer, frames)?;
        }
    }
    Ok(printer)
}

fn print_holders(arguments: &Arguments, holders: &[Holder]) -> io::Result<Printer> {
    let mut symbolizer = Symbolizer::default();
    let mut printer = Printer::new(&arguments.layout, &HOLDERS.listing, HOLDER_HEADINGS)?;
    for holder in holders {
        let largest = holder.largest;
        let line = || {
            cells![
                largest.location(),
                size(holder.bytes),
                number(holder.count),
                size(largest.holding.allocation.size),
                or_dash(holder.place.as_deref()),
            ]
        };
        printer.push(|| holder_row(holder, &mut symbolizer), line)?;
        if arguments.stacks || arguments.by == Some(Grouping::Stack) {
            let frames = symbolizer.readable(largest.process, largest.frames());
            print_stack(&mut printer, frames)?;
        }
    }
    Ok(printer)
}

fn totals(trace: &Opened, censuses: &[Census]) -> Vec<Remark> {
    let mut remarks = vec![Remark::Name(String::new())];
    for census in censuses.iter().take(TOTAL_LIMIT) {
        let moment = seconds_since(trace.origin(), census.time);
        let label = census.process.label();
        let text = format!("At {moment} s, {label} held {}.", census.totals());
        remarks.push(Remark::Prose(text));
    }
    remarks
}
