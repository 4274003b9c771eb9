//! Walks over traces that are built in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use hsatap_format::entry::{Fault, Window};
use hsatap_format::ops::OP_LIMIT;
use hsatap_format::record::{CALLS_PER_THREAD, EXIT, STACK};
use hsatap_format::state::Counter;

use super::pending::WAITING_LIMIT;
use super::*;
use crate::builder::{ProcessBuilder, pointee, trace_of};
use crate::launch::{Ending, Launch};
use crate::store::Place;
use crate::transfer::Transfer;

const PID: u32 = 70;

fn new_process() -> ProcessBuilder {
    ProcessBuilder::new(PID)
}

/// Adds a call that has no arguments and no effect.
fn plain_call(process: &mut ProcessBuilder, start: u64) {
    process.call("hsa_init", start..start + 1, &[], &[0]);
}

/// Each call as `#id name start..end`, indented by its depth.
fn calls(trace: &Trace, order: Calls) -> Vec<String> {
    let mut lines = Vec::new();
    let walked = trace.walk_all(order, |event| {
        if let Event::Call(call) = event {
            let indent = " ".repeat(call.depth as usize);
            let end = call.end.map_or("?".into(), |end| end.to_string());
            let name = &call.function.name;
            lines.push(format!("{indent}#{} {name} {}..{end}", call.id, call.start));
        }
        Ok(())
    });
    walked.unwrap();
    lines
}

fn launches(trace: &Trace) -> Vec<Launch<'_>> {
    let launch = |event| match event {
        OwnedEvent::Launch(launch) => Some(launch),
        _ => None,
    };
    trace.events().filter_map(launch).collect()
}

fn transfers(trace: &Trace) -> Vec<Transfer<'_>> {
    let transfer = |event| match event {
        OwnedEvent::Transfer(transfer) => Some(transfer),
        _ => None,
    };
    trace.events().filter_map(transfer).collect()
}

fn endings(trace: &Trace) -> Vec<Ending> {
    launches(trace).iter().map(|launch| launch.ending).collect()
}

fn outcome(trace: &Trace) -> Outcome<'_> {
    let process = &trace.processes[0];
    trace.walk(process, Calls::ByEnd, |_| Ok(())).unwrap()
}

mod call_records {
    use super::*;

    #[test]
    fn nested_calls_come_by_start_or_by_end() {
        let mut process = new_process();
        process.enter("hipDeviceSynchronize", 10, &[]);
        plain_call(&mut process, 20);
        process.leave(30, &[0]);
        process.enter("hipFree", 40, &[0]);
        let trace = trace_of([process]);

        let outer = "#1 hipDeviceSynchronize 10..30";
        let inner = " #2 hsa_init 20..21";
        let open = "#3 hipFree 40..?";
        assert_eq!(calls(&trace, Calls::ByStart), [outer, inner, open]);
        assert_eq!(calls(&trace, Calls::ByEnd), [inner, outer, open]);
        assert_eq!(outcome(&trace).last_time, 40);
    }

    #[test]
    fn a_return_is_found_many_chunks_after_its_entry() {
        let mut process = new_process();
        process.enter("hipDeviceSynchronize", 10, &[]);
        for time in 20..40 {
            process.end_chunk();
            plain_call(&mut process, 2 * time);
        }
        process.leave(99, &[0]);
        let trace = trace_of([process]);

        let mut by_start = calls(&trace, Calls::ByStart);
        assert_eq!(by_start.len(), 21);
        assert_eq!(by_start[0], "#1 hipDeviceSynchronize 10..99");
        by_start.rotate_left(1);
        assert_eq!(calls(&trace, Calls::ByEnd), by_start);
    }

    #[test]
    fn threads_are_merged_by_time_and_ids_differ_across_processes() {
        let mut first = new_process();
        plain_call(&mut first, 10);
        plain_call(&mut first, 30);
        first.use_thread(1);
        plain_call(&mut first, 20);
        let mut second = ProcessBuilder::new(90);
        plain_call(&mut second, 5);

        assert_eq!(
            calls(&trace_of([first, second]), Calls::ByEnd),
            [
                "#1 hsa_init 10..11",
                "#1000000000001 hsa_init 20..21",
                "#2 hsa_init 30..31",
                "#2000000000001 hsa_init 5..6",
            ]
        );
    }

