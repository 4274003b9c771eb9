//! Seeded traces, whose kernels overlap and whose GPU's clock is sometimes behind, go out and in again.

use std::collections::BTreeMap;

use fastrand::Rng;
use hsatap_trace::builder::{ProcessBuilder, pointee, trace_of};

use super::*;
use crate::exchange::Exporter;
use crate::filter::Filter;

const SEEDS: std::ops::Range<u64> = 0..12;
const KERNELS: [&str; 4] = ["_Z5scalePf", "plain", "with, \"quotes\"", "=formula"];

fn random_thread(random: &mut Rng, process: &mut ProcessBuilder) {
    let mut now = 1_000_000 + random.u64(..1000);
    let mut depth = 0;
    let mut started = Vec::new();
    for _ in 0..random.usize(10..60) {
        // What follows may start just as this ends.
        let start = now + random.u64(..3) * random.u64(..500);
        now = start + random.u64(10..400);
        match random.u8(..8) {
            0 => {
                process.push_range(start, &format!("range {start}"), depth);
                depth += 1;
            }
            1 if depth > 0 => {
                depth -= 1;
                process.pop_range(now, depth);
            }
            2 => {
                let id = random.u64(..);
                let results = [vec![id], pointee(b"request")].concat();
                process.call("roctxRangeStartA", start..start, &[0], &results);
                started.push(id);
            }
            3 if !started.is_empty() => {
                let id = started.swap_remove(random.usize(..started.len()));
                process.call("roctxRangeStop", now..now, &[id], &[]);
            }
            4 => process.call("hipDeviceSynchronize", start..now, &[], &[0]),
            kind => {
                let is_graph = kind == 5;
                process.use_queue(random.u32(1..=2));
                process.use_stream(random.choice([0, 0x100]).unwrap());
                let function = if is_graph {
                    "hipGraphLaunch"
                } else {
                    "hipLaunchKernel"
                };
                process.enter(function, start, &[1]);
                process.call(
                    "hsa_signal_store_screlease",
                    start + 1..start + 4,
                    &[1, 1],
                    &[],
                );
                for _ in 0..if is_graph { 4 } else { 1 } {
                    let key = process.dispatch(random.choice(KERNELS).unwrap(), start + 5);
                    let began = start + random.u64(..2000) - 200;
                    process.done(key, start + 5, Some(began..began + random.u64(..3000)));
                }
                process.leave(now, &[0]);
            }
        }
    }
}

fn random_trace(seed: u64) -> Trace {
    let mut random = Rng::with_seed(seed);
    let mut processes = Vec::new();
    for pid in 1..=random.u32(1..=3) {
        let mut process = ProcessBuilder::new(100 * pid);
        for thread in 0..random.u32(1..=3) {
            process.use_thread(thread);
            random_thread(&mut random, &mut process);
        }
        processes.push(process);
    }
    trace_of(processes)
}

/// The launches, each with the start of its call in place of that call's ID, and the calls.
fn launches_and_calls(trace: &Trace) -> Vec<String> {
    let calls = columns(trace, "calls", "id api pid tid name depth start_ns end_ns");
    let mut rows = Vec::new();
    for mut launch in columns(
        trace,
        "launches",
        "call pid tid gpu name grid workgroup start_ns end_ns",
    ) {
        let call = calls.iter().find(|call| call[0] == launch[0]);
        launch[0] = call.map_or(Value::Null, |call| call[6].clone());
        rows.push(launch.to_string());
    }
    for mut call in calls.into_iter().filter(|call| call[1] != "roctx") {
        call[0] = Value::Null;
        rows.push(call.to_string());
    }
    rows.sort();
    rows
}

#[test]
fn an_export_imports_as_the_same_launches_and_calls() {
    for seed in SEEDS {
        let original = random_trace(seed);
        let expected = launches_and_calls(&original);
        for format in ["rocpd", "rocprofv3", "chrome", "hta"] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("out");
            let exporter = Exporter::named(format).unwrap();
            exporter
                .export(&original, &Filter::default(), &path)
                .unwrap();

            let found = launches_and_calls(&Imported::of_path(&path).unwrap().trace);
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found, expected, "{format}, seed {seed}");
            }
            assert_eq!(found.len(), expected.len(), "{format}, seed {seed}");
        }
    }
}

#[test]
fn slices_on_a_track_of_the_chrome_export_nest_and_kernels_follow_each_other() {
    let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1000.0).round() as i64;
    let mut extra_row_count = 0;
    for seed in SEEDS {
        let exporter = Exporter::named("chrome").unwrap();
        let bytes = sample::exported(exporter, &random_trace(seed), &Filter::default());
        let file: Value = serde_json::from_slice(&bytes).unwrap();

        let mut tracks: BTreeMap<String, Vec<(i64, i64)>> = BTreeMap::new();
        for event in file["traceEvents"].as_array().unwrap() {
            if event["ph"] != "X" {
                continue;
            }
            let is_kernel = event["cat"] == "kernel";
            extra_row_count += usize::from(is_kernel && event["tid"] != event["args"]["stream"]);
            let start = nanoseconds(&event["ts"]);
            let track = format!("{is_kernel} {} {}", event["pid"], event["tid"]);
            tracks
                .entry(track)
                .or_default()
                .push((start, start + nanoseconds(&event["dur"])));
        }
        for (track, slices) in tracks {
            for (index, (start, end)) in slices.iter().enumerate() {
                for (other_start, other_end) in &slices[..index] {
                    let are_apart = end <= other_start || other_end <= start;
                    let do_nest = (start - other_start) * (end - other_end) <= 0;
                    assert!(
                        are_apart || (do_nest && track.starts_with("false")),
                        "seed {seed}, {track}"
                    );
                }
            }
        }
    }
    assert!(extra_row_count > 0, "no kernels overlapped");
}
