//! Faults of the tracer's own must not reach the program.

use crate::support::*;

const STOPPED: &str = "recording stopped after a fault in hsatap itself";

/// Runs a program with the tracer set to panic at a checkpoint, and compares it with an untraced run.
fn assert_survives_a_panic(checkpoint: &str, program: &str) -> Case {
    let case = Case::new(ROCM_10).with("HSATAP_FAIL_AT", checkpoint);
    case.untraced(program).ok();
    let ran = case
        .record("", program)
        .ok()
        .says("the program goes on untraced");
    assert!(!ran.err.contains("RUST_BACKTRACE"), "{}", ran.err);
    case.assert_same_dispatches();

    let cause = format!("HSATAP_FAIL_AT={checkpoint}");
    case.check().code(1).says(STOPPED).says(&cause);
    case
}

#[test]
fn a_panic_on_any_thread_stops_the_recording_and_lets_the_program_go_on() {
    for checkpoint in ["bind", "load", "launch", "chunk", "drain", "poll"] {
        let case = assert_survives_a_panic(checkpoint, "@endings.cpp 20000 return");
        assert_eq!(case.dispatches("log").len(), 20_000, "at {checkpoint}");
    }
    assert_survives_a_panic("copy", "@copies.cpp");
}

#[test]
fn what_came_before_a_panic_is_kept_and_nothing_is_recorded_after_it() {
    let case = assert_survives_a_panic("launch", "@endings.cpp 100 return");
    assert_eq!(case.count("hipLaunchKernel"), 1);
    assert_eq!(case.count("hipDeviceSynchronize"), 0);
}

#[test]
fn a_panic_with_many_threads_on_one_queue_loses_the_program_no_packet() {
    let case = Case::new(ROCM_10).with("HSATAP_FAIL_AT", "launch");
    case.record("", "@queues.cpp producers @hsa_kernels.cl")
        .ok()
        .says(STOPPED);
    assert_eq!(case.dispatches("log").len(), 8001);
}

#[test]
fn memory_that_was_readable_a_moment_ago_is_not_trusted() {
    let case = Case::new(ROCM_10);
    case.record("--kernel-args all", "@unmapped.cpp @hsa_kernels.cl")
        .ok();

    let launches = case.launches_as_logged();
    assert_eq!(launches[0]["args"], json!({"arg0": "0x0"}));
    assert!(launches[1]["args"].is_null());
    let calls = case.rows("calls --name hsa_amd_signal_create");
    assert!(calls[0]["args"]["consumers"].is_array());
    assert!(calls[1]["args"]["consumers"].is_string());
}

#[test]
fn a_child_of_fork_inherits_no_lock_of_the_plugin_host() {
    let case = Case::new(ROCM_7_2);
    let ran = case.record("--plugin @forking_plugin.cpp", "@endings.cpp 1 return");
    ran.ok().says("200 children used the API");
}
