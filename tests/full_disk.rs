//! A full disk does the program no harm, and every record is either kept or counted as lost.

use std::process::Stdio;

use hsatap_format::entry::Entry;
use hsatap_format::record::Records;
use hsatap_trace::store::seal::seal;
use hsatap_trace::store::{HeadStart, sorted_names};

use crate::support::*;

/// With this filter, the trace has two records for each numbered call, and no others.
const ONLY_NUMBERED_CALLS: &str = "--functions hsa_signal_silent_store_relaxed";
const PROGRAM: &str = "@many_calls.cpp 1 3000000";
const RECORDS: usize = 6_000_000;

/// How many records `check` says were lost.
fn lost_records(case: &Case) -> usize {
    let cause = " records could not be written: No space left";
    let report = case.check().code(1).says(cause).out;
    let (before, _) = report.split_once(cause).unwrap();
    let figure = before.split_whitespace().last().unwrap();
    figure.replace(',', "").parse().unwrap()
}

/// How many records the trace has. They are counted in a sealed copy, on a disk that has room.
fn kept_records(case: &Case) -> usize {
    run(&mut case.shell("cp -r t copy")).ok();
    // This adds what is still in the container's memory.
    case.hsatap("kernels copy").ok();
    let copy = case.path("copy");
    seal(&copy, HeadStart::default(), |_, _| {}).unwrap();

    let names = sorted_names(&copy).unwrap();
    let process = names.iter().find(|name| name.starts_with("process-"));
    let mut count = 0;
    for entry in sealed::entries_in(&copy.join(process.unwrap()).join("sealed")) {
        if let Entry::Events(events) = entry {
            count += Records(&sealed::words_of(&events)).count();
        }
    }
    count
}

#[track_caller]
fn assert_every_record_is_accounted_for(case: &Case) {
    assert_eq!(kept_records(case) + lost_records(case), RECORDS);
}

#[test]
fn a_disk_that_is_too_small_to_start_on_is_reported() {
    for disk in [Disk::Tmpfs("100k"), Disk::Overlay("100k")] {
        let case = Case::new(ROCM_7_2).in_container(disk);
        case.record("", PROGRAM).ok().says("No space left");
        case.check().code(1).says("could not record: No space left");
    }
}

#[test]
fn a_disk_that_fills_costs_records_that_are_all_counted() {
    // The smaller size has no room for a ring.
    for size in ["1m", "6m"] {
        for disk in [Disk::Tmpfs(size), Disk::Overlay(size)] {
            let case = Case::new(ROCM_7_2).in_container(disk);
            let ran = case.record(ONLY_NUMBERED_CALLS, PROGRAM);
            ran.ok().says("No space left");
            assert_every_record_is_accounted_for(&case);
        }
    }
}

#[test]
fn they_are_all_counted_with_the_rings_in_memory_too() {
    let case = Case::new(ROCM_7_2)
        .in_container(Disk::Tmpfs("3m"))
        .with("HSATAP_RINGS", "memory");
    let ran = case.record(ONLY_NUMBERED_CALLS, PROGRAM).ok();
    ran.says("its last records stay in /dev/shm/hsatap-");
    assert_every_record_is_accounted_for(&case);
}

/// A store to a mapped file there raises `SIGBUS`, even where the file has its space.
#[test]
fn a_full_disk_that_copies_on_write_raises_no_signal() {
    if !Disk::can_mount_btrfs() {
        return note_skipped("the test on btrfs: it needs root, a loop device and the driver");
    }
    let case = Case::new(ROCM_7_2).in_container(Disk::Btrfs("32m"));
    let mut command = case.recorder(ONLY_NUMBERED_CALLS, PROGRAM);
    let mut recorder = start(command.stdin(Stdio::piped()));
    // After `sync`, the next store to any mapped page needs new space.
    let fill = "sync -f disk; ! cat /dev/zero >disk/ballast; sync -f disk; \
                ! cat /dev/zero >>disk/ballast";
    run(&mut case.shell(fill)).ok();

    // Waiting closes the program's input, which starts its calls.
    assert_eq!(recorder.wait().unwrap().code(), Some(0));
    run(&mut case.shell("rm disk/ballast; sync -f disk")).ok();
    assert_every_record_is_accounted_for(&case);
    assert_eq!(run(&mut case.shell("ls /dev/shm")).ok().out, "");
}
