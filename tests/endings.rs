//! However a program ends, forks or misbehaves, it is unharmed and its trace is whole.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;

use hsatap_analysis::Trace;
use hsatap_analysis::walk::{Calls, Event};

use crate::support::*;

#[test]
fn every_ending_keeps_its_status_and_every_synchronised_kernel() {
    let endings = [
        ("int", 2),
        ("term", 15),
        ("kill", 9),
        ("group", 9),
        ("_exit", 3 << 8),
        ("abort", 6),
        ("exec", 4 << 8),
        ("child", 2),
        ("reraise", 15),
    ];
    for stack in STACKS {
        for (how, status) in endings {
            let launches = if is_full() || how == "group" {
                100_000
            } else {
                5000
            };
            let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 1000);
            let ran = case.record("", &format!("@endings.cpp {launches} {how}"));
            assert_eq!(
                ran.status.into_raw() & !0x80,
                status,
                "{how} on {stack:?}: {}",
                ran.err
            );
            let kernel = &case.rows("kernels")[0];
            assert_eq!(
                [
                    int(&kernel["calls"]),
                    int(&kernel["timed"]),
                    case.count("hipLaunchKernel")
                ],
                [launches; 3],
                "{how} on {stack:?}"
            );
            assert_eq!(case.count("hipDeviceSynchronize"), 1);
            case.hsatap("summary t")
                .ok()
                .never_says("unfinished")
                .never_says("warning");
        }
    }
}

#[test]
fn a_signal_for_record_or_for_its_group_reaches_the_program_once() {
    for sign in [1, -1] {
        let case = Case::new(C);
        let mut child = start(&mut case.recorder("", "@signals.cpp"));
        signal(sign * child.id() as i32, libc::SIGINT);
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn exit_from_a_signal_handler_does_not_wait_for_the_work_that_it_interrupted() {
    for round in 0..24 {
        let program = format!(
            "timeout -s KILL 60 @handler_exit.cpp {}",
            20_000 + 137 * round
        );
        Case::new(STACKS[round % 3]).record("", &program).code(5);
    }
}

#[test]
fn racing_starts_of_hsa_are_all_counted() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("", "@racing_starts.cpp").ok();
        assert_eq!(case.launches_as_logged().len(), 2);
    }
}

#[test]
fn children_of_a_busy_program_have_their_own_records() {
    for stack in STACKS {
        for how in ["_exit", "kill"] {
            let (case, program) = (Case::new(stack), format!("@forks.cpp {how}"));
            let ran = case.record("", &program).ok();
            assert_eq!(ran.out, case.untraced(&program).ok().out);
            let summary = case.summary();
            assert!(
                ran.err
                    .contains(&format!("calls {}\n", case.count("hipGetDevice")))
            );
            let children = &summary["processes"].as_array().unwrap()[1..];
            assert_eq!(
                children
                    .iter()
                    .map(|child| int(&child["calls"]))
                    .collect::<Vec<_>>(),
                [100; 10]
            );
        }
    }
}

/// A child that calls `exit` runs HIP's destructors without its threads, which breaks it untraced too.
#[test]
fn children_that_exit_fare_as_they_do_untraced() {
    for stack in if is_full() { &STACKS[..] } else { &[A] } {
        let case = Case::new(*stack);
        let (traced, untraced) = (
            case.record("", "@forks.cpp exit"),
            case.untraced("@forks.cpp exit"),
        );
        assert_eq!(
            (traced.status, traced.out.lines().next()),
            (untraced.status, untraced.out.lines().next())
        );
        assert!(case.count("hipGetErrorName") >= 100);
    }
}

