//! A child of `fork` has a trace of its own, and fares as it does untraced.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn children_of_a_busy_program_have_their_own_records() {
    for (how, status) in [("_exit", 0), ("kill", libc::SIGKILL)] {
        let in_memory = Case::new(ROCM_7_2).with_rings_in_memory();
        for case in STACKS.map(Case::new).into_iter().chain([in_memory]) {
            let ran = case.record("", &format!("@forks.cpp {how}")).ok();
            assert_eq!(ran.out, format!("child {status}\n").repeat(10));
            ran.says(&format!("calls {}\n", case.count("hipGetDevice")));

            let children = &case.processes()[1..];
            assert_eq!(column(children, "calls"), [100; 10]);
        }
    }
}

/// A child that calls `exit` runs HIP's destructors without its threads, which breaks it untraced too.
#[test]
fn children_that_exit_fare_as_they_do_untraced() {
    let stacks = if is_full() { &STACKS[..] } else { &[ROCM_5_2] };
    for stack in stacks {
        let case = Case::new(*stack);
        let traced = case.record("", "@forks.cpp exit");
        let untraced = case.untraced("@forks.cpp exit");
        assert_eq!(traced.status, untraced.status);
        assert_eq!(traced.out.lines().next(), untraced.out.lines().next());

        let first_child = &case.processes()[1];
        assert!(int(&first_child["calls"]) >= 100);
    }
}

#[test]
fn a_child_that_starts_hip_knows_its_parents_kernel_names() {
    for stack in STACKS {
        let case = Case::new(stack);
        let ran = case.record("", "@forks.cpp first").ok();
        assert_eq!(ran.out, "child 0\n".repeat(3));
        assert_eq!(case.launches_as_logged().len(), 6);

        let calls = case.rows("calls --name hipLaunchKernel");
        for call in &calls {
            assert_eq!(call["args"]["function_address"], "empty()");
        }
        let ids = BTreeSet::from_iter(column(&calls, "id"));
        assert_eq!(calls.len(), 6);
        assert_eq!(ids.len(), 6);
    }
}
