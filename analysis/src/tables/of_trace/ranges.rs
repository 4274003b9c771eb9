//! `ranges`: a row for each ROCTx range and each mark.

use hsatap_trace::Result;
use hsatap_trace::process::Process;
use hsatap_trace::units;
use hsatap_trace::walk::{Event, Range};

use crate::tables::table::{Command, Scope, Sink, Source, Table};
use crate::tables::{Cell, Listing, Row, TextColumn, listing};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: Some(Command {
        help: "List the ROCTx ranges and marks",
        columns: &[
            TextColumn::right("START s", Cell::Moment("start_ns")),
            TextColumn::right("TIME", Cell::Computed("duration_ns", duration_or_open)),
            TextColumn::right("TID", Cell::Plain("tid")),
            TextColumn::left("KIND", Cell::Plain("kind")),
            TextColumn::left("NAME", Cell::Plain("name")),
        ],
        has_gpu_times: false,
    }),
    source: Source::Events(write_rows),
};

listing! {
    /// A row for each ROCTx range and each mark, in the order in which they were closed.
    pub const DEFINITION = "ranges";

    pub fn range_row<'a>(process: &Process, range: &'a Range) {} => {
        /// The ID of the process.
        pid Integer: process.about.pid,
        /// The ID of the thread that opened it.
        tid Integer: range.tid,
        /// How it was made: `push` (it nests within its thread), `start` (any thread may stop it) or
        /// `mark` (it has no length).
        kind Text: range.kind,
        /// The message that the program gave it.
        name Text: &*range.name,
        /// When it was opened.
        start_ns Integer: range.start,
        /// When it was closed, or null if it never was.
        end_ns Integer: range.end,
        /// The `id` of the call that opened it.
        call Integer: range.call,
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: process.index as u64,
        /// How long it was open, or null if it was never closed.
        duration_ns Integer: range.end.map(|end| end.saturating_sub(range.start)),
    }
}

fn write_rows(scope: &Scope, process: &Process, event: &Event, sink: &mut Sink) -> Result {
    let Event::Range(range) = event else {
        return Ok(());
    };
    if scope.filter.range(range) {
        sink(range_row(process, range))?;
    }
    Ok(())
}

fn duration_or_open(listing: &Listing, row: &Row) -> String {
    let duration = listing.get(row, "duration_ns").as_u64();
    duration.map_or("open".into(), units::time)
}
