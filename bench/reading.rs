//! How fast traces, code objects and libraries are read. Files are in the page cache.

use std::fs;

use crate::Options;
use crate::chart::Bars;
use crate::measure::{Sample, row, table, timed};
use crate::support::{B, C, Case, HSATAP, int, run};

const LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/rocblas/4.4.1/library";
const LARGEST: &str =
    "TensileLibrary_Type_HH_HPA_ExperimentalGrid_Contraction_l_Ailk_Bjlk_Cijk_Dijk_gfx90a.co";

/// An event is a whole call, with its entry and its return, or a whole dispatch.
pub fn traces(options: &Options, _: &mut Bars) {
    table(
        "Reading a trace",
        "Trace|Events|Bytes an event|Command|Seconds|Million events a second|Peak MB",
    );
    let programs = [
        ("calls", "hip 1 5000000"),
        ("calls", "hip 1 50000000"),
        ("launches", "launch 4000"),
        ("launches", "launch 40000"),
    ];
    for (kind, arguments) in programs {
        let case = Case::new(C).with("HSATAP_VGPU_KERNEL_NS", 200);
        case.run(&format!("hsatap record -o t --virtual-gpu -- @overhead.cpp {arguments}")).ok();
        let summary = case.summary();
        let events = (int(&summary["calls"]) + int(&summary["launches"])) as f64;
        let bytes: f64 = run(case.host("du").args(["-sb", "t"]))
            .out
            .split('\t')
            .next()
            .and_then(|size| size.parse().ok())
            .unwrap_or(f64::NAN);
        let exports = ["perfetto", "rocprofv3", "chrome", "sqlite", "parquet"]
            .map(|format| format!("export t --to {format} -o out"));
        let is_large = arguments.ends_with("40000");
        for words in
            ["summary t".to_string()].into_iter().chain(exports.into_iter().filter(|_| is_large))
        {
            let rounds = if words.starts_with("export") { 1 } else { options.rounds.min(5) };
            let (seconds, peaks): (Vec<f64>, Vec<f64>) =
                (0..rounds).map(|_| timed(case.host(HSATAP).args(words.split(' ')))).unzip();
            let (seconds, peak) = (Sample(seconds).median(), Sample(peaks).interval()[2]);
            let command = words.replace(" t", "").replace(" -o out", "");
            let figures = [
                format!("{seconds:.2}"),
                format!("{:.1}", events / seconds / 1e6),
                format!("{peak:.0}"),
            ];
            row(&[
                [
                    kind.into(),
                    format!("{:.1} million", events / 1e6),
                    format!("{:.2}", bytes / events),
                    command,
                ]
                .as_slice(),
                &figures,
            ]
            .concat());
            let _ =
                fs::remove_file(case.path("out")).or_else(|_| fs::remove_dir_all(case.path("out")));
        }
    }
}

/// As [`timed`], but without the time that it takes to enter the stack.
fn timed_inside(case: &Case, line: &str) -> (f64, f64) {
    let script = format!("TIMEFORMAT=%R; {{ time {line} 2>/dev/null; }} 2>seconds");
    let (_, peak) = timed(case.command("bash -c").arg(script));
    let seconds = fs::read_to_string(case.path("seconds")).expect("the shell wrote it");
    (seconds.trim().parse().expect("it is a number"), peak)
}

pub fn files(options: &Options, _: &mut Bars) {
    table("Reading the files of rocBLAS 6.4", "Ours|Seconds|Peak MB|Against|Seconds|Ratio");
    let case = Case::new(B);
    let readelf =
        case.run("sh -c 'ls /usr/bin/llvm-readelf-* | head -1'").ok().out.trim().to_string();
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
