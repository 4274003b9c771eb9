//! `collectives`: a row for each rank's part in each operation of RCCL.

use hsatap_trace::Result;
use hsatap_trace::units::time;

use crate::answers::ranks::{Collective, Job};
use crate::tables::table::{Command, Scope, Sink, Source, Table};
use crate::tables::{
    Cell, Listing, Row, TextColumn, duration_or_state, listing, or_dash, plain_cell,
};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: Some(Command {
        help: "List RCCL's operations, with how long each rank waited for the last",
        columns: &[
            TextColumn::right("START s", Cell::Moment("start_ns")),
            TextColumn::right("TIME", Cell::Computed("duration_ns", duration_or_state)),
            TextColumn::right("WAIT", Cell::Computed("wait_ns", wait)),
            TextColumn::right("RANK", Cell::Plain("rank")),
            TextColumn::left("COMM", Cell::Computed("comm", short_id)),
            TextColumn::right("SEQ", Cell::Plain("seq")),
            TextColumn::left("OP", Cell::Plain("op")),
            TextColumn::right("PEER", Cell::Plain("peer")),
            TextColumn::right("BYTES", Cell::Size("bytes")),
            TextColumn::left("TYPE", Cell::Plain("dtype")),
            TextColumn::right("BUS GB/s", Cell::Computed("busbw_gb_per_s", bandwidth)),
        ],
        has_gpu_times: true,
    }),
    source: Source::Job(write_rows),
};

listing! {
    /// A row for each rank's part in each operation of RCCL, rank by rank. An operation in a graph
    /// has a row for its capture, and one for each replay.
    pub const DEFINITION = "collectives";

    fn collective_row<'a>(collective: &Collective) {
        let operation = collective.operation;
        let communicator = collective.communicator;
        let times = collective.times;
        let parent = (communicator.parent != 0).then_some(communicator.parent);
    } => {
        /// The ID of the process.
        pid Integer: collective.process.about.pid,
        /// Its rank in the job, as in `ranks`.
        rank Integer: collective.rank,
        /// The communicator, as 16 hex digits that are the same in all its processes.
        comm Text: format!("{:016x}", communicator.id),
        /// Its rank in that communicator.
        comm_rank Integer: communicator.rank,
        /// How many ranks that has.
        comm_size Integer: communicator.size,
        /// Its number among the communicator's collectives, or among the messages from one rank to
        /// another, from 1.
        seq Integer: operation.seq,
        /// What it does, such as `all_reduce`, `send` or `recv`, or `init` to make the communicator.
        op Text: operation.kind.name(),
        /// The number of elements that the call named.
        count Integer: operation.count(),
        /// Their type.
        dtype Text: operation.data_type(),
        /// Its size as nccl-tests counts it, which is that of the larger of its two buffers.
        bytes Integer: operation.bytes(communicator.size),
        /// The `comm_rank` of the other end of a send or a receive, or of the root.
        peer Integer: operation.peer,
        /// The `id` of its call.
        call Integer: operation.call,
        /// When its first kernel started, or for `init` when it was called.
        start_ns Integer: times.map(|(start, _)| start),
        /// When its last kernel ended, or for `init` when it returned.
        end_ns Integer: times.map(|(_, end)| end),
        /// How much longer it took than on the rank that came last, or null if some rank has no
        /// times, or if ranks can finish it apart, as they can a broadcast.
        wait_ns Integer: collective.wait,
        /// Its bus bandwidth as nccl-tests defines it, over its duration less its wait, or null if
        /// other operations share its kernels.
        busbw_gb_per_s Real: collective.bus_bandwidth(),
        /// One of `done`, `untimed`, `unfinished`, `in call`, `captured` and `no kernel`.
        state Text: collective.state,
        /// How it reduces, such as `sum`.
        reduction Text: operation.reduction(),
        /// Which replay of its graph this is, from 1.
        replay Integer: collective.replay,
        /// How many operations of its group share its kernels, itself included.
        fused Integer: collective.fused,
        /// The `comm` that its communicator was split off from.
        parent_comm Text: parent.map(|id| format!("{id:016x}")),
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: collective.process.index as u64,
        /// From its start to its end.
        duration_ns Integer: times.map(|(start, end)| end - start),
    }
}

fn write_rows(scope: &Scope, job: &Job, sink: &mut Sink) -> Result {
    let filter = &scope.filter;
    let window = scope.window();
    for collective in job.collectives() {
        let time = collective
            .times
            .map_or(collective.since, |(start, _)| start);
        if scope.has_rank(collective.process, collective.rank)
            && filter.name(collective.operation.kind.name())
            && filter.has_thread(collective.operation.tid)
            && window.contains(time)
        {
            sink(collective_row(&collective))?;
        }
    }
    Ok(())
}

fn wait(listing: &Listing, row: &Row) -> String {
    or_dash(listing.get(row, "wait_ns").as_u64().map(time))
}

fn short_id(listing: &Listing, row: &Row) -> String {
    plain_cell(listing.get(row, "comm"))
        .chars()
        .take(8)
        .collect()
}

fn bandwidth(listing: &Listing, row: &Row) -> String {
    let speed = listing.get(row, "busbw_gb_per_s").as_f64();
    or_dash(speed.map(|speed| format!("{speed:.2}")))
}
