//! The findings of traces that are built in memory.

use hsatap_format::entry::{Module, Notice, Registered};
use hsatap_format::state::Counter;
use hsatap_trace::builder::{ProcessBuilder, trace_of};
use hsatap_trace::store::Liveness;

use super::*;
use crate::filter::Filter;

/// A `hipError_t` of any kind.
const INVALID_VALUE: u64 = 1;

fn check(process: ProcessBuilder) -> Findings {
    let trace = trace_of([process]);
    let survey = Survey::new(&trace, &Filter::default(), |_, _| {}).unwrap();
    survey.findings()
}

fn list(findings: &Findings) -> Vec<Finding> {
    findings.about(Some(0)).cloned().collect()
}

/// A process that makes one call, and does not come to a normal exit.
fn without_exit(liveness: Liveness) -> ProcessBuilder {
    let mut process = ProcessBuilder::new(1);
    process.call("hsa_init", 10..20, &[], &[0]);
    process.set_counter(Counter::Exited, 0);
    process.set_liveness(liveness);
    process
}

#[test]
fn a_sound_run_has_no_findings() {
    let mut process = ProcessBuilder::new(1);
    process.allocate(10, 0x1000, 256);
    process.launch("scale", 100, 100..200);
    process.free(300, 0x1000);

    let findings = check(process);
    assert_eq!(list(&findings), []);
    assert_eq!(findings.completeness().to_string(), "complete");
}

#[test]
fn a_leak_is_a_finding_and_leaves_the_trace_complete() {
    let mut process = ProcessBuilder::new(1);
    process.allocate(10, 0x1000, 256);

    let findings = check(process);
    assert_eq!(
        in_words(&list(&findings)),
        ["1 allocation never freed, 256 B in all: \
          allocation #1 (256 B at 0x1000, from hipMalloc, call 1)"]
    );
    assert!(findings.completeness().is_complete());
}

#[test]
fn lost_calls_are_counted_and_then_no_leak_is_claimed() {
    let mut process = ProcessBuilder::new(1);
    process.allocate(10, 0x1000, 256);
    process.end_chunk();
    process.free(20, 0x1000);
    process.call("hsa_init", 30..40, &[], &[0]);
    process.lose_chunk();
    process.call("hsa_init", 50..60, &[], &[0]);

    let findings = check(process);
    let chunks = Finding::MissingChunks { count: 1 };
    let calls = Finding::LostCalls { count: 2 };
    assert_eq!(list(&findings), [chunks, calls]);
    assert!(!findings.completeness().is_complete());
}

#[test]
fn skew_is_counted_and_bounded_for_each_gpu() {
    let mut process = ProcessBuilder::new(1);
    process.launch("scale", 1000, 970..1100);
    process.launch("scale", 2000, 2000..2100);
    process.launch("scale", 3000, 2990..3100);
    let copy = process.copy_to_gpu(4000, 64);
    process.done(copy, 4100, Some(3955..4050));
    process.use_queue(2);
    process.launch("scale", 5000, 4999..5100);

    let skew = |gpu: &str, kernels, copies, largest_lead| Finding::ClockSkew {
        gpu: Some(gpu.into()),
        kernels,
        copies,
        largest_lead,
    };
    let findings = check(process);
    assert_eq!(
        list(&findings),
        [skew("03:00.0", 2, 1, 45), skew("04:00.0", 1, 0, 1)]
    );
    assert!(findings.completeness().is_complete());

    let text = skew("03:00.0", 2, 1, 45).to_string();
    let start =
        "2 kernels and 1 copy on GPU 03:00.0 started before being submitted, by up to 45 ns";
    assert!(text.starts_with(start), "{text}");
}

#[test]
fn a_failure_of_the_tracer_makes_the_trace_incomplete_and_blames_no_program() {
    let mut process = without_exit(Liveness::Dead);
    let text = "recording stopped: the tracer panicked";
    process.add(Notice { text: text.into() });

    let findings = check(process);
    let notice = text.into();
    assert_eq!(list(&findings), [Finding::RecordingStopped { notice }]);
    assert_eq!(
        findings.completeness().to_string(),
        format!("INCOMPLETE: {text}")
    );
}

#[test]
fn a_process_of_unknown_liveness_is_neither_ended_nor_complete() {
    let alive = check(without_exit(Liveness::Alive));
    assert_eq!(list(&alive), [Finding::StillRunning]);

    let dead = check(without_exit(Liveness::Dead));
    assert_eq!(list(&dead), [Finding::AbnormalEnd]);

    let unknown = check(without_exit(Liveness::Unknown));
    assert_eq!(list(&unknown), [Finding::MayBeRunning]);
    assert!(!unknown.completeness().is_complete());
}

#[test]
fn work_and_calls_that_did_not_end_are_missing() {
    let mut process = without_exit(Liveness::Dead);
    let untimed = process.dispatch("scale", 100);
    process.done(untimed, 110, None);
    process.dispatch("scale", 120);
    process.copy_to_gpu(130, 64);
    process.enter("hipDeviceSynchronize", 140, &[]);

    assert_eq!(
        in_words(&list(&check(process))[..4]),
        [
            "1 kernel unfinished",
            "1 copy unfinished",
            "1 call not seen to return",
            "1 kernel finished with no GPU times",
        ]
    );
}

#[test]
fn a_failed_launch_is_blamed_on_its_module_only_if_no_target_of_that_fits() {
    let kinds_with_code_for = |gpu: &str, target: &str| {
        let mut process = ProcessBuilder::with_gpus(1, gpu);
        process.add(Module {
            handle: 5,
            targets: vec![target.into()],
            ..Module::default()
        });
        process.add(Registered {
            address: 0x10,
            module: 5,
            time: 0,
            symbol: "scale".into(),
        });
        process.call("hipLaunchKernel", 10..20, &[0x10], &[INVALID_VALUE]);
        Vec::from_iter(list(&check(process)).iter().map(Finding::kind))
    };

    let blamed = ["not_found", "failed_call"];
    assert_eq!(kinds_with_code_for("gfx942", "gfx90a"), blamed);
    assert_eq!(kinds_with_code_for("gfx90a", "gfx9-4-generic"), blamed);
    let not_blamed = ["failed_call"];
    assert_eq!(kinds_with_code_for("gfx942", "gfx9-4-generic"), not_blamed);
    assert_eq!(kinds_with_code_for("gfx1151", "gfx11-generic"), not_blamed);
}
