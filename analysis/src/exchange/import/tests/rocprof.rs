use super::*;

const KERNELS: &str = "\
Index,KernelName,gpu-id,queue-id,pid,tid,grd,wgr,lds,scr,sig,FetchSize,DispatchNs,BeginNs,EndNs
0,\"scale(float*, int) [clone .kd]\",8,0,7,9,4096,256,512,0,0x0,12.25,900,1000,1500
";

#[test]
fn rocprofs_csv_has_its_other_columns_as_counters() {
    let imported = Imported::of(&[("results.csv", KERNELS)]).unwrap();
    assert_eq!(
        imported.columns("launches", "pid tid name grid lds duration_ns counters"),
        json!([[7, 9, "scale(float*, int)", [4096, 1, 1], 512, 500, {"FetchSize": 12.25}]])
    );
}

#[test]
fn rocprofs_json_is_read_to_the_nanosecond() {
    let event = |name: &str, start: u64, own: (&str, &str)| {
        let mut args = json!({
            "BeginNs": start.to_string(), "EndNs": (start + 77).to_string(),
            "pid": "7", "tid": "9", "Name": name,
        });
        args[own.0] = own.1.into();
        json!({"ph": "X", "name": name, "pid": "2", "tid": "0", "ts": "1", "dur": "1", "args": args})
    };
    let file = json!({"traceEvents": [
        {},
        event("hipLaunchKernel", 1001, ("args", "( stream(1))")),
        event("CopyHostToDevice", 2001, ("dev-id", "4")),
        event("Copy_rows(float*)", 3001, ("dev-id", "4")),
        event("<barrier packet>", 4001, ("dev-id", "4")),
    ]});
    let imported = Imported::of(&[("results.json", file.to_string())]).unwrap();
    assert_eq!(
        imported.columns("calls", "pid name end_ns"),
        json!([[7, "hipLaunchKernel", 1078]])
    );
    assert_eq!(
        imported.columns("copies", "direction start_ns"),
        json!([["host_to_device", 2001]])
    );
    assert_eq!(
        imported.columns("launches", "pid name grid start_ns"),
        json!([[7, "Copy_rows(float*)", null, 3001]])
    );
    imported.assert_says("skipped 1 barriers");
}

#[test]
fn a_kernel_that_rocprofv2_lists_twice_counts_once() {
    let imported = Imported::of(&[
        (
            "results_a.csv",
            "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,Kernel_Name,\
             Start_Timestamp,End_Timestamp,Correlation_ID\n\n0,4,1,7,7,64,64,\"k() (.kd)\",300,400,2\n",
        ),
        (
            "hip_api_trace_a.csv",
            "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n\
             HIP_API_DOMAIN,\"hipLaunchKernel\",100,200,2\n",
        ),
        (
            "hcc_ops_trace_a.csv",
            "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n\
             HIP_OPS_DOMAIN,\"KernelExecution\",\"k\",301,399,2\n\
             HIP_OPS_DOMAIN,\"CopyDeviceToHost\",,500,600,3\n",
        ),
    ]);
    let imported = imported.unwrap();
    assert_eq!(imported.trace.processes.len(), 1);
    assert_eq!(
        imported.columns("launches", "name gpu submit_ns end_ns"),
        json!([["k()", 4, 200, 400]])
    );
    assert_eq!(
        imported.columns("copies", "direction"),
        json!([["device_to_host"]])
    );
}

#[test]
fn rocprofv2s_json_ties_kernels_to_calls() {
    let event = |cat: &str, name: &str, tid: u32, time: &str| json!({"args": {"cid": 5}, "cat": cat, "dur": "2", "name": name, "ph": "X", "tid": tid, "ts": time});
    let events = [
        event("CPU", "hipLaunchKernel", 9, "10"),
        event("GPU", "scale", 3, "20"),
    ];
    let file = json!({"traceEvents": events});
    let imported = Imported::of(&[("a_output.json", file.to_string())]).unwrap();
    assert_eq!(
        imported.columns("launches", "name gpu tid submit_ns duration_ns"),
        json!([["scale", 2, 9, 12_000, 2000]])
    );
}