    #[test]
    fn a_lost_chunk_is_counted_and_later_calls_keep_their_ids() {
        let mut process = new_process();
        process.enter("hipDeviceSynchronize", 10, &[]);
        process.end_chunk();
        process.leave(15, &[0]);
        plain_call(&mut process, 20);
        process.enter("hipFree", 30, &[0]);
        process.lose_chunk();
        plain_call(&mut process, 40);
        process.leave(50, &[0]);
        let trace = trace_of([process]);

        // The return at 50 is that of the lost `hipFree`, and must not end the first call.
        let expected = ["#1 hipDeviceSynchronize 10..?", " #4 hsa_init 40..41"];
        assert_eq!(calls(&trace, Calls::ByStart), expected);
        assert_eq!(calls(&trace, Calls::ByEnd), expected);
        assert_eq!(outcome(&trace).lost_calls, 2);
    }

    #[test]
    fn a_chunk_that_cannot_be_decoded_is_damage() {
        let mut process = new_process();
        for time in [10, 20, 30] {
            plain_call(&mut process, time);
            process.end_chunk();
        }
        let mut trace = trace_of([process]);
        let chunks = &mut trace.processes[0].stored.chunks;
        chunks.get_mut(&(0, 1)).unwrap().place = Place::Held([0xff].into());

        assert_eq!(outcome(&trace).lost_calls, 1);
        assert_eq!(trace.damage(), [": some records cannot be decoded"]);
    }

    #[test]
    fn a_call_that_the_schema_lacks_is_counted_and_closes_no_other() {
        let unknown_op = OP_LIMIT - 1;
        let mut process = new_process();
        process.enter("hipDeviceSynchronize", 10, &[]);
        process.record(unknown_op, 20, &[]);
        process.record(unknown_op + EXIT, 21, &[]);
        process.leave(30, &[0]);
        let trace = trace_of([process]);

        let expected = ["#1 hipDeviceSynchronize 10..30"];
        assert_eq!(calls(&trace, Calls::ByEnd), expected);
        assert_eq!(outcome(&trace).unknown_records, 1);
    }
}

mod gpu_work {
    use super::*;

    #[test]
    fn a_launch_has_its_kernel_gpu_call_and_range() {
        let mut process = new_process();
        process.push_range(5, "step", 0);
        process.use_queue(2);
        process.launch("scale", 100, 150..400);
        let trace = trace_of([process]);

        let launch = &launches(&trace)[0];
        assert_eq!(launch.name(), Some("scale"));
        assert_eq!(launch.gpu.unwrap().index, 1);
        assert_eq!(launch.ending, Ending::Timed(150, 400));
        assert_eq!(launch.origin.call, Some(2));
        assert_eq!(launch.origin.tid, PID);
        assert_eq!(launch.origin.range.as_deref(), Some("step"));
    }

    #[test]
    fn a_packet_that_is_published_late_has_the_range_and_function_of_its_call() {
        let mut process = new_process();
        process.push_range(5, "outer", 0);
        process.push_range(6, "inner", 1);
        process.call("hipLaunchKernel", 10..20, &[], &[0]);
        process.pop_range(30, 1);
        process.push_range(40, "next", 1);

        process.use_thread(1);
        let packet = hsatap_format::record::Dispatch {
            call: 3,
            ..Default::default()
        };
        process.record(hsatap_format::record::DISPATCH, 50, &packet.to_words());
        let trace = trace_of([process]);

        let origin = &launches(&trace)[0].origin;
        let (function, start) = origin.function.unwrap();
        assert_eq!(origin.range.as_deref(), Some("inner"));
        assert_eq!((function.name.as_str(), start), ("hipLaunchKernel", 10));
        assert_eq!(outcome(&trace).without_dispatch, 0);
    }

