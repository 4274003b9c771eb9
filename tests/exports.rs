//! Each export, the report and SQL, judged by the program that reads it.

use std::fs;

use crate::support::*;

const HOSTILE: &str = "=cmd|'</script>";

fn consume(case: &Case, script: &str, words: &[&str]) -> Value {
    let python =
        std::env::var_os("HSATAP_TEST_PYTHON").expect("scripts/test sets HSATAP_TEST_PYTHON");
    let ran = run(case
        .host("timeout")
        .arg("300")
        .arg(python)
        .arg(project().join("tests/consumers").join(script))
        .args(words))
    .ok();
    serde_json::from_str(ran.out.lines().last().unwrap()).unwrap()
}

/// Three processes: one with ranges, one with copies and one with GEMMs.
fn mixed() -> Case {
    let case = Case::new(B).on("gfx900");
    case.run(&format!(
        "hsatap tensile create {}/examples/logic -o lib --architecture gfx900",
        project().display()
    ))
    .ok();
    let case = case.with("ROCBLAS_TENSILE_LIBPATH", "lib");
    for program in [
        "@markers.cpp libroctx64.so ranges",
        "@decode_loop.cpp",
        "rocblas-bench -f gemm -r f32_r -m 300 -n 200 -k 100",
    ] {
        case.record("--append", program).ok();
    }
    case
}

#[test]
fn perfetto_has_every_event_with_flows_arguments_and_memory() {
    let (case, launches) = (mixed(), |case: &Case| case.rows("launches").len() as i64);
    case.hsatap("export t --to perfetto -o out").ok();
    let found = consume(&case, "read.py", &["perfetto", "out"]);
    assert_eq!(
        found["slices"]["hipLaunchKernel"],
        case.count("hipLaunchKernel")
    );
    assert_eq!(
        (int(&found["slices"]["step"]), int(&found["unclosed"])),
        (3, 0)
    );
    assert!(
        int(&found["flows"]) >= launches(&case)
            && int(&found["arguments"]) > launches(&case)
            && int(&found["peak"]) >= 1 << 20,
        "{found}"
    );
    if is_full() {
        let shown = consume(&case, "browse.py", &["perfetto_ui", "out"]);
        assert_eq!(
            int(&shown["slices"]),
            found["slices"]
                .as_object()
                .unwrap()
                .values()
                .map(int)
                .sum::<i64>()
        );
        assert!(
            int(&shown["flows"]) >= launches(&case) && shown["errors"] == 0,
            "{shown}"
        );
    }
}

