//! Hangs, faults, capture windows, and what `check` finds.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

#[test]
fn a_hang_shows_the_open_call_and_the_kernel_both_live_and_after_a_kill() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_HANG", "scale");
        let mut child =
            start(&mut case.recorder("--kernel-args all --stacks", "@mistakes.cpp live"));
        wait_until(|| {
            case.hsatap("summary t")
                .ok()
                .out
                .contains("queue 1: 2 kernels unfinished")
                && case.hsatap("summary t").out.contains("hsa_signal_wait")
        });
        case.hsatap("summary t")
            .ok()
            .says("In flight now")
            .never_says("warning");
        signal(-(child.id() as i32), libc::SIGKILL);
        child.wait().unwrap();
        wait_until(|| case.summary()["processes"][0]["state"] == "cut short");
        let summary = case
            .hsatap("summary t")
            .ok()
            .says("INCOMPLETE: 2 kernels unfinished")
            .says(": hipDeviceSynchronize()");
        summary
            .says("scale(float*, float, int)  arg0=#1+0, arg1=2.5, arg2=42")
            .says("from main at ")
            .says("mistakes.cpp:");
        assert!(case.rows("calls --name hipDeviceSynchronize")[0]["end_ns"].is_null());
        case.check().code(1);
    }
}

#[test]
fn a_memory_fault_names_the_allocation_and_the_kernel() {
    for stack in STACKS {
        for (how, offset, words) in [
            (
                "live",
                (4 << 20) + 8192,
                "8192 bytes past the end of allocation #1",
            ),
            ("freed", 4096, "4096 bytes into allocation #1"),
        ] {
            let case = Case::new(stack).with("HSATAP_VGPU_FAULT", format!("scale:{offset}"));
            let program = format!("@mistakes.cpp {how}");
            assert_eq!(
                case.record("", &program).status.code(),
                case.untraced(&program).status.code()
            );
            let state = if how == "freed" {
                "which had been freed by call"
            } else {
                "which had not been freed"
            };
            case.hsatap("summary t")
                .ok()
                .says(words)
                .says(state)
                .says("running then: scale(float*, float, int)");
        }
    }
}

#[test]
fn findings_are_listed_without_noise_and_fail_only_on_request() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 20_000_000);
        case.record(
            "--kernel-args all",
            "@mistakes.cpp findings @hsa_kernels.cl @renamed.cl",
        )
        .ok();
        let report = case
            .check()
            .ok()
            .says("1 call of hipSetDevice failed with hipErrorInvalidDevice")
            .says("1 allocation never freed, 3.00 MiB");
        let report = report
            .says("scale(float*, float, int) was given freed memory")
            .says("hipMemset was given freed memory");
        let report = report
            .says("spill(int*, int) uses 12")
            .says("never found `square`")
            .says("the nearest: squares");
        report
            .never_says("NotReady")
            .never_says("`another`")
            .never_says("hipModuleGetFunction failed")
            .says("libhsa-runtime64.so.1.");
        case.hsatap("check t --fail-on-findings").code(1);
    }
}

#[test]
fn a_correct_program_has_no_findings_unless_its_gpu_is_disguised() {
    let case = Case::new(C);
    case.record("--kernel-args all", "@vector_add.hip");
    case.hsatap("check t --fail-on-findings").ok();
    let disguised = Case::new(C)
        .on("gfx906")
        .with("HSA_OVERRIDE_GFX_VERSION", "9.0.0");
    disguised.record("", "@endings.cpp 1 return").ok();
    disguised
        .check()
        .ok()
        .says("empty() was loaded for another target than GPU 0: it is for gfx900, not gfx906");
}

#[test]
fn a_hundred_toggles_under_load_keep_exactly_the_windows() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("--paused", "@markers.cpp @sdk_roctx.c toggles")
            .ok();
        let launches = case.rows("launches --name scale");
        assert!(
            launches.len() == 100
                && launches
                    .iter()
                    .all(|launch| launch["grid"][0] == 128 && launch["end_ns"].is_u64())
        );
        case.check()
            .ok()
            .says("101 pauses")
            .says("left out on request");
    }
}

