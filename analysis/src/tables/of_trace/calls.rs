//! `calls`: a row for each API call.

use hsatap_trace::Result;
use hsatap_trace::call::Call;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::Value;

use crate::tables::batch_writer::{Lasting, remembered};
use crate::tables::listing;
use crate::tables::memo::CallInputs;
use crate::tables::stack::StackCell;
use crate::tables::table::{Scope, Source, Table, Target};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Calls(write_rows),
};

listing! {
    /// A row for each call of HIP, HSA, ROCTx or RCCL. A thread's calls are in the order of their starts.
    pub const DEFINITION = "calls";

    pub fn call_row and add_call<'a>(call: &Call<'a>, symbolizer: &mut Symbolizer) {} => {
        /// The ID of the process.
        pid Integer: call.process.about.pid,
        /// The ID of the thread that made the call.
        tid Integer: call.tid,
        /// A number that no other call of the trace has, by which other listings refer to it.
        id Integer: call.id,
        /// The `id` of the call that made this one, or null if the program itself made it.
        parent Integer: call.parent,
        /// The API that the function belongs to: `hip`, `hsa`, `roctx` or `rccl`.
        api Text: Lasting(&call.function.api),
        /// The name of the function.
        name Text: Lasting(&call.function.name),
        /// When the function was entered.
        start_ns Integer: call.start,
        /// When it returned, or null if it was not seen to return.
        end_ns Integer: call.end,
        /// The arguments by name, with the value behind a pointer where that was recorded, or null
        /// in an imported trace.
        args Nested: remembered(CallInputs::of(call).parts(), || arguments(call)),
        /// What the function returned, with a status given by its name.
        result Any: call.result(),
        /// The pointers themselves, for the arguments that `args` gives by the value behind them.
        addresses Nested: remembered(CallInputs::of_addresses(call).parts(), || addresses(call)),
        /// The callers, innermost first, or null unless the trace was recorded with `--stacks`.
        stack Nested: StackCell { symbolizer, process: call.process, stack: call.stack },
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: call.process.index as u64,
        /// How long it took, or null if it was not seen to return.
        duration_ns Integer: call.duration(),
        /// How many calls it stands for, which is more than 1 only for a run of identical polls.
        count Integer: call.count(),
    }
}

fn arguments<'a>(call: &Call<'a>) -> Value<'a> {
    if call.process.is_imported() {
        return Value::Null;
    }
    Value::fields(call.args())
}

fn addresses<'a>(call: &Call<'a>) -> Value<'a> {
    let named = call
        .addresses()
        .map(|(name, address, _is_output)| (name, address));
    Value::fields(named)
}

fn write_rows(scope: &Scope, call: &Call, target: Target) -> Result {
    if scope.filter.call(call) {
        let symbolizer = &mut scope.symbolizer.borrow_mut();
        match target {
            Target::Rows(sink) => sink(call_row(call, symbolizer))?,
            Target::Batch(writer) => add_call(writer, call, symbolizer),
        }
    }
    Ok(())
}
