//! Calls that are too brief to time, and runs of identical polls.

use crate::support::*;

#[test]
fn a_run_of_polls_is_one_call_with_their_count() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@polls.cpp @hsa_kernels.cl").ok();
    case.check().ok();

    let name = "hsa_queue_load_read_index_relaxed";
    let polls = case.rows(&format!("calls --name {name}"));
    assert!(polls.len() < 3000, "{} rows", polls.len());
    let count_of = |result: i64| -> i64 {
        let rows = polls.iter().filter(|row| row["result"] == result);
        rows.map(|row| int(&row["count"])).sum()
    };
    assert_eq!([count_of(0), count_of(1)], [100_000, 200_000]);
    assert_eq!(case.count(name), 300_000);

    let longest = polls.iter().max_by_key(|row| int(&row["count"])).unwrap();
    assert!(int(&longest["duration_ns"]) > int(&longest["count"]));
    let listed = case.hsatap(&format!("calls t --name {name}")).ok().out;
    assert!(listed.contains(&format!("<{} times>", longest["count"])));
}

#[test]
fn a_launch_lists_each_call_that_it_makes_within_its_own_times() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("", "@endings.cpp 5 return").ok();
        let calls = case.rows("calls");
        let launch = named(&calls, "hipLaunchKernel").pop().unwrap();
        let inner = Vec::from_iter(calls.iter().filter(|call| call["parent"] == launch["id"]));

        let mut time = int(&launch["start_ns"]);
        for call in &inner {
            assert!(time <= int(&call["start_ns"]), "{call} on {stack:?}");
            time = int(&call["end_ns"]);
        }
        assert!(time <= int(&launch["end_ns"]));

        let find = |name: &str| *inner.iter().rfind(|call| call["name"] == name).unwrap();
        let reservation = find("hsa_queue_add_write_index_screlease");
        let doorbell = find("hsa_signal_store_screlease");
        assert_eq!(doorbell["args"]["value"], reservation["result"]);
        assert_eq!(doorbell["duration_ns"], 0);
    }
}

#[test]
fn hips_spin_on_a_full_queue_takes_a_few_records() {
    let case = Case::new(ROCM_7_2)
        .with("ROC_AQL_QUEUE_SIZE", 64)
        .with("HSATAP_VGPU_KERNEL_NS", 1_000_000);
    case.record("", "@endings.cpp 300 return").ok();

    let polls = case.rows("calls --name hsa_queue_load_read_index_*");
    assert!(polls.len() < 10 * 300, "{} rows", polls.len());
    assert!(column(&polls, "count").iter().any(|count| *count > 1));
}
