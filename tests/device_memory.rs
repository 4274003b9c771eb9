//! Kernels' arguments and rings in device memory, where each read by the host crosses the bus.

use crate::support::device_log::{Line, lines_of, number};
use crate::support::*;

/// The `m` of each GEMM of `far_arguments.cpp`, and how often it runs.
fn assert_has_every_gemm(case: &Case) {
    let mut rows = case.rows("gemms");
    rows.sort_by_key(|row| int(&row["m"]));
    assert_eq!(column(&rows, "m"), Vec::from_iter(100..=109));
    assert_eq!(column(&rows, "calls"), [1, 1, 1, 1, 4, 4, 2, 2, 2, 2]);
}

fn with_slow_bus(stack: Stack) -> Case {
    Case::new(stack)
        .with("HIP_FORCE_DEV_KERNARG", 1)
        .with("HSATAP_VGPU_SLOW_BUS", 1)
}

/// How often the host read kernels' arguments in one phase.
#[derive(Debug, Default, PartialEq)]
struct Reads {
    before_doorbell: usize,
    after_doorbell: usize,
}

fn address(line: &Line, key: &str) -> u64 {
    u64::from_str_radix(line[key].trim_start_matches("0x"), 16).unwrap()
}

/// The dispatch whose arguments a read is of.
fn dispatch_of<'a>(read: &Line, dispatches: &'a [Line]) -> Option<&'a Line> {
    // A wide load can begin a little before the arguments.
    let last_byte = address(read, "address") | 31;
    let below = dispatches
        .iter()
        .filter(|dispatch| address(dispatch, "kernarg") <= last_byte);
    below.max_by_key(|dispatch| address(dispatch, "kernarg"))
}

fn reads_of_gemms(case: &Case, log: &str) -> usize {
    let log = std::fs::read_to_string(case.path(log)).unwrap();
    let dispatches = lines_of("dispatch", &log);
    let reads = lines_of("read", &log);
    let of_reads = reads
        .iter()
        .filter_map(|read| dispatch_of(read, &dispatches));
    of_reads
        .filter(|dispatch| dispatch["name"].contains("Cijk_"))
        .count()
}

fn reads_in(case: &Case, log: &str, phase: &str) -> Reads {
    let log = std::fs::read_to_string(case.path(log)).unwrap();
    let (until_end, _) = log.split_once(&format!("phase {phase}\n")).unwrap();
    let text = until_end.rsplit("phase ").next().unwrap();
    let dispatches = lines_of("dispatch", text);

    let mut reads = Reads::default();
    for read in lines_of("read", text) {
        let dispatch = dispatch_of(&read, &dispatches);
        if dispatch.is_some_and(|found| number(found, "index") <= number(&read, "doorbell")) {
            reads.after_doorbell += 1;
        } else {
            reads.before_doorbell += 1;
        }
    }
    reads
}

#[test]
fn no_arguments_are_read_before_a_doorbell_and_a_gemms_not_at_all() {
    let case = with_slow_bus(ROCM_7_2);
    case.untraced("@far_arguments.cpp untraced-log").ok();
    case.record("", "@far_arguments.cpp log").ok();
    assert_has_every_gemm(&case);
    case.launches_as_logged();
    case.check().ok();

    // HIP itself reads a byte of each launch's arguments back, to know that they have arrived.
    let untraced = |phase| reads_in(&case, "untraced-log", phase);
    let traced = |phase| reads_in(&case, "log", phase);
    assert!(untraced("gemms").before_doorbell > 0);
    assert_eq!(traced("gemms"), untraced("gemms"));
    assert_eq!(traced("replays"), untraced("replays"));

    let fills = traced("fills");
    assert_eq!(fills.before_doorbell, untraced("fills").before_doorbell);
    assert!((1..=10 * 11).contains(&fills.after_doorbell), "{fills:?}");
}

#[test]
fn a_graphs_gemms_are_right_after_it_has_changed_however_hip_launches_it() {
    // Without captured packets, HIP gives one address to the arguments of one node after another.
    let case = Case::new(ROCM_6_4).with("DEBUG_CLR_GRAPH_PACKET_CAPTURE", 0);
    case.record("--domains kernels", "@far_arguments.cpp log")
        .ok();
    assert_has_every_gemm(&case);
}

/// The reads that tracing adds to 100 launches on a ring that is asked for in device memory.
fn added_reads_of_ring(case: &Case) -> usize {
    let program = "@rocm10_queues.cpp described @hsa_kernels.cl";
    case.untraced(program).ok();
    case.record("", program).ok();
    assert_eq!(case.launches_as_logged().len(), 200);
    case.check().ok();

    let [untraced, traced] = ["untraced-log", "log"].map(|log| {
        let text = std::fs::read_to_string(case.path(log)).unwrap();
        lines_of("read", &text).len()
    });
    traced.saturating_sub(untraced)
}

/// What `check` says about where the packets were.
fn note_on_ring(case: &Case) -> String {
    let mut findings = case.rows("check");
    findings.retain(|finding| finding["kind"] == "device_ring");
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_eq!(findings[0]["level"], "note");
    findings[0]["text"].to_string()
}

#[test]
fn a_ring_that_is_asked_for_in_device_memory_is_put_where_no_read_crosses_the_bus() {
    let case = with_slow_bus(ROCM_10);
    assert_eq!(added_reads_of_ring(&case), 0);
    assert!(note_on_ring(&case).contains("were put in host memory"));

    // The trace has what the program asked for.
    let call = &case.rows("calls --name hsa_amd_queue_create")[0];
    assert_eq!(call["args"]["descs"][1]["flags"], 1);
}

#[test]
fn a_packet_that_is_left_in_device_memory_is_read_in_two_loads() {
    let case = with_slow_bus(ROCM_10).with("HSATAP_KEEP_DEVICE_RINGS", 1);
    // The bus is slow from the second of the ring's 100 packets on. Another thread may publish a
    // packet, and reads its header first.
    let reads = added_reads_of_ring(&case);
    assert!((198..250).contains(&reads), "{reads}");
    assert!(note_on_ring(&case).contains("a read across the bus"));
}

#[test]
fn the_runtimes_own_switch_leaves_rings_in_device_memory_and_check_names_it() {
    let case = Case::new(ROCM_7_2).with("HSA_ALLOCATE_QUEUE_DEV_MEM", 1);
    case.record("", "@far_arguments.cpp log").ok();
    assert_has_every_gemm(&case);
    assert!(note_on_ring(&case).contains("HSA_ALLOCATE_QUEUE_DEV_MEM"));
}

#[test]
fn hipblaslts_arguments_come_from_the_host_too() {
    let problems = [
        "-m 640 -n 320 -k 64 -r bf16_r --transA T --bias_vector --activation_type relu",
        "--grouped_gemm --api_method cpp -m 64 -m 300 -n 32 -k 64 -r f16_r",
    ];
    for problem in problems {
        let case = with_slow_bus(ROCM_7_2);
        // The bus is slow once the first launch has been waited for.
        let program = format!("hipblaslt-bench {problem} -j 1 -i 5");
        case.untraced(&program).ok();
        case.record("", &program).ok();
        assert_eq!(case.rows("gemms")[0]["unknown"], Value::Null);

        // HIP makes one read for each launch. An upload's kernel can make the first one's slow too.
        for log in ["untraced-log", "log"] {
            let reads = reads_of_gemms(&case, log);
            assert!((5..=6).contains(&reads), "{reads} in {log} of {problem}");
        }
    }
}
