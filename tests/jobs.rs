//! Jobs of many processes, and the guides' commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::*;

fn launcher_case() -> Case {
    let allowed = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ];
    allowed
        .iter()
        .fold(Case::new(B), |case, name| case.with(name, 1))
        .with("OMPI_MCA_oob_tcp_if_include", "lo")
}

/// Makes `./app`, a shell script, and runs `script` on this machine beside it, on the virtual GPU.
fn with_app(case: &Case, app: &str, script: &str) -> Ran {
    let app = format!(
        "#!/bin/sh\nexport LD_PRELOAD=\"$LD_PRELOAD {}\"\n{app}\n",
        case.library("--virtual-gpu")
    );
    fs::write(case.path("app"), app).unwrap();
    fs::set_permissions(case.path("app"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        Path::new(HSATAP).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    run(case.host("sh").args(["-ec", script]).env("PATH", path))
}

fn decode_loop(case: &Case) -> String {
    line_of(&case.command("@decode_loop.cpp"))
}

/// The commands of a guide.
fn guide(name: &str) -> String {
    let text = fs::read_to_string(project().join("docs/guides").join(name)).unwrap();
    text.split("```sh\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap())
        .collect()
}

#[test]
fn ranks_share_a_folder_with_record_inside_or_outside_the_launcher() {
    let imitation = |variables: &str| {
        format!("for rank in 0 1; do {variables} hsatap record -o t -- ./app; done")
    };
    let launchers = [
        "mpirun -n 2 hsatap record -o t -- ./app".into(),
        "hsatap record -o t -- mpirun -n 2 ./app".into(),
        imitation("SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=$rank"),
        imitation("TORCHELASTIC_RUN_ID=job WORLD_SIZE=2 RANK=$rank"),
    ];
    for launcher in launchers {
        let case = launcher_case();
        with_app(&case, &decode_loop(&case), &launcher).ok();
        let mut ranks: Vec<i64> = case.summary()["processes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|process| int(&process["rank"]))
            .collect();
        ranks.sort();
        assert_eq!(ranks, [0, 1], "{launcher}");
        case.check().ok();
    }
}

#[test]
fn the_guide_finds_the_idle_gap() {
    let case = Case::new(B);
    with_app(&case, &decode_loop(&case), &guide("idle-gaps.md"))
        .ok()
        .says("hipMemcpy");
    let summary = case
        .hsatap("summary slow --format json")
        .ok()
        .rows()
        .remove(0);
    let (process, gpu) = (
        &summary["processes"][0],
        &summary["processes"][0]["gpus"][0],
    );
    let longest = |cause: &str| {
        let mut gaps = gpu["gaps"].as_array().unwrap().iter();
        gaps.find(|gap| gap["waited_on"].as_str().unwrap().starts_with(cause))
            .map_or(0, |gap| int(&gap["length_ns"]))
    };
    assert!(
        longest("host code outside ROCm") >= 200_000_000 && longest("hipMalloc") > 0,
        "{gpu}"
    );
    assert!(int(&process["blocking_ns"]) > 0 && int(&gpu["median_delay_ns"]) > 0);
}

#[test]
fn the_guide_finds_what_an_upgrade_slowed() {
    let case = Case::new(B);
    let bench = |stack| {
        line_of(
            &Case::new(stack).command("rocblas-bench -f gemm -r f32_r -m 300 -n 200 -k 64 -i 20"),
        )
    };
    let app = format!(
        "if [ -e after ]; then HSATAP_VGPU_KERNEL_NS=20000 {}; else {}; fi",
        bench(C),
        bench(B)
    );
    with_app(&case, &app, &guide("upgrade.md"))
        .code(1)
        .says("300x200x64")
        .says("slower");
}

#[test]
fn the_guide_finds_the_late_rank() {
    let case = launcher_case();
    let out = with_app(&case, &decode_loop(&case), &guide("late-rank.md"))
        .ok()
        .out;
    let after_heading = out
        .lines()
        .skip_while(|line| !line.to_lowercase().contains("finished_ms"))
        .nth(1);
    assert_eq!(
        after_heading.and_then(|line| line.split_whitespace().next()),
        Some("2"),
        "{out}"
    );
    assert!(out.contains("Rank 2 is the latest"), "{out}");
}

#[test]
fn hosts_that_booted_at_other_times_share_one_timeline() {
    let case = Case::new(C);
    let record = line_of(&case.recorder("--append", "@endings.cpp 1 return"));
    let elsewhere = format!(
        "echo other > id && mount --bind id /proc/sys/kernel/random/boot_id && hostname far && {record}"
    );
    run(case.host("sh").args(["-c", &record])).ok();
    let namespaces = [
        "--map-root-user",
        "--mount",
        "--uts",
        "--time",
        "--boottime=100000",
        "--fork",
    ];
    run(case
        .host("unshare")
        .args(namespaces)
        .args(["sh", "-c", &elsewhere]))
    .ok();
    let starts = Vec::from_iter(
        case.rows("launches")
            .iter()
            .map(|row| int(&row["start_ns"])),
    );
    assert!(
        (0..1_000_000_000_000).contains(&(starts[1] - starts[0])),
        "{starts:?}"
    );
    case.hsatap("summary t")
        .ok()
        .says("2 hosts are aligned by their wall clocks");
}
