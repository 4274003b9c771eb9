//! `copies`.

use anyhow::Result;
use clap::Args;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::{
    Cell, Listing, Row, Scope, TextColumn, copy_row_at, definitions, duration_or_state, or_dash,
};
use hsatap_analysis::walk::{Calls, Event};

use crate::input::Selection;
use crate::print::printer::{View, ViewPrinter};
use crate::print::stack::{print_stack, warn_if_stacks_are_lacking};

const VIEW: View = View {
    definition: &definitions::COPIES,
    columns: &[
        TextColumn::right("START s", Cell::Moment("start_ns")),
        TextColumn::right("TIME", Cell::Computed("duration_ns", duration_or_state)),
        TextColumn::right("PID", Cell::Plain("pid")),
        TextColumn::right("BYTES", Cell::Size("bytes")),
        TextColumn::right("GB/s", Cell::Computed("gb_per_s", bandwidth)),
        TextColumn::left("DIRECTION", Cell::Plain("direction")),
        TextColumn::left("ENGINE", Cell::Plain("engine")),
        TextColumn::right("CALL", Cell::Plain("call")),
        TextColumn::left("FUNCTION", Cell::Plain("function")),
    ],
};

#[derive(Args)]
#[command(after_long_help = VIEW.help())]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Show the call stack of each copy, if the trace has stacks
    #[arg(long)]
    stacks: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let selection = &arguments.selection;
    let trace = selection.open()?;
    trace.make_way_for_rows();
    let scope = Scope::new(&trace, selection.filter(&trace)?);
    trace.warn_if_virtual(selection.layout.format)?;
    if arguments.stacks {
        warn_if_stacks_are_lacking(&trace);
    }

    let mut symbolizer = Symbolizer::default();
    let mut view = ViewPrinter::new(&selection.layout, VIEW)?.counting_from(trace.origin());
    let walked = scope.walk_with_sites(Calls::ByEnd, |event, site| {
        if let Event::Transfer(copy) = event
            && scope.filter.transfer(copy)
        {
            view.push(copy_row_at(copy, site, &mut symbolizer))?;
            if arguments.stacks {
                let frames = symbolizer.readable(copy.process, site.frames());
                print_stack(&mut view.printer, frames)?;
            }
            view.printer.check_for_room()?;
        }
        Ok(())
    });
    trace.clear_progress();
    Ok(view.printer.finish_after(walked)?)
}

fn bandwidth(listing: &Listing, row: &Row) -> String {
    let speed = listing.get(row, "gb_per_s").as_f64();
    or_dash(speed.map(|speed| format!("{speed:.2}")))
}
