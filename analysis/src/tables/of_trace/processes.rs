//! `processes`: a row for each process.

use hsatap_trace::Result;
use hsatap_trace::process::Process;
use hsatap_trace::value::Value;

use crate::tables::listing;
use crate::tables::table::{Sink, Source, Table};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Processes(write_rows),
};

listing! {
    /// A row for each process, by rank and then by its start. It has no command of its own: read it
    /// with `hsatap sql`.
    pub const DEFINITION = "processes";

    pub fn process_row<'a>(process: &'a Process) {} => {
        /// Its number in the trace, from 0, by which other listings refer to it.
        process Integer: process.index as u64,
        /// Its process ID, which can repeat between hosts and between containers.
        pid Integer: process.about.pid,
        /// The name of its host.
        host Text: &*process.about.host,
        /// The rank that a job's launcher gave it, or null if it had none.
        rank Integer: process.rank(),
        /// Its program and arguments, as a list.
        command Nested: Value::list(process.about.command.iter().map(String::as_str)),
        /// When it began to record.
        start_ns Integer: process.aligned(process.about.time),
        /// What has been added to its host's clock to get the times in the listings.
        clock_shift_ns Integer: process.shift,
        /// Whether it ran on the virtual GPU, whose times are made up.
        virtual_gpu Flag: process.virtual_driver.is_some(),
    }
}

fn write_rows(process: &Process, sink: &mut Sink) -> Result {
    sink(process_row(process))
}
