//! What is recorded of real RCCL. It takes seconds to start, so most jobs have two ranks.

use std::collections::BTreeSet;

use crate::support::*;

/// The rows of one rank, as `op seq bytes`.
fn operations_of(rows: &[Value], rank: i64) -> Vec<String> {
    let own = rows.iter().filter(|row| row["rank"] == rank);
    let operations = own.filter(|row| row["op"] != "init");
    let words = |row: &Value| {
        let op = row["op"].as_str().unwrap();
        format!("{op} {} {}", row["seq"], row["bytes"])
    };
    operations.map(words).collect()
}

fn communicators_in(rows: &[Value]) -> BTreeSet<&str> {
    rows.iter()
        .map(|row| row["comm"].as_str().unwrap())
        .collect()
}

#[test]
fn each_operation_is_numbered_and_tied_to_its_kernel() {
    let size: i64 = if is_full() { 4 } else { 2 };
    let case = Case::with_rccl();
    run(&mut case.job("", size as u32, "@rccl_rank.cpp one_of_each", "")).ok();
    case.check()
        .says("ncclBroadcast failed with ncclInvalidArgument");

    let rows = case.rows("collectives");
    let mut expected = vec![
        "all_reduce 1 4000".to_string(),
        format!("all_gather 2 {}", 200 * size),
        format!("reduce_scatter 3 {}", 1600 * size),
        "broadcast 4 300".into(),
        format!("all_to_all 5 {}", 1600 * size),
        "all_reduce 6 2000".into(),
        "all_reduce 7 2400".into(),
        "send 1 2800".into(),
        "recv 1 2800".into(),
        "all_reduce 1 3200".into(),
        "all_reduce 8 3600".into(),
        "all_reduce 9 3800".into(),
    ];
    assert_eq!(operations_of(&rows, 0), expected);
    // Rank 1 was paused for one operation, and its numbers go on from the right place.
    expected.retain(|row| row != "all_reduce 8 3600");
    assert_eq!(operations_of(&rows, 1), expected);
    // There is the whole job, and the two halves that it was split into.
    assert_eq!(communicators_in(&rows).len(), 3);

    // A communicator of one rank needs no kernel.
    let launches = case.rows("launches");
    let on_gpu = rows
        .iter()
        .filter(|row| row["op"] != "init" && row["comm_size"] != 1);
    for row in on_gpu {
        let is_its_kernel =
            |launch: &&Value| launch["pid"] == row["pid"] && launch["start_ns"] == row["start_ns"];
        let kernel = launches.iter().find(is_its_kernel).expect("it has times");
        assert!(kernel["name"].as_str().unwrap().contains("DevKernel"));
    }

    let first = rows.iter().filter(|row| row["bytes"] == 4000);
    let last_to_come = first.min_by_key(|row| int(&row["wait_ns"])).unwrap();
    assert_eq!(last_to_come["wait_ns"], 0);
    let duration = int(&last_to_come["end_ns"]) - int(&last_to_come["start_ns"]);
    let bus_bytes = 4000.0 * 2.0 * (size - 1) as f64 / size as f64;
    let bandwidth = last_to_come["busbw_gb_per_s"].as_f64().unwrap();
    assert!((bandwidth / (bus_bytes / duration as f64) - 1.0).abs() < 0.01);

    if is_full() {
        std::fs::create_dir(case.path("out")).unwrap();
        for rank in 0..size {
            let export = format!("export t --to chrome --rank {rank} -o out/{rank}.json");
            case.hsatap(&export).ok();
        }
        let found = consume(&case, "read.py", &["hta_collectives", "out"]);
        assert_eq!(found["ranks"], size);
        assert!(found["communication_us"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn one_process_drives_several_gpus_in_groups_and_from_threads() {
    let case = Case::with_rccl();
    case.record("--gpu-count 2", "@rccl_alone.cpp").ok();
    case.check().ok();

    let rows = case.rows("collectives");
    assert_eq!(communicators_in(&rows).len(), 3);
    for rank in [0, 1] {
        let mut operations = operations_of(&rows, rank);
        operations.sort();
        let expected = [
            "all_reduce 1 4000",
            "all_reduce 1 8000",
            "all_reduce 1 8000",
            "all_reduce 2 4000",
            "all_reduce 3 4000",
        ];
        assert_eq!(operations, expected);
    }
    let mut operations = rows.iter().filter(|row| row["op"] != "init");
    assert!(
        operations.all(|row| row["state"] == "done" && row["wait_ns"].is_u64()),
        "{rows:#?}"
    );
}

#[test]
fn ctypes_and_plugins_get_the_arguments() {
    let case = Case::with_rccl();
    let flags = "--stacks --plugin @rccl_plugin.cpp";
    let ran = case.record(flags, "python3 @rccl_ctypes.py").ok();
    let unique_id = ran.says("joined 1").says("reduced 321").out;

    let calls = case.rows("calls --api rccl");
    let joining = named(&calls, "ncclCommInitRank")[0];
    let recorded = joining["args"]["commId"]["internal"].as_str().unwrap();
    assert_eq!(Some(recorded), unique_id.lines().last());
    let reducing = &named(&calls, "ncclAllReduce")[0]["args"];
    assert_eq!(reducing["count"], 321);
    assert_eq!(reducing["op"], "ncclSum");
    let rows = case.rows("collectives");
    assert_eq!(operations_of(&rows, 0), ["all_reduce 1 1284"]);
}

#[test]
fn each_replay_of_a_captured_operation_is_a_meeting_of_its_own() {
    let case = Case::with_rccl();
    run(&mut case.job("", 2, "@rccl_rank.cpp graph", "")).ok();

    let rows = case.rows("collectives --rank 0");
    for op in ["all_reduce", "all_gather"] {
        let replayed = rows
            .iter()
            .filter(|row| row["op"] == op && row["wait_ns"].is_u64());
        let replays = replayed.filter_map(|row| row["replay"].as_i64());
        assert_eq!(Vec::from_iter(replays), Vec::from_iter(1..=20));
    }
    let straggler = &case.summary()["straggler"];
    assert_eq!(straggler["rank"], 1);
    assert_eq!(straggler["cause"], "host_code");
}
