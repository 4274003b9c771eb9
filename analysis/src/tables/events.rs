//! The listings with a row for each event.

use hsatap_trace::call::Call;
use hsatap_trace::launch::Launch;
use hsatap_trace::process::Process;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::value::Value;
use hsatap_trace::walk::Range;

use super::listing;

listing! {
    /// API calls.
    CALLS "calls",
    pub fn call_row<'a>(call: &Call<'a>, symbolizer: &mut Symbolizer) {
        let frames = call.stack.iter().map(|address| symbolizer.frame(call.process, *address));
    } => {
        pid Integer: call.process.about.pid,
        tid Integer: call.tid,
        id Integer: call.id,
        parent Integer: call.parent,
        api Text: &*call.function.api,
        name Text: &*call.function.name,
        start_ns Integer: call.start,
        end_ns Integer: call.end,
        args Nested: (!call.process.is_imported()).then(|| Value::fields(call.args())),
        result Any: call.result(),
        addresses Nested: Value::fields(call.addresses().map(|(name, address, _)| (name, address))),
        stack Nested: (!call.stack.is_empty()).then(|| Value::list(frames)),
        process Integer: call.process.index as u64,
    }
}

listing! {
    /// Kernel dispatches.
    LAUNCHES "launches",
    pub fn launch_row<'a>(launch: &'a Launch) {
        let (packet, origin, times) = (&launch.packet, &launch.origin, launch.ending.times());
    } => {
        pid Integer: launch.process.about.pid,
        gpu Integer: launch.gpu.map(|gpu| gpu.index),
        queue Integer: launch.queue(),
        stream Text: origin.stream.map(Value::Hex),
        call Integer: origin.call,
        symbol Text: launch.mangled(),
        name Text: launch.name(),
        grid Nested: Value::list(packet.grid),
        workgroup Nested: Value::list(packet.workgroup),
        lds Integer: packet.lds,
        scratch Integer: packet.scratch,
        start_ns Integer: times.map(|times| times.0),
        end_ns Integer: times.map(|times| times.1),
        object Text: launch.object_label(),
        args Nested: launch.args(),
        pointers Nested: launch.pointer_args(),
        state Text: launch.ending.name(),
        tid Integer: origin.tid,
        submit_ns Integer: origin.known_submission(launch.process),
        range Text: origin.range.as_deref(),
        virtual_gpu Flag: launch.process.virtual_driver.is_some(),
        process Integer: launch.process.index as u64,
    }
}

listing! {
    /// Copies and fills.
    COPIES "copies",
    pub fn copy_row<'a>(copy: &'a Transfer) {
        let (origin, times) = (&copy.origin, copy.ending.times());
    } => {
        pid Integer: copy.process.about.pid,
        direction Text: copy.direction,
        bytes Integer: copy.bytes,
        start_ns Integer: times.map(|times| times.0),
        end_ns Integer: times.map(|times| times.1),
        call Integer: origin.call,
        function Text: origin.function.map(|(function, _)| &*function.name),
        gb_per_s Real: copy.bandwidth(),
        engine Text: copy.engine,
        pieces Integer: copy.pieces,
        source Text: copy.source.map(Value::Hex),
        destination Text: copy.destination.map(Value::Hex),
        source_gpu Integer: copy.gpus[0],
        destination_gpu Integer: copy.gpus[1],
        stream Text: origin.stream.map(Value::Hex),
        state Text: copy.ending.name(),
        tid Integer: origin.tid,
        submit_ns Integer: origin.known_submission(copy.process),
        range Text: origin.range.as_deref(),
        virtual_gpu Flag: copy.process.virtual_driver.is_some(),
        process Integer: copy.process.index as u64,
    }
}

listing! {
    /// ROCTx ranges and marks.
    RANGES "ranges",
    pub fn range_row<'a>(process: &Process, range: &'a Range) {} => {
        pid Integer: process.about.pid,
        tid Integer: range.tid,
        kind Text: range.kind,
        name Text: &*range.name,
        start_ns Integer: range.start,
        end_ns Integer: range.end,
        call Integer: range.call,
        process Integer: process.index as u64,
    }
}
