//! `object_kernels`: a row for each kernel in a code object that a process loaded.

use hsatap_trace::Result;
use hsatap_trace::code::{Kernel, Object};
use hsatap_trace::process::Process;

use crate::tables::table::{Sink, Source, Table};
use crate::tables::{Row, listing};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Processes(write_rows),
};

listing! {
    /// A row for each kernel in a code object that a process loaded, launched or not, as
    /// `hsatap objects --kernels TRACE` lists them.
    pub const DEFINITION = "object_kernels";

    fn object_kernel_row<'a>(process: &'a Process, kernel: &'a Kernel) {
        let object = process.code.object_of(kernel);
        let target = object.and_then(|object| object.target.as_ref());
    } => {
        /// The file of its code object, or the loader's URI if the file is unknown.
        file Text: object.map(Object::label),
        /// The target that it was built for.
        target Text: target.map(ToString::to_string),
        /// Its mangled name.
        symbol Text: &*kernel.symbol.mangled,
        /// Its demangled name.
        name Text: kernel.symbol.name(),
        /// Whether the trace has a launch of it.
        launched Flag: kernel.launched,
        /// The ID of the process.
        pid Integer: process.about.pid,
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: process.index as u64,
    }
}

/// A process's rows of the listing `object_kernels`.
pub fn object_kernel_rows(process: &Process) -> impl Iterator<Item = Row<'_>> {
    let kernels = process.code.kernels.values();
    kernels.map(|kernel| object_kernel_row(process, kernel))
}

fn write_rows(process: &Process, sink: &mut Sink) -> Result {
    for row in object_kernel_rows(process) {
        sink(row)?;
    }
    Ok(())
}
