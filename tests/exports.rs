//! Each export and SQL, judged by the program that reads it.
//!
//! What that program finds is compared with the trace's own listings, event for event.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use hsatap_analysis::exchange::EXPORTERS;
use miniz_oxide::inflate::decompress_to_vec_zlib;

use crate::support::*;

/// The start of the name of a range in `markers.cpp`.
const HOSTILE: &str = "=cmd|'</script>";
/// How the names of the kernels start with which HIP copies and fills.
const HIP_KERNEL_PREFIX: &str = "__amd_rocclr_";

/// Three processes: one with ranges, one with copies and one with GEMMs.
fn mixed() -> Case {
    let case = Case::new(ROCM_6_4).on("gfx900");
    let logic = project().join("examples/logic");
    let create = format!(
        "hsatap tensile create {} -o lib --architecture gfx900",
        logic.display()
    );
    case.run(&create).ok();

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

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The values at some JSON pointers in each row, as text.
fn pick<'a>(rows: impl IntoIterator<Item = &'a Value>, pointers: &[&str]) -> Vec<String> {
    let mut picked = Vec::new();
    for row in rows {
        let values: Value = pointers
            .iter()
            .map(|pointer| json!(row.pointer(pointer)))
            .collect();
        picked.push(values.to_string());
    }
    picked
}

/// Asserts that there are rows, and that both sides have the same ones in any order.
#[track_caller]
fn assert_same_rows(mut found: Vec<String>, mut expected: Vec<String>) {
    assert!(!expected.is_empty(), "there is nothing to compare");
    found.sort();
    expected.sort();
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!(found, expected);
    }
    assert_eq!(found.len(), expected.len());
}

#[test]
fn perfetto_has_every_event_with_flows_arguments_and_memory() {
    let case = mixed();
    case.hsatap("export t --to perfetto -o out").ok();
    let found = consume(&case, "read.py", &["perfetto", "out"]);
    let slices = list(&found["slices"]);
    let on_tracks = |part: &'static str| {
        slices
            .iter()
            .filter(move |slice| text(&slice["track"]).contains(part))
    };

    let calls = case.rows("calls");
    let ranges = case.rows("ranges");
    let launches = case.rows("launches");
    let copies = case.rows("copies");
    assert_eq!(
        slices.len(),
        calls.len() + ranges.len() + launches.len() + copies.len()
    );

    let slice_times = ["/name", "/start", "/end"];
    let row_times = ["/name", "/start_ns", "/end_ns"];
    assert_same_rows(
        pick(on_tracks("calls"), &slice_times),
        pick(&calls, &row_times),
    );
    assert_same_rows(
        pick(on_tracks("calls"), &["/start", "/categories/0"]),
        pick(&calls, &["/start_ns", "/api"]),
    );
    for (part, category) in [
        ("stream", "kernel"),
        ("copies", "copy"),
        ("ranges", "range"),
    ] {
        assert!(on_tracks(part).all(|slice| slice["categories"] == json!([category])));
    }
    assert_same_rows(
        pick(on_tracks("ranges"), &slice_times),
        pick(&ranges, &row_times),
    );
    assert_same_rows(
        pick(
            named(slices, "hipMalloc"),
            &["/start", "/args/size", "/args/result"],
        ),
        pick(
            named(&calls, "hipMalloc"),
            &["/start_ns", "/args/size", "/result"],
        ),
    );
    assert_same_rows(
        pick(
            on_tracks("stream"),
            &[
                "/start",
                "/end",
                "/flows/0",
                "/args/grid",
                "/args/workgroup",
            ],
        ),
        pick(
            &launches,
            &["/start_ns", "/end_ns", "/call", "/grid", "/workgroup"],
        ),
    );
    assert_same_rows(
        pick(on_tracks("copies"), &["/name", "/flows/0", "/args/bytes"]),
        pick(&copies, &["/direction", "/call", "/bytes"]),
    );

    // The arrow to each kernel and copy starts at the very call that submitted it.
    for work in launches.iter().chain(&copies) {
        let call = calls.iter().find(|call| call["id"] == work["call"]);
        let starts = on_tracks("calls").filter(|slice| slice["flows"][0] == work["call"]);
        assert_eq!(pick(starts, &slice_times), pick(call, &row_times), "{work}");
    }

    let summary = case.summary();
    let peaks = list(&summary["processes"])
        .iter()
        .map(|process| int(&process["peak_memory"]));
    assert_eq!(list(&found["memory"]).iter().map(int).max(), peaks.max());

    if is_full() {
        let shown = consume(&case, "browse.py", &["perfetto_ui", "out"]);
        let flows = launches.len() + copies.len();
        assert_eq!(
            shown,
            json!({"slices": slices.len(), "flows": flows, "errors": 0})
        );
    }
}

