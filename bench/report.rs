//! How large the report of five million events is, and how fast it opens and pans in Chromium.

use crate::Options;
use crate::chart::Chart;
use crate::measure::{Sample, row, table, timed};
use crate::support::{Case, HSATAP, ROCM_7_2, consume, int};

const HEADINGS: &str = "Trace|Million events|All are in it|Seconds to write|MB|Seconds to open|\
    Frames a second, at the slowest zoom";

pub fn report(options: &Options, _: &mut Chart) {
    table("The report", HEADINGS);
    let recorded = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", 200);
    let record = "hsatap record -o t --virtual-gpu -- @overhead.cpp launch 4000";
    recorded.run(record).ok();
    report_row("launches and their calls", &recorded, options.rounds);

    let imported = Case::new(ROCM_7_2);
    imported.import_noisy_kernels(5_000_000);
    report_row("kernels with noisy times", &imported, options.rounds);
}

fn report_row(name: &str, case: &Case, rounds: usize) {
    let summary = case.summary();
    let events = int(&summary["calls"]) + int(&summary["launches"]);
    let writing = timed(case.host(HSATAP).args(["report", "t", "-o", "page.html"]));
    let file = case.path("page.html").metadata().expect("it was written");

    let mut openings = Sample::default();
    let mut rates = Sample::default();
    let mut is_whole = true;
    for _ in 0..rounds {
        let figures = consume(case, "time_report.py", &["page.html"]);
        let figure = |key: &str| figures[key].as_f64().expect("it is a number");
        openings.push(figure("seconds"));
        rates.push(figure("slowest_rate"));
        is_whole &= figures["is_whole"] == true;
    }
    row(&[
        &name,
        &format!("{:.1}", events as f64 / 1e6),
        &is_whole,
        &format!("{:.1}", writing.seconds),
        &format!("{:.1}", file.len() as f64 / 1e6),
        &openings.show(2),
        &rates.show(0),
    ]);
}
