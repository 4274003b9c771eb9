//! The last stretch of a trace: `--last`, `--keep-last`, and what outlives the part before it.

use std::fs;
use std::time::{Duration, Instant};

use hsatap_trace::Trace;
use hsatap_trace::store::{disk_use, sorted_names};

use crate::support::*;

const SERVER: &str = "@server.cpp @work.cl";
/// So many calls make more events than lie between two checkpoints.
const MANY_CALLS: &str = "calls 2000000";

fn line_with(marker: &str) -> String {
    let source = include_str!("programs/server.cpp");
    let index = source.lines().position(|line| line.ends_with(marker));
    format!("server.cpp:{}", index.unwrap() + 1)
}

/// The bytes in the segments of a live process.
fn segment_bytes(case: &Case) -> u64 {
    let folder = &case.process_folders()[0];
    let mut names = sorted_names(folder).unwrap();
    names.retain(|name| name.starts_with("events-"));
    // The newest is measured first, so a segment that has made room for it is not counted with it.
    let sizes = names.iter().rev().map(|name| folder.join(name).metadata());
    sizes.flatten().map(|found| found.len()).sum()
}

#[test]
fn a_window_that_is_read_from_a_checkpoint_has_the_rows_of_the_whole() {
    for stack in [ROCM_6_4, ROCM_7_2] {
        let case = Case::new(stack);
        let mut server = OnDemand::start(case.recorder("--stacks --kernel-args all", SERVER));
        for order in [
            "requests 5",
            MANY_CALLS,
            "requests 5",
            MANY_CALLS,
            "requests 20",
        ] {
            server.ask(order);
        }
        server.finish();

        // It begins in the middle of a request, so calls and work are in flight there.
        let launches = case.rows("launches");
        let from = int(&launches[launches.len() - 200]["submit_ns"]) + 1;
        let whole = Trace::open(&case.path("t")).unwrap();
        let last = Duration::from_nanos(whole.end() - from as u64);
        let window = Trace::open_last(&case.path("t"), Some(last)).unwrap();
        assert!(window.processes[0].chunk_count() < whole.processes[0].chunk_count() / 2);

        let last = format!("--last {}ns", last.as_nanos());
        case.hsatap(&format!("snapshot t -o cut {last}")).ok();
        let rows = |words: String| case.hsatap(&format!("{words} --format json")).ok().rows();
        for listing in ["launches", "calls", "copies", "ranges", "kernels"] {
            let expected = rows(format!("{listing} t --from @{from}"));
            assert!(!expected.is_empty());
            assert_same(&rows(format!("{listing} t {last}")), &expected);
        }
        for listing in ["calls", "ranges"] {
            let window = |trace| rows(format!("{listing} {trace} --from @{from}"));
            assert_same(&window("cut"), &window("t"));
        }
        // A snapshot knows less of the work that was in flight at its start.
        let later = |trace| {
            Vec::from_iter(
                rows(format!("launches {trace}"))
                    .into_iter()
                    .rev()
                    .take(100),
            )
        };
        assert_same(&later("cut"), &later("t"));
        assert!(rows("launches cut".into()).len() < 250);
        for trace in [format!("t {last}"), "cut".into()] {
            let at_end = |trace: &str| rows(format!("memory {trace} --at end"));
            assert_same(&at_end(&trace), &at_end("t"));
            case.hsatap(&format!("check {trace}")).ok();
        }

        let count = rows(format!("sql t {last} 'SELECT count(*) AS n FROM launches'"));
        assert_eq!(count[0]["n"], rows(format!("launches t {last}")).len());
        assert!(rows(format!("objects t {last}")).len() < case.rows("objects").len());
    }
}

#[track_caller]
fn assert_same(found: &[Value], expected: &[Value]) {
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found, expected);
    }
    assert_eq!(found.len(), expected.len());
}

#[test]
fn what_is_alive_outlives_the_dropped_part() {
    for case in [
        Case::new(ROCM_7_2),
        Case::new(ROCM_6_4).with_rings_in_memory(),
    ] {
        let flags = "--keep-last 1MB --stacks --kernel-args all";
        let mut server = OnDemand::start(case.recorder(flags, SERVER));
        server.ask("requests 3");
        let before = case.rows("launches");
        for order in [MANY_CALLS, "requests 1"] {
            server.ask(order);
            assert!(segment_bytes(&case) <= 1_000_000);
        }
        case.check().ok().says("were dropped");
        server.finish();

        let weights = &case.rows("memory --at end")[0];
        assert_eq!(weights["bytes"], 64 << 20);
        assert_eq!(weights["range"], "load");
        assert!(
            weights["stack"]
                .to_string()
                .contains(&line_with("// weights"))
        );
        case.hsatap("memory t").ok().never_says("warning");
        case.hsatap("memory t --at 0s")
            .code(2)
            .says("kept only from");

        let after = case.rows("launches");
        assert!(after.len() < before.len());
        let replayed = |rows: &[Value]| {
            let is_wanted = |row: &&Value| row["range"] == "load" && row["graph_node"] == 1;
            rows.iter().find(is_wanted).unwrap().clone()
        };
        for key in [
            "name",
            "stream_id",
            "graph",
            "captured_by",
            "stack",
            "pointers",
        ] {
            assert_eq!(replayed(&after)[key], replayed(&before)[key], "{key}");
        }
        assert!(
            replayed(&after)["stack"]
                .to_string()
                .contains(&line_with("// captured"))
        );
        assert_eq!(after.last().unwrap()["range"], "serving");
        let highest_stream = |rows: &[Value]| column(rows, "stream_id").into_iter().max().unwrap();
        assert_eq!(highest_stream(&after), highest_stream(&before) + 1);
        case.check().ok().never_says("freed memory");
    }
}

