//! Stacks in the listings and the exports, and GPU time by the line that asked for it.

use std::fs;

use hsatap_analysis::Trace;

use crate::support::*;

const KERNEL_NS: i64 = 50_000;

/// A trace of `two_layers.py`.
fn recorded(flags: &str) -> Case {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", KERNEL_NS);
    let packages = case.path("site-packages");
    fs::create_dir(&packages).unwrap();
    let framework = "def launch(kernels):\n    kernels.launch_empty(None)\n";
    fs::write(packages.join("framework.py"), framework).unwrap();
    let case = case.with("PYTHONPATH", packages.display());
    case.record(flags, "python3 @two_layers.py @kernels.hip")
        .ok();
    case
}

/// The frame of the line of `two_layers.py` that ends in this comment.
fn frame(case: &Case, function: &str, comment: &str) -> String {
    let path = case.built("two_layers.py");
    let text = fs::read_to_string(&path).unwrap();
    let mut lines = text.lines();
    let line = 1 + lines.position(|line| line.ends_with(comment)).unwrap();
    format!("{function} at {path}:{line}")
}

fn calls_by(case: &Case, key: &str, flags: &str) -> Value {
    let rows = case.rows(&format!("kernels --name empty {flags}"));
    let mut pairs = Vec::from_iter(rows.iter().map(|row| json!([row[key], row["calls"]])));
    pairs.sort_by_key(Value::to_string);
    pairs.into()
}

#[test]
fn gpu_time_is_summed_by_the_innermost_frame_outside_site_packages() {
    for flags in ["--stacks=python", "--stacks"] {
        let case = recorded(flags);
        let lines = json!([
            [frame(&case, "attention", "# queries"), 3],
            [frame(&case, "attention", "# keys"), 3],
            [frame(&case, "mlp", "# up"), 3],
        ]);
        assert_eq!(calls_by(&case, "place", "--by line"), lines);
        let functions = json!([["attention", 6], ["mlp", 3]]);
        assert_eq!(calls_by(&case, "function", "--by function"), functions);
        let ranges = json!([["mlp", 3], [null, 6]]);
        assert_eq!(calls_by(&case, "place", "--by range"), ranges);
        let with_own = calls_by(&case, "function", "--by line --own framework");
        assert_eq!(with_own, json!([["launch", 9]]));

        let total = |listing: &str| column(&case.rows(listing), "total_ns").iter().sum::<i64>();
        assert_eq!(total("kernels --by line"), total("kernels"));
    }
}

#[test]
fn without_stacks_the_answer_says_how_to_get_them() {
    let case = recorded("");
    assert_eq!(calls_by(&case, "place", "--by line"), json!([[null, 9]]));
    for command in [
        "kernels t --by line",
        "launches t --stacks",
        "copies t --stacks",
        "export t --to folded -o out",
    ] {
        case.hsatap(command).ok().says("--stacks");
    }
}

#[test]
fn copies_allocations_and_waits_have_their_lines_too() {
    let case = recorded("--stacks=python");
    for (listing, comment) in [
        ("copies", "# fill"),
        ("calls --name hipMalloc", "# allocation"),
        ("calls --name hipDeviceSynchronize", "# wait"),
    ] {
        let expected = json!([frame(&case, "<module>", comment)]);
        assert_eq!(case.rows(listing).last().unwrap()["stack"], expected);
    }
    let fill = frame(&case, "<module>", "# fill");
    case.hsatap("copies t --stacks --wide").ok().says(&fill);
    let up = frame(&case, "mlp", "# up");
    case.hsatap("launches t --stacks --wide").ok().says(&up);
    case.hsatap("launches t --wide").ok().never_says(&up);
}

#[test]
fn a_gemm_has_the_stacks_that_launched_it() {
    let case = Case::new(ROCM_6_4);
    case.record("--stacks", "@gemm_graph.cpp").ok();
    let gemms = case.rows("gemms --stacks");
    assert!(!gemms.is_empty());
    for gemm in &gemms {
        let stacks = gemm["stacks"].as_array().unwrap();
        assert_eq!(column(stacks, "calls").iter().sum::<i64>(), gemm["calls"]);
        assert!(gemm["stacks"].to_string().contains("gemm_graph.cpp:"));
    }
    case.hsatap("gemms t --stacks --wide")
        .ok()
        .says("gemm_graph.cpp:");
}

#[test]
fn the_last_stretch_of_a_trace_is_counted_from_its_end() {
    let case = recorded("");
    let calls = case.rows("calls");
    let end = Trace::open(&case.path("t")).unwrap().end() as i64;
    assert!(end >= int(&calls.last().unwrap()["end_ns"]));
    let fill = named(&calls, "hipMemset")[0];
    let stretch = end - int(&fill["start_ns"]);
    let kept = case.rows(&format!("calls --api hip --last {stretch}ns"));
    assert_eq!(&kept[0], fill);
}

#[test]
fn flame_graphs_have_all_the_gpu_time_under_its_stacks() {
    let case = recorded("--stacks=python");
    let launches = case.rows("launches --name empty");
    let up = frame(&case, "mlp", "# up");
    let time_under = |frame: &str| -> i64 {
        let below = launches
            .iter()
            .filter(|row| row["stack"].to_string().contains(frame));
        below.map(|row| int(&row["duration_ns"])).sum()
    };

    case.hsatap("export t --to folded --name empty -o folded")
        .ok();
    let folded = fs::read_to_string(case.path("folded")).unwrap();
    assert_eq!(folded.lines().count(), 3);
    let line = folded.lines().find(|line| line.contains(&up)).unwrap();
    assert!(line.starts_with("<module> at "), "{line}");
    assert!(
        line.ends_with(&format!(";empty() {}", time_under(&up))),
        "{line}"
    );

    case.hsatap("export t --to pprof --name empty -o profile")
        .ok();
    let Some(go) = is_full().then(|| environment("go")).flatten() else {
        return;
    };
    let mut pprof = case.host(go.join("bin/go"));
    pprof.args([
        "tool",
        "pprof",
        "-top",
        "-unit=ns",
        "-symbolize=none",
        "profile",
    ]);
    let top = run(pprof.env("CGO_ENABLED", "0")).ok().out;
    for function in ["attention", "mlp"] {
        let row = top.lines().find(|row| row.ends_with(function)).unwrap();
        let cumulative = row.split_whitespace().nth(3).unwrap();
        assert_eq!(cumulative, format!("{}ns", time_under(function)), "{top}");
    }
}

#[test]
fn perfetto_and_chrome_carry_the_stacks() {
    let case = recorded("--stacks=python");
    let launches = case.rows("launches --name empty");
    let expected = Vec::from_iter(launches.iter().map(|launch| launch["stack"].clone()));
    let is_empty_kernel = |event: &&Value| event["name"] == "empty()";

    case.hsatap("export t --to chrome -o chrome").ok();
    let chrome: Value = serde_json::from_slice(&fs::read(case.path("chrome")).unwrap()).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap().iter();
    let stacks = events
        .filter(is_empty_kernel)
        .map(|event| event["args"]["stack"].clone());
    assert_eq!(Vec::from_iter(stacks), expected);

    case.hsatap("export t --to perfetto -o perfetto").ok();
    let perfetto = consume(&case, "read.py", &["perfetto", "perfetto"]);
    let slices = perfetto["slices"].as_array().unwrap().iter();
    let texts = slices
        .filter(is_empty_kernel)
        .map(|slice| &slice["args"]["stack"]);
    let stacks = texts.map(|text| Value::from_iter(text.as_str().unwrap().lines()));
    assert_eq!(Vec::from_iter(stacks), expected);
}
