//! A replayed kernel is tied to the call that captured or added its node, or to none.

use crate::support::*;

/// Records a scene of `graph_nodes.cpp`, and returns the launches of its own kernel.
fn launches_of(case: &Case, scene: &str) -> Vec<Value> {
    let program = format!("@graph_nodes.cpp {scene}");
    case.record("--stacks --kernel-args all", &program).ok();
    case.rows("launches --name scale")
}

fn factor(launch: &Value) -> i64 {
    launch["args"]["arg1"].as_f64().unwrap() as i64
}

/// Each launch's factor, with its node. It asserts that a node's range, call and stack are right.
#[track_caller]
fn nodes_of(case: &Case, scene: &str) -> Vec<(i64, Option<i64>)> {
    let launches = launches_of(case, scene);
    let calls = case.rows("calls --outermost --name hipLaunchKernel --name hipGraphAdd");
    let ranges = case.rows("ranges");
    let mut nodes = Vec::new();
    for launch in &launches {
        let context = format!("{scene} on {:?}: {launch}", case.stack);
        assert_eq!(launch["replay_range"], "replay", "{context}");
        nodes.push((factor(launch), launch["graph_node"].as_i64()));
        if launch["graph_node"].is_null() {
            assert_eq!(launch["captured_by"], Value::Null, "{context}");
            assert_eq!(launch["range"], "replay", "{context}");
            continue;
        }

        let name = factor(launch).to_string();
        assert_eq!(launch["range"], name, "{context}");
        let range = named(&ranges, &name)[0];
        let mut with_id = calls
            .iter()
            .filter(|call| call["id"] == launch["captured_by"]);
        let call = with_id.next().unwrap();
        let during = int(&range["start_ns"])..int(&range["end_ns"]);
        assert!(during.contains(&int(&call["start_ns"])), "{context}");
        assert_eq!(launch["stack"], call["stack"], "{context}");
        assert!(launch["stack"].to_string().contains("graph_nodes.cpp:"));
    }
    nodes
}

fn tied(pairs: &[(i64, i64)]) -> Vec<(i64, Option<i64>)> {
    let nodes = pairs.iter().map(|(factor, node)| (*factor, Some(*node)));
    nodes.collect()
}

#[test]
fn after_an_update_a_node_keeps_its_number_and_leads_to_the_new_capture() {
    for stack in STACKS {
        let before = tied(&[(10, 0), (11, 1), (12, 2)]);
        let after = tied(&[(20, 0), (21, 1), (22, 2)]);
        let expected = [before.clone(), before, after].concat();
        assert_eq!(nodes_of(&Case::new(stack), "updated"), expected);
    }
}

#[test]
fn kernels_on_parallel_branches_are_tied_unless_they_look_alike() {
    for stack in STACKS {
        let nodes = nodes_of(&Case::new(stack), "branches");
        assert_eq!(nodes.len(), 12);
        assert!(
            nodes.iter().all(|(factor, node)| *node == Some(factor - 1)),
            "{nodes:?}"
        );

        let case = Case::new(stack);
        for (factor, node) in nodes_of(&case, "twins") {
            let is_outside_branches = [1, 6].contains(&factor);
            assert_eq!(node, is_outside_branches.then_some(factor - 1));
        }
        let by_line = case.hsatap("kernels t --by line").ok();
        by_line.says("the graph node is not known for 8 launches");
    }
}

#[test]
fn nodes_that_are_added_removed_changed_and_switched_off_keep_their_calls() {
    for stack in [ROCM_6_4, ROCM_7_2, ROCM_10] {
        let all = tied(&[(1, 3), (2, 2), (3, 0)]);
        let expected = [all.clone(), all, tied(&[(1, 3), (3, 0)])].concat();
        assert_eq!(nodes_of(&Case::new(stack), "built"), expected);
    }
}

#[test]
fn the_nodes_of_a_child_and_of_a_clone_keep_their_calls() {
    for stack in [ROCM_6_4, ROCM_7_2] {
        let expected = tied(&[(1, 0), (10, 2), (11, 3), (12, 4), (2, 5), (3, 6)]);
        assert_eq!(nodes_of(&Case::new(stack), "nested"), expected);
    }
}

#[test]
fn fills_and_copies_are_tied_too() {
    for stack in STACKS {
        let case = Case::new(stack);
        assert_eq!(nodes_of(&case, "transfers"), [(1, Some(2))]);
        let mut replayed = case.rows("copies");
        replayed.retain(|copy| copy["graph"] == 1);
        let found = replayed
            .iter()
            .map(|copy| json!([copy["range"], copy["graph_node"]]));
        let expected = json!([["fill 0", 0], ["fill 1", 1], ["copy", 3]]);
        assert_eq!(Value::from_iter(found), expected, "on {stack:?}");
    }
}

#[test]
fn a_graph_outlives_a_pause_unless_it_changes_in_it() {
    let nodes = nodes_of(&Case::new(ROCM_7_2), "paused");
    assert_eq!(nodes[..3], tied(&[(10, 0), (11, 1), (12, 2)]));
    assert_eq!(nodes[3..], [(30, None), (31, None), (32, None)]);
}

#[test]
fn a_trace_that_leaves_out_a_call_that_builds_graphs_ties_nothing() {
    let case = Case::new(ROCM_7_2);
    case.record(
        "--functions=-hipGraphExecUpdate",
        "@graph_nodes.cpp updated",
    )
    .ok();
    let launches = case.rows("launches --name scale");
    assert_eq!(launches.len(), 9);
    assert!(launches.iter().all(|row| row["captured_by"].is_null()));
}
