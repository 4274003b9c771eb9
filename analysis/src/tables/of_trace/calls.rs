//! `calls`: a row for each API call.

use hsatap_trace::Result;
use hsatap_trace::call::Call;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::Value;

use crate::tables::columns::Wanted;
use crate::tables::stack::stack_value;
use crate::tables::table::{Scope, Sink, Source, Table};
use crate::tables::{Row, listing};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Calls(write_rows),
};

listing! {
    /// A row for each call of HIP, HSA, ROCTx or RCCL. A thread's calls are in the order of their starts.
    pub const DEFINITION = "calls";

    fn wanted_row<'a>(call: &Call<'a>, wanted: Wanted, symbolizer: &mut Symbolizer) {} => {
        /// The ID of the process.
        pid Integer: call.process.about.pid,
        /// The ID of the thread that made the call.
        tid Integer: call.tid,
        /// A number that no other call of the trace has, by which other listings refer to it.
        id Integer: call.id,
        /// The `id` of the call that made this one, or null if the program itself made it.
        parent Integer: call.parent,
        /// The API that the function belongs to: `hip`, `hsa`, `roctx` or `rccl`.
        api Text: &*call.function.api,
        /// The name of the function.
        name Text: &*call.function.name,
        /// When the function was entered.
        start_ns Integer: call.start,
        /// When it returned, or null if it was not seen to return.
        end_ns Integer: call.end,
        /// The arguments by name, with the value behind a pointer where that was recorded, or null
        /// in an imported trace.
        args Nested: wanted.has("args").then(|| arguments(call)),
        /// What the function returned, with a status given by its name.
        result Any: wanted.has("result").then(|| call.result()),
        /// The pointers themselves, for the arguments that `args` gives by the value behind them.
        addresses Nested: wanted.has("addresses").then(|| addresses(call)),
        /// The callers, innermost first, or null unless the trace was recorded with `--stacks`.
        stack Nested: wanted.has("stack").then(|| stack_value(symbolizer, call.process, call.stack)),
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: call.process.index as u64,
        /// How long it took, or null if it was not seen to return.
        duration_ns Integer: call.duration(),
        /// How many calls it stands for, which is more than 1 only for a run of identical polls.
        count Integer: call.count(),
    }
}

/// A row of the listing `calls`.
pub fn call_row<'a>(call: &Call<'a>, symbolizer: &mut Symbolizer) -> Row<'a> {
    wanted_row(call, Wanted::All, symbolizer)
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

fn write_rows(scope: &Scope, call: &Call, sink: &mut Sink) -> Result {
    if scope.filter.call(call) {
        sink(wanted_row(
            call,
            scope.wanted(),
            &mut scope.symbolizer.borrow_mut(),
        ))?;
    }
    Ok(())
}
