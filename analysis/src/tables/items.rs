//! The listing of `check`: a row for each thing that it has to say.

use hsatap_trace::Trace;

use super::{Row, listing};
use crate::answers::findings::Findings;

listing! {
    /// A row for each runtime that was traced, then one for each thing that `check` has to say, and
    /// last one for the verdict.
    pub const ITEMS = "items";

    fn row<'a>(level: &'a str, kind: Option<&'a str>, pid: Option<u32>, text: String) {} => {
        /// One of `runtime`, `missing` (the trace lacks something), `note`, `finding` (the program
        /// did something wrong or slow) and `verdict`.
        level Text: level,
        /// A fixed word for scripts that says what the row is about, or the API of a runtime.
        kind Text: kind,
        /// The ID of the process, or null if the row is about the whole trace.
        pid Integer: pid,
        /// The row in words, or the path of a runtime.
        text Text: text,
    }
}

/// The rows of [`ITEMS`], from the findings about `trace`.
pub fn item_rows<'a>(trace: &'a Trace, findings: &Findings) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for process in &trace.processes {
        let pid = Some(process.about.pid);
        for runtime in &process.runtimes {
            let path = runtime.path.clone();
            rows.push(row("runtime", Some(&runtime.api), pid, path));
        }
    }
    for located in findings.iter() {
        let finding = &located.finding;
        let pid = located
            .process
            .map(|index| trace.processes[index].about.pid);
        let level = finding.level().name();
        rows.push(row(level, Some(finding.kind()), pid, finding.to_string()));
    }
    let verdict = findings.completeness().to_string();
    rows.push(row("verdict", None, None, verdict));
    rows
}
