use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::answers::survey::Survey;
use crate::filter::Filter;

const BASE: u64 = 1_767_189_312_000_000_000;

fn event(category: &str, name: &str, tid: u32, start: f64, length: f64, args: Value) -> Value {
    json!({"ph": "X", "cat": category, "name": name, "pid": 7, "tid": tid, "ts": start, "dur": length, "args": args})
}

fn kernel(name: &str, correlation: u64, start: f64, length: f64) -> Value {
    let args = json!({"device": 2, "stream": 0, "correlation": correlation});
    event("kernel", name, 0, start, length, args)
}

fn launch_call(name: &str, tid: u32, correlation: u64, start: f64) -> Value {
    let args = json!({"correlation": correlation, "grid": [512, 1, 1], "block": [256, 1, 1]});
    event("cuda_runtime", name, tid, start, 1.0, args)
}

fn file_of(rank: u32, events: &[Value]) -> String {
    let file = json!({
        "distributedInfo": {"rank": rank, "world_size": 2},
        "traceEvents": events,
        "baseTimeNanoseconds": BASE,
    });
    file.to_string()
}

fn training_step() -> Vec<Value> {
    let none = || json!({});
    vec![
        kernel("forward", 1, 30.001, 6.88),
        kernel("backward", 2, 40.0, 1.0),
        event("cpu_op", "aten::linear", 7, 10.0, 20.0, none()),
        event("cpu_op", "aten::addmm", 7, 10.0, 10.0, none()),
        event("cpu_op", "MmBackward0", 8, 5.0, 30.0, none()),
        event("python_function", "train.py(3): main", 7, 1.0, 90.0, none()),
        event(
            "python_function",
            "done.py(1): earlier",
            7,
            2.0,
            1.0,
            none(),
        ),
        event(
            "python_function",
            "my (old) net.py(20): forward",
            7,
            9.0,
            25.0,
            none(),
        ),
        event(
            "python_function",
            "<built-in function linear>",
            7,
            9.5,
            21.0,
            none(),
        ),
        launch_call("hipExtModuleLaunchKernel", 7, 1, 12.0),
        launch_call("hipLaunchKernel", 8, 2, 14.0),
        event(
            "gpu_memset",
            "Memset (Device)",
            0,
            50.0,
            1.0,
            json!({"device": 2, "bytes": 64}),
        ),
    ]
}

#[test]
fn a_kernel_has_the_operator_and_the_stack_of_its_own_thread() {
    let imported = Imported::of(&[("a.json", file_of(1, &training_step()))]).unwrap();
    let stack = ["forward at my (old) net.py:20", "main at train.py:3"];
    assert_eq!(
        imported.columns("launches", "name range stack grid start_ns duration_ns"),
        json!([
            [
                "forward",
                "aten::addmm",
                stack,
                [512, 1, 1],
                BASE + 30_001,
                6880
            ],
            [
                "backward",
                "MmBackward0",
                null,
                [512 * 256, 1, 1],
                BASE + 40_000,
                1000
            ],
        ])
    );
    assert_eq!(
        imported.columns("copies", "direction bytes"),
        json!([["fill", 64]])
    );
    assert_eq!(imported.columns("processes", "pid rank"), json!([[7, 1]]));
}

#[test]
fn an_operators_shapes_give_the_sizes_of_a_gemm_on_any_kernel() {
    let operator = |name: &str, start: f64, dimensions: Value, strides: Value, ty: &str| {
        let args =
            json!({"Input Dims": dimensions, "Input Strides": strides, "Input type": [ty, ty, ty]});
        event("cpu_op", name, 7, start, 9.0, args)
    };
    let tensile = "Cijk_Alik_Bljk_BBS_BH_MT128x128x32_GSU2";
    let mut events = vec![
        operator(
            "aten::addmm",
            10.0,
            json!([[300], [200, 100], [100, 300]]),
            json!(null),
            "c10::BFloat16",
        ),
        event("cpu_op", "aten::copy_", 7, 10.5, 2.0, json!({})),
        operator(
            "aten::bmm",
            20.0,
            json!([[4, 2, 8], [4, 8, 6]]),
            json!([[16, 8, 1], [48, 1, 8]]),
            "float",
        ),
        operator(
            "aten::_scaled_mm",
            30.0,
            json!([[16, 32], [32, 64], []]),
            json!(null),
            "c10::Float8_e4m3fnuz",
        ),
        operator("aten::mm", 40.0, json!([[], []]), json!(null), "float"),
    ];
    let launches = [
        (11.0, "copies_the_bias", 50.0),
        (13.0, tensile, 4.0),
        (15.0, "Cijk_SB_PostGSU2", 8.0),
        (21.0, "small_batches", 2.0),
        (31.0, "scaled", 1.0),
        (41.0, "of_no_shape", 1.0),
    ];
    for (id, (start, name, length)) in (1..).zip(launches) {
        events.push(launch_call("hipLaunchKernel", 7, id, start));
        events.push(kernel(name, id, 100.0 * id as f64, length));
    }

    let imported = Imported::of(&[("a.json", file_of(0, &events))]).unwrap();
    assert_eq!(
        imported.columns(
            "gemms",
            "symbol m n k batch trans_a trans_b a_type launches total_ns"
        ),
        json!([
            [tensile, 300, 200, 100, 1, "T", "N", "bf16", 2, 12_000],
            ["small_batches", 6, 2, 8, 4, "T", "N", "f32", 1, 2000],
            ["scaled", 64, 16, 32, 1, null, null, "f8_fnuz", 1, 1000],
        ])
    );
    let first = &imported.columns("gemms", "tflops sizes_from alpha bench")[0];
    assert_eq!(*first, json!([1.0, "shapes", null, null]));
}

