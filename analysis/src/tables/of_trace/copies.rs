//! `copies`: a row for each copy and each fill.

use hsatap_trace::Result;
use hsatap_trace::site::Site;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::value::Value;
use hsatap_trace::walk::Event;

use crate::tables::stack::StackCell;
use crate::tables::table::{Scope, Source, Table, Target};
use crate::tables::{Row, listing};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Work(write_rows),
};

listing! {
    /// A row for each copy and each fill. One that a kernel carries out is also in `launches`.
    pub const DEFINITION = "copies";

    pub fn copy_row_at and add_copy<'a>(copy: &'a Transfer, site: &Site, symbolizer: &mut Symbolizer) {
        let replay = site.replay.as_ref();
        let origin = &copy.origin;
        let times = copy.ending.times();
        let [source_gpu, destination_gpu] = copy.gpus;
    } => {
        /// The ID of the process.
        pid Integer: copy.process.about.pid,
        /// One of `host_to_device`, `device_to_host`, `device_to_device`, `host_to_host` and `fill`.
        direction Text: copy.direction,
        /// How many bytes were copied or filled.
        bytes Integer: copy.bytes,
        /// When it started, or null if it has no times.
        start_ns Integer: times.map(|(start, _)| start),
        /// When it finished, or null if it has no times.
        end_ns Integer: times.map(|(_, end)| end),
        /// The `id` of the outermost call that asked for it.
        call Integer: origin.call,
        /// The name of that call's function.
        function Text: origin.function.map(|(function, _)| &*function.name),
        /// Its speed, in units of 10^9 bytes a second.
        gb_per_s Real: copy.bandwidth(),
        /// What carried it out: `dma` (a copy engine), `kernel` (one of HIP's own kernels) or
        /// `runtime` (HSA, before its call returned).
        engine Text: copy.engine,
        /// How many operations the runtime split it into.
        pieces Integer: copy.pieces,
        /// The address that it read from.
        source Text: copy.source.map(Value::Hex),
        /// The address that it wrote to.
        destination Text: copy.destination.map(Value::Hex),
        /// The GPU that holds the source, or null for the host's memory or an unknown place.
        source_gpu Integer: source_gpu,
        /// The GPU that holds the destination, or null for the host's memory or an unknown place.
        destination_gpu Integer: destination_gpu,
        /// The HIP stream, where `0x0` is the null stream, or null if no HIP call named one.
        stream Text: origin.stream.map(Value::Hex),
        /// What became of it: `done`, `unfinished`, `untimed` or `reversed`, as in `launches`.
        state Text: copy.ending.name(),
        /// The ID of the thread that submitted it.
        tid Integer: origin.tid,
        /// When it was submitted.
        submit_ns Integer: origin.known_submission(copy.process),
        /// The innermost ROCTx range, as in `launches`.
        range Text: origin.range.as_deref(),
        /// Whether it ran on the virtual GPU, whose times are made up.
        virtual_gpu Flag: copy.process.virtual_driver.is_some(),
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: copy.process.index as u64,
        /// How far its start is before `submit_ns`, as in `launches`.
        skew_ns Integer: copy.skew(),
        /// The number of its stream, as in `launches`, or null too for a default stream's copy
        /// between two GPUs.
        stream_id Integer: copy.stream_id(),
        /// The physical GPU that holds the destination, or else the source, as in `launches`.
        device Text: copy.device().map(|device| &*device.name),
        /// How long it took, or null if it has no times.
        duration_ns Integer: copy.ending.duration(),
        /// The call stack, as in `launches`.
        stack Nested: StackCell { symbolizer, process: copy.process, stack: site.frames() },
        /// The number of the executable graph that replayed it, as in `launches`.
        graph Integer: replay.and_then(|replay| replay.graph),
        /// The number of its node in that graph.
        graph_node Integer: replay.and_then(|replay| replay.node),
        /// The `id` of the call that captured or added that node.
        captured_by Integer: replay.and_then(|replay| replay.captured_by),
    }
}

/// A row of the listing `copies`, in which the stack and the graph are null.
pub fn copy_row<'a>(copy: &'a Transfer) -> Row<'a> {
    copy_row_at(copy, Site::UNKNOWN, &mut Symbolizer::default())
}

fn write_rows(scope: &Scope, event: &Event, site: &Site, target: Target) -> Result {
    if let Event::Transfer(copy) = event
        && scope.filter.transfer(copy)
    {
        let symbolizer = &mut scope.symbolizer.borrow_mut();
        match target {
            Target::Rows(sink) => sink(copy_row_at(copy, site, symbolizer))?,
            Target::Batch(writer) => add_copy(writer, copy, site, symbolizer),
        }
    }
    Ok(())
}