#[test]
fn ctl_steers_a_live_run_and_refuses_one_that_is_over() {
    let case = Case::new(C);
    let mut child = case
        .recorder("--paused", "@on_demand.cpp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    for (launches, then) in [
        (1, "resume"),
        (20, "pause"),
        (300, "resume"),
        (4000, "pause"),
    ] {
        writeln!(child.stdin.as_mut().unwrap(), "{launches}").unwrap();
        next_line(&mut child);
        case.hsatap(&format!("ctl t {then}")).ok().says("1 process");
    }
    assert!(child.wait().unwrap().success());
    assert_eq!(case.rows("kernels")[0]["timed"], 4020);
    case.hsatap("ctl t resume").code(2).says("the run is over");
}

#[test]
fn a_timed_window_holds_only_its_time() {
    let case = Case::new(C).with("HSATAP_VGPU_KERNEL_NS", 5_000_000);
    case.record(
        "--delay 700ms --duration 400ms",
        &format!(
            "sh -c 'yes 1 | head -400 | {}'",
            case.built("on_demand.cpp")
        ),
    )
    .ok();
    let (launches, origin) = (case.rows("launches"), int(&case.summary()["start_ns"]));
    assert!(
        (1..400).contains(&launches.len()) && int(&launches[0]["submit_ns"]) - origin > 500_000_000
    );
    assert!(launches.iter().all(|launch| launch["name"] == "empty()"));
    case.check().ok().says("2 pauses");
}

#[test]
fn keep_last_bounds_the_disk_and_keeps_the_names() {
    let case = Case::new(C)
        .with("HSATAP_VGPU_KERNEL_NS", 200)
        .with("HSATAP_KEEP_LAST", "1MB");
    run(&mut case.bare(&case.library(""), "@endings.cpp 200000 kill"));
    let sizes = case.run("find t -name 'events-*' -printf '%s\\n'").ok().out;
    assert!(
        (500_000..=1_000_000).contains(
            &sizes
                .lines()
                .map(|size| size.parse::<u64>().unwrap())
                .sum::<u64>()
        )
    );
    let kernel = &case.rows("kernels")[0];
    assert!(
        kernel["name"] == "empty()"
            && (1000..100_000).contains(&int(&kernel["calls"]))
            && kernel["calls"] == kernel["timed"],
        "{kernel}"
    );
    assert_eq!(case.count("hipDeviceSynchronize"), 1);
    case.check().ok().says("dropped to keep the last ones");
}

#[test]
fn repeated_look_ups_of_a_kernel_write_its_name_once() {
    let case = Case::new(C);
    run(&mut case.bare(&case.library(""), "@look_ups.cpp")).ok();
    assert_eq!(
        case.run("find t -name names -size -1000k")
            .ok()
            .out
            .lines()
            .count(),
        1
    );
    assert_eq!(
        case.rows("calls --name hipModuleLaunchKernel")[0]["args"]["f"],
        "empty()"
    );
}

#[test]
fn domains_and_patterns_choose_what_is_recorded() {
    for (flags, expected) in [
        ("--domains kernels", (0, 0, 3)),
        ("--domains hip", (3, 0, 0)),
        ("--functions 'hip*,-*Launch*'", (0, 0, 3)),
        ("--domains hsa", (0, 1, 0)),
    ] {
        let case = Case::new(B);
        case.record(flags, "@endings.cpp 3 return").ok();
        assert_eq!(
            (
                case.count("hipLaunchKernel"),
                case.count("hsa_queue_create"),
                case.rows("launches").len()
            ),
            expected,
            "{flags}"
        );
        case.check().ok().says("only this was recorded");
    }
}

#[test]
fn only_variables_that_bear_on_rocm_are_kept() {
    let case = Case::new(C)
        .with("MY_PASSWORD", "hunter2")
        .with("HIP_API_TOKEN", "hunter3")
        .with("GPU_MAX_HW_QUEUES", "3");
    run(&mut case.bare(&case.library(""), "@endings.cpp 1 return")).ok();
    case.run("grep -rq GPU_MAX_HW_QUEUES=3 t").ok();
    case.run("grep -rq hunter t").code(1);
}
