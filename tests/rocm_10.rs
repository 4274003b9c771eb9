//! What is new in AMD's builds of ROCm 10: their queues, their packets and their batched copies.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn every_kind_of_queue_and_packet_gives_a_hundred_launches_of_a_hundred() {
    for stack in AMD_STACKS {
        for queue in ["old", "new", "counted"] {
            for (packet, cluster) in [("plain", Value::Null), ("extended", json!([2, 1, 1]))] {
                let case = Case::new(stack).on("gfx942");
                let program = format!("@hundred.cpp {queue} {packet} @hsa_kernels.cl");
                case.record("", &program).ok();

                let launches = case.launches_as_logged();
                assert_eq!(launches.len(), 100, "{program} on {stack:?}");
                for (number, launch) in (1..).zip(&launches) {
                    assert_eq!(launch["name"], "nothing");
                    assert_eq!(launch["grid"], json!([128 * number, 1, 1]));
                    assert_eq!(launch["cluster"], cluster);
                    assert!(launch["call"].is_u64());
                }
                case.check().ok().says("(rocprofiler-register)");
            }
        }
    }
}

fn queue_count(launches: &[Value]) -> usize {
    let queues = launches.iter().map(|launch| int(&launch["queue"]));
    queues.collect::<BTreeSet<_>>().len()
}

#[test]
fn several_queues_from_one_call_are_all_traced_with_the_calls_arguments() {
    for stack in AMD_STACKS {
        let case = Case::new(stack);
        case.record("", "@rocm10_queues.cpp described @hsa_kernels.cl")
            .ok();
        let launches = case.launches_as_logged();
        assert_eq!(launches.len(), 200);
        assert_eq!(queue_count(&launches), 2);

        let call = &case.rows("calls --name hsa_amd_queue_create")[0];
        assert_eq!(call["args"]["num_descs"], 2);
        assert_eq!(call["args"]["descs"][1]["queue_size_bytes"], 4096);
        case.check().ok();
    }
}

#[test]
fn handles_that_share_a_counted_queue_are_one_queue_until_the_last_is_released() {
    for stack in AMD_STACKS {
        for hardware_queues in [1, 3] {
            let case = Case::new(stack).with("GPU_MAX_HW_QUEUES", hardware_queues);
            case.record("", "@rocm10_queues.cpp counted @hsa_kernels.cl")
                .ok();
            let launches = case.launches_as_logged();
            assert_eq!(launches.len(), 30);
            assert_eq!(queue_count(&launches), hardware_queues);
            case.check().ok();
        }
    }
}

#[test]
fn an_extended_packet_has_its_cluster_on_every_axis_and_keeps_its_dependency() {
    let case = Case::new(ROCM_10).on("gfx1250");
    case.record("", "@rocm10_queues.cpp clusters @hsa_kernels.cl")
        .ok();
    let launch = &case.launches_as_logged()[0];
    assert_eq!(launch["cluster"], json!([4, 1, 2]));
    assert_eq!(launch["grid"], json!([768, 10, 14]));
    assert_eq!(launch["lds"], 512);

    let case = Case::new(ROCM_10);
    case.record("", "@rocm10_queues.cpp dependency @hsa_kernels.cl")
        .ok();
    let launches = case.launches_as_logged();
    assert!(int(&launches[0]["start_ns"]) >= int(&launches[3]["end_ns"]));
}

#[test]
fn a_batch_gives_a_copy_for_each_transfer_with_times_where_it_has_a_signal_to_itself() {
    let expected = [
        (1001, "device_to_host", true),
        (1002, "host_to_device", true),
        (2001, "device_to_host", false),
        (2002, "device_to_host", false),
        (2003, "device_to_host", false),
        (3000, "device_to_device", false),
        (3000, "device_to_device", false),
        (3000, "device_to_device", false),
    ];
    for stack in AMD_STACKS {
        let case = Case::new(stack).on("gfx942");
        case.record("", "@rocm10_copies.cpp linear list broadcast")
            .ok();

        let copies = case.rows("copies");
        let mut found = Vec::new();
        for copy in &copies {
            let direction = copy["direction"].as_str().unwrap();
            found.push((int(&copy["bytes"]), direction, copy["end_ns"].is_u64()));
        }
        assert_eq!(found, expected, "on {stack:?}");
        assert!(int(&copies[0]["start_ns"]) > int(&copies[0]["submit_ns"]));
    }
}