#[test]
fn a_hang_is_still_explained_when_its_start_has_been_dropped() {
    let case = Case::new(ROCM_7_2)
        .with("HSATAP_VGPU_HANG", "scale")
        .with("RANK", 0);
    let mut recorder = case.recorder("--keep-last 1s --stacks", "@mistakes.cpp live");
    kill_once(&mut recorder, || {
        case.check().out.contains("were dropped") && case.rows("calls --name hipMalloc").is_empty()
    });
    let summary = case.hsatap("summary t").ok();
    summary
        .says("2 kernels unfinished")
        .says(": hipDeviceSynchronize()")
        .says("mistakes.cpp:");
    assert!(case.rows("calls --name hipDeviceSynchronize")[0]["end_ns"].is_null());
    let stack = case.rows("launches --name scale")[0]["stack"].to_string();
    assert!(stack.contains("mistakes.cpp:"), "{stack}");
}

#[test]
fn a_time_is_kept_and_the_names_of_unloaded_code_go_with_the_rest() {
    for case in [
        Case::new(ROCM_7_2),
        Case::new(ROCM_7_2).with_rings_in_memory(),
    ] {
        let mut server = OnDemand::start(case.recorder("--keep-last 1s", SERVER));
        let mut requests = 0;
        wait_until(|| {
            server.ask("requests 100");
            requests += 100;
            case.check().ok().never_says("warning");
            case.rows("objects").len() < requests / 2
        });
        server.ask("seconds 2");
        kill_group(&mut server.child);

        case.check()
            .never_says("no known")
            .never_says("damaged")
            .never_says("missing");
        let launches = case.rows("launches");
        assert!(launches.iter().all(|launch| launch["name"].is_string()));
        let submitted = column(&launches, "submit_ns");
        assert!(submitted.last().unwrap() - submitted[0] > 900_000_000);
        let calls = case.rows("calls --name hipModuleLaunchKernel");
        assert!(calls.iter().all(|call| call["args"]["f"] == "work"));
    }
}

fn snapshots_of(case: &Case) -> Vec<String> {
    let mut names = sorted_names(&case.path("t-snapshots")).unwrap_or_default();
    names.retain(|name| !name.starts_with('.'));
    names
}

#[test]
fn a_slow_range_brings_a_snapshot_up_to_the_limit() {
    let case = Case::new(ROCM_7_2);
    let flags = "--snapshot-on range:request=2s --snapshot-limit 2 --snapshot-last 1ms";
    let mut server = OnDemand::start(case.recorder(flags, SERVER));
    server.ask("slow 1");
    server.ask("slow 2100");
    wait_until(|| snapshots_of(&case).len() == 1);
    server.ask("slow 2100");
    server.ask("slow 2100");
    server.finish();

    assert_eq!(snapshots_of(&case), ["001-range", "002-range"]);
    let snapshot = "t-snapshots/001-range";
    case.hsatap(&format!("check {snapshot}")).ok();
    case.hsatap(&format!("summary {snapshot}"))
        .ok()
        .says("the range request");
    let ranges = case.hsatap(&format!("ranges {snapshot} --name request --format json"));
    assert!(
        ranges
            .rows()
            .iter()
            .any(|range| range["duration_ns"].as_u64() > Some(2_000_000_000))
    );

    let wrong = Case::new(ROCM_7_2).record("--snapshot-on crash", "true");
    wrong.code(2).says("--snapshot-on: `crash` is not one of");
}

#[test]
fn a_fault_and_a_stuck_queue_each_bring_one_snapshot() {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_FAULT", "scale");
    case.record("--snapshot-on fault", "@mistakes.cpp live")
        .says("took the snapshot");
    assert_eq!(snapshots_of(&case), ["001-fault"]);
    case.hsatap("summary t-snapshots/001-fault")
        .ok()
        .says("running then: scale");

    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_HANG", "scale");
    let mut recorder = case.recorder("--snapshot-on fault,stuck=2s", "@mistakes.cpp live");
    let mut looks_since = 0;
    kill_once(&mut recorder, || {
        looks_since += snapshots_of(&case).len();
        looks_since > 3
    });
    assert_eq!(snapshots_of(&case), ["001-stuck"]);
    case.hsatap("check t-snapshots/001-stuck").ok();
    case.hsatap("summary t-snapshots/001-stuck")
        .ok()
        .says("2 kernels unfinished");
}

