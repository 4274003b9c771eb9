//! The report: one HTML file that works offline.

mod timeline;

use std::io::Write;
use std::path::Path;

use hsatap_trace::error::Result;
use hsatap_trace::names::ShortNames;
use hsatap_trace::trace::Trace;
use hsatap_trace::value::{Value, record};
use hsatap_trace::walk::Event;

use self::timeline::Timeline;
use crate::answers::gemms::{Gemm, Gemms, describe, find_solutions, libraries_of};
use crate::answers::statistics::Distribution;
use crate::answers::survey::Survey;
use crate::exchange::draft::write_new;
use crate::filter::Filter;
use crate::tables::{GEMMS, gemm_row};

const PAGE: &str = include_str!("../../../report/page.html");
const STYLE: &str = include_str!("../../../report/style.css");
const SCRIPTS: [&str; 4] = [
    include_str!("../../../report/elements.js"),
    include_str!("../../../report/charts.js"),
    include_str!("../../../report/timeline.js"),
    include_str!("../../../report/page.js"),
];
const BINS: usize = 40;

/// Counts in bins of equal ratio, from the least duration to the largest.
fn histogram(durations: &Distribution) -> Value<'static> {
    let Some((low, high)) = durations.min().zip(durations.max()) else {
        return Value::Null;
    };
    let (mut bins, ratio) = (vec![0; if low == high { 1 } else { BINS }], |value: u64| {
        (value.max(1) as f64 / low.max(1) as f64).ln()
    });
    for (value, count) in durations.counts() {
        let place = ((ratio(value) / ratio(high) * BINS as f64) as usize).min(bins.len() - 1);
        bins[place] += count;
    }
    record! { low: low, high: high, bins: Value::list::<u64>(bins) }
}

fn gemm<'a>(gemm: &'a Gemm, names: &'a ShortNames) -> Value<'a> {
    let problem = gemm.problem.as_ref().ok();
    record! {
        row: GEMMS.object(gemm_row(gemm)),
        problem: problem.map(describe),
        kernel: names.of(gemm.first.symbol()),
        histogram: histogram(&gemm.durations),
    }
}

/// JSON that cannot end the script element that holds it, whatever text it has in it.
struct Escaped<W>(W);

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match bytes.iter().position(|byte| *byte == b'<') {
            Some(0) => self.0.write_all(b"\\u003c").map(|()| 1),
            end => self.0.write(&bytes[..end.unwrap_or(bytes.len())]),
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// Writes the report on the processes that pass a filter, to a path that must not exist yet.
pub fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    write_new(path, |out| {
        let (names, mut gemms) = (ShortNames::new(&[trace]), Gemms::default());
        let mut timeline = Timeline::new(trace.origin());
        let survey = Survey::new(trace, filter, |process, event| {
            let problem = if let Event::Launch(launch) = event {
                gemms.add(launch)
            } else {
                None
            };
            timeline.add(process, event, &names, problem.as_ref());
        })?;
        let (items, mut gemms) = (survey.items(), gemms.finish());
        // Without a readable library, the solutions are left out.
        let _ = find_solutions(&mut gemms, &libraries_of(trace));
        let kernels = survey.kernels.iter().map(|kernel| record! { name: names.of(kernel.first.symbol()), histogram: histogram(&kernel.durations) });
        let data = record! { summary: survey.to_value(&items), kernels: Value::list(kernels), gemms: Value::list(gemms.iter().map(|own| gemm(own, &names))) };
        let (head, tail) = PAGE.split_once("@DATA@").unwrap_or_default();
        write!(out, "{}", head.replace("@STYLE@", STYLE))?;
        serde_json::to_writer(Escaped(&mut *out), &(data, &timeline))
            .map_err(std::io::Error::from)?;
        Ok(write!(
            out,
            "{}",
            tail.replace("@SCRIPTS@", &SCRIPTS.concat())
        )?)
    })
}