#[test]
fn a_child_that_starts_hip_knows_its_parents_kernel_names() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("", "@forks.cpp first")
            .ok()
            .says("child 0\nchild 0\n");
        assert_eq!(case.launches_as_logged().len(), 6);
        let calls = case.rows("calls --name hipLaunchKernel");
        assert!(
            calls.len() == 6
                && calls
                    .iter()
                    .all(|call| call["args"]["function_address"] == "empty()")
        );
        assert_eq!(
            calls
                .iter()
                .map(|call| int(&call["id"]))
                .collect::<std::collections::HashSet<_>>()
                .len(),
            6
        );
    }
}

#[test]
fn calls_after_main_are_recorded() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("", "@late_calls.cpp").code(7);
        assert_eq!(
            case.rows("calls --name hipGetErrorName --outermost").len(),
            4
        );
    }
}

#[test]
fn a_careless_program_is_unharmed_and_any_loss_is_reported() {
    for stack in STACKS {
        for how in ["chdir", "close", "limit", "delete"] {
            let case = Case::new(stack);
            let ran = case
                .record("", &format!("@careless.cpp {how}"))
                .ok()
                .says("unharmed 0");
            match how {
                "delete" => drop(ran.says("the trace was deleted")),
                "limit" => drop(
                    case.check()
                        .code(1)
                        .says("records could not be written: File too large"),
                ),
                _ => assert_eq!(
                    (case.count("hipGetDevice"), case.check().status.code()),
                    (600_000, Some(0))
                ),
            }
        }
    }
}

#[test]
fn a_full_disk_costs_records_that_are_all_counted() {
    for size in ["100k", "1m", "6m"] {
        let case = Case::new(C);
        let record = line_of(
            &case.command("hsatap record -o disk/t --virtual-gpu -- @many_calls.cpp 1 3000000"),
        );
        let script = format!(
            "mkdir disk && mount -t tmpfs -o size={size} none disk && {record} && {{ cp -r disk/t t || true; }}"
        );
        run(case
            .host("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", &script]))
        .ok()
        .says("No space left");
        if size == "100k" {
            case.check().code(1).says("could not record: No space left");
        } else {
            let report = case
                .check()
                .code(1)
                .says("could not be written: No space left")
                .out;
            let lost: i64 = report
                .split_once(" records could")
                .unwrap()
                .0
                .rsplit(' ')
                .next()
                .unwrap()
                .replace(',', "")
                .parse()
                .unwrap();
            let counted_twice = 2 * int(&case.summary()["calls"]) + lost - 6_000_000;
            assert!((-2..80_000).contains(&counted_twice), "{report}");
        }
    }
}

#[test]
fn eight_processes_with_equal_pids_make_one_run() {
    let case = Case::new(C);
    let record = line_of(&case.command(
        "hsatap record -q -o t --virtual-gpu -- sh -c 'sleep 1; exec $0 $1 return' @endings.cpp",
    ));
    run(case.host("sh").args(["-c", &format!("for n in 1 2 3 4 5 6 7 8; do unshare --map-root-user --pid --fork {record} $n & done; wait")])).ok();
    let summary = case.summary();
    let processes = summary["processes"].as_array().unwrap();
    let mut launches: Vec<i64> = processes
        .iter()
        .map(|process| int(&process["launches"]))
        .collect();
    launches.sort_unstable();
    assert_eq!(launches, [1, 2, 3, 4, 5, 6, 7, 8]);
    assert!(
        processes
            .iter()
            .all(|process| process["pid"] == processes[0]["pid"])
    );
    case.check().ok();
}

/// For each process and thread, the number of its last returned call, with none missing or torn.
fn numbered_calls(case: &Case) -> HashMap<(usize, u32), u64> {
    let (trace, mut last) = (Trace::open(&case.path("t")).unwrap(), HashMap::new());
    let walked = trace.walk_all(Calls::ByEnd, |event| {
        if let Event::Call(call) = event
            && call.function.name == "hsa_signal_silent_store_relaxed"
            && call.end.is_some()
        {
            let number = last.entry((call.process.index, call.tid)).or_insert(0);
            *number += 1;
            assert!(call.arg(&["value"]).as_u64() == Some(*number) && call.end >= Some(call.start));
        }
        Ok(())
    });
    assert_eq!((walked.is_ok(), trace.damage()), (true, Vec::new()));
    last
}

