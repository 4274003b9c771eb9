//! A call stack under a row of a table.

use std::collections::BTreeSet;
use std::io;

use hsatap_analysis::Trace;

use crate::print::output::say;
use crate::print::printer::Printer;
use crate::print::table::Remark;

/// Prints a line for each frame.
pub fn print_stack(printer: &mut Printer, frames: Vec<String>) -> io::Result<()> {
    for frame in frames {
        printer.remark(Remark::Name(format!("        from {frame}")))?;
    }
    Ok(())
}
/// Says why a command that was asked for stacks will show none, or not all.
pub fn warn_if_stacks_are_lacking(trace: &Trace) {
    if !trace.processes.iter().any(|process| process.options.stacks) {
        say("the trace has no stacks; record with --stacks or --stacks=python");
    }
    let notices = trace.processes.iter().flat_map(|process| &process.notices);
    for notice in BTreeSet::from_iter(notices.filter(|notice| notice.contains("stacks"))) {
        say(notice);
    }
}
