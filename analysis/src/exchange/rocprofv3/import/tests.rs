use std::fs;

use hsatap_trace::Trace;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::exchange::{rocprofv3, sample};
use crate::filter::Filter;

const CALLS: &str = "\
Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp
HIP_RUNTIME_API,hipLaunchKernel,7,8,1,1000,2000
HSA_CORE_API,hsa_signal_store_screlease,7,8,2,1500,1600
RCCL_API,ncclAllReduce,7,8,3,3000,4000
\"MARKER_CORE_API\",\"say \"hi\"\",7,8,4,500,5000
";
const KERNELS: &str = "\
Agent_Id;Thread_Id;Kernel_Name;Correlation_Id;Start_Timestamp;End_Timestamp;\
Workgroup_Size_X;Workgroup_Size_Y;Workgroup_Size_Z;Grid_Size_X;Grid_Size_Y;Grid_Size_Z
GPU 1;8;scale.kd;1;2.500;2.900;64;1;1;1.024;1;1
";
const AGENTS: &str = "Node_Id,Agent_Type,Name\n0,CPU,cpu\n2,GPU,gfx90a\n5,GPU,gfx942\n";

/// Imports files of these names and texts into `trace` in a new folder.
fn import_texts(files: &[(&str, &str)]) -> (TempDir, Result<Vec<String>>) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let files = files_in(&[folder.path().into()]).unwrap();
    let remarks = import(&files, &folder.path().join("trace"), &|_| {});
    (folder, remarks)
}

/// Some columns of a listing, with a list for each row.
fn columns(trace: &Trace, listing: &str, names: &[&str]) -> Value {
    let rows = sample::rows(trace, listing);
    let pick = |row: &Value| -> Value { names.iter().map(|name| row[name].clone()).collect() };
    rows.iter().map(pick).collect()
}

#[test]
fn the_files_of_one_process_are_joined() {
    let (folder, remarks) = import_texts(&[
        ("7_hip_api_trace.csv", CALLS),
        ("7_kernel_trace.csv", KERNELS),
        ("7_agent_info.csv", AGENTS),
    ]);
    let [remark] = &remarks.unwrap()[..] else {
        panic!("expected one remark");
    };
    assert!(remark.ends_with("skipped 1 rows of APIs other than HIP, HSA and ROCTx"));

    let trace = Trace::open(&folder.path().join("trace")).unwrap();
    let calls = sample::rows(&trace, "calls");
    let call = |name: &str| calls.iter().find(|call| call["name"] == name).unwrap();
    let launch_call = &call("hipLaunchKernel")["id"];
    assert_eq!(call("hsa_signal_store_screlease")["parent"], *launch_call);
    assert_eq!(
        columns(
            &trace,
            "launches",
            &["pid", "gpu", "call", "name", "grid", "start_ns", "end_ns"]
        ),
        json!([[7, 1, launch_call, "scale", [1024, 1, 1], 2500, 2900]])
    );
    assert_eq!(
        columns(&trace, "ranges", &["name", "start_ns", "end_ns"]),
        json!([["say \"hi\"", 500, 5000]])
    );
}

#[test]
fn a_bad_cell_is_named_with_its_file_line_and_column() {
    let text = KERNELS.replace("2.900", "soon");
    let (folder, refused) = import_texts(&[("kernel_trace.csv", &text)]);
    let path = folder.path().join("kernel_trace.csv");
    assert_eq!(
        refused.unwrap_err().to_string(),
        format!(
            "{}: line 2: End_Timestamp: `soon` is not a whole number",
            path.display()
        )
    );
    assert_eq!(sample::names_in(folder.path()), ["kernel_trace.csv"]);
}

#[test]
fn statistics_alone_are_refused() {
    let (_folder, refused) = import_texts(&[("kernel_stats.csv", "Name,TotalDurationNs\na,1\n")]);
    let message = refused.unwrap_err().to_string();
    assert!(
        message.ends_with("it holds only statistics; import the _trace.csv files"),
        "{message}"
    );
}

#[test]
fn an_export_imports_as_the_same_launches() {
    let original = sample::trace();
    let folder = tempfile::tempdir().unwrap();
    let exported = folder.path().join("csv");
    let imported = folder.path().join("trace");
    rocprofv3::EXPORTER
        .export(&original, &Filter::default(), &exported)
        .unwrap();
    import(&files_in(&[exported]).unwrap(), &imported, &|_| {}).unwrap();

    let kept = [
        "pid",
        "tid",
        "name",
        "grid",
        "workgroup",
        "start_ns",
        "end_ns",
    ];
    let expected = columns(&original, "launches", &kept);
    assert_ne!(expected, json!([]));
    assert_eq!(
        columns(&Trace::open(&imported).unwrap(), "launches", &kept),
        expected
    );
}
