//! Idle time by cause, on traces that are built in memory. Times are in microseconds.

use std::ops::Range;

use hsatap_format::entry;
use hsatap_trace::builder::{ProcessBuilder, trace_of};

use super::*;
use crate::answers::survey::Survey;
use crate::filter::Filter;

const US: u64 = 1000;

fn us(times: Range<u64>) -> Range<u64> {
    times.start * US..times.end * US
}

/// A launch call of 2 µs, which submits its kernel as it ends.
fn launch(process: &mut ProcessBuilder, submitted: u64, ran: Range<u64>) {
    process.enter("hipLaunchKernel", (submitted - 2) * US, &[]);
    let key = process.dispatch("scale", submitted * US);
    process.leave(submitted * US, &[0]);
    process.done(key, submitted * US, Some(us(ran)));
}

/// A process whose first kernel ends at 1,000 µs.
fn started() -> ProcessBuilder {
    let mut process = ProcessBuilder::new(1);
    launch(&mut process, 10, 20..1000);
    process
}

fn with_gpu<T>(process: ProcessBuilder, filter: &Filter, ask: impl FnOnce(&GpuUse) -> T) -> T {
    let trace = trace_of([process]);
    let survey = Survey::new(&trace, filter, |_, _| {}).unwrap();
    ask(&survey.processes[0].gpus[&0])
}

/// The causes of a process's idle time, which must add up to all of it.
fn causes(process: ProcessBuilder) -> String {
    with_gpu(process, &Filter::default(), |gpu| {
        let shares = gpu.causes.by_time();
        let sum: u64 = shares.iter().map(|share| share.time).sum();
        assert_eq!(sum, gpu.idle());
        let text = |share: &Share| format!("{} {}", share.cause.key(), share.time / US);
        Vec::from_iter(shares.iter().map(text)).join(", ")
    })
}

#[test]
fn a_gpu_with_no_kernel_waits_for_what_the_launching_thread_does() {
    let mut process = started();
    process.call("hipMalloc", us(1100..1400), &[], &[0]);
    launch(&mut process, 2002, 2007..3000);
    assert_eq!(
        causes(process),
        "host_code 700, hipMalloc 300, launch_overhead 7"
    );
}

#[test]
fn a_call_that_blocks_is_blamed_for_the_host_code_that_could_have_overlapped() {
    let mut process = started();
    process.call("hipFree", us(400..1010), &[], &[0]);
    launch(&mut process, 2002, 2002..3000);
    assert_eq!(
        causes(process),
        "hipFree 610, host_code 390, launch_overhead 2"
    );
}

#[test]
fn a_call_counts_for_every_gpu_that_it_holds_up() {
    let mut process = started();
    process.call("hipMemcpy", us(1000..1900), &[], &[0]);
    process.use_queue(2);
    launch(&mut process, 1902, 1902..3000);
    process.use_queue(1);
    launch(&mut process, 1904, 1904..3000);
    assert_eq!(causes(process), "hipMemcpy 900, launch_overhead 4");
}

#[test]
fn a_submitted_kernel_waits_for_a_copy_only_if_there_was_one() {
    let mut process = started();
    process.enter("hipMemcpyAsync", 20 * US, &[]);
    let copy = process.copy_to_gpu(21 * US, 4096);
    process.leave(22 * US, &[0]);
    process.done(copy, 22 * US, Some(us(1000..1795)));
    launch(&mut process, 30, 1800..2000);
    launch(&mut process, 2002, 2002..2100);
    assert_eq!(causes(process), "copy 795, launch_overhead 7");

    let mut process = started();
    launch(&mut process, 30, 1800..2000);
    assert_eq!(causes(process), "unknown 800");
}

#[test]
fn a_dependency_needs_a_call_that_makes_one() {
    let mut process = started();
    process.call("hipStreamWaitEvent", us(20..21), &[], &[0]);
    launch(&mut process, 30, 1800..2000);
    launch(&mut process, 40, 2300..3000);
    assert_eq!(causes(process), "dependency 800, unknown 300");
}