/// What is measured of a server at one moment.
#[derive(Debug)]
struct Measures {
    resident_bytes: u64,
    folder_bytes: u64,
    /// How many bytes `status` reads, which unlike its time does not depend on the machine's load.
    status_bytes: u64,
}

fn number_after(path: &str, key: &str) -> u64 {
    let text = fs::read_to_string(path).unwrap();
    let rest = text.split_once(key).unwrap().1;
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

fn measure(case: &Case, pid: i64) -> Measures {
    let status = format!("{HSATAP} status t --stuck-after 60s > /dev/null; cat /proc/$$/io > io");
    run(&mut case.shell(&status)).ok();
    Measures {
        resident_bytes: 1024 * number_after(&format!("/proc/{pid}/status"), "RssAnon:"),
        folder_bytes: disk_use(&case.path("t")),
        status_bytes: number_after(case.path("io").to_str().unwrap(), "rchar:"),
    }
}

#[test]
fn a_server_stays_flat_for_half_an_hour() {
    const ROUND_SECONDS: u64 = 20;
    if !is_full() {
        return;
    }
    let minutes =
        std::env::var("HSATAP_TEST_SOAK_MINUTES").map_or(30, |text| text.parse().unwrap());
    let case = Case::new(ROCM_7_2);
    let mut server = OnDemand::start(case.recorder("--keep-last 20s,5MB --stacks", SERVER));
    // The runtime grows by itself, so the same server runs untraced beside it.
    let mut control = OnDemand::start(case.bare(
        "",
        &format!("sh -c 'echo $$ > control; exec \"$@\"' sh {SERVER}"),
    ));
    server.ask("requests 1");
    control.ask("requests 1");
    let pid = int(&case.processes()[0]["pid"]);
    let control_pid = number_after(case.path("control").to_str().unwrap(), "");
    let mut terminal = Terminal::start(&case, "top t");
    terminal.wait_for(&["recording"]);

    let start = Instant::now();
    let mut all = Vec::new();
    let mut status_times = Vec::new();
    while start.elapsed().as_secs() < 60 * minutes {
        // Both serve the same number of requests, at a pace that leaves the machine to others.
        for _ in 0..ROUND_SECONDS {
            server.tell("requests 20");
            control.tell("requests 20");
            let before = Instant::now();
            case.hsatap("status t --stuck-after 60s").ok();
            status_times.push(before.elapsed());
            server.wait_for_answer();
            control.wait_for_answer();
            std::thread::sleep(Duration::from_secs(1).saturating_sub(before.elapsed()));
        }
        server.tell("requests 20");
        control.ask("requests 20");
        case.hsatap("snapshot t -o copy --last 10s").ok();
        case.hsatap("check copy").ok();
        fs::remove_dir_all(case.path("copy")).unwrap();
        server.wait_for_answer();

        let mut measures = measure(&case, pid);
        let untraced = 1024 * number_after(&format!("/proc/{control_pid}/status"), "RssAnon:");
        measures.resident_bytes = measures.resident_bytes.saturating_sub(untraced);
        all.push(measures);
    }

    let top_nanoseconds = number_after(&format!("/proc/{}/schedstat", terminal.pid()), "");
    let top_share = top_nanoseconds as f64 / start.elapsed().as_nanos() as f64;
    terminal.wait_for(&["recording", "scale(float*, float, int)"]);
    terminal.press("q");
    assert!(terminal.wait().success());
    server.finish();
    control.finish();

    let (early, late) = all[all.len() / 5..].split_at(all.len() * 2 / 5);
    let highest =
        |of: fn(&Measures) -> u64| [early, late].map(|part| part.iter().map(of).max().unwrap());
    let resident = highest(|measures| measures.resident_bytes);
    let folder = highest(|measures| measures.folder_bytes);
    let read = highest(|measures| measures.status_bytes);
    let (first_times, last_times) = status_times.split_at(status_times.len() / 2);
    let times =
        [first_times, last_times].map(|times| hsatap_analysis::statistics::median(times.to_vec()));
    println!(
        "added memory {resident:?}, folder {folder:?}, status {read:?} bytes in {times:?}, top {top_share:.4}"
    );
    assert!(resident[1] < resident[0] + (4 << 20), "{all:?}");
    assert!(folder[1] < folder[0] + (3 << 20), "{all:?}");
    assert!(read[1] < 2 * read[0], "{all:?}");
}
