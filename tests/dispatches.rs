//! The trace's dispatches against the device's own log.

use crate::support::*;

/// Runs a program untraced and traced, and compares both with the trace.
fn compare(case: &Case, program: &str) -> Vec<Value> {
    let untraced = case.untraced(program);
    assert_eq!(
        case.record("", program).status,
        untraced.status,
        "{untraced:?}"
    );
    case.assert_same_dispatches();
    case.check().ok();
    case.launches_as_logged()
}

#[test]
fn rocminfo_prints_the_same_and_its_queries_are_decoded() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_COUNT", 2);
        assert_eq!(
            case.record("", "rocminfo").ok().out,
            case.untraced("rocminfo").ok().out
        );
        let calls = case.rows("calls --name hsa_agent_get_info");
        let names = calls
            .iter()
            .filter(|call| call["args"]["attribute"] == "HSA_AGENT_INFO_NAME");
        assert_eq!(
            names
                .filter(|call| call["args"]["value"] == "gfx90a"
                    && call["result"] == "HSA_STATUS_SUCCESS")
                .count(),
            2
        );
        let all = case.rows("calls");
        let outer = named(&all, "hsa_iterate_agents")[0];
        assert!(
            outer["parent"].is_null()
                && calls
                    .iter()
                    .all(|call| int(&call["start_ns"]) >= int(&outer["start_ns"])
                        && !call["parent"].is_null())
        );
        assert!(case.rows("launches").is_empty());
    }
}

#[test]
fn the_examples_match_the_log() {
    for stack in STACKS {
        for (program, name) in [
            (
                "@vector_add.hip",
                "add(float const*, float const*, float*, int)",
            ),
            (
                "@histogram.hip",
                "count_values(unsigned int const*, unsigned int*)",
            ),
            ("@hsa_dispatch.cpp @hsa_kernels.cl", "squares"),
        ] {
            let launches = compare(&Case::new(stack), program);
            assert!(
                named(&launches, name)
                    .iter()
                    .any(|launch| launch["call"].is_u64()),
                "{launches:?}"
            );
        }
    }
}