    #[test]
    fn an_announced_dispatch_is_one_launch_whether_or_not_its_arguments_came() {
        use hsatap_format::record::{ANNOUNCED, DISPATCH, Dispatch, work_key};

        let packet = |serial, args_len| {
            let dispatch = Dispatch {
                key: work_key(1, serial),
                args_len,
                ..Default::default()
            };
            dispatch.to_words().to_vec()
        };
        let mut process = new_process();
        process.record(ANNOUNCED, 50, &packet(1, 0));
        process.record(ANNOUNCED, 50, &packet(2, 0));
        process.record(DISPATCH, 50, &[packet(1, 8), vec![7]].concat());
        let trace = trace_of([process]);

        let launches = launches(&trace);
        let found = launches
            .iter()
            .map(|launch| (launch.packet.key, launch.kernarg.len()));
        assert_eq!(
            Vec::from_iter(found),
            [(work_key(1, 1), 8), (work_key(1, 2), 0)]
        );
    }

    #[test]
    fn a_stream_is_not_its_handle() {
        let mut process = new_process();
        process.use_stream(0x5000);
        process.launch("on a stream", 100, 110..120);
        process.launch("on the same", 200, 210..220);
        process.call("hipStreamDestroy", 300..310, &[0x5000], &[0]);
        process.launch("after it was destroyed", 400, 410..420);
        let mut created = vec![0];
        created.extend(pointee(&0x5000_u64.to_le_bytes()));
        process.call("hipStreamCreate", 450..460, &[0], &created);
        process.launch("after another was created", 500, 510..520);

        process.use_stream(0);
        process.launch("on the null stream", 600, 610..620);
        process.use_stream(1);
        process.launch("on the legacy stream", 700, 710..720);
        process.use_queue(2);
        process.launch("on another GPU's", 800, 810..820);

        process.use_stream(2);
        process.launch("on the thread's own", 900, 910..920);
        process.use_thread(1);
        process.launch("on another thread's", 1000, 1010..1020);
        let trace = trace_of([process]);

        let ids: Vec<_> = launches(&trace).iter().map(Launch::stream_id).collect();
        assert_eq!(ids, [1, 1, 2, 3, 4, 4, 5, 6, 7].map(Some));
    }

    #[test]
    fn launches_come_in_the_order_of_submission_however_they_end() {
        let mut process = new_process();
        let [first, _, third, fourth] = [10, 20, 30, 40].map(|at| process.dispatch("scale", at));
        process.done(third, 50, None);
        process.done(first, 70, Some(11..12));
        // The thread that reaps can be read before the one that submitted.
        process.use_thread(1);
        process.done(fourth, 35, Some(41..42));

        assert_eq!(
            endings(&trace_of([process])),
            [
                Ending::Timed(11, 12),
                Ending::Unfinished,
                Ending::Untimed,
                Ending::Timed(41, 42),
            ]
        );
    }

    #[test]
    fn a_slow_kernel_holds_up_only_so_many_and_still_gets_its_times() {
        let mut process = new_process();
        let slow = process.dispatch("slow", 10);
        for _ in 0..WAITING_LIMIT {
            let quick = process.dispatch("quick", 20);
            process.done(quick, 20, Some(21..22));
        }
        process.done(slow, 30, Some(11..29));

        let endings = endings(&trace_of([process]));
        assert_eq!(endings.len(), WAITING_LIMIT + 1);
        assert_eq!(endings[WAITING_LIMIT], Ending::Timed(11, 29));
    }

    #[test]
    fn work_whose_ending_was_dropped_with_old_records_is_left_out() {
        let mut process = new_process();
        process.set_counter(Counter::DroppedLen, 1);
        let [_, second, _] = [10, 20, 30].map(|at| process.dispatch("scale", at));
        process.done(second, 40, Some(21..22));

        let expected = [Ending::Timed(21, 22), Ending::Unfinished];
        assert_eq!(endings(&trace_of([process])), expected);
    }

    #[test]
    fn each_launch_has_its_own_cluster() {
        let mut process = new_process();
        process.dispatch("scale", 10);
        process.dispatch_in_clusters("scale", 20, [2, 1, 1]);
        process.dispatch_in_clusters("scale", 30, [4, 2, 255]);
        process.dispatch("scale", 40);
        let trace = trace_of([process]);

        let clusters: Vec<_> = launches(&trace).iter().map(Launch::cluster).collect();
        assert_eq!(clusters, [None, Some([2, 1, 1]), Some([4, 2, 255]), None]);
    }

