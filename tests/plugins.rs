//! hsatap as a host of plugins.

use std::fs;
use std::process::Command;

use crate::support::*;

/// Builds the example in Rust, and returns its path.
fn rust_example() -> String {
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/rust-plugin");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(project());
    cargo.args([
        "build",
        "-q",
        "-p",
        "allocation-tracker",
        "--target-dir",
        target,
    ]);
    run(&mut cargo).ok();
    format!("{target}/debug/liballocation_tracker.so")
}

#[track_caller]
fn assert_says_all(mut ran: Ran, texts: &[&str]) -> Ran {
    for text in texts {
        ran = ran.says(text);
    }
    ran
}

#[test]
fn the_three_examples_run_together_with_or_without_a_trace() {
    let expected = [
        " ns  hipMalloc(ptr=&0x",
        ", size=4194304) = hipSuccess",
        "numBlocks={x=1, y=2, z=3}",
        "deviceName=\"_Z5emptyv\"",
        "2 launches, 20 us: _Z5emptyv",
        "peak: 4194304 bytes",
        "never freed: 4194304 bytes at 0x",
    ];
    let tracker = rust_example();
    for (stack, flag) in [(ROCM_5_2, ""), (ROCM_6_4, "--no-trace"), (ROCM_10, "")] {
        let case = Case::new(stack).with("HSATAP_PLUGINS", &tracker);
        let flags = format!("{flag} --plugin @call_printer.c --plugin @kernel_timer.cpp");
        assert_says_all(case.record(&flags, "@mistakes.cpp live").ok(), &expected);

        let is_traced = flag.is_empty();
        assert_eq!(case.path("t").exists(), is_traced);
        if is_traced {
            assert_eq!(case.launches_as_logged().len(), 3);
            case.check().ok();
        }
    }
}

#[test]
fn plugins_need_no_record_and_follow_a_fork() {
    let case = Case::new(ROCM_7_2);
    let libraries = format!("{} {}", case.library(""), case.library("--virtual-gpu"));
    let mut command = case.command(&format!("env 'LD_PRELOAD={libraries}' @forks.cpp first"));
    command.env("HSATAP_PLUGINS", case.built("kernel_timer.cpp"));
    assert_says_all(
        run(&mut command).ok(),
        &["1 launches", "2 launches", "3 launches"],
    );
    assert_eq!(fs::read_dir(case.path("")).unwrap().count(), 0);
}

/// The words after a label, in each line that starts with it.
fn lines_labelled<'a>(output: &'a str, label: &str) -> Vec<Vec<&'a str>> {
    let rests = output.lines().filter_map(|line| line.strip_prefix(label));
    rests
        .map(|rest| rest.split_whitespace().collect())
        .collect()
}

#[test]
fn every_part_of_the_api_works_and_callbacks_can_call_back_in() {
    let expected = [
        "faults 0 balanced 1 window 0",
        "accounted 1 dropped 1",
        "nested 401",
        "streamed hsa_queue_create(agent=0x",
        "agent gfx90a",
        "\nload ",
        "kernel _Z5emptyv",
        "host _Z5scalePffi",
        "host table",
        "completed hipMalloc 0 1",
        "copy 65536",
        "argument event hipEvent_t 8",
        "argument result hipError_t 4",
    ];
    for (stack, flag) in [
        (ROCM_5_2, "--no-trace"),
        (ROCM_6_4, "--paused"),
        (ROCM_7_2, ""),
    ] {
        let case = Case::new(stack);
        let flags = format!("{flag} --plugin @probe_plugin.cpp");
        let ran = assert_says_all(
            case.record(&flags, "timeout 60 @streams.cpp").ok(),
            &expected,
        );

        // Both kinds of line start with a correlation ID, an external ID and a stream.
        let dispatches = lines_labelled(&ran.out, "dispatch ");
        let launches = lines_labelled(&ran.out, "launch ");
        assert_eq!(launches.len(), 2);
        for launch in launches {
            let is_its_dispatch = |dispatch: &Vec<&str>| dispatch[..3] == launch[..3];
            assert!(
                dispatches.iter().any(is_its_dispatch),
                "{launch:?} in {dispatches:?}"
            );
            assert_eq!(launch[3], "0", "the status of a call from the callback");
        }

        let flushed = lines_labelled(&ran.out, "flushed ");
        assert_eq!(flushed, [["0", &dispatches.len().to_string()]]);
        for (dispatch, logged) in dispatches.iter().zip(case.dispatches("log")) {
            assert!(logged["name"].starts_with(dispatch[3]));
            let start_ns: u64 = dispatch[4].parse().unwrap();
            assert!(start_ns.abs_diff(logged["start_ns"].parse().unwrap()) <= 1000);
        }
    }
}

#[test]
fn a_plugin_that_cannot_be_used_is_refused_by_name_before_the_program_starts() {
    let case = Case::new(ROCM_7_2).with("FROM_THE_FUTURE", 1);
    let refusals = [
        (
            "./absent.so".into(),
            "absent.so: cannot open shared object file",
        ),
        (
            case.built("sdk_roctx.c"),
            "sdk_roctx: it does not export hsatap_configure",
        ),
        (
            case.built("probe_plugin.cpp"),
            "probe_plugin: it needs plugin API version 42; this hsatap has version 1",
        ),
    ];
    for (plugin, cause) in refusals {
        let recorded = case.record(&format!("--plugin {plugin}"), "echo started");
        let mut command = case.bare(&case.library(""), "echo started");
        let preloaded = run(command.env("HSATAP_PLUGINS", plugin));
        for ran in [recorded, preloaded] {
            ran.code(2).says(cause).never_says("started");
        }
        assert!(!case.path("t").exists());
    }
}