#[test]
fn chrome_json_is_in_kinetos_dialect() {
    let case = Case::new(ROCM_6_4);
    case.record("--kernel-time 100us", "@decode_loop.cpp").ok();
    fs::create_dir(case.path("out")).unwrap();
    case.hsatap("export t --to chrome -o out/trace.json").ok();
    let file: Value =
        serde_json::from_slice(&fs::read(case.path("out/trace.json")).unwrap()).unwrap();

    // The file has microseconds from an origin, where the listings have nanoseconds.
    let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1000.0).round() as i64;
    let mut events = list(&file["traceEvents"]).to_vec();
    for event in events.iter_mut().filter(|event| event["ph"] == "X") {
        let start = int(&file["baseTimeNanoseconds"]) + nanoseconds(&event["ts"]);
        event["start"] = start.into();
        event["end"] = (start + nanoseconds(&event["dur"])).into();
    }
    let of_category =
        |category: &'static str| events.iter().filter(move |event| event["cat"] == category);

    // HIP's own kernels are shown as the copies that they carry out.
    let mut kernels = case.rows("launches");
    kernels.retain(|launch| !text(&launch["name"]).starts_with(HIP_KERNEL_PREFIX));
    assert_eq!(kernels.len(), 160);
    assert_same_rows(
        pick(
            of_category("kernel"),
            &[
                "/name",
                "/start",
                "/end",
                "/args/correlation",
                "/args/block",
            ],
        ),
        pick(
            &kernels,
            &["/name", "/start_ns", "/end_ns", "/call", "/workgroup"],
        ),
    );
    let mut calls = case.rows("calls --outermost");
    calls.retain(|call| !call["end_ns"].is_null());
    let finished_calls =
        of_category("cuda_runtime").filter(|call| !text(&call["name"]).ends_with("(unfinished)"));
    assert_same_rows(
        pick(
            finished_calls,
            &["/name", "/start", "/end", "/args/correlation"],
        ),
        pick(&calls, &["/name", "/start_ns", "/end_ns", "/id"]),
    );
    let mut copies = case.rows("copies");
    copies.retain(|copy| !copy["start_ns"].is_null());
    assert_same_rows(
        pick(
            of_category("gpu_memcpy").chain(of_category("gpu_memset")),
            &["/start", "/end", "/args/bytes"],
        ),
        pick(&copies, &["/start_ns", "/end_ns", "/bytes"]),
    );

    if is_full() {
        let found = consume(&case, "read.py", &["hta", "out"]);
        // It does not take the synchronous `hipMemcpy` of these copies for a launch.
        assert_eq!(found["launches"], kernels.len());
        // It rounds each start up and each end down to a whole microsecond.
        let durations = kernels
            .iter()
            .map(|kernel| int(&kernel["end_ns"]) - int(&kernel["start_ns"]));
        let lost_us = durations.sum::<i64>() as f64 / 1000.0 - found["busy_us"].as_f64().unwrap();
        assert!(
            (0.0..2.0 * kernels.len() as f64).contains(&lost_us),
            "{found}"
        );

        fs::create_dir(case.path("for-hta")).unwrap();
        case.hsatap("export t --to hta -o for-hta/trace.json").ok();
        let calls_with_statistics = consume(&case, "read.py", &["hta_launches", "for-hta"]);
        assert_same_rows(
            pick(list(&calls_with_statistics), &[""]),
            pick(&kernels, &["/call"]),
        );
    }
}

