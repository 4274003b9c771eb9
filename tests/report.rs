//! `report`, `view` and `diff --html`, in a real browser.
//!
//! Each test records a trace. The scenes of `consumers/use_report.py` then use its page, and compare
//! what that shows with what the commands print.

use std::fs::{self, File};
use std::net::TcpListener;

use crate::support::*;

fn play(case: &Case, scenes: &[&str]) {
    case.hsatap("report t -o report.html").ok();
    let words = [&[HSATAP], scenes].concat();
    assert_eq!(consume(case, "use_report.py", &words), json!(scenes));
}

#[test]
fn the_page_of_a_recording_agrees_with_the_commands() {
    let case = Case::new(ROCM_6_4);
    for program in ["@markers.cpp libroctx64.so ranges", "@decode_loop.cpp"] {
        case.record(
            "--append --stacks --kernel-args all --kernel-time 100us",
            program,
        )
        .ok();
    }
    let scenes = [
        "first_screen",
        "every_event",
        "tables_and_ranges",
        "keyboard",
        "gaps",
    ];
    play(&case, &scenes);
}

#[test]
fn the_command_that_is_copied_is_that_of_the_highlighted_gemm() {
    let case = Case::new(ROCM_6_4);
    let problems = [[300, 200, 100], [64, 640, 32], [512, 512, 512]]
        .map(|[m, n, k]| format!("f32 f32 f32 plain N N {m} {n} {k} 1 {m} {k} {m} {m} 1 0 0\n"));
    fs::write(case.path("problems"), problems.concat()).unwrap();
    let mut recorder = case.recorder("", "@rocblas_sweep.cpp");
    run(recorder.stdin(File::open(case.path("problems")).unwrap())).ok();
    play(&case, &["gemms"]);
}

#[test]
fn a_call_that_hangs_is_on_the_timeline() {
    if !is_full() {
        return;
    }
    let case = Case::new(ROCM_6_4);
    let mut recorder = case.recorder("--kernel-time 1000s", "@endings.cpp 1 return");
    kill_once(&mut recorder, || {
        let calls = case.hsatap("calls t --name Synchronize");
        calls.out.contains("Synchronize")
    });
    play(&case, &["in_flight"]);
}

#[test]
fn a_job_has_its_ranks_and_their_collectives() {
    if !is_full() {
        return;
    }
    let case = Case::with_rccl();
    let slow_kernels = "HSATAP_VGPU_KERNEL_NS=40000000";
    run(&mut case.job("", 2, "@rccl_rank.cpp steps", slow_kernels)).ok();
    play(&case, &["job"]);
}

#[test]
fn the_page_of_a_real_gpu_agrees_with_the_commands() {
    let Some(folder) = data("rocprofv3") else {
        return;
    };
    let case = Case::new(ROCM_6_4);
    let file = folder.join("rocprofv3_mi350x_results.json.gz");
    case.hsatap(&format!("import {} -o t", file.display())).ok();
    play(&case, &["real_gpu"]);
}

#[test]
fn what_a_file_has_no_room_for_is_named_and_is_served() {
    let case = Case::new(ROCM_6_4);
    case.import_noisy_kernels(250_000);
    play(&case, &["too_large"]);
}

#[test]
fn each_of_five_million_launches_can_be_reached() {
    if !is_full() {
        return;
    }
    let case = Case::new(ROCM_6_4);
    case.import_noisy_kernels(5_000_000);
    play(&case, &["large"]);
}

#[test]
fn two_runs_are_shown_side_by_side() {
    let case = Case::new(ROCM_6_4);
    case.record("--kernel-time 400us", "@decode_loop.cpp").ok();
    fs::rename(case.path("t"), case.path("u")).unwrap();
    case.record("--kernel-time 100us", "@decode_loop.cpp").ok();
    play(&case, &["comparison"]);

    let page = fs::read(case.path("diff.html")).unwrap();
    case.hsatap("diff u t --html")
        .code(2)
        .says("diff.html: it already exists");
    assert_eq!(fs::read(case.path("diff.html")).unwrap(), page);
    case.hsatap("diff t u --html gate.html --fail-above 5")
        .code(1)
        .says("wrote gate.html");

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    case.hsatap(&format!("view t --port {port}"))
        .code(2)
        .says(&format!("cannot listen on 127.0.0.1:{port}"));
}
