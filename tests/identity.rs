//! A handle, an index or a name is not an identity.

use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

fn distinct(rows: &[Value], key: &str) -> usize {
    BTreeSet::from_iter(rows.iter().map(|row| row[key].to_string())).len()
}

/// Runs four ranks, one after another. `setting` gives the variables of each.
fn record_ranks(case: &Case, folder: &str, setting: impl Fn(u32) -> String) {
    let mut script = String::new();
    for rank in 0..4 {
        let program = case.built("decode_loop.cpp");
        script += &format!("RANK={rank} {} {program};", setting(rank));
    }
    let flags = format!("-o {folder} --virtual-gpu --gpu-count 4");
    let script = shell_words::quote(&script);
    case.run(&format!("hsatap record {flags} -- sh -ec {script}"))
        .ok();
}

#[test]
fn kernels_of_one_name_are_one_row_only_if_their_code_is_the_same() {
    let case = Case::new(ROCM_7_2);
    let source = project().join("tests/programs/one_name.hip");
    for (name, lds, value) in [("a", 1024, 1), ("b", 4096, 1), ("c", 1024, 2)] {
        let flags = format!("--genco --offload-arch=gfx90a -DLDS_BYTES={lds} -DVALUE={value}");
        case.run(&format!("hipcc {flags} {} -o {name}.co", source.display()))
            .ok();
    }
    case.record("", "@modules.cpp a.co b.co c.co a.co").ok();

    let kernels = case.rows("kernels --sort lds,calls");
    assert_eq!(column(&kernels, "lds"), [1024, 1024, 4096]);
    assert_eq!(column(&kernels, "calls"), [5, 10, 5]);
}

#[test]
fn streams_are_told_apart_in_listings_and_exports() {
    for stack in [ROCM_6_4, ROCM_7_2] {
        let case = Case::new(stack);
        case.record("--gpu-count 2", "@stream_lives.cpp").ok();
        let launches = case.rows("launches");
        assert_eq!(column(&launches, "stream_id"), [1, 2, 3, 4, 5, 6, 7]);

        case.hsatap("export t --to chrome -o t.json").ok();
        let export: Value =
            serde_json::from_slice(&fs::read(case.path("t.json")).unwrap()).unwrap();
        let mut events = export["traceEvents"].as_array().unwrap().clone();
        events.retain(|event| event["cat"] == "kernel");
        assert_eq!(distinct(&events, "tid"), 7);
    }
}

#[test]
fn a_gpu_is_the_same_one_whichever_variable_hides_the_others() {
    let case = Case::new(ROCM_7_2);
    // Ranks 0 and 2 share a GPU, as do ranks 1 and 3.
    record_ranks(&case, "t", |rank| {
        let variable = if rank < 2 { "ROCR" } else { "HIP" };
        format!("{variable}_VISIBLE_DEVICES={}", 2 + rank % 2)
    });

    let processes = case.processes();
    let gpus = Vec::from_iter(
        processes
            .iter()
            .map(|process| &process["gpus"][0]["device"]),
    );
    assert_eq!([gpus[0], gpus[1]], [gpus[2], gpus[3]]);
    assert_ne!(gpus[0], gpus[1]);
    assert_eq!(distinct(&case.rows("launches"), "device"), 2);
    for gpu in case.summary()["devices"].as_array().unwrap() {
        assert_eq!(gpu["pids"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn one_slow_rank_of_four_fails_a_diff() {
    let case = Case::new(ROCM_7_2);
    for (folder, slow_rank) in [("a", 9), ("b", 1), ("c", 9)] {
        record_ranks(&case, folder, |rank| {
            let time = if rank == slow_rank { 200_000 } else { 20_000 };
            format!("ROCR_VISIBLE_DEVICES={rank} HSATAP_VGPU_KERNEL_NS={time}")
        });
    }
    case.hsatap("diff a c --fail-above 5").ok();
    case.hsatap("diff a b --fail-above 5")
        .code(1)
        .says("rank 1");

    let mut totals = case.hsatap("diff a b --totals --format json").ok().rows();
    totals.retain(|total| total["verdict"] == "slower");
    let kinds = Vec::from_iter(totals.iter().map(|total| &total["kind"]));
    assert_eq!(kinds, ["total", "rank", "gpu"]);
}

#[test]
fn pools_and_mapped_memory_work_and_count_once() {
    const MIB: i64 = 1 << 20;
    for stack in [ROCM_6_4, ROCM_7_2, ROCM_10, ROCM_10_JULY] {
        for (kind, peak) in [("async", 3 * MIB), ("mapped", 2 * MIB)] {
            // HIP does some of these copies with a kernel.
            let case = Case::new(stack).on("gfx900").computing();
            case.record("", &format!("@pools.cpp {kind}")).ok();
            assert_eq!(case.processes()[0]["peak_memory"], peak, "{stack:?} {kind}");

            let checked = case.check().ok();
            if kind == "async" {
                checked.says("1.00 MiB");
            }
        }
    }
}
