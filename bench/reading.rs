//! How fast traces, code objects and libraries are read. Files are in the page cache.

use std::fs;

use crate::Options;
use crate::chart::Bars;
use crate::measure::{Sample, bytes_in, row, table, timed};
use crate::support::{B, C, Case, HSATAP, int, run};

const LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/rocblas/4.4.1/library";
const LARGEST: &str =
    "TensileLibrary_Type_HH_HPA_ExperimentalGrid_Contraction_l_Ailk_Bjlk_Cijk_Dijk_gfx90a.co";

/// Records the program, and times some commands on its trace. An event is a whole call, with its
/// entry and its return, or a whole dispatch.
fn trace_rows(arguments: &str, commands: &[&str], rounds: usize) {
    let case = Case::new(C).with("HSATAP_VGPU_KERNEL_NS", 200);
    case.run(&format!(
        "hsatap record -o t --virtual-gpu -- @overhead.cpp {arguments}"
    ))
    .ok();
    let summary = case.summary();
    let events = (int(&summary["calls"]) + int(&summary["launches"])) as f64;
    for command in commands {
        let words = match *command {
            "summary" => "summary t".into(),
            format => format!("export t --to {format} -o out"),
        };
        let once = |_| {
            let (seconds, peak) = timed(case.host(HSATAP).args(words.split(' ')));
            run(case.host("rm").args(["-rf", "out"])).ok();
            (events / seconds / 1e6, peak)
        };
        let (rates, peaks) = (0..rounds).map(once).unzip();
        row(&[
            if arguments.starts_with("launch") {
                "launches"
            } else {
                "calls"
            }
            .into(),
            format!("{:.1} million", events / 1e6),
            format!("{:.2}", bytes_in(&case, "t") / events),
            command.to_string(),
            Sample(rates).show(1),
            format!("{:.0}", Sample(peaks).interval()[2]),
        ]);
    }
}

const HEADINGS: &str = "Trace|Events|Bytes an event|Command|Million events a second|Peak MB";
/// It makes 50 million events.
const MANY_LAUNCHES: &str = "launch 40000";

pub fn traces(options: &Options, _: &mut Bars) {
    table("Reading a trace", HEADINGS);
    for arguments in ["hip 1 5000000", "hip 1 50000000", "launch 4000"] {
        trace_rows(arguments, &["summary"], options.rounds);
    }
    trace_rows(
        MANY_LAUNCHES,
        &["summary", "perfetto", "rocprofv3"],
        options.rounds,
    );
}

/// These take minutes, and are run for their memory.
pub fn exports(_: &Options, _: &mut Bars) {
    table("The other exports, run once", HEADINGS);
    trace_rows(MANY_LAUNCHES, &["chrome", "sqlite", "parquet"], 1);
}

/// As [`timed`], but without the time that it takes to enter the stack.
fn timed_inside(case: &Case, line: &str) -> (f64, f64) {
    let script = format!("TIMEFORMAT=%R; {{ time {line} 2>/dev/null; }} 2>seconds");
    let (_, peak) = timed(case.command("bash -c").arg(script));
    let seconds = fs::read_to_string(case.path("seconds")).expect("the shell wrote it");
    (seconds.trim().parse().expect("it is a number"), peak)
}

pub fn files(options: &Options, _: &mut Bars) {
    table(
        "Reading the files of rocBLAS 6.4",
        "Ours|Seconds|Peak MB|Against|Seconds|Ratio",
    );
    let case = Case::new(B);
    let readelf = case
        .run("sh -c 'ls /usr/bin/llvm-readelf-* | head -1'")
        .ok()
        .out
        .trim()
        .to_string();
    let pairs = [
        (
            "objects --kernels, the 103 MB file",
            format!("objects --kernels {LIBRARY}/{LARGEST}"),
            "llvm-readelf --notes",
            format!("{readelf} --notes {LIBRARY}/{LARGEST}"),
        ),
        (
            "objects --kernels librocblas.so",
            "objects --kernels /usr/lib/x86_64-linux-gnu/librocblas.so.4".into(),
            "cat",
            "cat /usr/lib/x86_64-linux-gnu/librocblas.so.4".into(),
        ),
        (
            "tensile check",
            format!("tensile check {LIBRARY}"),
            "cat",
            format!("sh -c 'cat {LIBRARY}/*'"),
        ),
    ];
    for (name, ours, other_name, other) in pairs {
        let [mut own, mut peak, mut theirs] = [(); 3].map(|()| Sample::default());
        timed_inside(&case, &other);
        for _ in 0..options.rounds {
            let (seconds, megabytes) = timed_inside(&case, &format!("{HSATAP} {ours}"));
            own.0.push(seconds);
            peak.0.push(megabytes);
            theirs.0.push(timed_inside(&case, &other).0);
        }
        row(&[
            name.into(),
            own.show(3),
            format!("{:.0}", peak.interval()[2]),
            other_name.into(),
            theirs.show(3),
            own.with(&theirs, |a, b| a / b).show(2),
        ]);
    }
}
