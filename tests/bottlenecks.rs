//! `summary` names the cause of programs that are slow by construction, and calls no unrecorded time
//! idle.

use std::fs;

use crate::support::*;

/// A row of the table in `examples/bottlenecks/README.md`.
struct Example {
    kernel_time: String,
    topic: String,
}

fn example(name: &str) -> Example {
    let readme = fs::read_to_string(project().join("examples/bottlenecks/README.md")).unwrap();
    let mut rows = readme.lines();
    let row = rows.find(|row| row.starts_with(&format!("| `{name}`")));
    let cells: Vec<&str> = row.unwrap().split('|').collect();
    Example {
        kernel_time: cells[2].trim().into(),
        topic: cells[3].trim_matches([' ', '`']).into(),
    }
}

fn assert_causes_add_up(gpu: &Value) {
    let causes = gpu["idle_by_cause"].as_object().unwrap();
    let between_kernels: i64 = causes.values().map(int).sum();
    let whole = int(&gpu["last_end_ns"]) - int(&gpu["first_start_ns"]);
    assert_eq!(between_kernels, whole - int(&gpu["busy_ns"]));
    assert_eq!(
        between_kernels,
        int(&gpu["idle_ns"]) + int(&gpu["not_recorded_ns"])
    );
}

/// Records an example, checks what its summary opens with, and runs each command that it offers.
fn summarise(name: &str) -> Value {
    let Example { kernel_time, topic } = example(name);
    let case = Case::new(ROCM_7_2);
    let flags = format!("--kernel-time {kernel_time}");
    case.record(&flags, &format!("@{name}.hip")).ok();

    let summary = case.summary();
    let page = case.hsatap("summary t").ok().out;
    assert_eq!(summary["highlights"][0]["topic"], topic, "{page}");
    assert_causes_add_up(&summary["processes"][0]["gpus"][0]);

    let offers = page
        .lines()
        .filter_map(|line| line.strip_prefix("   hsatap "));
    let mut commands: Vec<&str> = offers.collect();
    assert_eq!(commands.len(), 3, "{page}");
    commands.sort_unstable();
    commands.dedup();
    for command in commands {
        case.hsatap(command).ok();
    }
    summary
}

macro_rules! named_first {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            summarise(stringify!($name));
        }
    )*};
}
named_first!(
    launch_bound,
    slow_kernel,
    slow_host,
    hidden_free,
    blocking_copy,
    queued_copy,
    host_function
);

#[test]
fn pageable_copy() {
    let summary = summarise("pageable_copy");
    let functions = summary["functions"].as_array().unwrap();
    let copying = int(&named(functions, "hipMemcpyAsync")[0]["total_ns"]);
    assert!(int(&summary["processes"][0]["blocking_ns"]) > copying / 2);
}

#[test]
fn two_streams() {
    let summary = summarise("two_streams");
    let text = summary["highlights"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("Streams 1 and 2 take turns"), "{text}");
    assert!(text.contains("The null stream"), "{text}");
}

#[test]
fn the_query_in_the_guide_counts_idle_time_once() {
    let guide = fs::read_to_string(project().join("docs/guides/idle-gaps.md")).unwrap();
    let (_, from_query) = guide.split_once("hsatap sql slow \"").unwrap();
    let (query, _) = from_query.split_once('"').unwrap();

    // Its two queues take turns, so each is idle while the GPU is not.
    let case = Case::new(ROCM_7_2);
    case.record("--kernel-time 1ms", "@two_streams.hip").ok();
    let rows = case
        .hsatap(&format!("sql t \"{query}\" --format json"))
        .ok()
        .rows();
    let idle_ns = rows[0]["idle_ms"].as_f64().unwrap() * 1e6;
    assert_eq!(
        idle_ns.round() as i64,
        case.summary()["devices"][0]["idle_ns"]
    );
}

#[test]
fn shared_gpu() {
    let summary = summarise("shared_gpu");
    let gpu = &summary["devices"][0];
    assert_eq!(gpu["pids"].as_array().unwrap().len(), 2);
    let whole = int(&gpu["last_end_ns"]) - int(&gpu["first_start_ns"]);
    assert_eq!(int(&gpu["busy_ns"]) + int(&gpu["idle_ns"]), whole);
}

#[test]
fn a_pause_is_not_recorded_and_is_no_gap() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@phases.cpp").ok();

    let gpu = &case.processes()[0]["gpus"][0];
    assert_causes_add_up(gpu);
    assert!(int(&gpu["not_recorded_ns"]) >= 1_000_000_000, "{gpu}");
    let launches = case.rows("launches");
    let paused = int(&launches[100]["start_ns"]) - int(&launches[99]["end_ns"]);
    assert!(int(&gpu["not_recorded_ns"]) <= paused, "{gpu}");
    case.hsatap("summary t").ok().says("is not recorded");
}

#[test]
fn top_counts_gaps_and_a_window_narrows_summary_report_and_diff() {
    let case = Case::new(ROCM_7_2);
    case.record("--kernel-time 1ms", "@slow_host.hip").ok();
    let gap_count = |top: usize| {
        let summary = case.rows(&format!("summary --top {top}")).remove(0);
        let gaps = &summary["processes"][0]["gpus"][0]["gaps"];
        gaps.as_array().unwrap().len()
    };
    assert_eq!([gap_count(2), gap_count(12)], [2, 12]);

    let starts = column(&case.rows("launches"), "start_ns");
    let window = format!("--from @{} --until @{}", starts[10], starts[19]);
    let summary = case.rows(&format!("summary {window}")).remove(0);
    assert_eq!(summary["launches"], 10);
    let offered = format!("hsatap kernels t {window}");
    case.hsatap(&format!("summary t {window}")).says(&offered);
    assert_eq!(summary["devices"][0]["first_start_ns"], starts[10]);
    assert_eq!(case.rows(&format!("diff {window} t"))[0]["calls_b"], 10);

    case.hsatap(&format!("report t -o r.html {window}")).ok();
    let report = fs::read_to_string(case.path("r.html")).unwrap();
    assert!(report.contains(r#""launches":10,"#));
}
