//! The listings of what a trace's processes were, and what they loaded.

use std::collections::BTreeMap;

use hsatap_trace::code::{Kernel, Object};
use hsatap_trace::process::Process;
use hsatap_trace::value::Value;

use super::{Row, listing};

listing! {
    /// Processes. The other listings refer to them by `process`, because PIDs can repeat.
    PROCESSES "processes",
    pub fn process_row<'a>(process: &'a Process) {} => {
        process Integer: process.index as u64,
        pid Integer: process.about.pid,
        host Text: &*process.about.host,
        rank Integer: process.rank(),
        command Nested: Value::list(process.about.command.iter().map(String::as_str)),
        start_ns Integer: process.aligned(process.about.time),
        clock_shift_ns Integer: process.shift,
        virtual_gpu Flag: process.virtual_driver.is_some(),
    }
}

listing! {
    /// The code objects that were loaded.
    OBJECTS "objects",
    fn object_row<'a>(process: &Process, object: &'a Object, kernels: u64) {} => {
        file Text: object.label(),
        target Text: object.target.as_ref().map(ToString::to_string),
        version Integer: object.version,
        size Integer: object.load.file_size,
        kernels Integer: kernels,
        pid Integer: process.about.pid,
        gpu Integer: process.agent(object.load.agent).map(|agent| agent.index),
        uri Text: &*object.load.uri,
        address Text: Value::Hex(object.load.address),
        loaded_size Integer: object.load.size,
        load_ns Integer: process.aligned(object.load.time),
        unload_ns Integer: object.unloaded.map(|time| process.aligned(time)),
        process Integer: process.index as u64,
    }
}

listing! {
    /// The kernels in those code objects.
    OBJECT_KERNELS "object_kernels",
    fn object_kernel_row<'a>(process: &'a Process, kernel: &'a Kernel) {
        let object = process.code.object_of(kernel);
    } => {
        file Text: object.map(Object::label),
        target Text: object.and_then(|object| object.target.as_ref()).map(ToString::to_string),
        symbol Text: &*kernel.symbol.mangled,
        name Text: kernel.symbol.name(),
        launched Flag: kernel.launched,
        pid Integer: process.about.pid,
        process Integer: process.index as u64,
    }
}

/// A process's rows of [`OBJECTS`].
pub fn object_rows(process: &Process) -> impl Iterator<Item = Row<'_>> {
    let mut counts = BTreeMap::new();
    process
        .code
        .kernels
        .values()
        .for_each(|kernel| *counts.entry(kernel.object).or_insert(0) += 1);
    process
        .code
        .objects
        .iter()
        .map(move |(id, object)| object_row(process, object, counts.get(id).copied().unwrap_or(0)))
}

/// A process's rows of [`OBJECT_KERNELS`].
pub fn object_kernel_rows(process: &Process) -> impl Iterator<Item = Row<'_>> {
    process
        .code
        .kernels
        .values()
        .map(|kernel| object_kernel_row(process, kernel))
}
