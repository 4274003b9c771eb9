use super::*;

const CALLS: &str = "\
Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp
HIP_RUNTIME_API,hipLaunchKernel,7,8,1,1000,2000
HSA_CORE_API,hsa_signal_store_screlease,7,8,2,1500,1600
ROCDECODE_API,rocDecDecodeFrame,7,8,3,3000,4000
\"MARKER_CORE_API\",\"say \"hi\"\",7,8,4,500,5000
";
pub const KERNELS: &str = "\
Agent_Id;Thread_Id;Dispatch_Id;Kernel_Name;Correlation_Id;Start_Timestamp;End_Timestamp;\
Workgroup_Size_X;Workgroup_Size_Y;Workgroup_Size_Z;Grid_Size_X;Grid_Size_Y;Grid_Size_Z
GPU 1;8;1;scale.kd;1;2.500;2.900;64;1;1;1.024;1;1
";
const AGENTS: &str = "Node_Id,Agent_Type,Name\n0,CPU,cpu\n2,GPU,gfx90a\n5,GPU,gfx942\n";
const COUNTERS: &str = "\
Correlation_Id,Dispatch_Id,Agent_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Name,Workgroup_Size,\
Counter_Name,Counter_Value
1,1,5,7,8,1024,scale,64,SQ_WAVES,16
1,1,5,7,8,1024,scale,64,L2CacheHit,9.65e+01
";

#[test]
fn the_files_of_one_process_are_joined_and_the_others_are_named() {
    let imported = Imported::of(&[
        ("7_hip_api_trace.csv", CALLS),
        ("7_kernel_trace.csv", KERNELS),
        ("7_agent_info.csv", AGENTS),
        ("7_counter_collection.csv", COUNTERS),
        ("7_kernel_stats.csv", "Name,TotalDurationNs\na,1\n"),
        ("7_config.json", "{}"),
    ]);
    let imported = imported.unwrap();
    imported.assert_says("7_hip_api_trace.csv: skipped 1 rows of APIs other than");
    imported.assert_says("7_kernel_stats.csv: skipped: it holds only statistics");
    imported.assert_says("7_config.json: skipped: it seems to be JSON, but not");

    let calls = sample::rows(&imported.trace, "calls");
    let call = |name: &str| calls.iter().find(|call| call["name"] == name).unwrap();
    let launch_call = &call("hipLaunchKernel")["id"];
    assert_eq!(call("hsa_signal_store_screlease")["parent"], *launch_call);
    let counters = json!({"SQ_WAVES": 16.0, "L2CacheHit": 96.5});
    assert_eq!(
        imported.columns(
            "launches",
            "pid gpu call name grid start_ns end_ns counters"
        ),
        json!([[
            7,
            1,
            launch_call,
            "scale",
            [1024, 1, 1],
            2500,
            2900,
            counters
        ]])
    );
    assert_eq!(
        imported.columns("ranges", "name start_ns end_ns"),
        json!([["say \"hi\"", 500, 5000]])
    );
}

#[test]
fn counters_alone_give_launches_with_no_times() {
    let imported = Imported::of(&[("counter_collection.csv", COUNTERS)]).unwrap();
    assert_eq!(
        imported.columns("launches", "pid name state counters"),
        json!([[7, "scale", "untimed", {"SQ_WAVES": 16.0, "L2CacheHit": 96.5}]])
    );
}

#[test]
fn a_kernel_keeps_its_call_when_the_gpus_clock_is_behind() {
    let early = KERNELS.replace("2.500;2.900", "400;900");
    let imported = Imported::of(&[("hip_api_trace.csv", CALLS), ("kernel_trace.csv", &early)]);
    assert_eq!(
        imported.unwrap().columns("launches", "submit_ns skew_ns"),
        json!([[1000, 600]])
    );
}

#[test]
fn a_bad_cell_is_named_with_its_file_line_and_column() {
    let message = refusal_of("kernel_trace.csv", KERNELS.replace("2.900", "soon"));
    let expected = "kernel_trace.csv: line 2: End_Timestamp: `soon` is not a whole number";
    assert!(message.ends_with(expected), "{message}");
}

#[test]
fn a_title_a_fence_and_a_total_around_the_table_change_nothing() {
    let sheet = format!("My run\n```csv\n{KERNELS}Total;;;;;;400\n```");
    let imported = Imported::of(&[("kernel_trace.csv", sheet)]).unwrap();
    assert_eq!(
        imported.columns("launches", "name duration_ns"),
        json!([["scale", 400]])
    );
    assert_eq!(imported.remarks, [""; 0]);
}

#[test]
fn statistics_alone_are_refused() {
    let message = refusal_of("kernel_stats.csv", "Name,TotalDurationNs\na,1\n");
    assert!(message.contains("it holds only statistics"), "{message}");
}

#[test]
fn a_row_that_is_cut_short_is_left_out_and_one_with_no_line_end_is_not() {
    let whole = "Domain,Function,Process_Id,Thread_Id,Start_Timestamp,End_Timestamp\n\
        HIP_RUNTIME_API,hipFree,7,8,1000,2000\n";
    let last = "HIP_RUNTIME_API,hipMalloc,7,8,3000,4000";
    for len in 1..=last.len() {
        let imported = Imported::of(&[("a.csv", [whole, &last[..len]].concat())]).unwrap();
        let ends = imported.columns("calls", "end_ns");
        if len == last.len() {
            assert_eq!(ends, json!([[2000], [4000]]));
            assert_eq!(imported.remarks, [""; 0]);
        } else {
            assert_eq!(ends, json!([[2000]]), "{len}");
            imported.assert_says("a.csv: it is cut short");
        }
    }
}

#[test]
fn json_is_read_in_any_order_of_its_keys_with_messages_and_counters() {
    let times = |start: u64| json!({"correlation_id": {"internal": start}, "start_timestamp": start, "end_timestamp": start + 5});
    let mut dispatch = times(20);
    dispatch["dispatch_info"] =
        json!({"agent_id": {"handle": 9}, "kernel_id": 3, "dispatch_id": 1});
    let value = |value: f64| json!({"counter_id": {"handle": 4}, "value": value});
    let file = json!({"rocprofiler-sdk-tool": [{
        "buffer_records": {"kernel_dispatch": [dispatch], "marker_api": [times(10)]},
        "callback_records": {
            "counter_collection": [{"dispatch_data": dispatch, "records": [value(1.5), value(2.0)]}],
        },
        "agents": [{"id": {"handle": 9}, "type": 2, "logical_node_id": 2}],
        "counters": [{"id": {"handle": 4}, "name": "SQ_WAVES"}],
        "kernel_symbols": [{"kernel_id": 3, "kernel_name": "_Z5scalev.kd"}],
        "metadata": {"pid": 7},
        "strings": {"marker_api": [{"key": 10, "value": "step"}]},
    }]});
    let imported = Imported::of(&[("results.json", file.to_string())]).unwrap();
    assert_eq!(
        imported.columns("launches", "pid name start_ns counters"),
        json!([[7, "scale()", 20, {"SQ_WAVES": 3.5}]])
    );
    assert_eq!(
        imported.columns("ranges", "name end_ns"),
        json!([["step", 15]])
    );
}
