//! Compressing a trace while its program runs.

use std::cell::Cell;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use hsatap_analysis::{HeadStart, seal};

use crate::support::*;

const CALLS_IN_A_STEP: i64 = 1_000_000;
const PROGRAM: &str = "@overhead.cpp steps hsa 2 1000000";

fn start_stepped(mut command: Command) -> Child {
    start(command.stdin(Stdio::piped()))
}

fn step(child: &mut Child) {
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    let mut lines = BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("wall")));
}

fn names_in(folder: PathBuf) -> Vec<String> {
    let items = fs::read_dir(folder).unwrap();
    items
        .map(|item| item.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn process_folder(case: &Case) -> PathBuf {
    let name = names_in(case.path("t"))
        .into_iter()
        .find(|name| name.starts_with("process-"));
    case.path("t").join(name.unwrap())
}

fn has_nameless_file(recorder: &Child) -> bool {
    let open = fs::read_dir(format!("/proc/{}/fd", recorder.id()))
        .unwrap()
        .flatten();
    let mut paths = open.filter_map(|item| fs::read_link(item.path()).ok());
    paths.any(|path| path.to_string_lossy().contains("/#"))
}

#[test]
fn a_head_start_changes_nothing_in_the_trace_wherever_it_stops() {
    for (allowed, is_killed) in [
        (usize::MAX, false),
        (usize::MAX, true),
        (3, true),
        (9, false),
    ] {
        let (case, mut head_start) = (Case::new(C), HeadStart::default());
        let mut child = start_stepped(case.bare(&case.library(""), PROGRAM));
        for _ in 0..2 {
            step(&mut child);
            let asked = Cell::new(0);
            let go_on = || asked.replace(asked.get() + 1) < allowed;
            assert!(!HeadStart::default().advance(&case.path("t"), |_| false, || true));
            assert!(head_start.advance(&case.path("t"), |_| true, go_on));
        }
        step(&mut child);
        if is_killed {
            child.kill().unwrap();
        }
        child.wait().unwrap();
        let before = case.summary();
        assert!(int(&before["calls"]) > 3 * CALLS_IN_A_STEP);

        // Only the head start still has these bytes.
        let names = fs::File::options()
            .write(true)
            .open(process_folder(&case).join("names"));
        names.unwrap().write_all_at(&[0xff; 64], 100).unwrap();
        seal(&case.path("t"), head_start, |_, _| {}).unwrap();
        assert_eq!(names_in(process_folder(&case)), ["sealed"]);
        assert_eq!(case.summary(), before);
    }
}

#[test]
fn record_compresses_meanwhile_and_leaves_nothing_of_that_if_it_is_killed() {
    for is_killed in [false, true] {
        let case = Case::new(C);
        let mut recorder = start_stepped(case.recorder("", PROGRAM));
        step(&mut recorder);
        // It takes a spare core, which other tests may deny it for minutes.
        wait_at_most(600, || has_nameless_file(&recorder));
        step(&mut recorder);
        if is_killed {
            signal(-(recorder.id() as i32), libc::SIGKILL);
        }
        recorder.wait().unwrap();
        let left = names_in(process_folder(&case));
        let own = ["state", "names", "ring-", "events-"];
        let is_own = |name: &String| own.iter().any(|start| name.starts_with(start));
        assert!(
            if is_killed {
                left.iter().all(is_own)
            } else {
                left == ["sealed"]
            },
            "{left:?}"
        );
        assert_eq!(
            int(&case.summary()["calls"]) / 1000,
            2 * CALLS_IN_A_STEP / 1000
        );
    }
}

#[test]
fn record_sleeps_between_its_looks_at_an_idle_program() {
    let script = "sleep 2; cat /proc/$PPID/task/*/status; true";
    let (case, start) = (Case::new(C), std::time::Instant::now());
    let ran = case.hsatap(&format!("record -o t -- sh -c '{script}'"));
    let thread = ran
        .out
        .split("Name:")
        .find(|status| status.contains("hsatap-compress"))
        .unwrap();
    let sleeps = thread
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    let sleeps: u128 = sleeps.unwrap().trim().parse().unwrap();
    // Looks are at least 50 ms apart, and a slow machine only raises the limit.
    assert!(sleeps < start.elapsed().as_millis() / 10, "{sleeps}");
}