#[test]
fn tracelens_makes_its_report_of_the_chrome_export() {
    if !is_full() {
        return;
    }
    if std::env::var_os("HSATAP_TEST_TRACELENS").is_none() {
        return note_skipped("TraceLens: HSATAP_TEST_TRACELENS is unset");
    }
    let case = Case::new(ROCM_6_4);
    case.record("--kernel-time 100us", "@decode_loop.cpp").ok();
    case.hsatap("export t --to chrome -o trace.json").ok();
    let found = consume(&case, "read.py", &["tracelens", "trace.json"]);

    let mut kernels = case.rows("kernels");
    kernels.retain(|kernel| !text(&kernel["name"]).starts_with(HIP_KERNEL_PREFIX));
    let busy_ms = column(&kernels, "total_ns").iter().sum::<i64>() as f64 / 1e6;
    assert!(
        found["busy_ms"].as_f64().unwrap() >= busy_ms - 1e-6,
        "{found}"
    );
    assert!(
        int(&found["rows"]["kernel_summary"]) >= kernels.len() as i64,
        "{found}"
    );
}

#[test]
fn the_branches_of_a_graph_overlap_on_no_track() {
    let case = Case::new(ROCM_6_4).with("HSATAP_VGPU_OVERLAP", 1);
    case.record("--kernel-time 90ms,50ms", "@graph_nodes.cpp branches")
        .ok();
    case.hsatap("export t --to chrome -o out.json").ok();
    case.hsatap("export t --to perfetto -o out").ok();

    let file: Value = serde_json::from_slice(&fs::read(case.path("out.json")).unwrap()).unwrap();
    let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1000.0).round() as i64;
    let mut in_chrome = Vec::new();
    for event in list(&file["traceEvents"])
        .iter()
        .filter(|event| event["cat"] == "kernel")
    {
        let start = nanoseconds(&event["ts"]);
        in_chrome.push([
            int(&event["tid"]),
            start,
            start + nanoseconds(&event["dur"]),
        ]);
    }
    let found = consume(&case, "read.py", &["perfetto", "out"]);
    let slices = list(&found["slices"]).iter();
    let kernels = slices.filter(|slice| slice["categories"][0] == "kernel");
    let in_perfetto = kernels.map(|slice| ["track_id", "start", "end"].map(|key| int(&slice[key])));

    for mut slices in [in_chrome, in_perfetto.collect()] {
        slices.sort_unstable();
        assert!(slices.len() >= 12);
        for pair in slices.windows(2) {
            let [track, _start, end] = pair[0];
            let [next_track, next_start, _end] = pair[1];
            assert!(track != next_track || end <= next_start, "{pair:?}");
        }
    }
}

#[test]
fn every_sql_engine_gives_the_same_answer() {
    let case = mixed();
    let mut counts = BTreeMap::new();
    for launch in case.rows("launches") {
        *counts.entry(text(&launch["name"]).to_owned()).or_insert(0) += 1;
    }
    let expected = json!(Vec::from_iter(counts));

    let query = "SELECT name, count(*) AS launches FROM launches GROUP BY name ORDER BY name";
    let ours = case
        .hsatap(&format!("sql t --format json '{query}'"))
        .ok()
        .rows();
    let ours: Value = ours
        .iter()
        .map(|row| json!([row["name"], row["launches"]]))
        .collect();
    assert_eq!(ours, expected);

    case.hsatap("export t --to sqlite -o out.db").ok();
    case.hsatap("export t --to parquet -o out").ok();
    assert_eq!(consume(&case, "read.py", &["sqlite", "out.db"]), expected);
    assert_eq!(consume(&case, "read.py", &["duckdb", "out"]), expected);
    if is_full() {
        assert_eq!(consume(&case, "read.py", &["spark", "out"]), expected);
    }

    for table in ["calls", "launches", "copies", "kernels", "ranges", "gemms"] {
        let queried = case
            .hsatap(&format!("sql t --format csv 'SELECT * FROM {table}'"))
            .ok()
            .out;
        let listed = case.hsatap(&format!("{table} t --format csv")).ok().out;
        assert_same_rows(csv_rows(&queried), csv_rows(&listed));
    }
}

