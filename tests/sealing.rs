//! Compressing a trace while its program runs.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use hsatap_analysis::{HeadStart, seal};
use hsatap_trace::store::sorted_names;

use crate::support::*;

/// For each line of input, this program makes a million calls of this function.
const PROGRAM: &str = "@overhead.cpp steps hsa 2 1000000";
const FUNCTION: &str = "hsa_signal_load_relaxed";
const CALLS_IN_A_STEP: i64 = 1_000_000;

fn start_stepped(mut command: Command) -> Child {
    start(command.stdin(Stdio::piped()))
}

fn step(child: &mut Child) {
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    while !next_line(child).starts_with("wall") {}
}

/// The files of the first process, but for its pulse, which it keeps if it is killed.
fn process_files(case: &Case) -> Vec<String> {
    let mut names = sorted_names(&case.process_folders()[0]).unwrap();
    names.retain(|name| name != "pulse");
    names
}

fn has_nameless_file(pid: &str) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let mut paths = descriptors.filter_map(|item| fs::read_link(item.path()).ok());
    // Linux shows such a file as `FOLDER/#INODE (deleted)`.
    paths.any(|path| path.to_string_lossy().contains("/#"))
}

#[test]
fn a_head_start_changes_nothing_in_the_trace_wherever_it_stops() {
    for (steps_allowed, is_killed) in [
        (usize::MAX, false),
        (usize::MAX, true),
        (3, true),
        (9, false),
    ] {
        let case = Case::new(ROCM_7_2).with("HSATAP_RINGS", "folder");
        let trace = case.path("t");
        let mut head_start = HeadStart::default();
        let mut child = start_stepped(case.preloaded(PROGRAM));
        for _ in 0..2 {
            step(&mut child);
            let took_a_strangers = HeadStart::default().advance(&trace, |_| false, || true);
            assert!(!took_a_strangers);

            let steps = Cell::new(0);
            let go_on = || steps.replace(steps.get() + 1) < steps_allowed;
            assert!(head_start.advance(&trace, |_| true, go_on));
        }
        step(&mut child);
        if is_killed {
            child.kill().unwrap();
        }
        child.wait().unwrap();
        assert_eq!(case.count(FUNCTION), 3 * CALLS_IN_A_STEP);
        let before = case.summary();

        // Only the head start still has these bytes, so it must be used.
        let names_path = case.process_folders()[0].join("names");
        let names = fs::File::options().write(true).open(names_path).unwrap();
        names.write_all_at(&[0xff; 64], 100).unwrap();

        seal(&trace, head_start, |_, _| {}).unwrap();
        assert_eq!(process_files(&case), ["sealed"]);
        assert_eq!(case.summary(), before);
    }
}

#[test]
fn record_compresses_meanwhile_and_leaves_nothing_of_that_if_it_is_killed() {
    for is_killed in [false, true] {
        let case = Case::new(ROCM_7_2).with("HSATAP_RINGS", "folder");
        // It works only while there is a spare core, so it is shown an idle machine.
        let script = format!(
            "echo '0 0 0 1/1 1' >load; mount --bind load /proc/loadavg; echo $$ >pid; exec {}",
            case.recorder_line("", PROGRAM)
        );
        let mut recorder = start_stepped(case.unshared("--mount", &script));
        let pid = fs::read_to_string(case.path("pid")).unwrap();
        step(&mut recorder);
        wait_until(|| has_nameless_file(pid.trim()));
        step(&mut recorder);

        if is_killed {
            kill_group(&mut recorder);
            let tracers = ["state", "names", "ring-", "events-"];
            for name in process_files(&case) {
                let is_tracers = tracers.iter().any(|start| name.starts_with(start));
                assert!(is_tracers, "{name} was left");
            }
        } else {
            recorder.wait().unwrap();
            assert_eq!(process_files(&case), ["sealed"]);
        }
        assert_eq!(case.count(FUNCTION), 2 * CALLS_IN_A_STEP);
    }
}

#[test]
fn record_sleeps_between_its_looks_at_an_idle_program() {
    let case = Case::new(ROCM_7_2);
    let start = Instant::now();
    let script = "sleep 2; cat /proc/$PPID/task/*/status; true";
    let statuses = case.hsatap(&format!("record -o t -- sh -c '{script}'")).out;

    let (_, status) = statuses.split_once("hsatap-compress").unwrap();
    let (_, figures) = status.split_once("\nvoluntary_ctxt_switches:").unwrap();
    let sleeps: u128 = figures.split_whitespace().next().unwrap().parse().unwrap();
    // Looks are at least 50 ms apart, and a slow machine only raises the limit.
    assert!(sleeps < start.elapsed().as_millis() / 10, "{sleeps}");
}
