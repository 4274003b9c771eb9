//! However a program ends or misbehaves, it is unharmed and its trace is whole.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use hsatap_analysis::Trace;
use hsatap_analysis::walk::{Calls, Event};
use libc::{SIGABRT, SIGINT, SIGKILL, SIGTERM};

use crate::support::*;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Code(i32),
    Signal(i32),
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self::Code(code),
            None => Self::Signal(status.signal().unwrap()),
        }
    }
}

/// The ways in which `endings.cpp` can end.
const ENDINGS: [(&str, Ending); 10] = [
    ("return", Ending::Code(0)),
    ("int", Ending::Signal(SIGINT)),
    ("term", Ending::Signal(SIGTERM)),
    ("kill", Ending::Signal(SIGKILL)),
    ("group", Ending::Signal(SIGKILL)),
    ("_exit", Ending::Code(3)),
    ("abort", Ending::Signal(SIGABRT)),
    ("exec", Ending::Code(4)),
    ("child", Ending::Signal(SIGINT)),
    ("reraise", Ending::Signal(SIGTERM)),
];

fn assert_every_ending_keeps_everything(new_case: impl Fn() -> Case) {
    for (how, ending) in ENDINGS {
        let is_long = is_full() || how == "group";
        let launches = if is_long { 100_000 } else { 5000 };
        let case = new_case().with("HSATAP_VGPU_KERNEL_NS", 1000);
        let context = format!("{how} on {:?}", case.stack);

        let ran = case.record("", &format!("@endings.cpp {launches} {how}"));
        assert_eq!(Ending::from(ran.status), ending, "{context}: {}", ran.err);

        let kernel = &case.rows("kernels")[0];
        assert_eq!(kernel["calls"], launches, "{context}");
        assert_eq!(kernel["timed"], launches, "{context}");
        assert_eq!(case.count("hipLaunchKernel"), launches, "{context}");
        assert_eq!(case.count("hipDeviceSynchronize"), 1, "{context}");
        let summary = case.hsatap("summary t").ok();
        summary.never_says("unfinished").never_says("warning");

        // In that one ending, `record` is killed too.
        let is_sealed = case.process_folders()[0].join("sealed").exists();
        assert_eq!(is_sealed, how != "group", "{context}");
    }
}

#[test]
fn every_ending_keeps_its_status_and_every_synchronised_kernel() {
    for stack in STACKS {
        assert_every_ending_keeps_everything(|| Case::new(stack));
    }
}

#[test]
fn a_copy_that_overtook_many_others_has_its_times_however_the_program_ends() {
    for ending in ["kill", "exit"] {
        let case = Case::new(ROCM_7_2);
        case.record("", &format!("@overtaking_copies.cpp {ending}"));
        let copies = case.rows("copies");
        assert_eq!(copies.len(), 43);
        let timed = copies.iter().filter(|copy| copy["end_ns"].is_u64());
        let sizes = Vec::from_iter(timed.map(|copy| int(&copy["bytes"])));
        assert_eq!(sizes, [2000; 3], "after {ending}");
    }
}

#[test]
fn every_ending_does_so_on_overlayfs() {
    assert_every_ending_keeps_everything(|| Case::new(ROCM_7_2).on_overlayfs());
}

#[test]
fn every_ending_does_so_with_the_rings_in_memory() {
    assert_every_ending_keeps_everything(|| Case::new(ROCM_7_2).with_rings_in_memory());
}