#[test]
fn no_returned_call_is_lost_to_a_kill_at_a_random_moment() {
    let (mut random, mut total) = (fastrand::Rng::with_seed(5), 0);
    for round in 0..if is_full() { 1000 } else { 30 } {
        let case = Case::new(STACKS[round % 3]);
        let mut child = start(&mut case.recorder("", "@many_calls.cpp 3 1000000000 witness"));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..40_000)));
        signal(-(child.id() as i32), libc::SIGKILL);
        child.wait().unwrap();
        wait_until(|| {
            Trace::open(&case.path("t"))
                .unwrap()
                .processes
                .iter()
                .all(|process| !process.is_alive())
        });
        let (recorded, witness) = (
            numbered_calls(&case),
            std::fs::read(case.path("witness")).unwrap(),
        );
        for words in witness.chunks(64).map(|thread| thread.as_chunks::<8>().0) {
            let [tid, returned] = [words[0], words[1]].map(u64::from_le_bytes);
            let found = recorded.get(&(0, tid as u32)).copied().unwrap_or(0);
            assert!(
                (returned..=returned + 1).contains(&found),
                "round {round}: {found} of {returned} calls"
            );
            total += found;
        }
    }
    assert!(total > 100_000);
    println!("{total} calls checked");
}

#[test]
fn many_threads_in_many_processes_have_exact_counts() {
    let (case, calls) = (Case::new(C), if is_full() { 2_000_000 } else { 10_000 });
    let start = std::time::Instant::now();
    case.record(
        "",
        &format!(
            "sh -c 'for n in 1 2 3 4 5 6 7 8; do {} 64 {calls} & done; wait'",
            case.built("many_calls.cpp")
        ),
    )
    .ok();
    println!("ran for {:?}", start.elapsed());
    let recorded = numbered_calls(&case);
    assert!(recorded.len() == 8 * 64 && recorded.values().all(|count| *count == calls));
}

#[test]
fn threads_that_end_give_their_rings_back() {
    let case = Case::new(C);
    run(&mut case.bare(&case.library(""), "python3 -c 'import ctypes, threading\nhip = ctypes.CDLL(\"libamdhip64.so\")\nfor _ in range(200):\n t = threading.Thread(target=hip.hipGetErrorName, args=[0]); t.start(); t.join()'")).ok();
    assert_eq!(case.count("hipGetErrorName"), 200);
    assert!(case.run("find t -name 'ring-*'").ok().out.lines().count() < 20);
}

#[test]
fn valgrind_finds_no_error_in_the_tracer() {
    let programs = ["@hsa_dispatch.cpp @hsa_kernels.cl", "@graph.cpp 20 5 sync"];
    for program in &programs[..if is_full() { 2 } else { 1 }] {
        let case = Case::new(A).on("gfx900").computing();
        let valgrind = "valgrind -q --fair-sched=yes --xml=yes --xml-file=errors";
        case.record("--kernel-args all", &format!("{valgrind} {program}"))
            .ok();
        let errors = std::fs::read_to_string(case.path("errors")).unwrap();
        assert!(errors.contains("FINISHED"));
        // The runtime has errors of its own. Ours are those in our code, or in what it calls in libc.
        for error in errors
            .split("<error>")
            .skip(1)
            .filter(|error| !error.contains("<kind>Leak"))
        {
            let mut files = error
                .split("<obj>")
                .skip(1)
                .filter_map(|rest| rest.split('<').next());
            let culprit =
                files.find(|file| !file.contains("vgpreload") && !file.contains("/libc."));
            assert!(
                culprit.is_none_or(|file| !file.ends_with("/libhsatap.so")),
                "{error}"
            );
        }
        case.launches_as_logged();
    }
}