#[test]
fn a_pause_is_not_idle_time() {
    let mut process = started();
    for (time, paused) in [(1100, true), (9000, false)] {
        process.add(entry::Window {
            time: time * US,
            paused,
        });
    }
    // The GPU first works through kernels that were submitted in the pause.
    launch(&mut process, 9100, 9500..9600);
    with_gpu(process, &Filter::default(), |gpu| {
        assert_eq!(gpu.not_recorded(), 8400 * US);
        assert_eq!(gpu.surely_idle(), 100 * US);
        assert_eq!(gpu.longest_gaps()[0].length, 100 * US);
    });
}

#[test]
fn lost_records_are_not_idle_time() {
    let mut process = started();
    process.end_chunk();
    launch(&mut process, 2000, 2000..5000);
    process.lose_chunk();
    launch(&mut process, 6000, 6000..7000);
    assert_eq!(causes(process), "not_recorded 5000");
}

#[test]
fn a_kernel_with_no_times_is_not_idle_time() {
    let mut process = started();
    let key = process.dispatch("untimed", 500 * US);
    process.done(key, 500 * US, None);
    launch(&mut process, 6000, 6000..7000);
    assert_eq!(causes(process), "not_recorded 5000");
}

#[test]
fn time_between_calls_is_unknown_if_some_calls_were_left_out() {
    let mut process = started();
    process.set_variable("HSATAP_FUNCTIONS", "hipLaunchKernel");
    launch(&mut process, 2002, 2002..3000);
    assert_eq!(causes(process), "unknown 1000, launch_overhead 2");
}

#[test]
fn very_many_calls_keep_their_time() {
    let mut process = started();
    for call in 0..100_000 {
        let start = 1000 + 4 * call;
        process.call("hipGetDevice", us(start..start + 3), &[], &[0]);
        if call % 1000 == 0 {
            process.end_chunk();
        }
    }
    launch(&mut process, 401_002, 401_002..402_000);
    with_gpu(process, &Filter::default(), |gpu| {
        // The gap begins within a batch of calls that were summed up.
        let in_calls = gpu.causes.time_of(Cause::Call("hipGetDevice"));
        assert!(in_calls.abs_diff(300_000 * US) < 1000 * US, "{in_calls}");
    });
}

#[test]
fn a_window_cuts_the_kernels_at_its_edges() {
    let mut process = started();
    launch(&mut process, 1100, 1100..2000);
    launch(&mut process, 5000, 5000..6000);
    let filter = Filter {
        from: Some(900 * US),
        to: Some(1500 * US),
        ..Filter::default()
    };
    with_gpu(process, &filter, |gpu| {
        assert_eq!(gpu.busy, 500 * US);
        assert_eq!(gpu.idle(), 100 * US);
    });
}

#[test]
fn streams_that_take_turns_are_held_back_and_those_that_overlap_are_not() {
    let streams = |second: Range<u64>| {
        let mut process = ProcessBuilder::new(1);
        process.use_stream(0x100);
        launch(&mut process, 10, 20..1000);
        process.use_stream(0x200);
        launch(&mut process, 20, second);
        with_gpu(process, &Filter::default(), |gpu| {
            let streams = &gpu.streams;
            [streams.held_back, streams.by_shared_queue, streams.overlap]
        })
    };
    assert_eq!(streams(1000..2000), [980 * US, 980 * US, 0]);
    assert_eq!(streams(20..900), [0, 0, 880 * US]);
}

#[test]
fn the_causes_of_any_trace_add_up() {
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..200 {
        let mut process = started();
        let mut now = 20;
        for _ in 0..30 {
            let length = random.u64(0..200);
            process.call("hipMemcpy", us(now..now + length), &[], &[0]);
            now += length + random.u64(3..200);
            // Some start before their submission, as with skewed clocks.
            let start = now + random.u64(0..400) - 10;
            launch(&mut process, now, start..start + random.u64(0..150));
        }
        assert_ne!(causes(process), "");
    }
}