#[test]
fn a_signal_for_record_or_for_its_group_reaches_the_program_once() {
    for is_for_group in [false, true] {
        let case = Case::new(ROCM_7_2);
        let mut recorder = start(&mut case.recorder("", "@signals.cpp"));
        let pid = recorder.id() as i32;
        signal(if is_for_group { -pid } else { pid }, SIGINT);
        next_line(&mut recorder);
        // Signals are passed on in order, so a second SIGINT would come before this one.
        signal(pid, SIGTERM);
        assert_eq!(recorder.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn exit_from_a_signal_handler_does_not_wait_for_the_work_that_it_interrupted() {
    for (round, stack) in (0..24).zip(STACKS.into_iter().cycle()) {
        let microseconds = 20_000 + 137 * round;
        let program = format!("timeout -s KILL 60 @handler_exit.cpp {microseconds}");
        Case::new(stack).record("", &program).code(5);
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
fn calls_after_main_are_recorded() {
    let in_memory = Case::new(ROCM_7_2).with_rings_in_memory();
    for case in STACKS.map(Case::new).into_iter().chain([in_memory]) {
        case.record("", "@late_calls.cpp").code(7);
        let marks = case.rows("calls --name hipGetErrorName --outermost");
        assert_eq!(marks.len(), 4);
    }
}

/// Runs `careless.cpp`, and asserts that it was unharmed.
#[track_caller]
fn record_careless(case: &Case, how: &str) -> Ran {
    let ran = case.record("", &format!("@careless.cpp {how}"));
    ran.ok().says("unharmed 0")
}

#[test]
fn a_program_that_changes_folder_or_closes_every_descriptor_loses_nothing() {
    for stack in STACKS {
        for how in ["chdir", "close"] {
            let case = Case::new(stack);
            record_careless(&case, how);
            assert_eq!(case.count("hipGetDevice"), 600_000);
            case.check().ok();
        }
    }
}

#[test]
fn a_program_that_deletes_its_trace_or_limits_its_files_is_told_of_the_loss() {
    for stack in STACKS {
        record_careless(&Case::new(stack), "delete").says("the trace was deleted");

        let case = Case::new(stack);
        record_careless(&case, "limit");
        let report = case.check().code(1);
        report.says("records could not be written: File too large");
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Thread {
    process: usize,
    tid: u32,
}

/// How many of the numbered calls of `many_calls.cpp` returned in each thread. It asserts that none
/// is missing or torn.
fn returned_calls(case: &Case) -> HashMap<Thread, u64> {
    let trace = Trace::open(&case.path("t")).unwrap();
    let mut counts = HashMap::new();
    let walked = trace.walk_all(Calls::ByEnd, |event| {
        if let Event::Call(call) = event
            && call.function.name == "hsa_signal_silent_store_relaxed"
            && let Some(end) = call.end
        {
            let thread = Thread {
                process: call.process.index,
                tid: call.tid,
            };
            let count = counts.entry(thread).or_insert(0);
            *count += 1;
            assert_eq!(call.arg(&["value"]).as_u64(), Some(*count));
            assert!(end >= call.start);
        }
        Ok(())
    });
    walked.unwrap();
    assert_eq!(trace.damage(), [""; 0]);
    counts
}

/// What a thread of `many_calls.cpp` says about itself in the file `witness`.
struct Witness {
    tid: u32,
    returned: u64,
}

fn witnesses(case: &Case) -> Vec<Witness> {
    let bytes = std::fs::read(case.path("witness")).unwrap();
    let parse = |line: &[u8]| {
        let (words, _) = line.as_chunks();
        Witness {
            tid: u64::from_le_bytes(words[0]) as u32,
            returned: u64::from_le_bytes(words[1]),
        }
    };
    bytes.chunks(64).map(parse).collect()
}

#[test]
fn no_returned_call_is_lost_to_a_kill_at_a_random_moment() {
    let mut random = fastrand::Rng::with_seed(5);
    let rounds = if is_full() { 1000 } else { 30 };
    for (round, stack) in (0..rounds).zip(STACKS.into_iter().cycle()) {
        let case = match round % 5 {
            0 => Case::new(stack).with_rings_in_memory(),
            _ => Case::new(stack),
        };
        let mut recorder = start(&mut case.recorder("", "@many_calls.cpp 3 1000000000 witness"));
        // The kill comes at any scale, from the first calls to several laps of the rings.
        let least_calls = 1 << random.u32(..20);
        wait_until(|| {
            let returned = witnesses(&case).into_iter().map(|thread| thread.returned);
            returned.sum::<u64>() >= least_calls
        });
        kill_group(&mut recorder);
        // This moves what is in the container's memory to the trace, where we can read it.
        case.hsatap("kernels t").ok();

        let recorded = returned_calls(&case);
        for Witness { tid, returned } in witnesses(&case) {
            let found = *recorded.get(&Thread { process: 0, tid }).unwrap_or(&0);
            // The kill may fall between a call's return and the store to the witness.
            assert!(
                found == returned || found == returned + 1,
                "round {round}: {found} of {returned} calls"
            );
        }
    }
}

#[test]
fn many_threads_in_many_processes_have_exact_counts() {
    let case = Case::new(ROCM_7_2);
    let calls = if is_full() { 2_000_000 } else { 10_000 };
    let program = case.built("many_calls.cpp");
    let script = format!("for n in 1 2 3 4 5 6 7 8; do {program} 64 {calls} & done; wait");
    case.record("", &format!("sh -c '{script}'")).ok();

    let counts: Vec<u64> = returned_calls(&case).into_values().collect();
    assert_eq!(counts, [calls; 8 * 64]);
}

#[test]
fn threads_that_end_give_their_rings_back() {
    let case = Case::new(ROCM_7_2);
    run(&mut case.preloaded("@short_threads.cpp 200")).ok();
    assert_eq!(case.count("hipGetErrorName"), 200);

    // The main thread may have one too, from registering the runtime's kernels.
    assert!(case.process_folders()[0].join("ring-0").exists());
    assert!(!case.process_folders()[0].join("ring-2").exists());
}

/// The library to blame for one error in valgrind's XML: the innermost one that is not libc.
fn culprit(error: &str) -> Option<&str> {
    let frames = error.split("<obj>").skip(1);
    let mut files = frames.filter_map(|frame| frame.split('<').next());
    files.find(|file| !file.contains("vgpreload") && !file.contains("/libc."))
}

#[test]
fn valgrind_finds_no_error_in_the_tracer() {
    let mut programs = vec!["@hsa_dispatch.cpp @hsa_kernels.cl"];
    if is_full() {
        programs.push("@graph.cpp 20 5 sync");
    }
    for program in programs {
        let case = Case::new(ROCM_5_2).on("gfx900").computing();
        let command = format!("valgrind -q --fair-sched=yes --xml=yes --xml-file=errors {program}");
        case.record("--kernel-args all", &command).ok();

        let report = std::fs::read_to_string(case.path("errors")).unwrap();
        assert!(report.contains("FINISHED"));
        for error in report.split("<error>").skip(1) {
            // The runtime has errors of its own.
            let is_ours = culprit(error).is_some_and(|file| file.ends_with("/libhsatap.so"));
            assert!(!is_ours || error.contains("<kind>Leak"), "{error}");
        }
        case.launches_as_logged();
    }
}
