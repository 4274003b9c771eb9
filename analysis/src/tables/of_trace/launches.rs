//! `launches`: a row for each kernel dispatch.

use hsatap_trace::Result;
use hsatap_trace::launch::Launch;
use hsatap_trace::site::Site;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::Value;
use hsatap_trace::walk::Event;

use crate::tables::batch_writer::{BatchWriter, IntoCell, Lasting, remembered};
use crate::tables::memo::LaunchInputs;
use crate::tables::stack::StackCell;
use crate::tables::table::{Scope, Source, Table, Target};
use crate::tables::{Row, listing};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Work(write_rows),
};

listing! {
    /// A row for each kernel dispatch. A process's dispatches are in the order of their submission.
    pub const DEFINITION = "launches";

    pub fn launch_row_at and add_launch<'a>(launch: &'a Launch, site: &'a Site, symbolizer: &mut Symbolizer) {
        let replay = site.replay.as_ref();
        let packet = &launch.packet;
        let origin = &launch.origin;
        let times = launch.ending.times();
    } => {
        /// The ID of the process.
        pid Integer: launch.process.about.pid,
        /// The number of the GPU among those that the process sees, from 0.
        gpu Integer: launch.gpu.map(|gpu| gpu.index),
        /// The number of the HSA queue within the process, from 1.
        queue Integer: launch.queue(),
        /// The HIP stream, where `0x0` is the null stream, or null if no HIP call named one.
        stream Text: origin.stream.map(Value::Hex),
        /// The `id` of the outermost call that submitted the kernel.
        call Integer: origin.call,
        /// The kernel's mangled name.
        symbol Text: launch.mangled().map(Lasting),
        /// The kernel's demangled name.
        name Text: launch.name().map(Lasting),
        /// The size of the grid in work-items, not in workgroups, as `[x, y, z]`, or null if an
        /// imported file lacks it.
        grid Nested: launch.has_sizes().then_some(Sizes(packet.grid)),
        /// The size of a workgroup in work-items, as `[x, y, z]`, or null if an imported file lacks it.
        workgroup Nested: launch.has_sizes().then(|| Sizes(packet.workgroup.map(u32::from))),
        /// The bytes of LDS (shared memory) for each workgroup, static and dynamic together.
        lds Integer: packet.lds,
        /// The bytes of scratch (private memory) for each work-item.
        scratch Integer: packet.scratch,
        /// When the GPU started the kernel, or null if it gave no times.
        start_ns Integer: times.map(|(start, _)| start),
        /// When the GPU finished the kernel, or null if it gave no times.
        end_ns Integer: times.map(|(_, end)| end),
        /// The file of the kernel's code object, or the loader's URI if the file is unknown.
        object Text: launch.object_label().map(Lasting),
        /// The kernel's arguments, by name or as `arg0`, `arg1` and so on, or null if they were not
        /// recorded.
        args Nested: remembered(LaunchInputs::of(launch).parts(), || launch.args()),
        /// For each argument that points into one of the program's allocations: the allocation's
        /// number, address, size and call, the offset into it, and whether it had been freed.
        pointers Nested: remembered(LaunchInputs::of(launch).parts(), || launch.pointer_args()),
        /// What became of it: `done`, `unfinished`, `untimed` (finished with no times) or `reversed`
        /// (the GPU gave an end before the start).
        state Text: Lasting(launch.ending.name()),
        /// The ID of the thread that submitted it.
        tid Integer: origin.tid,
        /// When it was submitted to the queue.
        submit_ns Integer: origin.known_submission(launch.process),
        /// The innermost ROCTx range that was open when its graph node was captured, or else when it
        /// was submitted.
        range Text: origin.range.as_deref(),
        /// Whether it ran on the virtual GPU, whose times are made up.
        virtual_gpu Flag: launch.process.virtual_driver.is_some(),
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: launch.process.index as u64,
        /// The size of a cluster in workgroups, as `[x, y, z]`, or null if the launch has no clusters.
        cluster Nested: launch.cluster().map(|size| Sizes(size.map(u32::from))),
        /// How far the GPU's start is before `submit_ns`, which only an error between the two clocks
        /// can cause: 0 if it is not before, and null if either time is unknown.
        skew_ns Integer: launch.skew(),
        /// The number of its stream within the process, from 1, which unlike the handle in `stream`
        /// no other stream ever has.
        stream_id Integer: launch.stream_id(),
        /// The physical GPU, as its host and PCI address, which is the same in every process.
        device Text: launch.device().map(|device| Lasting(&device.name)),
        /// How long the kernel ran, or null if the GPU gave no times.
        duration_ns Integer: launch.ending.duration(),
        /// The callers of `captured_by` or else of `call`, innermost first, or null unless the trace
        /// was recorded with `--stacks`.
        stack Nested: StackCell { symbolizer, process: launch.process, stack: site.frames() },
        /// The number of the executable graph that replayed it, within the process, from 1.
        graph Integer: replay.and_then(|replay| replay.graph),
        /// The number of its node in that graph, from 0, in the order in which nodes were added.
        graph_node Integer: replay.and_then(|replay| replay.node),
        /// The `id` of the call that captured or added that node.
        captured_by Integer: replay.and_then(|replay| replay.captured_by),
        /// The innermost ROCTx range that was open when that graph was launched.
        replay_range Text: replay.and_then(|replay| replay.range.as_deref()),
        /// The values of hardware counters by name, or null unless it was imported with some.
        counters Nested: counters_value(launch, site),
    }
}

