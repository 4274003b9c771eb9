//! Looking inside a running process: `status` and `top`.

use crate::support::*;

fn status(case: &Case, flags: &str) -> Value {
    let ran = case.hsatap(&format!("status t --format json {flags}"));
    ran.rows().pop().unwrap_or_default()
}

#[test]
fn status_follows_a_process_from_recording_to_its_end() {
    for case in [
        Case::new(ROCM_7_2),
        Case::new(ROCM_6_4).with_rings_in_memory(),
    ] {
        let case = case.with("RANK", 3);
        let mut program = OnDemand::start(case.recorder("", OnDemand::PROGRAM));
        program.launch(1000);
        wait_until(|| status(&case, "")["launches_per_s"].as_f64() > Some(0.0));
        let metrics = || case.hsatap("status t --format prometheus").ok().out;
        wait_until(|| {
            let text = metrics();
            let mut lines = text.lines();
            lines.any(|line| line.starts_with("hsatap_launches_total{") && line.ends_with("} 1000"))
        });
        assert!(metrics().contains(",state=\"recording\"} 1"));

        // An idle server is not stuck, however short the limit.
        wait_until(|| status(&case, "")["launches_per_s"] == 0.0);
        let idle = status(&case, "--stuck-after 1ms");
        assert_eq!(idle["state"], "recording");
        assert_eq!(idle["rank"], 3);
        assert_eq!(idle["stuck"], false);
        assert_eq!(idle["oldest_ns"], Value::Null);
        assert_eq!(idle["unfinished_kernels"], 0);
        assert_eq!(idle["lost"], 0);

        case.hsatap("ctl t pause").ok();
        assert_eq!(status(&case, "")["state"], "paused");
        case.hsatap("snapshot t -o copy").ok();
        case.hsatap("status copy").ok().says("snapshot");
        program.finish();
        assert_eq!(status(&case, "")["state"], "ended");
        case.hsatap("status t --stuck-after 1ms").ok();
    }
}

#[test]
fn a_hung_kernel_is_stuck_and_is_still_shown_after_a_kill() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_HANG", "scale");
        let mut recorder = start(&mut case.recorder("--keep-last 1MB", "@mistakes.cpp live"));
        wait_until(|| status(&case, "--stuck-after 1s")["stuck"] == true);
        let stuck = case.hsatap("status t --stuck-after 1s");
        let patient = case.hsatap("status t --stuck-after 1h");
        let row = status(&case, "");
        kill_group(&mut recorder);

        let stuck = stuck.code(1).says("STUCK").says("has finished nothing for");
        stuck
            .says("first scale(float*, float, int)")
            .says("in hipDeviceSynchronize for");
        patient.ok().never_says("STUCK");
        assert_eq!(row["unfinished_kernels"], 2);
        assert_eq!(row["queues"][0]["gpu"], 0);
        assert!(int(&row["oldest_ns"]) >= 1_000_000_000);
        assert!(int(&row["memory"][0]["bytes"]) >= 4 << 20);

        let dead = status(&case, "--stuck-after 1s");
        assert_eq!(dead["state"], "dead");
        assert_eq!(dead["unfinished_kernels"], 2);
    }
}

#[test]
fn a_long_wait_for_kernels_that_keep_finishing_is_not_stuck() {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", 20_000_000);
    let mut recorder = case.recorder("", "@endings.cpp 5000 return");
    kill_once(&mut recorder, || {
        let row = status(&case, "--stuck-after 5s");
        assert_ne!(row["stuck"], true, "{row}");
        row["oldest_ns"].as_u64() > Some(6_000_000_000)
    });
}

#[test]
fn top_shows_a_running_program_and_leaves_the_terminal_as_it_was() {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", 2_000_000);
    let gemms = "rocblas-bench -f gemm -r f32_r -m 300 -n 200 -k 64 -i 1000000";
    kill_once(&mut case.recorder("", gemms), || {
        if status(&case, "")["launches_per_s"].as_f64() <= Some(0.0) {
            return false;
        }
        case.hsatap("top t").code(2).says("needs a terminal");
        let mut terminal = Terminal::start(&case, "top t");
        terminal.wait_for(&[
            "recording",
            "GPUs",
            "MiB",
            "NN f32 300x200x64",
            "unfinished",
            "virtual",
        ]);
        terminal.press(" ");
        terminal.wait_for(&["HELD"]);
        terminal.press("q");
        assert!(terminal.wait().success());

        let mut terminal = Terminal::start(&case, "top t");
        terminal.wait_for(&["recording"]);
        signal(terminal.pid() as i32, libc::SIGTERM);
        assert!(!terminal.wait().success());
        true
    });
}

#[test]
fn top_counts_each_launch_once_and_sees_the_program_end() {
    let case = Case::new(ROCM_7_2);
    let mut program = OnDemand::start(case.recorder("", OnDemand::PROGRAM));
    program.launch(1);
    let mut watch = hsatap_trace::live::Watch::open(&case.path("t")).unwrap();
    let mut new_launches = || {
        let (_, news) = watch.look(|_| 0).unwrap();
        let all = news.iter().flat_map(|news| &news.launches);
        all.filter(|launch| launch.name() == Some("empty()"))
            .count()
    };
    assert_eq!(new_launches(), 1);
    for count in [0, 10, 2000, 0, 3] {
        program.launch(count);
        assert_eq!(new_launches(), count as usize);
    }

    let terminal = Terminal::start(&case, "top t --last 1h");
    terminal.wait_for(&["empty()", "hipLaunchKernel"]);
    program.finish();
    terminal.wait_for(&["no process is running", "ended"]);
}
