//! AMD's builds of ROCm 10 run on the virtual GPU, with no tracer, and its log says what they sent.

use crate::support::device_log::{Line, number};
use crate::support::*;

const LOG: &str = "untraced-log";

/// Runs one case of `rocm10_queues.cpp`, and returns the dispatches that arrived.
fn dispatches_of(case: &Case, name: &str) -> Vec<Line> {
    case.untraced(&format!("@rocm10_queues.cpp {name} @hsa_kernels.cl"))
        .ok();
    case.dispatches(LOG)
}

fn grids(dispatches: &[Line]) -> Vec<&str> {
    dispatches.iter().map(|line| &*line["grid"]).collect()
}

/// The grids of the program's series of `count` launches, `repeats` times over.
fn series(count: u32, repeats: usize) -> Vec<String> {
    let once = (1..=count).map(|number| format!("{},1,1", 64 * number));
    vec![Vec::from_iter(once); repeats].concat()
}

#[test]
fn the_new_kinds_of_queue_run_every_packet_in_order() {
    for stack in AMD_STACKS {
        for is_exact in [0, 1] {
            let case = || Case::new(stack).with("HSATAP_VGPU_EXACT_DOORBELL", is_exact);
            let described = dispatches_of(&case(), "described");
            assert_eq!(grids(&described), series(100, 2), "on {stack:?}");
            let counted = dispatches_of(&case(), "counted");
            assert_eq!(grids(&counted), series(10, 3), "on {stack:?}");
        }
    }
}

#[test]
fn an_extended_packet_is_logged_in_work_items_and_timed() {
    for stack in AMD_STACKS {
        let case = Case::new(stack).on("gfx942");
        let ran = case.untraced("@rocm10_queues.cpp clusters @hsa_kernels.cl");
        let printed = ran.ok().out;

        let [line] = &case.dispatches(LOG)[..] else {
            panic!("there was not one dispatch on {stack:?}");
        };
        assert_eq!(line["grid"], "768,10,14");
        assert_eq!(line["workgroup"], "64,2,1");
        assert_eq!(line["cluster"], "4,1,2");
        assert_eq!(line["lds"], "512");
        assert_eq!(line["name"], "nothing.kd");

        let (start, end) = printed.trim().split_once(' ').unwrap();
        for (key, time) in [("start_ns", start), ("end_ns", end)] {
            let error = time.parse::<i64>().unwrap() - number(line, key);
            assert!(error.abs() <= 1000, "{key} is off by {error} on {stack:?}");
        }
    }
}

#[test]
fn an_extended_packet_waits_for_its_dependency() {
    let dispatches = dispatches_of(&Case::new(ROCM_10), "dependency");
    let expected = ["64,1,1", "128,1,1", "192,1,1", "64,1,1"];
    assert_eq!(grids(&dispatches), expected);
}

#[test]
fn gfx900_computes_an_extended_packet() {
    let case = Case::new(ROCM_10).on("gfx900").computing();
    assert_eq!(dispatches_of(&case, "computed")[0]["cluster"], "4,1,1");
}

#[test]
fn gfx1250_takes_the_metadata_that_goes_with_a_packet() {
    let dispatches = dispatches_of(&Case::new(ROCM_10).on("gfx1250"), "metadata");
    assert_eq!(dispatches[0]["metadata_event"], "77");
    assert!(!dispatches[1].contains_key("metadata_event"));
}

#[test]
fn generic_code_runs_on_the_targets_that_it_covers() {
    for (gpu, target) in [
        ("gfx900", "gfx9-generic"),
        ("gfx950", "gfx9-4-generic"),
        ("gfx1151", "gfx11-generic"),
        ("gfx1201", "gfx12-generic"),
    ] {
        let case = Case::new(ROCM_10).on(gpu);
        let program = format!("@rocm10_queues.cpp plain @hsa_kernels.cl:{target}");
        case.untraced(&program).ok();
        assert_eq!(case.dispatches(LOG)[0]["name"], "nothing.kd", "on {gpu}");
    }
}

#[test]
fn the_runtime_knows_the_newest_targets() {
    for gpu in ["gfx1170", "gfx1171", "gfx1250"] {
        let ran = Case::new(ROCM_10).on(gpu).untraced("rocminfo");
        ran.ok().says(&format!("amdgcn-amd-amdhsa--{gpu}"));
    }
}

/// The program checks every byte.
#[test]
fn batched_copies_move_the_right_bytes_with_and_without_profiling() {
    for (gpu, kinds) in [
        ("gfx90a", "linear list broadcast"),
        ("gfx942", "linear list broadcast swap"),
        ("gfx1250", "linear list broadcast swap indirect"),
    ] {
        for stack in AMD_STACKS {
            let program = format!("@rocm10_copies.cpp {kinds} timed {kinds}");
            Case::new(stack).on(gpu).untraced(&program).ok();
        }
    }
}
