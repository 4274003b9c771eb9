//! Reading and copying the trace of a program that is still running.

use hsatap_trace::store::{disk_use, sorted_names};

use crate::support::*;

fn summary_of(case: &Case, trace: &str) -> Value {
    let summary = case.hsatap(&format!("summary {trace} --format json"));
    summary.ok().rows().remove(0)
}

#[test]
fn work_in_flight_is_not_missing_from_a_live_trace_or_its_snapshot() {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_HANG", "scale");
    let mut recorder = start(&mut case.recorder("", "@mistakes.cpp live"));
    wait_until(|| case.processes()[0]["unfinished_kernels"] == 2);
    let checked = case.check();
    let taken = case.hsatap("snapshot t -o copy");
    kill_group(&mut recorder);

    checked.ok().says("still running");
    taken.ok();
    case.check().code(1);
    let copy = case.hsatap("check copy").ok();
    copy.says("when this snapshot was taken");
    case.hsatap("summary copy")
        .ok()
        .says("In flight at the snapshot")
        .says("2 kernels unfinished");
    case.hsatap("snapshot t -o copy")
        .code(2)
        .says("already exists");
}

#[test]
fn a_snapshot_has_all_that_had_finished_and_the_program_goes_on() {
    for case in [
        Case::new(ROCM_7_2),
        Case::new(ROCM_7_2).with_rings_in_memory(),
    ] {
        let mut program = OnDemand::start(case.preloaded("@on_demand.cpp"));
        program.launch(20_000);
        program.launch(100);
        case.hsatap("snapshot t -o whole").ok();
        case.hsatap("snapshot t -o recent --last 1ms").ok();
        program.launch(5);
        program.finish();

        assert_eq!(summary_of(&case, "whole")["launches"], 20_100);
        case.hsatap("check whole").ok();
        let recent = int(&summary_of(&case, "recent")["launches"]);
        assert!(recent < 10_000, "{recent}");
        case.hsatap("check recent").ok().says("were dropped");

        // What a bare preload leaves is packed, and reads the same.
        case.hsatap("snapshot t -o packed").ok();
        let listing = |trace| {
            case.hsatap(&format!("launches {trace} --format csv"))
                .ok()
                .out
        };
        assert_eq!(listing("packed"), listing("t"));
        assert_eq!(
            summary_of(&case, "packed")["processes"][0]["state"],
            "exited"
        );
        assert!(disk_use(&case.path("packed")) < disk_use(&case.path("t")) / 2);
        let name = case.process_folders()[0].file_name().unwrap().to_owned();
        let files = sorted_names(&case.path("packed").join(name)).unwrap();
        assert_eq!(files, ["sealed"]);
    }
}

#[test]
fn commands_work_while_segments_are_dropped_under_them() {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", 200);
    let mut recorder = case.recorder("--keep-last 1MB", "@overhead.cpp launch 10000000");
    let mut round = 0;
    kill_once(&mut recorder, || {
        if !case.check().out.contains("were dropped") {
            return false;
        }
        case.check().ok().never_says("warning");
        case.hsatap("kernels t").ok().never_says("warning");
        case.hsatap(&format!("snapshot t -o copy{round}")).ok();
        case.hsatap(&format!("check copy{round}")).ok();
        round += 1;
        round == if is_full() { 50 } else { 5 }
    });
}
