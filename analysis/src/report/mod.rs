//! The report: one HTML file that works offline. Its sources are in the top-level folder `report`.
//!
//! The page is given one JSON list of two items: the tables' data, and the timeline.

mod histogram;
mod timeline;

use std::io::{self, Write};
use std::path::Path;

use hsatap_trace::names::ShortNames;
use hsatap_trace::value::{Value, record};
use hsatap_trace::walk::Event;
use hsatap_trace::{Result, Trace};
use serde::Serialize;

use self::histogram::histogram;
use self::timeline::Timeline;
use crate::answers::gemms::{Gemm, Gemms, describe, solve};
use crate::answers::kernels::KernelUse;
use crate::answers::survey::Survey;
use crate::exchange::new_output::write_new;
use crate::filter::Filter;
use crate::tables::{GEMMS, gemm_row};

const PAGE: &str = include_str!("../../report/page.html");
const STYLE: &str = include_str!("../../report/style.css");
/// Each may use those before it.
const SCRIPTS: [&str; 7] = [
    include_str!("../../report/elements.js"),
    include_str!("../../report/table.js"),
    include_str!("../../report/charts.js"),
    include_str!("../../report/lanes.js"),
    include_str!("../../report/painter.js"),
    include_str!("../../report/timeline.js"),
    include_str!("../../report/page.js"),
];

/// Writes the report on the processes that pass a filter, to a path that must not exist yet.
pub fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    write_new(path, |out| write_report(trace, filter, out))
}

fn write_report(trace: &Trace, filter: &Filter, out: &mut impl Write) -> Result {
    let names = ShortNames::new(&[trace]);
    let mut gemms = Gemms::default();
    let mut timeline = Timeline::new(trace.origin());
    let survey = Survey::new(trace, filter, |process, event| {
        let problem = match event {
            Event::Launch(launch) if passes(filter, event) => gemms.add(launch),
            _ => None,
        };
        if passes(filter, event) {
            timeline.add(process, event, &names, problem.as_ref());
        }
    })?;

    let mut gemms = gemms.finish();
    // Without a readable library, the solutions are left out.
    let _ = solve(&mut gemms, trace);

    let kernels = survey
        .kernels
        .iter()
        .map(|kernel| kernel_data(kernel, &names));
    let gemms = gemms.iter().map(|gemm| gemm_data(gemm, &names));
    let tables = record! {
        summary: survey.overview(&survey.findings()),
        kernels: Value::list(kernels),
        gemms: Value::list(gemms),
    };
    write_page(out, &(tables, &timeline))?;
    Ok(())
}

/// Whether an event starts within a filter's times.
#[inline]
fn passes(filter: &Filter, event: &Event) -> bool {
    match event {
        Event::Call(call) => filter.moment(call.tid, call.start),
        Event::Launch(launch) => filter.work(&launch.origin, launch.ending),
        Event::Transfer(copy) => filter.work(&copy.origin, copy.ending),
        Event::Range(range) => filter.moment(range.tid, range.start),
        _ => true,
    }
}

/// What the page needs of a kernel beside its row in the summary.
fn kernel_data<'a>(kernel: &'a KernelUse, names: &'a ShortNames) -> Value<'a> {
    record! {
        name: names.of(kernel.first.symbol()),
        histogram: histogram(&kernel.durations),
    }
}

fn gemm_data<'a>(gemm: &'a Gemm, names: &'a ShortNames) -> Value<'a> {
    record! {
        row: GEMMS.object(gemm_row(gemm)),
        problem: gemm.problem.as_ref().ok().map(describe),
        kernel: names.of(gemm.first.symbol()),
        histogram: histogram(&gemm.durations),
    }
}

fn write_page(out: &mut impl Write, data: &impl Serialize) -> io::Result<()> {
    // The page is split before any data is in it, so no text of a trace can pass for a placeholder.
    let (before_data, after_data) = PAGE.split_once("@DATA@").unwrap_or_default();
    out.write_all(before_data.replace("@STYLE@", STYLE).as_bytes())?;
    serde_json::to_writer(ScriptSafe(&mut *out), data)?;
    out.write_all(
        after_data
            .replace("@SCRIPTS@", &SCRIPTS.concat())
            .as_bytes(),
    )
}

/// Writes JSON with each `<` escaped, so that no text in it can end the script element around it.
struct ScriptSafe<W>(W);

impl<W: Write> Write for ScriptSafe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match bytes.iter().position(|byte| *byte == b'<') {
            Some(0) => {
                self.0.write_all(b"\\u003c")?;
                Ok(1)
            }
            Some(bracket) => self.0.write(&bytes[..bracket]),
            None => self.0.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_trace_reaches_the_script_unchanged() {
        let text = "</script><!-- @SCRIPTS@ @STYLE@";
        let mut page = Vec::new();
        write_page(&mut page, &text).unwrap();

        let page = String::from_utf8(page).unwrap();
        let (_, from_data) = page.split_once(r#"type="application/json">"#).unwrap();
        let (data, _) = from_data.split_once('<').unwrap();
        assert_eq!(serde_json::from_str::<String>(data).unwrap(), text);
    }
}
