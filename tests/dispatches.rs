//! The trace's dispatches against the device's own log.

use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

/// Runs a program untraced and traced, compares both with the trace, and returns its launches.
fn compare(case: &Case, program: &str) -> Vec<Value> {
    let untraced = case.untraced(program);
    let traced = case.record("", program);
    assert_eq!(traced.status, untraced.status, "{untraced:?}");
    case.assert_same_dispatches();
    case.check().ok();
    case.launches_as_logged()
}

#[test]
fn rocminfo_prints_the_same_and_its_queries_are_decoded() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_COUNT", 2);
        let traced = case.record("", "rocminfo").ok();
        assert_eq!(traced.out, case.untraced("rocminfo").ok().out);
        assert!(case.rows("launches").is_empty());

        let calls = case.rows("calls");
        let queries = named(&calls, "hsa_agent_get_info");
        let names_a_gpu = |call: &&&Value| {
            call["args"]["attribute"] == "HSA_AGENT_INFO_NAME"
                && call["args"]["value"] == "gfx90a"
                && call["result"] == "HSA_STATUS_SUCCESS"
        };
        assert_eq!(queries.iter().filter(names_a_gpu).count(), 2);

        let iteration = named(&calls, "hsa_iterate_agents")[0];
        assert!(iteration["parent"].is_null());
        for query in queries {
            assert!(int(&query["start_ns"]) >= int(&iteration["start_ns"]));
            assert!(!query["parent"].is_null());
        }
    }
}

#[test]
fn the_examples_match_the_log() {
    let examples = [
        (
            "@vector_add.hip",
            "add(float const*, float const*, float*, int)",
        ),
        (
            "@histogram.hip",
            "count_values(unsigned int const*, unsigned int*)",
        ),
        ("@hsa_dispatch.cpp @hsa_kernels.cl", "squares"),
    ];
    for stack in STACKS {
        for (program, kernel) in examples {
            let launches = compare(&Case::new(stack), program);
            assert!(named(&launches, kernel)[0]["call"].is_u64(), "{launches:?}");
        }
    }
}

#[test]
fn the_bench_tools_show_twelve_launches_of_a_tensile_kernel() {
    let tools = [
        ("gfx90a", "hipblaslt-bench -m 512 -n 384 -k 256 -r f16_r"),
        (
            "gfx1030",
            "rocblas-bench -f gemm -r f32_r -m 512 -n 384 -k 256",
        ),
    ];
    for stack in [ROCM_6_4, ROCM_7_2, ROCM_10] {
        for (gpu, program) in tools {
            let case = Case::new(stack)
                .on(gpu)
                .with("HSATAP_VGPU_KERNEL_NS", 25_000);
            compare(&case, program);

            let kernel = &case.rows("kernels --name Cijk_")[0];
            assert_eq!(kernel["calls"], 12);
            assert!((int(&kernel["total_ns"]) - 12 * 25_000).abs() <= 500);
            for resource in ["vgprs", "sgprs", "lds"] {
                assert!(int(&kernel[resource]) > 0, "{resource}");
            }

            let table = case.hsatap("kernels t").ok().says("gemm NN f");
            let table = table.says("Cijk_Ailk_Bljk_").says("GPU times are virtual");
            for line in table.out.lines().filter(|line| !line.starts_with("object")) {
                assert!(line.len() < 140, "{line}");
            }
        }
    }
}

#[test]
fn bursts_cycles_and_overlaps_are_traced_whole() {
    for stack in STACKS {
        for (name, count) in [("bursts", 2801), ("cycles", 3), ("overlapping", 51)] {
            let case = Case::new(stack)
                .with("HSATAP_VGPU_OVERLAP", 1)
                .with("HSATAP_VGPU_KERNEL_NS", "30000,4000,9000");
            let launches = compare(&case, &format!("@queues.cpp {name} @hsa_kernels.cl"));
            assert_eq!(launches.len(), count);
        }
    }
}

#[test]
fn each_of_several_producers_gets_its_own_dispatches() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 2000);
        case.record("", "@queues.cpp producers @hsa_kernels.cl")
            .ok();
        let launches = case.launches_as_logged();
        assert_eq!(launches.len(), 8001);

        // Each of the four threads has a grid of its own.
        let mut threads_and_grids = BTreeSet::new();
        for launch in launches[..8000]
            .iter()
            .filter(|launch| launch["call"].is_u64())
        {
            threads_and_grids.insert((int(&launch["tid"]), int(&launch["grid"][0])));
        }
        assert_eq!(threads_and_grids.len(), 4, "{threads_and_grids:?}");
    }
}

#[test]
fn the_programs_own_signal_keeps_its_meaning_and_its_times() {
    for stack in STACKS {
        let case = Case::new(stack);
        let ran = case.record("", "@queues.cpp signals @hsa_kernels.cl").ok();
        let launches = case.launches_as_logged();
        assert_eq!(ran.out.lines().count(), 20);
        assert_eq!(launches.len(), 31);
        for (line, launch) in ran.out.lines().zip(&launches) {
            let (start, _end) = line.split_once(' ').unwrap();
            let start: i64 = start.parse().unwrap();
            assert!((start - int(&launch["start_ns"])).abs() <= 1000);
        }
    }
}

