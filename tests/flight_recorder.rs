//! Hangs, faults, capture windows, and what `check` finds.

use std::fs;

use hsatap_trace::store::sorted_names;

use crate::support::*;

#[test]
fn a_hang_shows_the_open_call_and_the_kernel_both_live_and_after_a_kill() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_HANG", "scale");
        let mut command = case.recorder("--kernel-args all --stacks", "@mistakes.cpp live");
        let mut recorder = start(&mut command);
        let summary = || case.hsatap("summary t").ok();
        wait_until(|| {
            let text = summary().out;
            text.contains("queue 1: 2 kernels unfinished") && text.contains("hsa_signal_wait")
        });
        summary().says("In flight now").never_says("warning");

        kill_group(&mut recorder);
        assert_eq!(case.processes()[0]["state"], "cut short");
        summary()
            .says("INCOMPLETE: 2 kernels unfinished")
            .says(": hipDeviceSynchronize()")
            .says("scale(float*, float, int)  arg0=#1+0, arg1=2.5, arg2=42")
            .says("from main at ")
            .says("mistakes.cpp:");
        assert!(case.rows("calls --name hipDeviceSynchronize")[0]["end_ns"].is_null());
        case.check().code(1);
    }
}

/// Makes the kernel of `mistakes.cpp` fault at an offset from its buffer, and returns the summary.
fn summary_of_fault(stack: Stack, how: &str, offset: u32) -> Ran {
    let case = Case::new(stack).with("HSATAP_VGPU_FAULT", format!("scale:{offset}"));
    let program = format!("@mistakes.cpp {how}");
    let traced = case.record("", &program);
    assert_eq!(traced.status.code(), case.untraced(&program).status.code());
    let summary = case.hsatap("summary t").ok();
    summary.says("running then: scale(float*, float, int)")
}

#[test]
fn a_memory_fault_names_the_allocation_and_the_kernel() {
    const BUFFER_BYTES: u32 = 4 << 20;
    for stack in STACKS {
        summary_of_fault(stack, "live", BUFFER_BYTES + 8192)
            .says("8192 bytes past the end of allocation #1")
            .says("which had not been freed");
        summary_of_fault(stack, "freed", 4096)
            .says("4096 bytes into allocation #1")
            .says("which had been freed by call");
    }
}

#[test]
fn findings_are_listed_without_noise_and_fail_only_on_request() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 20_000_000);
        let program = "@mistakes.cpp findings @hsa_kernels.cl @renamed.cl";
        case.record("--kernel-args all", program).ok();
        case.check()
            .ok()
            .says("1 call of hipSetDevice failed with hipErrorInvalidDevice")
            .says("1 allocation never freed, 3.00 MiB")
            .says("scale(float*, float, int) was given freed memory")
            .says("hipMemset was given freed memory")
            .says("spill(int*, int) uses 12")
            .says("never found `square`")
            .says("the nearest: squares")
            .says("libhsa-runtime64.so.1")
            .never_says("NotReady")
            .never_says("`another`")
            .never_says("hipModuleGetFunction failed");
        case.hsatap("check t --fail-on-findings").code(1);
    }
}

#[test]
fn a_correct_program_has_no_findings_unless_its_gpu_is_disguised() {
    let case = Case::new(ROCM_7_2);
    // Its kernel is only timed, so its own check of the sums fails.
    case.record("--kernel-args all", "@vector_add.hip").code(1);
    case.hsatap("check t --fail-on-findings").ok();

    let disguised = Case::new(ROCM_7_2)
        .on("gfx906")
        .with("HSA_OVERRIDE_GFX_VERSION", "9.0.0");
    disguised.record("", "@endings.cpp 1 return").ok();
    let report = disguised.check().ok();
    report.says(
        "empty() was loaded for another target than GPU 03:00.0: it is for gfx900, not gfx906",
    );
}

#[test]
fn a_hundred_toggles_under_load_keep_exactly_the_windows() {
    for stack in STACKS {
        let case = Case::new(stack);
        let program = "@markers.cpp @sdk_roctx.c toggles";
        case.record("--paused", program).ok();

        let launches = case.rows("launches --name scale");
        assert_eq!(launches.len(), 100);
        for launch in launches {
            assert_eq!(launch["grid"][0], 128);
            assert!(launch["end_ns"].is_u64());
        }
        let report = case.check().ok();
        report.says("101 pauses").says("left out on request");
    }
}

#[test]
fn ctl_steers_a_live_run_and_refuses_one_that_is_over() {
    let case = Case::new(ROCM_7_2);
    let mut program = OnDemand::start(case.recorder("--paused", OnDemand::PROGRAM));
    for (launches, then) in [
        (1, "resume"),
        (20, "pause"),
        (300, "resume"),
        (4000, "pause"),
    ] {
        program.launch(launches);
        case.hsatap(&format!("ctl t {then}")).ok().says("1 process");
    }
    program.finish();
    assert_eq!(case.rows("kernels")[0]["timed"], 4020);
    case.hsatap("ctl t resume").code(2).says("the run is over");
}

