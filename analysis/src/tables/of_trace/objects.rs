//! `objects`: a row for each code object that a process loaded.

use std::collections::BTreeMap;

use hsatap_trace::Result;
use hsatap_trace::code::Object;
use hsatap_trace::process::Process;
use hsatap_trace::value::Value;

use crate::tables::table::{Sink, Source, Table};
use crate::tables::{Row, listing};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Processes(write_rows),
};

listing! {
    /// A row for each code object that a process loaded, as `hsatap objects TRACE` lists them.
    pub const DEFINITION = "objects";

    fn object_row<'a>(process: &'a Process, object: &'a Object, kernels: u64) {
        let gpu = process.agent(object.load.agent).map(|agent| agent.index);
    } => {
        /// The file that it came from, or the loader's URI if the file is unknown.
        file Text: object.label(),
        /// The target that it was built for, such as `gfx90a:xnack-`.
        target Text: object.target.as_ref().map(ToString::to_string),
        /// Its code object version.
        version Integer: object.version,
        /// Its size in bytes, as a file.
        size Integer: object.load.file_size,
        /// How many kernels it has.
        kernels Integer: kernels,
        /// The ID of the process.
        pid Integer: process.about.pid,
        /// The number of the GPU that it was loaded on.
        gpu Integer: gpu,
        /// The loader's URI for it, which names a part of a file or of the process's memory.
        uri Text: &*object.load.uri,
        /// The address that it was loaded at.
        address Text: Value::Hex(object.load.address),
        /// Its size in bytes, as it was loaded.
        loaded_size Integer: object.load.size,
        /// When it was loaded.
        load_ns Integer: process.aligned(object.load.time),
        /// When it was unloaded, or null if it never was.
        unload_ns Integer: object.unloaded.map(|time| process.aligned(time)),
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: process.index as u64,
        /// The physical GPU that it was loaded on, as in `launches`.
        device Text: gpu.and_then(|index| process.device(index)).map(|device| &*device.name),
    }
}

/// A process's rows of the listing `objects`.
pub fn object_rows(process: &Process) -> impl Iterator<Item = Row<'_>> {
    let mut kernels_by_object = BTreeMap::new();
    for kernel in process.code.kernels.values() {
        *kernels_by_object.entry(kernel.object).or_insert(0) += 1;
    }
    process.code.objects.iter().map(move |(id, object)| {
        let kernels = kernels_by_object.get(id).copied().unwrap_or(0);
        object_row(process, object, kernels)
    })
}

fn write_rows(process: &Process, sink: &mut Sink) -> Result {
    for row in object_rows(process) {
        sink(row)?;
    }
    Ok(())
}
