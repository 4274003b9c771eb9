//! Surveys of traces that are built in memory.

use hsatap_trace::builder::{ProcessBuilder, trace_of};

use super::*;
use crate::answers::idle::Period;

fn survey(trace: &Trace) -> Survey<'_> {
    Survey::new(trace, &Filter::default(), |_, _| {}).unwrap()
}

/// A process with a rank, whose one kernel ends at some time.
fn rank(number: u32, end: u64) -> ProcessBuilder {
    let mut process = ProcessBuilder::new(100 + number);
    process.set_variable("RANK", &number.to_string());
    process.launch("scale", 100, 200..end);
    process
}

#[test]
fn only_outermost_calls_count_as_the_programs_time() {
    let mut process = ProcessBuilder::new(1);
    process.enter("hipDeviceSynchronize", 100, &[]);
    process.call("hsa_signal_wait_scacquire", 110..190, &[], &[0]);
    process.leave(200, &[0]);
    process.call("hipGetDevice", 300..330, &[], &[0]);
    let trace = trace_of([process]);
    let survey = survey(&trace);

    let total = |function: FunctionUse<'_>| format!("{} {}", function.name, function.times.total);
    let totals: Vec<String> = survey.function_uses().map(total).collect();
    assert_eq!(totals, ["hipDeviceSynchronize 100", "hipGetDevice 30"]);
    assert_eq!(survey.processes[0].calls, 3);
    assert_eq!(survey.processes[0].blocked(), Some(100));
}

#[test]
fn kernels_that_overlap_or_start_out_of_order_are_busy_time_once() {
    let mut process = ProcessBuilder::new(1);
    process.launch("last", 100, 900..1000);
    process.launch("first", 150, 200..500);
    process.launch("overlapping", 200, 400..600);
    let trace = trace_of([process]);
    let survey = survey(&trace);

    let gpu = &survey.processes[0].gpus[&0];
    let period = Period {
        start: 200,
        end: 1000,
    };
    assert_eq!(gpu.period(), Some(period));
    assert_eq!(gpu.busy, 500);
    assert_eq!(gpu.idle(), 300);
    assert_eq!(gpu.gaps[0].next, Some("last"));
    assert_eq!(gpu.gaps[0].queued, Some(true));
}

#[test]
fn a_copy_that_waits_inside_is_blocked_time() {
    let mut process = ProcessBuilder::new(1);
    process.enter("hipMemcpyAsync", 100, &[]);
    process.call("hsa_signal_wait_scacquire", 110..190, &[], &[0]);
    process.leave(200, &[0]);
    process.call("hipMemcpyAsync", 300..330, &[], &[0]);
    let trace = trace_of([process]);
    assert_eq!(survey(&trace).processes[0].blocked(), Some(100));
}

#[test]
fn a_shared_gpu_is_busy_once_while_two_processes_run_kernels() {
    let mut late = ProcessBuilder::new(2);
    late.launch("scale", 100, 900..1500);
    late.launch("scale", 1900, 2000..2200);
    let trace = trace_of([rank(0, 1000), late]);
    let devices = survey(&trace).devices();

    assert_eq!(devices.len(), 1);
    assert_eq!(devices[0].processes.len(), 2);
    assert_eq!(devices[0].busy, 1500);
    assert_eq!(devices[0].surely_idle(), 500);
}

#[test]
fn totals_are_of_what_starts_in_the_window() {
    let mut process = ProcessBuilder::new(1);
    process.launch("before", 100, 200..300);
    process.launch("inside", 1000, 1100..1300);
    process.launch("after", 2000, 2100..2200);
    let trace = trace_of([process]);
    let filter = Filter {
        from: Some(500),
        to: Some(1500),
        ..Filter::default()
    };
    let survey = Survey::new(&trace, &filter, |_, _| {}).unwrap();

    assert_eq!(survey.processes[0].calls, 1);
    assert_eq!(survey.processes[0].launches, 1);
    assert_eq!(survey.kernels.len(), 1);
    assert_eq!(survey.processes[0].gpu_busy(), 200);
}

#[test]
fn a_range_gets_the_work_that_was_submitted_in_it() {
    let mut process = ProcessBuilder::new(1);
    process.push_range(50, "step", 0);
    process.launch("inside", 100, 700..740);
    let copy = process.copy_to_gpu(200, 4096);
    process.pop_range(300, 0);
    process.done(copy, 400, Some(210..217));
    process.launch("outside", 500, 800..900);
    let trace = trace_of([process]);
    let survey = survey(&trace);

    let (name, step) = &survey.ranges[0];
    assert_eq!(&**name, "step");
    assert_eq!(step.host.total, 250);
    assert_eq!(step.kernels.total, 40);
    assert_eq!(step.copies.total, 7);

    let copies = survey.copy_uses().next().unwrap();
    assert_eq!(copies.direction, "host_to_device");
    assert_eq!(copies.bytes, 4096);
}

#[test]
fn the_late_rank_is_compared_with_the_median_of_the_others() {
    let trace = trace_of([rank(0, 1000), rank(1, 9000), rank(2, 2000), rank(3, 8000)]);
    let survey = survey(&trace);

    assert_eq!(survey.latest_rank(), Some((1, 7000)));
    // The ranks share one kernel.
    assert_eq!(survey.kernels.len(), 1);
    assert_eq!(survey.kernels[0].calls, 4);
}

#[test]
fn a_filter_leaves_other_ranks_out() {
    let trace = trace_of([rank(0, 1000), rank(1, 9000)]);
    let filter = Filter {
        ranks: vec![1],
        ..Filter::default()
    };
    let survey = Survey::new(&trace, &filter, |_, _| {}).unwrap();

    assert_eq!(survey.sum(|activity| activity.gpu_busy()), 8800);
    assert_eq!(survey.late_rank(), None);
}
