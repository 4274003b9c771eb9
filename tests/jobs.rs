//! Jobs of many processes, and the guides' commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::*;

/// Lets `mpirun` start as root, on few cores, and with no network.
fn allow_mpirun(case: Case) -> Case {
    case.with("OMPI_ALLOW_RUN_AS_ROOT", 1)
        .with("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", 1)
        .with("OMPI_MCA_rmaps_base_oversubscribe", 1)
        .with("OMPI_MCA_oob_tcp_if_include", "lo")
}

/// Makes `./app`, a shell script, and runs `script` on this machine beside it, on the virtual GPU.
fn run_with_app(case: &Case, app: &str, script: &str) -> Ran {
    let driver = case.library("--virtual-gpu");
    let app = format!("#!/bin/sh\nexport LD_PRELOAD=\"$LD_PRELOAD {driver}\"\n{app}\n");
    // A child writes it. If we did, another test's `fork` could hold it open as it is run.
    run(case.shell(r#"printf %s "$APP" >app"#).env("APP", app)).ok();
    fs::set_permissions(case.path("app"), fs::Permissions::from_mode(0o755)).unwrap();

    let our_folder = Path::new(HSATAP).parent().unwrap().display();
    let path = format!("{our_folder}:{}", std::env::var("PATH").unwrap());
    run(case.shell(script).env("PATH", path))
}

fn run_with_decode_loop(case: &Case, script: &str) -> Ran {
    run_with_app(case, &case.line("@decode_loop.cpp"), script)
}

/// The commands of a guide.
fn guide(name: &str) -> String {
    let text = fs::read_to_string(project().join("docs/guides").join(name)).unwrap();
    let blocks = text.split("```sh\n").skip(1);
    blocks
        .map(|block| block.split("```").next().unwrap())
        .collect()
}

#[test]
fn ranks_share_a_folder_with_record_inside_or_outside_the_launcher() {
    let one_after_another =
        |variables| format!("for rank in 0 1; do {variables} hsatap record -o t -- ./app; done");
    let launchers = [
        "mpirun -n 2 hsatap record -o t -- ./app".into(),
        "hsatap record -o t -- mpirun -n 2 ./app".into(),
        one_after_another("SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=$rank"),
        one_after_another("TORCHELASTIC_RUN_ID=job WORLD_SIZE=2 RANK=$rank"),
    ];
    for launcher in launchers {
        for case in [Case::new(ROCM_6_4), Case::new(ROCM_6_4).on_overlayfs()] {
            let case = allow_mpirun(case);
            run_with_decode_loop(&case, &launcher).ok();

            let processes = case.processes();
            assert_eq!(column(&processes, "rank"), [0, 1], "{launcher}");
            assert_eq!(case.count("hipLaunchKernel"), 2 * 160, "{launcher}");
            case.check().ok();
        }
    }
}

#[test]
fn the_guide_finds_the_idle_gap() {
    let case = Case::new(ROCM_6_4);
    let ran = run_with_decode_loop(&case, &guide("idle-gaps.md"));
    ran.ok().says("hipMemcpy");

    let summary = case.hsatap("summary slow --format json").ok().rows();
    let process = &summary[0]["processes"][0];
    let gpu = &process["gpus"][0];
    let longest_gap = |cause: &str| {
        let mut gaps = gpu["gaps"].as_array().unwrap().iter();
        let gap = gaps.find(|gap| gap["waited_on"].as_str().unwrap().contains(cause));
        gap.map_or(0, |gap| int(&gap["length_ns"]))
    };
    assert!(
        longest_gap("host code outside ROCm") >= 200_000_000,
        "{gpu}"
    );
    assert!(longest_gap("hipMalloc") > 0, "{gpu}");
    assert!(int(&process["blocking_ns"]) > 0);
    assert!(int(&gpu["median_delay_ns"]) > 0);
}

#[test]
fn the_guide_finds_what_an_upgrade_slowed() {
    let gemm = "rocblas-bench -f gemm -r f32_r -m 300 -n 200 -k 64 -i 20";
    let case = Case::new(ROCM_6_4);
    let before = case.line(gemm);
    let after = Case::new(ROCM_7_2).line(gemm);
    let app =
        format!("if [ -e after ]; then HSATAP_VGPU_KERNEL_NS=20000 {after}; else {before}; fi");

    let ran = run_with_app(&case, &app, &guide("upgrade.md"));
    ran.code(1).says("300x200x64").says("slower");
}

#[test]
fn the_guide_finds_the_late_rank() {
    if !is_full() {
        return;
    }
    let case = allow_mpirun(Case::with_rccl()).with("HSATAP_VGPU_COUNT", 4);
    let slow = "[ $OMPI_COMM_WORLD_RANK != 2 ] || export HSATAP_VGPU_KERNEL_NS=40000000";
    let app = format!("{slow}\n{}", case.line("@rccl_rank.cpp steps"));
    let ran = run_with_app(&case, &app, &guide("late-rank.md")).ok();
    ran.says("for rank 2").says("empty() takes");
}

#[test]
fn hosts_that_booted_at_other_times_share_one_timeline() {
    let case = Case::new(ROCM_7_2);
    let record = case.recorder_line("--append", "@endings.cpp 1 return");
    let as_another_host =
        "echo other >id; mount --bind id /proc/sys/kernel/random/boot_id; hostname far";
    let booted_earlier = "--mount --uts --time --boottime=100000";

    let start = std::time::Instant::now();
    run(&mut case.shell(&record)).ok();
    run(&mut case.unshared(booted_earlier, &format!("{as_another_host}; {record}"))).ok();
    let elapsed = start.elapsed().as_nanos() as i64;

    let starts = column(&case.rows("launches"), "start_ns");
    assert!(
        (0..elapsed).contains(&(starts[1] - starts[0])),
        "{starts:?}"
    );
    let summary = case.hsatap("summary t").ok();
    summary.says("2 hosts are aligned by their wall clocks");
}