#[test]
fn a_reused_address_gets_the_new_name() {
    for stack in STACKS {
        let case = Case::new(stack);
        let ran = case
            .record("", "@queues.cpp reload @hsa_kernels.cl @renamed.cl")
            .ok();
        let addresses: Vec<&str> = ran.out.lines().collect();
        let was_reused = addresses.windows(2).any(|pair| pair[0] == pair[1]);
        assert!(was_reused, "no address was reused");

        assert_eq!(named(&case.launches_as_logged(), "another").len(), 3);
        for object in case.rows("objects") {
            assert!(object["uri"].as_str().unwrap().starts_with("file://"));
            assert!(int(&object["unload_ns"]) > int(&object["load_ns"]));
        }
    }
}

#[test]
fn a_full_hardware_queue_and_a_long_graph_do_no_harm() {
    for stack in STACKS {
        let full = Case::new(stack)
            .with("ROC_AQL_QUEUE_SIZE", 64)
            .with("HSATAP_VGPU_KERNEL_NS", 100_000);
        assert_eq!(compare(&full, "@endings.cpp 2000 return").len(), 2000);

        let long = Case::new(stack).with("ROC_AQL_QUEUE_SIZE", 1024);
        assert_eq!(compare(&long, "@graph.cpp 700 4 sync").len(), 2800);
    }
}

/// The words of the two unknown packets that `queues.cpp strangers` sends, as a log has them.
fn strange_packets(case: &Case, log: &str) -> Vec<String> {
    let log = fs::read_to_string(case.path(log)).unwrap();
    let packets = log.lines().filter_map(|line| line.split_once("words="));
    let words = packets.map(|(_, words)| words.to_owned());
    words
        .filter(|words| words.contains("abcd") || words.contains("1234"))
        .collect()
}

#[test]
fn strange_packets_pass_intact_and_are_reported() {
    let program = "@queues.cpp strangers @hsa_kernels.cl";
    for stack in STACKS {
        let case = Case::new(stack);
        case.untraced(program).ok();
        case.record("", program)
            .ok()
            .says("packets of vendor format 77 pass untraced");

        let packets = strange_packets(&case, "log");
        assert_eq!(packets.len(), 2);
        assert_eq!(packets, strange_packets(&case, "untraced-log"));
        assert_eq!(case.launches_as_logged().len(), 3);
        case.check().code(1).says("2 packets of an unknown kind");
    }
}

#[test]
fn drift_is_corrected() {
    for stack in STACKS {
        let case = Case::new(stack)
            .with("HSATAP_VGPU_DRIFT_PPM", 100)
            .with("HSATAP_VGPU_KERNEL_NS", 1_000_000);
        case.record("", "@endings.cpp 600 return").ok();
        assert_eq!(case.launches_as_logged().len(), 600);
    }
}

#[test]
fn a_reversed_pair_of_times_is_flagged() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_REVERSE", "scale");
        case.record("", "@mistakes.cpp live").ok();
        let launch = &case.rows("launches --name scale")[0];
        assert_eq!(launch["state"], "reversed");
        assert!(int(&launch["end_ns"]) < int(&launch["start_ns"]));
        assert!(case.rows("kernels --name scale")[0]["total_ns"].is_null());
        case.check().code(1).says("1 reversed pair");
    }
}

#[test]
fn times_hold_without_the_tsc() {
    let case = Case::new(ROCM_7_2).with("HSATAP_CLOCK", "boottime");
    case.record("", "@endings.cpp 10 return").ok();
    let wait = &case.rows("calls --name hipDeviceSynchronize")[0];
    for launch in case.launches_as_logged() {
        assert!(int(&launch["submit_ns"]) <= int(&launch["start_ns"]));
        assert!(int(&launch["end_ns"]) <= int(&wait["end_ns"]));
    }
}

#[test]
fn llama_bench_has_every_dispatch_named_and_tied_to_a_hip_call() {
    let case = Case::new(ROCM_6_4).on("gfx1030");
    fs::write(case.path("tiny.gguf"), llama::model()).unwrap();
    case.record("", "llama-bench -m tiny.gguf -p 32 -n 16 -r 1 -ngl 99")
        .ok();

    let calls = case.rows("calls --api hip --outermost");
    let call_ids: BTreeSet<i64> = calls.iter().map(|call| int(&call["id"])).collect();
    let launches = case.launches_as_logged();
    assert!(launches.len() > 1000, "{}", launches.len());
    let mut replayed_count = 0;
    for launch in &launches {
        assert!(call_ids.contains(&int(&launch["call"])), "{launch}");
        assert!(launch["stream"].is_string(), "{launch}");
        if !launch["graph"].is_null() {
            assert!(call_ids.contains(&int(&launch["captured_by"])), "{launch}");
            replayed_count += 1;
        }
    }
    assert!(replayed_count > launches.len() / 2, "{replayed_count}");
    case.check().ok();
}