    #[test]
    fn skew_is_how_long_before_its_submission_work_started() {
        let mut process = new_process();
        process.launch("early", 100, 70..200);
        process.launch("on time", 300, 300..400);
        #[allow(clippy::reversed_empty_ranges)] // Faulty hardware gives such times.
        process.launch("reversed", 500, 450..440);
        process.dispatch("unfinished", 600);
        let copy = process.copy_to_gpu(700, 64);
        process.done(copy, 800, Some(695..750));
        let trace = trace_of([process]);

        let skews: Vec<_> = launches(&trace).iter().map(Launch::skew).collect();
        assert_eq!(skews, [Some(30), Some(0), None, None]);
        assert_eq!(transfers(&trace)[0].skew(), Some(5));
    }

    #[test]
    fn the_pieces_of_one_copy_are_joined() {
        let mut process = new_process();
        process.enter("hipMemcpy", 10, &[]);
        let head = process.copy_to_gpu(11, 1000);
        let tail = process.copy_to_gpu(12, 24);
        process.done(head, 50, Some(20..30));
        process.done(tail, 50, Some(30..45));
        process.leave(60, &[0]);
        let trace = trace_of([process]);

        let [copy] = &transfers(&trace)[..] else {
            panic!("there must be one copy");
        };
        assert_eq!(copy.direction, Some("host_to_device"));
        assert_eq!(copy.gpus, [None, Some(0)]);
        assert_eq!(copy.pieces, 2);
        assert_eq!(copy.bytes, Some(1024));
        assert_eq!(copy.ending, Ending::Timed(20, 45));
    }

    #[test]
    fn a_launch_call_needs_a_dispatch_unless_it_is_captured_or_near_a_pause() {
        const SECOND: u64 = 1_000_000_000;
        let launch_nothing = |process: &mut ProcessBuilder, time| {
            process.call("hipLaunchKernel", time..time + 1, &[], &[0]);
        };

        let mut process = new_process();
        process.launch("scale", 100, 150..160);
        launch_nothing(&mut process, 200);
        process.call("hipStreamBeginCapture", 300..301, &[], &[0]);
        launch_nothing(&mut process, 400);
        process.call("hipStreamEndCapture", 500..501, &[], &[0]);
        launch_nothing(&mut process, SECOND);
        process.add(Window {
            time: SECOND,
            paused: true,
        });
        let trace = trace_of([process]);

        assert_eq!(outcome(&trace).launch_calls, 2);
        assert_eq!(outcome(&trace).without_dispatch, 1);
    }
}

mod memory_and_ranges {
    use super::*;

    #[test]
    fn held_memory_follows_allocations_and_a_fault_gets_the_nearest_of_its_time() {
        let mut process = new_process();
        process.allocate(10, 0x1000, 256);
        process.allocate(20, 0x2000, 512);
        process.free(30, 0x1000);
        process.allocate(50, 0x1000, 64);
        process.add(Fault {
            time: 40,
            address: 0x1100,
            ..Fault::default()
        });
        let trace = trace_of([process]);

        let held = |event| match event {
            OwnedEvent::Memory { bytes, .. } => Some(bytes),
            _ => None,
        };
        let held: Vec<u64> = trace.events().filter_map(held).collect();
        assert_eq!(held, [256, 768, 512, 576]);

        let outcome = outcome(&trace);
        assert_eq!(outcome.memory.peak, 768);
        let nearest = outcome.near_faults[0].unwrap();
        assert_eq!(nearest.number, 1);
        assert_eq!(nearest.freed, Some((30, 3)));
    }