/// A CSV file's header and rows, with booleans spelled as SQL has them.
fn csv_rows(file: &str) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(file.as_bytes());
    let mut rows = Vec::new();
    for record in reader.records().map(Result::unwrap) {
        let cells = record.iter().map(|cell| match cell {
            "true" => "1",
            "false" => "0",
            other => other,
        });
        rows.push(Vec::from_iter(cells).join(","));
    }
    rows
}

#[test]
fn a_query_gets_the_columns_that_it_reads_without_naming_them() {
    let case = Case::new(ROCM_6_4);
    case.record("", "@markers.cpp libroctx64.so ranges").ok();
    let rows_of = |query: &str| {
        case.hsatap(&format!("sql t --format json '{query}'"))
            .ok()
            .rows()
    };
    let count_of =
        |source: &str| int(&rows_of(&format!("SELECT count(*) AS n FROM {source}"))[0]["n"]);

    let calls = rows_of("SELECT * FROM calls");
    assert_eq!(count_of("calls"), calls.len() as i64);
    assert_eq!(
        rows_of("SELECT ARGS FROM calls")[0]["args"],
        calls[0]["args"]
    );
    assert!(calls[0]["args"].is_string());
    assert_eq!(
        count_of("calls JOIN calls AS other USING (id)"),
        calls.len() as i64
    );
    assert_eq!(
        count_of("calls NATURAL JOIN (SELECT min(id) AS id FROM calls)"),
        1
    );
}

#[test]
fn sql_only_reads_and_keeps_text_as_text() {
    let case = Case::new(ROCM_6_4);
    case.record("", "@markers.cpp libroctx64.so ranges").ok();
    case.hsatap("sql t 'SELECT name FROM ranges'")
        .ok()
        .says(HOSTILE)
        .never_says("\x1b");
    case.hsatap("sql t 'SELECT no_such FROM calls'")
        .code(2)
        .says("no such column: no_such");
    case.hsatap("sql t \"ATTACH 'other.db' AS other\"")
        .code(2)
        .says("it must be one SELECT");
    assert!(!case.path("other.db").exists());
}

#[test]
fn rocprofv3_files_import_as_the_same_events() {
    let case = mixed();
    case.hsatap("export t --to rocprofv3 -o out").ok();

    // The first process has markers, and no copies by DMA.
    let pid = int(&case.rows("ranges")[0]["pid"]);
    let files = case
        .run(&format!("find out -name '{pid}_*' -printf '%f\\n'"))
        .ok()
        .out;
    let expected = [
        "agent_info",
        "domain_stats",
        "hip_api_stats",
        "hip_api_trace",
        "hsa_api_stats",
        "hsa_api_trace",
        "kernel_stats",
        "kernel_trace",
        "marker_api_stats",
        "marker_api_trace",
    ];
    assert_same_rows(
        files.lines().map(String::from).collect(),
        expected.map(|name| format!("{pid}_{name}.csv")).into(),
    );

    case.hsatap("import out -o back").ok();
    for (listing, own_columns) in [
        ("launches", &["/gpu", "/grid", "/workgroup", "/scratch"][..]),
        ("calls --api hip,hsa", &["/api"]),
        ("ranges", &[]),
    ] {
        let columns = [
            &["/pid", "/tid", "/name", "/start_ns", "/end_ns"],
            own_columns,
        ]
        .concat();
        let imported = case
            .hsatap(&format!("{listing} back --format json"))
            .ok()
            .rows();
        // rocprofv3's files have only what ended.
        let mut original = case.rows(listing);
        original.retain(|row| !row["end_ns"].is_null());
        assert_same_rows(pick(&imported, &columns), pick(&original, &columns));
    }
}