#[test]
fn the_bench_tools_show_twelve_launches_of_a_tensile_kernel() {
    for stack in [B, C] {
        for (gpu, program) in [
            ("gfx90a", "hipblaslt-bench -m 512 -n 384 -k 256 -r f16_r"),
            (
                "gfx1030",
                "rocblas-bench -f gemm -r f32_r -m 512 -n 384 -k 256",
            ),
        ] {
            let case = Case::new(stack)
                .on(gpu)
                .with("HSATAP_VGPU_KERNEL_NS", 25_000);
            compare(&case, program);
            let kernel = &case.rows("kernels --name Cijk_")[0];
            assert_eq!(
                [
                    &kernel["calls"],
                    &kernel["total_ns"]
                        .as_i64()
                        .map(|ns| (ns + 500) / 1000)
                        .into()
                ],
                [&json!(12), &json!(300)]
            );
            assert!(
                int(&kernel["vgprs"]) > 0 && int(&kernel["sgprs"]) > 0 && int(&kernel["lds"]) > 0
            );
            let table = case
                .hsatap("kernels t")
                .ok()
                .says("gemm NN f")
                .says("Cijk_Ailk_Bljk_")
                .says("GPU times are virtual");
            assert!(
                table
                    .out
                    .lines()
                    .filter(|line| !line.starts_with("object"))
                    .all(|line| line.len() < 140)
            );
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
            assert_eq!(
                compare(&case, &format!("@queues.cpp {name} @hsa_kernels.cl")).len(),
                count
            );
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
        let tied = launches[..8000]
            .iter()
            .filter(|launch| launch["call"].is_u64());
        let pairs: std::collections::BTreeSet<_> = tied
            .map(|launch| (int(&launch["tid"]), int(&launch["grid"][0])))
            .collect();
        assert_eq!(pairs.len(), 4, "{pairs:?}");
    }
}

#[test]
fn the_programs_own_signal_keeps_its_meaning_and_its_times() {
    for stack in STACKS {
        let case = Case::new(stack);
        let printed = case
            .record("", "@queues.cpp signals @hsa_kernels.cl")
            .ok()
            .out;
        let launches = case.launches_as_logged();
        assert_eq!((printed.lines().count(), launches.len()), (20, 31));
        for (line, launch) in printed.lines().zip(&launches) {
            let start: i64 = line.split(' ').next().unwrap().parse().unwrap();
            assert!((start - int(&launch["start_ns"])).abs() <= 1000);
        }
    }
}

#[test]
fn a_reused_address_gets_the_new_name() {
    for stack in STACKS {
        let case = Case::new(stack);
        let addresses = case
            .record("", "@queues.cpp reload @hsa_kernels.cl @renamed.cl")
            .ok()
            .out;
        let addresses: Vec<&str> = addresses.lines().collect();
        assert!(
            addresses.windows(2).any(|pair| pair[0] == pair[1]),
            "no address was reused"
        );
        assert_eq!(named(&case.launches_as_logged(), "another").len(), 3);
        let objects = case.rows("objects");
        assert!(objects.iter().all(
            |object| object["uri"].as_str().unwrap().starts_with("file://")
                && int(&object["unload_ns"]) > int(&object["load_ns"])
        ));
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

#[test]
fn strange_packets_pass_intact_and_are_reported() {
    for stack in STACKS {
        let (case, program) = (Case::new(stack), "@queues.cpp strangers @hsa_kernels.cl");
        case.untraced(program).ok();
        case.record("", program).ok();
        let strangers = |file| {
            let log = std::fs::read_to_string(case.path(file)).unwrap();
            log.lines()
                .filter(|line| line.contains("abcd") || line.contains("1234"))
                .filter_map(|line| Some(line.split_once("words=")?.1.to_string()))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (strangers("log").len(), strangers("log")),
            (2, strangers("untraced-log"))
        );
        assert_eq!(case.launches_as_logged().len(), 3);
        case.check().code(1).says("2 packets of an unknown kind");
    }
}

#[test]
fn drift_is_corrected_and_a_reversed_pair_is_flagged() {
    for stack in STACKS {
        let case = Case::new(stack)
            .with("HSATAP_VGPU_DRIFT_PPM", 100)
            .with("HSATAP_VGPU_KERNEL_NS", 1_000_000);
        case.record("", "@endings.cpp 600 return").ok();
        case.launches_as_logged();

        let case = Case::new(stack).with("HSATAP_VGPU_REVERSE", "scale");
        case.record("", "@mistakes.cpp live").ok();
        let launch = &case.rows("launches --name scale")[0];
        assert!(launch["state"] == "reversed" && int(&launch["end_ns"]) < int(&launch["start_ns"]));
        assert!(case.rows("kernels --name scale")[0]["total_ns"].is_null());
        case.check().code(1).says("1 reversed pair");
    }
}

#[test]
fn times_hold_without_the_tsc() {
    let case = Case::new(C).with("HSATAP_CLOCK", "boottime");
    case.record("", "@endings.cpp 10 return").ok();
    let (launches, wait) = (
        case.launches_as_logged(),
        case.rows("calls --name hipDeviceSynchronize").remove(0),
    );
    assert!(launches.iter().all(
        |launch| int(&launch["submit_ns"]) <= int(&launch["start_ns"])
            && int(&launch["end_ns"]) <= int(&wait["end_ns"])
    ));
}

#[test]
fn llama_bench_has_every_dispatch_named_and_tied_to_a_hip_call() {
    let case = Case::new(B).on("gfx1030");
    std::fs::write(case.path("tiny.gguf"), llama::model()).unwrap();
    case.record("", "llama-bench -m tiny.gguf -p 32 -n 16 -r 1 -ngl 99")
        .ok();
    let (launches, calls) = (
        case.launches_as_logged(),
        case.rows("calls --api hip --outermost"),
    );
    let ids: std::collections::HashSet<i64> = calls.iter().map(|call| int(&call["id"])).collect();
    assert!(launches.len() > 1000, "{}", launches.len());
    assert!(
        launches
            .iter()
            .all(|launch| ids.contains(&int(&launch["call"])) && launch["stream"].is_string())
    );
    case.check().ok();
}