    #[test]
    fn a_freed_address_counts_only_on_the_device_side_of_a_copy() {
        const HOST_TO_DEVICE: u64 = 1;
        let mut process = new_process();
        process.allocate(10, 0x1000, 256);
        process.free(20, 0x1000);
        let mut copy = |time, from, to| {
            let arguments = [to, from, 8, HOST_TO_DEVICE];
            process.call("hipMemcpy", time..time, &arguments, &[0]);
        };
        copy(30, 0x1000, 0x9000);
        copy(40, 0x9000, 0x1010);

        let start = |event| match event {
            OwnedEvent::Dangling { call, .. } => Some(call.as_call().start),
            _ => None,
        };
        let starts: Vec<u64> = trace_of([process]).events().filter_map(start).collect();
        assert_eq!(starts, [40]);
    }

    #[test]
    fn ranges_stay_paired_where_a_pause_hid_a_pop() {
        let mut process = new_process();
        process.push_range(10, "outer", 0);
        process.push_range(20, "popped unseen", 1);
        process.pop_range(30, 0);
        process.push_range(40, "open", 0);

        let describe = |event| match event {
            OwnedEvent::Range { range, .. } => Some(format!("{} {:?}", range.name, range.end)),
            _ => None,
        };
        let ranges: Vec<String> = trace_of([process]).events().filter_map(describe).collect();
        assert_eq!(
            ranges,
            ["popped unseen None", "outer Some(30)", "open None"]
        );
    }
}

mod interfaces {
    use super::*;

    /// A trace of this many chunks, with a call in each.
    fn trace_of_chunks(count: u64) -> Trace {
        let mut process = new_process();
        for index in 0..count {
            plain_call(&mut process, 10 + 2 * index);
            process.end_chunk();
        }
        trace_of([process])
    }

    #[test]
    fn a_pulled_call_keeps_its_arguments_and_its_stack() {
        let mut process = new_process();
        process.use_thread(1);
        process.enter("hipMalloc", 10, &[0x7f00, 256]);
        process.record(STACK, 10, &[0xa, 0xb]);
        let results = [vec![0], pointee(&0x1000u64.to_le_bytes())].concat();
        process.leave(20, &results);
        let trace = trace_of([process]);

        for order in [Calls::ByStart, Calls::ByEnd] {
            let events: Vec<_> = trace.events_of(&trace.processes[0], order).collect();
            let [OwnedEvent::Thread { tid, .. }, OwnedEvent::Call(call), _] = &events[..] else {
                panic!("there must be a thread, a call and a change of memory");
            };
            let call = call.as_call();
            assert_eq!(*tid, PID + 1);
            assert_eq!(call.id, CALLS_PER_THREAD + 1);
            assert_eq!(call.signature(), "hipMalloc(ptr=&0x1000, size=256)");
            assert_eq!(call.stack, [0xa, 0xb]);
        }
    }

    #[test]
    fn the_iterator_reads_only_as_far_as_it_is_pulled() {
        let mut trace = trace_of_chunks(50);
        let chunks_read = Arc::new(AtomicUsize::new(0));
        let counter = chunks_read.clone();
        trace.on_progress = Some(Box::new(move || {
            counter.fetch_add(1, Ordering::Relaxed);
        }));

        // The first event is the thread's.
        let mut events = trace.events();
        assert_eq!(events.by_ref().take(4).count(), 4);
        assert_eq!(chunks_read.load(Ordering::Relaxed), 3);
        assert!(events.outcomes().is_empty());

        assert_eq!(events.by_ref().count(), 47);
        assert_eq!(events.outcomes()[0].last_time, 109);
    }

    #[test]
    fn an_error_of_the_visitor_ends_the_walk() {
        let mut visits = 0;
        let walked = trace_of_chunks(50).walk_all(Calls::ByEnd, |_| {
            visits += 1;
            Err(io::Error::other("no room").into())
        });
        assert_eq!(walked.unwrap_err().to_string(), "no room");
        assert_eq!(visits, 1);
    }

    #[test]
    fn a_trace_can_be_sent_to_a_thread_and_walked_by_several() {
        let trace = Arc::new(trace_of_chunks(50));
        let walkers = [trace.clone(), trace]
            .map(|trace| thread::spawn(move || calls(&trace, Calls::ByEnd).len()));
        assert_eq!(walkers.map(|walker| walker.join().unwrap()), [50, 50]);
    }
}
