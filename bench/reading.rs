//! How fast traces, code objects and libraries are read. Files are in the page cache.

use std::fs;

use hsatap_trace::store::disk_use;

use crate::Options;
use crate::chart::Chart;
use crate::measure::{Cost, Sample, row, table, timed};
use crate::support::{Case, HSATAP, ROCM_6_4, ROCM_7_2, int, run};

const ROCBLAS: &str = "/usr/lib/x86_64-linux-gnu/librocblas.so.4";
const LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/rocblas/4.4.1/library";
const LARGEST: &str =
    "TensileLibrary_Type_HH_HPA_ExperimentalGrid_Contraction_l_Ailk_Bjlk_Cijk_Dijk_gfx90a.co";

const HEADINGS: &str = "Trace|Events|Bytes an event|Command|Million events a second|Peak MB";
/// It makes 50 million events.
const MANY_LAUNCHES: &str = "launch 40000";

/// Records the program, and times `summary` or some exports on its trace. An event is a whole call,
/// with its entry and its return, or a whole dispatch.
fn trace_rows(arguments: &str, commands: &[&str], rounds: usize) {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", 200);
    let record = format!("hsatap record -o t --virtual-gpu -- @overhead.cpp {arguments}");
    case.run(&record).ok();
    let summary = case.summary();
    let events = (int(&summary["calls"]) + int(&summary["launches"])) as f64;
    let kind = if arguments.starts_with("launch") {
        "launches"
    } else {
        "calls"
    };

    for command in commands {
        let words = match *command {
            "summary" => "summary t".into(),
            format => format!("export t --to {format} -o out"),
        };
        let mut rates = Sample::default();
        let mut peaks = Sample::default();
        for _ in 0..rounds {
            let cost = timed(case.host(HSATAP).args(words.split(' ')));
            run(&mut case.shell("rm -rf out")).ok();
            rates.push(events / cost.seconds / 1e6);
            peaks.push(cost.megabytes);
        }
        row(&[
            &kind,
            &format!("{:.1} million", events / 1e6),
            &format!("{:.2}", disk_use(&case.path("t")) as f64 / events),
            command,
            &rates.show(1),
            &format!("{:.0}", peaks.interval().high),
        ]);
    }
}

pub fn traces(options: &Options, _: &mut Chart) {
    table("Reading a trace", HEADINGS);
    for arguments in ["hip 1 5000000", "hip 1 50000000", "launch 4000"] {
        trace_rows(arguments, &["summary"], options.rounds);
    }
    let commands = ["summary", "perfetto", "rocprofv3"];
    trace_rows(MANY_LAUNCHES, &commands, options.rounds);
}

/// A job of two ranks is copied into larger ones, which are read with few open files.
pub fn ranks(options: &Options, _: &mut Chart) {
    let headings = "Ranks|Million events|Seconds|Ms for each rank|Peak MB";
    table("The summary of a job", headings);
    let case = Case::with_rccl().with("STEPS", 1000);
    let slow_kernels = "HSATAP_VGPU_KERNEL_NS=4000000";
    run(&mut case.job("", 2, "@rccl_rank.cpp steps", slow_kernels)).ok();
    let summary = case.summary();
    let events_of_a_rank = (int(&summary["calls"]) + int(&summary["launches"])) as f64 / 2.0;

    for size in [64, 256, 1024] {
        case.copy_job("large", size, 7);
        let script = format!("ulimit -n 1024; exec {HSATAP} summary large");
        let costs = Vec::from_iter((0..options.rounds).map(|_| timed(&mut case.shell(&script))));
        let each = |figure: &dyn Fn(&Cost) -> f64| Sample::from_iter(costs.iter().map(figure));
        row(&[
            &size,
            &format!("{:.1}", events_of_a_rank * f64::from(size) / 1e6),
            &each(&|cost| cost.seconds).show(2),
            &each(&|cost| 1e3 * cost.seconds / f64::from(size)).show(1),
            &format!("{:.0}", each(&|cost| cost.megabytes).interval().high),
        ]);
        run(&mut case.shell("rm -r large")).ok();
    }
}

/// These take minutes, and are run for their memory.
pub fn exports(_: &Options, _: &mut Chart) {
    table("The other exports, run once", HEADINGS);
    trace_rows(MANY_LAUNCHES, &["chrome", "sqlite", "parquet"], 1);
}

/// As [`timed`], but without the time that it takes to enter the stack.
fn timed_inside(case: &Case, line: &str) -> Cost {
    let script = format!("TIMEFORMAT=%R; {{ time {line} 2>/dev/null; }} 2>seconds");
    let whole = timed(case.command("bash -c").arg(script));
    let seconds = fs::read_to_string(case.path("seconds")).expect("the shell wrote it");
    Cost {
        seconds: seconds.trim().parse().expect("it is a number"),
        megabytes: whole.megabytes,
    }
}

/// One of our commands, and another that reads the same files.
struct Comparison {
    our_name: &'static str,
    our_arguments: String,
    other_name: &'static str,
    other_command: String,
}

pub fn files(options: &Options, _: &mut Chart) {
    table(
        "Reading the files of rocBLAS 6.4",
        "Ours|Seconds|Peak MB|Against|Seconds|Ratio",
    );
    let case = Case::new(ROCM_6_4);
    let found = case
        .run("sh -c 'ls /usr/bin/llvm-readelf-* | head -1'")
        .ok();
    let readelf = found.out.trim();
    let comparisons = [
        Comparison {
            our_name: "objects --kernels, the 103 MB file",
            our_arguments: format!("objects --kernels {LIBRARY}/{LARGEST}"),
            other_name: "llvm-readelf --notes",
            other_command: format!("{readelf} --notes {LIBRARY}/{LARGEST}"),
        },
        Comparison {
            our_name: "objects --kernels librocblas.so",
            our_arguments: format!("objects --kernels {ROCBLAS}"),
            other_name: "cat",
            other_command: format!("cat {ROCBLAS}"),
        },
        Comparison {
            our_name: "tensile check",
            our_arguments: format!("tensile check {LIBRARY}"),
            other_name: "cat",
            other_command: format!("sh -c 'cat {LIBRARY}/*'"),
        },
    ];
    for comparison in comparisons {
        comparison_row(&case, &comparison, options.rounds);
    }
}

fn comparison_row(case: &Case, comparison: &Comparison, rounds: usize) {
    // This fills the page cache.
    timed_inside(case, &comparison.other_command);

    let mut ours = Sample::default();
    let mut peaks = Sample::default();
    let mut others = Sample::default();
    for _ in 0..rounds {
        let cost = timed_inside(case, &format!("{HSATAP} {}", comparison.our_arguments));
        ours.push(cost.seconds);
        peaks.push(cost.megabytes);
        others.push(timed_inside(case, &comparison.other_command).seconds);
    }
    row(&[
        &comparison.our_name,
        &ours.show(3),
        &format!("{:.0}", peaks.interval().high),
        &comparison.other_name,
        &others.show(3),
        &ours.divided_by(&others).show(2),
    ]);
}