#[test]
fn a_failed_export_leaves_nothing_and_overwrites_nothing() {
    let case = Case::new(ROCM_6_4);
    case.record("", "@many_calls.cpp 1 200000").ok();
    case.record("--append", "@endings.cpp 1 return").ok();
    fs::create_dir(case.path("small")).unwrap();
    fs::write(case.path("mine"), "mine").unwrap();

    for format in EXPORTERS.iter().map(|exporter| exporter.name) {
        let over_a_file = format!("export t --to {format} -o mine");
        case.hsatap(&over_a_file)
            .code(2)
            .says("mine: it already exists");
        assert_eq!(fs::read(case.path("mine")).unwrap(), b"mine");

        // A flame graph is too small to fill a disk by itself.
        let is_small = ["pprof", "folded"].contains(&format);
        let taken = if is_small { "64k" } else { "0" };
        let onto_a_full_disk = format!(
            "mount -t tmpfs -o size=64k none small; head -c {taken} /dev/zero >small/taken; \
             {HSATAP} export t --to {format} -o small/out; \
             echo status $? left $(rm small/taken; ls -A small)."
        );
        let in_own_namespace = ["--map-root-user", "--mount", "sh", "-c", &onto_a_full_disk];
        let ran = run(case.host("unshare").args(in_own_namespace));
        assert_eq!(ran.out, "status 2 left .\n", "{format}");
        let cause = if ["sqlite", "rocpd"].contains(&format) {
            "disk is full"
        } else {
            "No space left on device"
        };
        ran.says("hsatap: small/out: ").says(cause);
    }
}

/// Takes a field with this tag off the start of a protobuf message, and gives what it holds.
fn take_field<'a>(message: &mut &'a [u8], tag: &[u8]) -> &'a [u8] {
    *message = message.strip_prefix(tag).unwrap();
    let mut len = 0;
    for index in 0.. {
        let byte = *message.split_off_first().unwrap();
        len |= usize::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            break;
        }
    }
    message.split_off(..len).unwrap()
}

/// How many packets of a Perfetto file are track events.
fn track_event_count(path: &Path) -> u64 {
    const PACKET_TAG: [u8; 1] = [0x0a];
    const COMPRESSED_PACKETS_TAG: [u8; 2] = [0x92, 0x03];
    /// Only events have a timestamp, which follows the packet's sequence ID of 1.
    const EVENT_START: [u8; 3] = [0x50, 0x01, 0x40];

    let mut file = &fs::read(path).unwrap()[..];
    let mut count = 0;
    while !file.is_empty() {
        let mut outer = take_field(&mut file, &PACKET_TAG);
        let compressed = take_field(&mut outer, &COMPRESSED_PACKETS_TAG);
        let mut packets = &decompress_to_vec_zlib(compressed).unwrap()[..];
        while !packets.is_empty() {
            let packet = take_field(&mut packets, &PACKET_TAG);
            count += u64::from(packet.starts_with(&EVENT_START));
        }
    }
    count
}

#[test]
fn millions_of_calls_export_in_bounded_memory() {
    let calls_per_thread = if is_full() { 25_000_000 } else { 500_000 };
    let memory_limit = if is_full() { 512 << 20 } else { 40 << 20 };
    let case = Case::new(ROCM_7_2);
    case.record("", &format!("@many_calls.cpp 2 {calls_per_thread}"))
        .ok();

    let export = ["export", "t", "--to", "perfetto", "-o", "out"];
    run(case
        .host("prlimit")
        .arg(format!("--data={memory_limit}"))
        .arg(HSATAP)
        .args(export))
    .ok();

    // Each call has an event for its start, and another for its end if it returned.
    let summary = case.summary();
    let open_calls = list(&summary["processes"][0]["open_calls"]).len() as i64;
    assert!(int(&summary["calls"]) >= 2 * calls_per_thread);
    assert_eq!(
        track_event_count(&case.path("out")) as i64,
        2 * int(&summary["calls"]) - open_calls
    );
    let size = case.path("out").metadata().unwrap().len() as i64;
    assert!(size <= 20 * int(&summary["calls"]), "{size} bytes");
}