#[test]
fn chrome_json_is_in_kinetos_dialect() {
    let case = Case::new(B);
    case.record("--kernel-time 100us", "@decode_loop.cpp").ok();
    fs::create_dir(case.path("out")).unwrap();
    case.hsatap("export t --to chrome -o out/trace.json").ok();
    let whole: Value =
        serde_json::from_slice(&fs::read(case.path("out/trace.json")).unwrap()).unwrap();
    let kernels = whole["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["cat"] == "kernel");
    assert_eq!(kernels.count(), case.rows("launches --name scale").len());
    if is_full() {
        let found = consume(&case, "read.py", &["hta", "out"]);
        assert!(
            int(&found["launches"]) >= 160
                && (15_000.0..20_000.0).contains(&found["busy_us"].as_f64().unwrap()),
            "{found}"
        );
    }
}

#[test]
fn every_sql_engine_gives_the_same_answer() {
    let case = mixed();
    let ours = case.hsatap("sql t --format json 'SELECT name, count(*) AS launches FROM launches GROUP BY name ORDER BY name'").ok().rows();
    assert_eq!(
        ours.iter().map(|row| int(&row["launches"])).sum::<i64>(),
        case.rows("launches").len() as i64
    );
    let ours: Value = ours
        .iter()
        .map(|row| json!([row["name"], row["launches"]]))
        .collect();
    case.hsatap("export t --to sqlite -o out.db").ok();
    case.hsatap("export t --to parquet -o out").ok();
    let engines = [["sqlite", "out.db"], ["duckdb", "out"], ["spark", "out"]];
    for engine in &engines[..2 + usize::from(is_full())] {
        assert_eq!(consume(&case, "read.py", engine), ours, "{engine:?}");
    }
    let keys = |row: &Value| row.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    for table in ["calls", "launches", "kernels", "ranges", "gemms"] {
        let first = case
            .hsatap(&format!(
                "sql t --format json 'SELECT * FROM {table} LIMIT 1'"
            ))
            .ok()
            .rows();
        assert_eq!(keys(&first[0]), keys(&case.rows(table)[0]));
    }
    case.hsatap("sql t 'SELECT name FROM ranges'")
        .ok()
        .says(HOSTILE)
        .never_says("\x1b");
    case.hsatap("sql t 'SELECT nothing FROM calls'")
        .code(2)
        .says("nothing");
    case.hsatap("sql t \"ATTACH 'other.db' AS other\"").code(2);
    assert!(!case.path("other.db").exists());
}

#[test]
fn rocprofv3_files_import_as_the_same_kernels() {
    let case = mixed();
    case.hsatap("export t --to rocprofv3 -o out").ok();
    let names = case.run("find out -type f").ok().out;
    for file in [
        "kernel_trace",
        "hip_api_trace",
        "hsa_api_trace",
        "marker_api_trace",
        "agent_info",
        "kernel_stats",
        "domain_stats",
    ] {
        assert!(names.contains(&format!("_{file}.csv")), "{names}");
    }
    case.hsatap("import out -o back").ok();
    let totals = |trace: &str| {
        let rows = case
            .hsatap(&format!("kernels {trace} --format json"))
            .ok()
            .rows();
        let mut totals: Vec<_> = rows
            .iter()
            .map(|row| {
                (
                    row["name"].to_string(),
                    int(&row["calls"]),
                    int(&row["total_ns"]),
                )
            })
            .collect();
        totals.sort();
        totals
    };
    assert_eq!(totals("t"), totals("back"));
}

#[test]
fn a_failed_export_leaves_nothing_and_overwrites_nothing() {
    let case = Case::new(B);
    case.record("", "@many_calls.cpp 1 200000").ok();
    fs::create_dir(case.path("small")).unwrap();
    fs::write(case.path("mine"), "mine").unwrap();
    for format in ["perfetto", "chrome", "rocprofv3", "sqlite", "parquet"] {
        case.hsatap(&format!("export t --to {format} -o mine"))
            .code(2)
            .says("mine");
        let script = format!(
            "mount -t tmpfs -o size=64k none small; {HSATAP} export t --to {format} -o small/out; echo status $? left $(ls -A small)."
        );
        run(case
            .host("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", &script]))
        .says("status 2 left .")
        .says("small/out");
    }
    assert_eq!(fs::read(case.path("mine")).unwrap(), b"mine");
}

#[test]
fn millions_of_calls_export_in_bounded_memory() {
    let (case, calls) = (Case::new(C), if is_full() { 50_000_000 } else { 1_000_000 });
    case.record("", &format!("@many_calls.cpp 2 {}", calls / 2))
        .ok();
    let limit = if is_full() {
        "--data=536870912"
    } else {
        "--data=41943040"
    };
    run(case.host("prlimit").args([
        limit, HSATAP, "export", "t", "--to", "perfetto", "-o", "out",
    ]))
    .ok();
    assert!(fs::metadata(case.path("out")).unwrap().len() > 43 * calls);
}

#[test]
fn the_report_works_offline_and_keeps_text_as_text() {
    let case = mixed();
    case.hsatap("report t -o report.html").ok();
    let page = consume(&case, "browse.py", &["report", "report.html"]);
    assert_eq!(
        json!([
            page["errors"],
            page["requests"],
            page["scripts"],
            page["zoomed"],
            page["dots"]
        ]),
        json!([[], 1, 2, true, 1])
    );
    assert!(
        page["selection"]
            .as_str()
            .unwrap()
            .contains("← hipLaunchKernel"),
        "{}",
        page["selection"]
    );
    assert!(
        page["calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(int)
            .rev()
            .is_sorted()
    );
    assert!(
        [HOSTILE, "virtual"]
            .iter()
            .all(|text| page["text"].as_str().unwrap().contains(text))
    );
}

#[test]
fn a_report_of_a_million_launches_says_that_it_merges() {
    if !is_full() {
        return;
    }
    let case = Case::new(B);
    case.run("hsatap record -o t --virtual-gpu --kernel-time 200ns -- @graph.cpp 1000 1000 sync")
        .ok();
    case.hsatap("report t -o report.html").ok();
    let page = consume(&case, "browse.py", &["report", "report.html"]);
    assert!(page["errors"] == json!([]) && page["text"].as_str().unwrap().contains("are merged"));
    assert!(
        int(&page["calls"][0]) == 1_000_000
            && case.path("report.html").metadata().unwrap().len() < 20 << 20
    );
}
