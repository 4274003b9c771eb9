//! hsatap and rocprofiler-sdk in one process, on AMD's runtime and the real rocprofiler-register.
//! `sdk_tables.cpp` stands in for the SDK, and `profiled.cpp` switches it on and off.

use std::fs;

use crate::support::*;

const PROGRAM: &str = "@profiled.cpp @sdk_tables.cpp";

fn case_with(stack: Stack, style: &str) -> Case {
    Case::new(stack)
        .with("STAND_IN_STYLE", style)
        .with("HSATAP_VGPU_KERNEL_NS", "20000,3000,9000")
        .with("HSATAP_VGPU_LOG", "log")
}

/// The starts and ends that the stand-in logged for kernels or for copies.
fn sdk_times(case: &Case, kind: &str) -> Vec<[i64; 2]> {
    let log = fs::read_to_string(case.path("sdk-log")).unwrap();
    let mut all = Vec::new();
    for line in log.lines().filter(|line| line.starts_with(kind)) {
        let words: Vec<&str> = line.split(' ').collect();
        all.push([words[1], words[2]].map(|word| word.parse().unwrap()));
    }
    all
}

/// Asserts that the stand-in has the times of every second round of some rows, to a microsecond.
#[track_caller]
fn assert_sdk_agrees(case: &Case, kind: &str, rows: &[Value]) {
    let rounds = rows.chunks(rows.len() / 6);
    let profiled: Vec<&Value> = rounds.skip(1).step_by(2).flatten().collect();
    let times = sdk_times(case, kind);
    assert_eq!(times.len(), profiled.len());
    for (row, [start, end]) in profiled.into_iter().zip(times) {
        assert!(
            (int(&row["start_ns"]) - start).abs() <= 1000,
            "{row} started at {start}"
        );
        assert!(
            (int(&row["end_ns"]) - end).abs() <= 1000,
            "{row} ended at {end}"
        );
    }
}

/// Asserts that both tools have every kernel that they should, with the times in the device's log.
#[track_caller]
fn assert_both_have_the_kernels(case: &Case) {
    let launches = case.launches_as_logged();
    assert_eq!(launches.len(), 300);
    assert!(launches.iter().all(|launch| launch["call"].is_u64()));
    assert_sdk_agrees(case, "kernel", &launches);
}

#[track_caller]
fn assert_both_have_everything(case: &Case) {
    assert_both_have_the_kernels(case);
    let copies = case.rows("copies");
    assert_eq!(copies.len(), 6);
    assert!(copies.iter().all(|copy| copy["end_ns"].is_u64()));
    assert_sdk_agrees(case, "copy", &copies);
    case.check().ok();
}

#[test]
fn both_tools_get_everything_whichever_is_loaded_first() {
    for stack in AMD_STACKS {
        for style in ["shadow", "intercept"] {
            for is_sdk_first in [false, true] {
                let case = case_with(stack, style);
                let mut libraries = [case.library(""), case.built("sdk_tables.cpp")];
                if is_sdk_first {
                    libraries.reverse();
                }
                run(&mut case.bare(&libraries.join(" "), PROGRAM)).ok();
                assert_both_have_everything(&case);
            }
        }
    }
}

#[test]
fn record_leaves_the_sdks_guard_against_other_tools_alone() {
    let case = case_with(ROCM_10, "shadow");
    let preload = format!("LD_PRELOAD={}", case.built("sdk_tables.cpp"));
    case.run(&format!(
        "env {preload} hsatap record -o t --virtual-gpu=gfx90a -- {PROGRAM}"
    ))
    .ok();
    assert_both_have_everything(&case);

    let variable = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";
    let case = Case::new(ROCM_10);
    case.record("", "env")
        .ok()
        .says("HSA_TOOLS_LIB")
        .never_says(variable);
    let mut preloaded = case.bare(&case.library(""), "env");
    run(&mut preloaded)
        .ok()
        .says("HSA_TOOLS_LIB")
        .never_says(variable);
}

/// The SDK is then above hsatap, which can hold back only the doorbell. So the device is told to
/// read no further than that, as hardware does between remappings.
#[test]
fn both_tools_get_everything_when_the_sdk_attaches_in_mid_run() {
    let case = case_with(ROCM_10, "shadow")
        .with("STAND_IN_LATE", 1)
        .with("HSATAP_VGPU_EXACT_DOORBELL", 1);
    let libraries = format!("{} {}", case.library(""), case.built("sdk_tables.cpp"));
    run(&mut case.bare(&libraries, PROGRAM)).ok();
    assert_both_have_everything(&case);
}

/// Runs the program with hsatap as a plain HSA tool, which is then wholly above the SDK.
fn run_as_tool_above(case: &Case) -> Ran {
    let mut command = case.bare(&case.built("sdk_tables.cpp"), PROGRAM);
    command.env("HSA_TOOLS_LIB", case.library(""));
    command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    run(&mut command).ok()
}

#[test]
fn above_the_sdk_a_copy_that_the_host_completes_is_finished_and_never_wrongly_timed() {
    let case = case_with(ROCM_10, "shadow");
    run_as_tool_above(&case);
    assert_both_have_the_kernels(&case);

    let copies = case.rows("copies");
    let have_times: Vec<bool> = copies.iter().map(|copy| copy["end_ns"].is_u64()).collect();
    assert_eq!(have_times, [true, false, true, false, true, false]);
    assert!(copies.iter().all(|copy| copy["state"] != "unfinished"));
}

#[test]
fn above_an_intercept_queue_kernels_are_listed_with_no_times_and_that_is_said() {
    let case = case_with(ROCM_10, "intercept");
    run_as_tool_above(&case).says("have no GPU times: another tool rewrites their packets");

    let launches = case.rows("launches");
    assert_eq!(launches.len(), 300);
    assert!(launches.iter().all(|launch| launch["end_ns"].is_null()));
    assert_eq!(sdk_times(&case, "kernel").len(), 150);
    case.check().code(1);
}
