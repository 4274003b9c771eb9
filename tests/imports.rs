//! Other tools' files, as every reading command takes them. The unit tests have each format's details.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::support::*;

#[test]
fn every_reading_command_takes_another_tools_file_and_leaves_nothing() {
    let case = Case::new(ROCM_6_4);
    case.record("--kernel-time 100us", "@decode_loop.cpp").ok();
    case.hsatap("export t --api hip --to chrome -o run.pt.trace.json")
        .ok();
    run(case.host("gzip").arg("run.pt.trace.json")).ok();
    case.hsatap("export t --api hip --to rocpd -o results.db")
        .ok();
    let launch_count = case.rows("launches").len();
    fs::create_dir(case.path("scratch")).unwrap();
    let hsatap = |words: &str| {
        let mut command = case.host(HSATAP);
        run(command
            .env("TMPDIR", case.path("scratch"))
            .args(words.split(' ')))
        .ok()
    };

    for file in ["run.pt.trace.json.gz", "results.db"] {
        for command in ["check", "calls", "kernels", "copies", "ranges", "gemms"] {
            hsatap(&format!("{command} {file}"));
        }
        hsatap(&format!("summary {file}")).says("GPU times are virtual");
        hsatap(&format!("report {file} -o {file}.html"));
    }
    assert_eq!(
        hsatap("launches results.db --format json").rows().len(),
        launch_count
    );

    // One file has mangled names, and the other demangled ones.
    let mut changes = hsatap("diff run.pt.trace.json.gz results.db --format json").rows();
    changes.retain(|change| {
        !change["name"]
            .as_str()
            .unwrap()
            .starts_with("__amd_rocclr_")
    });
    assert!(!changes.is_empty());
    for change in changes {
        assert_eq!(change["verdict"], "within noise", "{change}");
    }
    assert_eq!(fs::read_dir(case.path("scratch")).unwrap().count(), 0);
}

#[test]
fn a_trace_remembers_that_its_file_was_cut_short() {
    let case = Case::new(ROCM_6_4);
    write_kineto_file(&case.path("killed.json"), 10_000);
    let file = File::options().write(true).open(case.path("killed.json"));
    file.unwrap().set_len(9000).unwrap();

    case.hsatap("import killed.json -o t")
        .ok()
        .says("killed.json: it is cut short");
    case.check().says("killed.json is cut short");
    assert_eq!(case.summary()["complete"], false);
}

/// Writes a file of about this size, in which all operators come before all kernels as they do in
/// Kineto's. Returns how many kernels it has.
fn write_kineto_file(path: &Path, size: u64) -> u64 {
    const BYTES_FOR_A_KERNEL: u64 = 840;
    const HEAD: &str = r#"{"ph": "X", "pid": 7, "tid": 7,"#;
    const SHAPES: &str = r#""Input type": ["float", "float"], "Input Dims": [[128, 5], [5, 128]]"#;
    const SIZES: &str = r#""grid": [3, 1, 1], "block": [128, 1, 1], "shared memory": 0"#;
    const KERNEL: &str = "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, \
        at::detail::Array<char*, 1> >(int, at::native::FillFunctor<float>, at::detail::Array<char*, 1>)";

    let count = size / BYTES_FOR_A_KERNEL;
    let mut out = BufWriter::new(File::create(path).unwrap());
    let mut write = |line: std::fmt::Arguments| writeln!(out, "{line}").unwrap();
    write(format_args!(r#"{{"traceEvents": ["#));
    let times = (1..=count).map(|id| (id, 4_203_669_604_595 + 20 * id));
    for (id, time) in times.clone() {
        write(format_args!(
            r#"{HEAD} "cat": "user_annotation", "name": "request {id}", "ts": {time}.1, "dur": 19}},
{HEAD} "cat": "cpu_op", "name": "aten::mm", "ts": {time}.2, "dur": 12, "args": {{{SHAPES}}}}},"#
        ));
    }
    for (id, time) in times {
        let call = format!(r#""correlation": {id}"#);
        write(format_args!(
            r#"{HEAD} "cat": "cuda_runtime", "name": "hipLaunchKernel", "ts": {time}.3, "dur": 5, "args": {{{call}, {SIZES}}}}},
{HEAD} "cat": "kernel", "name": "{KERNEL}", "ts": {time}.9, "dur": 6.5, "args": {{{call}, "device": 2, "stream": 0}}}},"#
        ));
    }
    write(format_args!("{{}}]}}"));
    out.flush().unwrap();
    count
}

#[test]
fn a_large_file_imports_in_bounded_memory() {
    const MEMORY_LIMIT: u64 = 500_000_000;
    let size = if is_full() { 5_000_000_000 } else { 20_000_000 };
    let case = Case::new(ROCM_6_4);
    let count = write_kineto_file(&case.path("large.json"), size);

    let import = [HSATAP, "import", "large.json", "-o", "t"];
    run(case
        .host("prlimit")
        .arg(format!("--data={MEMORY_LIMIT}"))
        .args(import))
    .ok();

    let [kernel] = &case.rows("kernels")[..] else {
        panic!("expected one kernel");
    };
    assert_eq!(kernel["calls"], count);
    assert_eq!(kernel["total_ns"], 6500 * count);
}

/// The real files of other tools, or none with a notice.
fn real_files() -> Vec<PathBuf> {
    let Some(folder) = data("peers") else {
        return Vec::new();
    };
    let Ok(items) = folder.read_dir() else {
        note_skipped("the tests on peers: HSATAP_TEST_DATA has no such folder");
        return Vec::new();
    };
    items.map(|item| item.unwrap().path()).collect()
}

#[test]
fn real_files_give_the_counts_and_times_of_an_independent_query() {
    for file in real_files() {
        let case = Case::new(ROCM_6_4);
        run(case.host(HSATAP).args(["import", "-o", "t"]).arg(&file)).ok();
        let kernels = case.rows("kernels");
        let sum_of = |key| column(&kernels, key).iter().sum::<i64>();

        let expected = consume(&case, "peers.py", &["kernels", file.to_str().unwrap()]);
        assert_eq!(
            json!([sum_of("calls"), sum_of("total_ns")]),
            expected,
            "{file:?}"
        );
        case.hsatap("summary t").ok();
        case.hsatap("report t -o report.html").ok();
    }
}

#[test]
fn the_rocpd_export_has_the_schema_of_rocprofv3s_and_works_with_its_views() {
    let is_rocpd = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "db");
    let Some(real) = real_files().into_iter().find(is_rocpd) else {
        return;
    };
    let case = Case::new(ROCM_6_4);
    case.record("", "@markers.cpp libroctx64.so ranges").ok();
    case.record("--append", "@decode_loop.cpp").ok();
    case.hsatap("export t --to rocpd -o out.db").ok();

    let found = consume(
        &case,
        "peers.py",
        &["rocpd", real.to_str().unwrap(), "out.db"],
    );
    assert_eq!(found["differences"], json!([]));
    assert_eq!(found["kernels"], case.rows("launches").len());
}
