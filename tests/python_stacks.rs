//! A launch from Python has the frames that Python itself would show.

use hsatap_format::note::FRAME_LIMIT;

use crate::support::*;

const KNOWN_VERSIONS: [&str; 5] = ["3.10", "3.11", "3.12", "3.13", "3.14"];

/// Each Python whose frames can be read, with a stack to run it in. Debian's own come first.
fn readable_pythons() -> Vec<(Stack, String)> {
    let mut all = vec![(ROCM_5_2, "python3".into()), (ROCM_10, "python3".into())];
    let installed = KNOWN_VERSIONS.iter().filter_map(|version| python(version));
    all.extend(installed.map(|program| (ROCM_7_2, program)));
    all
}

fn frames_of(row: &Value) -> Vec<&str> {
    let frames = row["stack"].as_array().into_iter().flatten();
    frames.map(|frame| frame.as_str().unwrap()).collect()
}

fn is_native(frame: &str) -> bool {
    frame.contains("+0x") || frame.starts_with("0x")
}

/// Records `python_frames.py`, asserts that its launches have the frames that it printed, and
/// returns them.
#[track_caller]
fn launches_as_python_saw_them(case: &Case, flag: &str, python: &str) -> Vec<Value> {
    let program = format!("{python} @python_frames.py @kernels.hip");
    let printed = case.record(flag, &program).ok().rows();
    let launches = case.rows("launches --name empty");
    assert_eq!(launches.len(), printed.len(), "{python}");
    assert!(launches.len() > 150);

    // The parent starts to record first and to launch last.
    let mut by_time = launches.clone();
    by_time.sort_by_key(|launch| int(&launch["submit_ns"]));
    for (launch, expected) in by_time.iter().zip(&printed) {
        let mut frames = frames_of(launch);
        frames.retain(|frame| !is_native(frame));
        let mut expected_frames = frames_of(expected);
        expected_frames.truncate(FRAME_LIMIT);
        assert_eq!(frames, expected_frames, "{python} on {:?}", case.stack);
        assert_eq!(launch["pid"], expected["pid"]);
    }
    case.check().ok();
    launches
}

#[test]
fn python_s_frames_alone_are_those_of_traceback() {
    for (stack, python) in readable_pythons() {
        let launches = launches_as_python_saw_them(&Case::new(stack), "--stacks=python", &python);
        assert!(!launches.iter().flat_map(frames_of).any(is_native));
    }
}

#[test]
fn native_frames_stand_between_the_python_frames_that_they_part() {
    for (stack, python) in readable_pythons() {
        let launches = launches_as_python_saw_them(&Case::new(stack), "--stacks", &python);
        let mut stacks = launches.iter().map(frames_of);
        let is_from_callback = |frames: &Vec<&str>| frames.join("\n").contains("\ncompare at");
        let frames = stacks.find(is_from_callback).unwrap();

        let in_order = [
            "launch_empty",
            "libffi",
            "launch at",
            "compare at",
            "libc.so",
            "through_c at",
            "main at",
            "<module> at",
            "libc.so",
        ];
        let mut rest = frames.iter();
        for text in in_order {
            assert!(
                rest.any(|frame| frame.contains(text)),
                "{python}: no {text} in order in {frames:#?}"
            );
        }
    }
}

#[test]
fn a_python_that_cannot_be_read_runs_as_usual_and_the_trace_says_so() {
    let unreadable = [
        ("3.9", "older than 3.10"),
        ("3.14t", "free-threaded"),
        ("3.15", "3.14 is the newest known"),
    ];
    for (name, cause) in unreadable {
        let Some(python) = python(name) else {
            continue;
        };
        let case = Case::new(ROCM_7_2);
        let program = format!("{python} @python_frames.py @kernels.hip");
        let printed = case.record("--stacks", &program).ok().rows();
        let launches = case.rows("launches --name empty");
        assert_eq!(launches.len(), printed.len());
        assert!(frames_of(&launches[0]).join("\n").contains("launch_empty"));
        assert!(launches.iter().flat_map(frames_of).all(is_native));
        case.check()
            .says("stacks have no Python frames")
            .says(cause);
        case.hsatap("kernels t --by line").ok().says(cause);
    }
}

#[test]
fn python_can_shut_down_under_threads_that_are_taking_stacks() {
    let runs = if is_full() { 30 } else { 1 };
    for (stack, python) in readable_pythons() {
        for _ in 0..runs {
            // Freed memory is overwritten, so that a read of it goes wrong.
            let case = Case::new(stack).with("PYTHONMALLOC", "debug");
            let program = format!("{python} @daemon_threads.py @free_for_ever.cpp");
            case.record("--stacks=python --quiet", &program).ok();
            let first = &case.rows("calls --name hipFree --limit 1")[0];
            assert!(frames_of(first)[0].starts_with("run at "), "{first}");
        }
    }
}
