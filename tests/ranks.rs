//! Which rank a job waits for. The seeded jobs of many ranks are in `analysis`.

use std::fs;

use crate::support::*;

const SLOW_KERNELS: &str = "HSATAP_VGPU_KERNEL_NS=80000000";

fn job_size() -> u32 {
    if is_full() { 4 } else { 2 }
}

#[track_caller]
fn assert_straggler(case: &Case, cause: &str) {
    let summary = case.summary();
    let straggler = &summary["straggler"];
    let found = (&straggler["rank"], &straggler["cause"]);
    assert_eq!(found, (&json!(1), &json!(cause)), "{}", summary["job"]);
}

/// Runs a scene that hangs, and kills it. Returns what `ranks` then says.
#[track_caller]
fn hang(scene: &str, variables: &str, cause: &str, words: &str) -> Ran {
    let case = Case::with_rccl();
    let program = format!("@rccl_rank.cpp {scene}");
    let mut job = case.job("--stacks", job_size(), &program, variables);
    kill_once(&mut job, || {
        case.hsatap("ranks t --wide").out.contains(words)
    });

    let stall = &case.summary()["stalls"][0];
    assert_eq!(stall["cause"], cause, "{stall}");
    assert_eq!(stall["ranks"], json!([1]), "{stall}");
    case.hsatap("ranks t").code(1).says(words)
}

#[test]
fn slow_kernels_are_found_among_a_thousand_ranks() {
    let case = Case::with_rccl();
    run(&mut case.job("", 2, "@rccl_rank.cpp steps", SLOW_KERNELS)).ok();
    assert_straggler(&case, "kernels");
    case.hsatap("summary t").ok().says("for rank 1");

    case.copy_job("large", 1024, 777);
    let with_few_files = |words: &str| {
        let script = format!("ulimit -n 1024; {HSATAP} {words}");
        run(&mut case.shell(&script))
    };
    let ranks = with_few_files("ranks large").ok();
    let ranks = ranks.says("for rank 777").says("0-776 and 778-1023");
    assert!(ranks.out.lines().count() < 10, "{}", ranks.out);
    let summary = with_few_files("summary large").ok().says("for rank 777");
    assert!(summary.out.lines().count() < 150, "{}", summary.out);

    fs::remove_dir_all(case.path("large/process-5")).unwrap();
    let damaged = case.path("large/process-9/sealed");
    let bytes = fs::read(&damaged).unwrap();
    fs::write(damaged, &bytes[..bytes.len() - 1000]).unwrap();
    fs::write(case.path("large/process-11/sealed"), "nonsense").unwrap();
    with_few_files("ranks large")
        .says("for rank 777")
        .says("Ranks 5 and 11 are not in the trace")
        .says("The files of rank 9 are damaged");
}

#[test]
fn a_rank_that_never_calls_is_shown_where_it_is() {
    let source = fs::read_to_string(project().join("tests/programs/rccl_rank.cpp")).unwrap();
    let line = source.lines().position(|line| line.ends_with("// stuck"));
    let words = "rank 1 never called it, and is in hipMemcpy";
    hang("stuck", "", "never_called", words)
        .says("in all_reduce 8")
        .says(&format!("rccl_rank.cpp:{}", line.unwrap() + 1));
}

#[test]
fn a_rank_that_makes_no_call_is_not_taken_for_dead() {
    let words = "never called it, and is in host code after hipStreamSynchronize";
    hang("asleep", "", "never_called", words);
}

#[test]
fn a_slow_host_and_a_late_start_are_told_apart() {
    if !is_full() {
        return;
    }
    for (scene, cause) in [("slow_host", "host_code"), ("late", "late_start")] {
        let case = Case::with_rccl();
        run(&mut case.job("", 4, &format!("@rccl_rank.cpp {scene}"), "")).ok();
        assert_straggler(&case, cause);
    }
}

#[test]
fn each_kind_of_hang_is_put_down_to_its_rank() {
    if !is_full() {
        return;
    }
    hang("crash", "", "died", "rank 1 died");
    let endless = "held up by the kernel scale";
    hang("endless", "HSATAP_VGPU_HANG=scale", "kernel", endless);
    hang("fault", "HSATAP_VGPU_FAULT=scale", "fault", "memory fault");
    hang("mismatch", "", "mismatch", "all_gather of 64 float32");
    hang("absent", "", "never_called", "the making of a communicator");
}

#[test]
fn a_watchdog_that_aborts_the_communicator_does_not_hide_the_stall() {
    if !is_full() {
        return;
    }
    let case = Case::with_rccl();
    let mut job = case.job("", 2, "@rccl_rank.cpp watchdog", "");
    kill_once(&mut job, || case.path("aborted").exists());
    let ranks = case.hsatap("ranks t").code(1);
    ranks.says("in all_reduce 8; rank 1 never called it");
}

#[test]
fn without_collectives_the_steps_tell_or_nothing_is_claimed() {
    let case = Case::new(ROCM_6_4);
    let slow_kernels = "HSATAP_VGPU_KERNEL_NS=10000000";
    run(&mut case.job("", 4, "@lock_step.cpp", slow_kernels)).ok();
    assert_straggler(&case, "kernels");
    let ranks = case.hsatap("ranks t").ok();
    ranks.says("by the shape of its steps").says("empty");

    let case = Case::new(ROCM_6_4);
    run(&mut case.job("", 4, "@lock_step.cpp", "SLOW_HOST=1")).ok();
    assert_eq!(case.summary()["straggler"], Value::Null);
    case.hsatap("ranks t").ok().says("It cannot be told");
}
