//! `kernels --by`.

use anyhow::Result;
use hsatap_analysis::answers::places::By;
use hsatap_analysis::tables::places::{PLACES, Places};
use hsatap_analysis::tables::{Cell, Listing, Row, Scope, TextColumn, or_dash};
use hsatap_analysis::units::{count, time};

use crate::input::{Opened, Selection};
use crate::print::output::say;
use crate::print::printer::{View, ViewPrinter};
use crate::print::stack::warn_if_stacks_are_lacking;

const VIEW: View = View {
    definition: &PLACES,
    columns: &[
        TextColumn::right("CALLS", Cell::Plain("calls")),
        TextColumn::right("TOTAL", Cell::Computed("total_ns", total)),
        TextColumn::right("SHARE", Cell::Computed("share", share)),
        TextColumn::left("PLACE", Cell::Plain("place")),
        TextColumn::left("MOSTLY", Cell::Plain("kernel")),
    ],
};

fn total(listing: &Listing, row: &Row) -> String {
    or_dash(listing.get(row, "total_ns").as_u64().map(time))
}

fn share(listing: &Listing, row: &Row) -> String {
    let share = listing.get(row, "share").as_f64();
    or_dash(share.map(|share| format!("{:.1}%", share * 100.0)))
}

pub fn run(trace: &Opened, selection: &Selection, by: By, own: &[String]) -> Result<()> {
    let scope = Scope::new(trace, selection.filter(trace)?);
    let places = Places::new(&scope, by, own)?;
    trace.clear_progress();
    trace.warn_if_virtual(selection.layout.format)?;

    let mut printer = ViewPrinter::new(&selection.layout, VIEW)?;
    for row in places.rows(&scope) {
        printer.push(row)?;
    }
    printer.finish()?;

    if by != By::Range {
        warn_if_stacks_are_lacking(trace);
    }
    let has_stacks = trace.processes.iter().any(|process| process.options.stacks);
    let nowhere = places.all.iter().find(|used| used.place.label.is_none());
    if let Some(nowhere) = nowhere.filter(|_| has_stacks && by != By::Range) {
        let launches = count(nowhere.launches, "launch");
        say(format_args!(
            "no line is known for {launches}; a library's own threads have only native frames, which a bare --stacks records"
        ));
    }
    if places.launches_without_node > 0 {
        let launches = count(places.launches_without_node, "launch");
        say(format_args!(
            "the graph node is not known for {launches}, which may be counted where the graph was launched"
        ));
    }
    Ok(())
}
