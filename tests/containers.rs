//! Ranks that share a trace from different containers, and rings that are kept in `/dev/shm`.

use std::fs::File;
use std::os::unix::fs::FileExt;

use hsatap_format::state::{self, Gauge};

use crate::support::*;

/// Gives a new mount namespace a `/dev/shm` that no other command sees.
const OWN_MEMORY: &str = "mount -t tmpfs none /dev/shm";

fn start_rank(case: &Case) -> OnDemand {
    OnDemand::start(case.recorder("", OnDemand::PROGRAM))
}

/// Starts a rank whose process IDs mean nothing to the case's other commands.
fn start_rank_apart(case: &Case, setup: &str) -> OnDemand {
    let record = case.recorder_line("", OnDemand::PROGRAM);
    OnDemand::start(case.unshared("--pid --mount-proc", &format!("{setup}; {record}")))
}

/// Runs a rank of one launch to its end. Its `record` then seals all that it takes for dead.
fn run_short_rank(case: &Case) {
    case.record("", "@endings.cpp 1 return").ok();
}

fn sealed_count(case: &Case) -> usize {
    let folders = case.process_folders();
    let sealed = folders.iter().filter(|path| path.join("sealed").exists());
    sealed.count()
}

fn memory_folder_count(case: &Case) -> usize {
    run(&mut case.shell("ls /dev/shm")).ok().out.lines().count()
}

fn timed_launches(case: &Case) -> i64 {
    column(&case.rows("kernels"), "timed").iter().sum()
}

/// Lets another rank end beside this one, and then steers this one.
fn assert_outlives_another_rank(case: &Case, mut rank: OnDemand) {
    rank.launch(300);
    run_short_rank(case);
    assert_eq!(sealed_count(case), 1);
    assert_eq!(case.processes()[0]["state"], "running");

    case.hsatap("ctl t pause").ok().says("paused 1 process");
    rank.launch(20);
    case.hsatap("ctl t resume").ok().says("resumed 1 process");
    rank.launch(100);
    rank.finish();

    assert_eq!(column(&case.processes(), "launches"), [400, 1]);
    assert_eq!(sealed_count(case), 2);
    assert_eq!(memory_folder_count(case), 0);
    case.check().ok();
    case.hsatap("ctl t resume").code(2).says("the run is over");
}

#[test]
fn a_live_rank_is_neither_sealed_nor_called_over() {
    let new_case = || Case::new(ROCM_7_2);
    for case in [
        new_case().in_container(Disk::Tmpfs("1g")),
        new_case().on_overlayfs(),
        new_case().with_rings_in_memory(),
    ] {
        assert_outlives_another_rank(&case, start_rank(&case));
    }
}

#[test]
fn nor_is_one_in_another_pid_namespace() {
    let case = Case::new(ROCM_7_2).on_overlayfs();
    assert_outlives_another_rank(&case, start_rank_apart(&case, "true"));
}

/// This is all that a rank on another host has in common with us: the files of the trace.
#[test]
fn nor_is_one_whose_memory_is_out_of_reach() {
    let case = Case::new(ROCM_7_2).with_rings_in_memory();
    assert_outlives_another_rank(&case, start_rank_apart(&case, OWN_MEMORY));
}

#[test]
fn nor_is_one_that_gives_no_sign_of_life() {
    let case = Case::new(ROCM_7_2).on_overlayfs();
    let mut rank = start_rank_apart(&case, "true");
    rank.launch(300);
    stop_group(&rank.child);
    // This spares the test the wait for the last heartbeat to grow old.
    let state_path = case.process_folders()[0].join("state");
    let state_file = File::options().write(true).open(state_path).unwrap();
    let long_ago = state::pack(1).to_le_bytes();
    let heartbeat = Gauge::Heartbeat.offset() as u64;
    state_file.write_all_at(&long_ago, heartbeat).unwrap();

    run_short_rank(&case);
    assert_eq!(sealed_count(&case), 1);
    case.hsatap("ctl t resume").code(2).says("no answer");

    signal(-(rank.child.id() as i32), libc::SIGCONT);
    rank.launch(100);
    rank.finish();
    assert_eq!(column(&case.processes(), "launches"), [400, 1]);
    case.check().ok();
}

#[test]
fn eight_processes_with_equal_pids_make_one_run() {
    // Only commands that run at the same time share a folder, so each waits for all to start.
    let after_all = r#"sh -c 'until [ -e go ]; do sleep 0.1; done; exec "$@"' sh"#;
    for case in [Case::new(ROCM_7_2), Case::new(ROCM_7_2).on_overlayfs()] {
        let mut ranks = Vec::new();
        for launches in 1..=8 {
            let program = format!("{after_all} @endings.cpp {launches} return");
            let record = case.recorder_line("-q", &program);
            ranks.push(
                case.unshared("--pid", &format!("exec {record}"))
                    .spawn()
                    .unwrap(),
            );
        }
        wait_until(|| run(&mut case.shell("ls t/run-*")).out.lines().count() == 8);
        File::create(case.path("go")).unwrap();
        for mut rank in ranks {
            assert!(rank.wait().unwrap().success());
        }

        let processes = case.processes();
        let mut launches = column(&processes, "launches");
        launches.sort_unstable();
        assert_eq!(launches, [1, 2, 3, 4, 5, 6, 7, 8]);
        assert_eq!(column(&processes, "pid"), [int(&processes[0]["pid"]); 8]);
        case.check().ok();
    }
}

#[test]
fn the_next_command_recovers_what_a_kill_of_everything_left_in_memory() {
    let case = Case::new(ROCM_7_2).with_rings_in_memory();
    let mut rank = start_rank(&case);
    rank.launch(5000);
    kill_group(&mut rank.child);
    assert_eq!(memory_folder_count(&case), 1);

    assert_eq!(timed_launches(&case), 5000);
    assert_eq!(memory_folder_count(&case), 0);
    assert_eq!(timed_launches(&case), 5000);
    case.hsatap("summary t").ok().never_says("warning");
}

#[test]
fn when_the_memory_goes_with_its_container_the_copy_is_read_and_the_doubt_reported() {
    let case = Case::new(ROCM_7_2).with_rings_in_memory();
    let record = case.recorder_line("", OnDemand::PROGRAM);
    let mut rank = OnDemand::start(case.unshared("--mount", &format!("{OWN_MEMORY}; {record}")));
    rank.launch(5000);
    wait_until(|| timed_launches(&case) == 5000);
    kill_group(&mut rank.child);

    assert_eq!(timed_launches(&case), 5000);
    case.check().code(1).says("its last second may be missing");
}

#[test]
fn a_small_dev_shm_costs_nothing_at_a_normal_exit_and_is_reported_after_a_kill() {
    let record_with_small_memory = |how: &str| {
        let case = Case::new(ROCM_7_2).with_rings_in_memory();
        run(&mut case.shell("mount -t tmpfs -o size=2m none /dev/shm")).ok();
        case.record("", &format!("@endings.cpp 5000 {how}"));
        assert_eq!(memory_folder_count(&case), 0);
        case
    };

    let exited = record_with_small_memory("return");
    assert_eq!(timed_launches(&exited), 5000);
    exited.check().ok();

    let killed = record_with_small_memory("kill");
    killed.check().code(1).says("/dev/shm had no room");
}