/// The clock that a trace's times are on, rounded down to a hundredth of a second.
fn uptime_ns() -> i64 {
    let uptime = fs::read_to_string("/proc/uptime").unwrap();
    let (seconds, _) = uptime.split_once(' ').unwrap();
    seconds.replace('.', "").parse::<i64>().unwrap() * 10_000_000
}

#[test]
fn a_delay_leaves_out_what_comes_before_it() {
    let case = Case::new(ROCM_7_2);
    let command = case.recorder("--delay 1500ms", OnDemand::PROGRAM);
    let start = uptime_ns();
    let mut program = OnDemand::start(command);
    wait_until(|| {
        program.launch(1);
        !case.rows("launches").is_empty()
    });
    program.launch(100);
    program.finish();

    let launches = case.rows("launches");
    assert_eq!(launches.len(), 101);
    assert!(int(&launches[0]["submit_ns"]) >= start + 1_500_000_000);
    assert_eq!(launches[0]["name"], "empty()");
    case.check().ok().says("1 pause");
}

#[test]
fn a_duration_leaves_out_what_comes_after_it() {
    let case = Case::new(ROCM_7_2);
    let command = case.recorder("--duration 1500ms", OnDemand::PROGRAM);
    let start = uptime_ns();
    let mut program = OnDemand::start(command);
    program.launch(1);
    wait_until(|| case.check().out.contains("1 pause"));
    assert!(uptime_ns() >= start + 1_500_000_000);

    let before_the_pause = case.rows("launches").len();
    program.launch(100);
    program.finish();
    assert_eq!(case.rows("launches").len(), before_the_pause);
    case.check().ok().says("1 pause");
}

/// The bytes in those files of the first process whose names start like this.
fn bytes_in_files(case: &Case, prefix: &str) -> u64 {
    let folder = &case.process_folders()[0];
    let mut names = sorted_names(folder).unwrap();
    names.retain(|name| name.starts_with(prefix));
    let size = |name: &String| folder.join(name).metadata().unwrap().len();
    names.iter().map(size).sum()
}

#[test]
fn keep_last_bounds_the_disk_and_keeps_the_names() {
    let case = Case::new(ROCM_7_2)
        .with("HSATAP_VGPU_KERNEL_NS", 200)
        .with("HSATAP_KEEP_LAST", "1MB");
    run(&mut case.preloaded("@endings.cpp 200000 kill"));
    let kept_bytes = bytes_in_files(&case, "events-");
    assert!((500_000..=1_000_000).contains(&kept_bytes), "{kept_bytes}");

    let kernel = &case.rows("kernels")[0];
    assert_eq!(kernel["name"], "empty()");
    assert_eq!(kernel["timed"], kernel["calls"]);
    assert!((1000..100_000).contains(&int(&kernel["calls"])), "{kernel}");
    assert_eq!(case.count("hipDeviceSynchronize"), 1);
    case.check().ok().says("dropped to keep the last ones");
}

#[test]
fn repeated_look_ups_of_a_kernel_write_its_name_once() {
    let case = Case::new(ROCM_7_2);
    run(&mut case.preloaded("@look_ups.cpp")).ok();
    assert!(bytes_in_files(&case, "names") < 1_000_000);
    let calls = case.rows("calls --name hipModuleLaunchKernel");
    assert_eq!(calls[0]["args"]["f"], "empty()");
}

#[test]
fn domains_and_patterns_choose_what_is_recorded() {
    for (flags, hip_calls, hsa_calls, launches) in [
        ("--domains kernels", 0, 0, 3),
        ("--domains hip", 3, 0, 0),
        ("--functions 'hip*,-*Launch*'", 0, 0, 3),
        ("--domains hsa", 0, 1, 0),
    ] {
        let case = Case::new(ROCM_6_4);
        case.record(flags, "@endings.cpp 3 return").ok();
        assert_eq!(case.count("hipLaunchKernel"), hip_calls, "{flags}");
        assert_eq!(case.count("hsa_queue_create"), hsa_calls, "{flags}");
        assert_eq!(case.rows("launches").len(), launches, "{flags}");
        case.check().ok().says("only this was recorded");
    }
}

#[test]
fn only_variables_that_bear_on_rocm_are_kept() {
    let case = Case::new(ROCM_7_2)
        .with("MY_PASSWORD", "hunter2")
        .with("HIP_API_TOKEN", "hunter3")
        .with("GPU_MAX_HW_QUEUES", "3");
    run(&mut case.preloaded("@endings.cpp 1 return")).ok();
    case.run("grep -rq GPU_MAX_HW_QUEUES=3 t").ok();
    case.run("grep -rq hunter t").code(1);
}