/// A size in three dimensions, as a list.
struct Sizes([u32; 3]);

impl<'a> IntoCell<'a> for Sizes {
    fn into_value(self) -> Value<'a> {
        Value::list(self.0)
    }

    fn push_to(self, writer: &mut BatchWriter, place: usize) {
        let words = self.0.map(u64::from);
        remembered([&words, &[], &[]], || self.into_value()).push_to(writer, place);
    }
}

/// A launch's counters by name, or null if it has none.
fn counters_value<'a>(launch: &Launch<'a>, site: &Site) -> Value<'a> {
    let mut fields = Vec::new();
    for (id, value) in site.counters() {
        let name = launch.process.text(id).unwrap_or("?");
        fields.push((name.into(), Value::Float(value)));
    }
    if fields.is_empty() {
        Value::Null
    } else {
        Value::Fields(fields)
    }
}

/// A row of the listing `launches`, in which the stack and the graph are null.
pub fn launch_row<'a>(launch: &'a Launch) -> Row<'a> {
    launch_row_at(launch, Site::UNKNOWN, &mut Symbolizer::default())
}

fn write_rows(scope: &Scope, event: &Event, site: &Site, target: Target) -> Result {
    if let Event::Launch(launch) = event
        && scope.filter.launch(launch, &scope.names)
    {
        let symbolizer = &mut scope.symbolizer.borrow_mut();
        match target {
            Target::Rows(sink) => sink(launch_row_at(launch, site, symbolizer))?,
            Target::Batch(writer) => add_launch(writer, launch, site, symbolizer),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hsatap_trace::builder::{ProcessBuilder, trace_of};
    use serde_json::json;

    use super::*;
    use crate::filter::Filter;

    fn column(process: ProcessBuilder, name: &str) -> serde_json::Value {
        let trace = trace_of([process]);
        let mut values = Vec::new();
        let listed = TABLE.each_row(&Scope::new(&trace, Filter::default()), |row| {
            values.push(json!(TABLE.listing().get(&row, name)));
            Ok(())
        });
        listed.unwrap();
        values.into()
    }

    #[test]
    fn only_a_launch_in_clusters_has_their_size() {
        let mut process = ProcessBuilder::new(7);
        process.dispatch("plain", 1000);
        process.dispatch_in_clusters("clustered", 2000, [4, 2, 1]);
        assert_eq!(column(process, "cluster"), json!([null, [4, 2, 1]]));
    }

    #[test]
    fn skew_is_how_far_a_start_is_before_its_submission() {
        let mut process = ProcessBuilder::new(7);
        process.launch("on time", 1000, 1500..1600);
        process.launch("early", 3000, 2700..3100);
        process.dispatch("unfinished", 4000);
        assert_eq!(column(process, "skew_ns"), json!([0, 300, null]));
    }
}
