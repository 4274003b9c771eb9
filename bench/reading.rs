//! How fast traces, code objects and libraries are read. Files are in the page cache.

use std::fs;
use std::path::Path;

use hsatap_trace::store::disk_use;

use crate::Options;
use crate::chart::Chart;
use crate::measure::{Cost, Sample, row, table, timed};
use crate::support::{Case, HSATAP, ROCM_6_4, ROCM_7_2, consumers_python, int, project, run};

const ROCBLAS: &str = "/usr/lib/x86_64-linux-gnu/librocblas.so.4";
const LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/rocblas/4.4.1/library";
const LARGEST: &str =
    "TensileLibrary_Type_HH_HPA_ExperimentalGrid_Contraction_l_Ailk_Bjlk_Cijk_Dijk_gfx90a.co";

const HEADINGS: &str = "Trace|Events|Bytes an event|Command|Million events a second|Peak MB|\
    Bytes written for each event";
/// They make 5 and 50 million events.
const SOME_LAUNCHES: &str = "launch 4000";
const MANY_LAUNCHES: &str = "launch 40000";

const QUERIES: [&str; 5] = [
    "SELECT count(*) FROM calls",
    "SELECT count(*) FROM launches",
    "SELECT name, count(*) FROM calls GROUP BY name",
    "SELECT name, count(*), sum(duration_ns) FROM calls GROUP BY name",
    "SELECT name, count(*), sum(duration_ns) FROM launches GROUP BY name",
];

/// A trace of `overhead.cpp`. An event is a whole call, with its entry and its return, or a whole
/// dispatch.
struct Recorded {
    case: Case,
    name: String,
    events: f64,
}

impl Recorded {
    fn new(arguments: &str, process_count: usize) -> Self {
        let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", 200);
        let record =
            format!("hsatap record -o t --append --virtual-gpu -- @overhead.cpp {arguments}");
        for _ in 0..process_count {
            case.run(&record).ok();
        }
        let summary = case.summary();
        let events = (int(&summary["calls"]) + int(&summary["launches"])) as f64;

        let is_of_launches = arguments.starts_with("launch");
        let mut name = String::from(if is_of_launches { "launches" } else { "calls" });
        if process_count > 1 {
            name += &format!(", {process_count} processes on one GPU");
        }
        Self { case, name, events }
    }

    fn summary(&self, rounds: usize) {
        self.time("summary", &["summary", "t"], rounds);
    }

    fn query(&self, sql: &str, rounds: usize) {
        self.time(sql, &["sql", "t", sql], rounds);
    }

    fn export(&self, format: &str, rounds: usize) {
        self.time(
            format,
            &["export", "t", "--to", format, "-o", "out"],
            rounds,
        );
    }

    /// What the last round has written stays in `out`.
    fn time(&self, label: &str, words: &[&str], rounds: usize) {
        let mut seconds = Sample::default();
        let mut peaks = Sample::default();
        for _ in 0..rounds {
            run(&mut self.case.shell("rm -rf out")).ok();
            let cost = timed(self.case.host(HSATAP).args(words));
            seconds.push(cost.seconds);
            peaks.push(cost.megabytes);
        }
        let peak = format!("{:.0}", peaks.interval().high);
        self.print(label, &seconds, &peak, "out");
    }

    /// Has DuckDB write the rows of the Parquet export in `out`, which it has in memory by then.
    fn duckdb(&self, rounds: usize) {
        let mut python = consumers_python(&self.case);
        python.arg(project().join("bench/programs/duckdb_parquet.py"));
        let ran = run(python.args(["out", "again", &rounds.to_string()])).ok();
        let seconds: Vec<f64> = serde_json::from_str(&ran.out).expect("it prints a list");
        let label = "DuckDB, the same Parquet rows from memory";
        self.print(label, &Sample::from_iter(seconds), "", "again");
    }

    fn print(&self, label: &str, seconds: &Sample, peak: &str, output: &str) {
        let rates = seconds.with(seconds, |seconds, _| self.events / seconds / 1e6);
        let output = self.case.path(output);
        let written = output
            .exists()
            .then(|| size_of_files(&output) as f64 / self.events);
        row(&[
            &self.name,
            &format!("{:.1} million", self.events / 1e6),
            &format!("{:.2}", disk_use(&self.case.path("t")) as f64 / self.events),
            &label,
            &rates.show(1),
            &peak,
            &written.map_or(String::new(), |bytes| format!("{bytes:.1}")),
        ]);
    }
}

/// The bytes of a file, or of all the files in and under a folder.
fn size_of_files(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(items) => items
            .flatten()
            .map(|item| size_of_files(&item.path()))
            .sum(),
        Err(_) => path.metadata().expect("it exists").len(),
    }
}

pub fn traces(options: &Options, _: &mut Chart) {
    table("Reading a trace", HEADINGS);
    let rounds = options.rounds;
    for arguments in ["hip 1 5000000", "hip 1 50000000"] {
        Recorded::new(arguments, 1).summary(rounds);
    }

    let some = Recorded::new(SOME_LAUNCHES, 1);
    some.summary(rounds);
    for sql in QUERIES {
        some.query(sql, rounds);
    }
    for format in ["perfetto", "rocprofv3", "chrome", "sqlite", "parquet"] {
        some.export(format, rounds);
    }
    some.duckdb(rounds);

    Recorded::new(MANY_LAUNCHES, 1).summary(rounds);
    Recorded::new(SOME_LAUNCHES, 4).summary(rounds);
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

/// These write gigabytes, and are run for their memory.
pub fn exports(_: &Options, _: &mut Chart) {
    table("Exports and queries of a long trace, run once", HEADINGS);
    let many = Recorded::new(MANY_LAUNCHES, 1);
    for sql in QUERIES {
        many.query(sql, 1);
    }
    for format in ["perfetto", "rocprofv3", "chrome", "sqlite", "parquet"] {
        many.export(format, 1);
    }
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