#[test]
fn a_slow_launch_call_is_not_taken_for_overhead_since_it_may_have_loaded_code() {
    let slow_call = event(
        "cuda_runtime",
        "hipLaunchKernel",
        7,
        20.0,
        9000.0,
        json!({"correlation": 2}),
    );
    let events = [
        launch_call("hipLaunchKernel", 7, 1, 5.0),
        kernel("a", 1, 10.0, 10.0),
        slow_call,
        kernel("b", 2, 9020.0, 10.0),
    ];
    let trace = Imported::of(&[("a.json", file_of(0, &events))])
        .unwrap()
        .trace;
    let survey = Survey::new(&trace, &Filter::default(), |_, _| {}).unwrap();
    let summary = serde_json::to_string(&survey.overview(&survey.findings())).unwrap();
    assert!(
        summary.contains(r#""idle_by_cause":{"hipLaunchKernel":9000000}"#),
        "{summary}"
    );
}

#[test]
fn ranks_meet_in_their_collectives_and_share_no_gpu() {
    let file = |rank: u32| {
        let mut events = Vec::new();
        for (number, name) in (1..).zip(["allreduce", "_reduce_scatter_base"]) {
            let start = 100.0 * number as f64;
            let mut kernel = kernel("ncclDevKernel_Generic", number, start + 5.0, 20.0);
            let own = json!({
                "Collective name": name, "In msg nelems": 64, "Out msg nelems": 32, "Group size": 2,
                "dtype": "BFloat16", "Process Group Name": "0", "Process Group Ranks": "[0, 1]",
            });
            let args = kernel["args"].as_object_mut().unwrap();
            args.extend(own.as_object().unwrap().clone());
            events.extend([launch_call("hipExtLaunchKernel", 7, number, start), kernel]);
        }
        file_of(rank, &events)
    };
    let imported = Imported::of(&[("0.json", file(0)), ("1.json", file(1))]).unwrap();
    assert_eq!(
        imported.columns("collectives", "comm_rank seq op bytes start_ns"),
        json!([
            [0, 1, "all_reduce", 128, BASE + 105_000],
            [0, 2, "reduce_scatter", 128, BASE + 205_000],
            [1, 1, "all_reduce", 128, BASE + 105_000],
            [1, 2, "reduce_scatter", 128, BASE + 205_000],
        ])
    );
    let communicators = imported.columns("collectives", "comm");
    assert_eq!(communicators[0], communicators[2]);
    let devices = imported.columns("launches", "device");
    assert_ne!(devices[0], devices[2]);

    let later = file(0).replace(&BASE.to_string(), &(BASE + 9_000_000).to_string());
    let twice = Imported::of(&[("0.json", file(0)), ("0-later.json", later)]).unwrap();
    let communicators = twice.columns("collectives", "comm");
    assert_ne!(communicators[0], communicators[2]);
}

#[test]
fn each_prefix_of_a_file_gives_the_kernels_that_are_whole() {
    let kernels = [kernel("a", 1, 1.0, 1.0), kernel("b", 2, 3.0, 1.0)];
    let text = file_of(0, &kernels);
    let ends =
        kernels.map(|kernel| text.find(&kernel.to_string()).unwrap() + kernel.to_string().len());
    for len in (1..text.len()).step_by(3) {
        let whole_count = ends.iter().filter(|end| **end <= len).count();
        match Imported::of(&[("a.json", &text[..len])]) {
            Ok(imported) => {
                assert_eq!(sample::rows(&imported.trace, "launches").len(), whole_count);
                imported.assert_says("a.json: it is cut short");
                assert!(imported.trace.processes[0].notices[0].contains("a.json is cut short"));
            }
            Err(error) => assert!(
                whole_count == 0 && error.to_string().contains("cut short"),
                "{error}"
            ),
        }
    }
}

#[test]
fn a_gzipped_file_that_is_cut_short_gives_its_start() {
    let kernels = Vec::from_iter((1..500).map(|number| kernel("a", number, number as f64, 0.5)));
    let mut packer = GzEncoder::new(Vec::new(), Compression::none());
    packer.write_all(file_of(0, &kernels).as_bytes()).unwrap();
    let packed = packer.finish().unwrap();

    let imported = Imported::of(&[("a.json.gz", &packed[..packed.len() / 2])]).unwrap();
    let count = sample::rows(&imported.trace, "launches").len();
    assert!((200..260).contains(&count), "{count}");
    imported.assert_says("cut short");
}

#[test]
fn one_invalid_event_costs_only_itself() {
    let text = file_of(0, &training_step()).replace("\"bytes\":64", "\"bytes\":inf");
    let imported = Imported::of(&[("a.json", text)]).unwrap();
    assert_eq!(
        imported.columns("launches", "name"),
        json!([["forward"], ["backward"]])
    );
    imported.assert_says("skipped 1 events that are damaged");
}
