//! A GPU whose clock disagrees with the host's.

use hsatap_analysis::units;

use crate::support::*;

/// It is far more than a kernel waits to start, so that every kernel is early.
const SKEW_NS: i64 = 20_000_000_000;

/// The texts of the rows of `check` that are about skew.
fn skew_notes(case: &Case) -> Vec<String> {
    let mut notes = Vec::new();
    for row in case.rows("check") {
        if row["kind"] == "clock_skew" {
            assert_eq!(row["level"], "note");
            notes.push(row["text"].as_str().unwrap().into());
        }
    }
    notes
}

#[test]
fn kernels_that_start_before_their_launch_are_counted_and_bounded() {
    let case = Case::new(ROCM_10).with("HSATAP_VGPU_SKEW_NS", SKEW_NS);
    case.record("", "@endings.cpp 20 return").ok();

    let lead = |launch: &Value| int(&launch["submit_ns"]) - int(&launch["start_ns"]);
    let largest_lead = case.rows("launches").iter().map(lead).max().unwrap();
    let expected = format!(
        "20 kernels on GPU 03:00.0 started before being submitted, by up to {}:",
        units::time(largest_lead as u64)
    );

    let notes = skew_notes(&case);
    assert_eq!(notes.len(), 1);
    assert!(notes[0].starts_with(&expected), "{notes:?}");
    case.check().ok().says("Verdict: complete");
}

#[test]
fn a_time_that_the_runtime_cannot_convert_is_unknown() {
    let case = Case::new(ROCM_5_2).with("HSATAP_VGPU_SKEW_NS", SKEW_NS);
    case.record("", "@endings.cpp 20 return").ok();
    let launches = case.rows("launches");
    assert_eq!(launches.len(), 20);
    assert!(launches.iter().all(|launch| launch["state"] == "untimed"));
}
