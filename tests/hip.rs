//! HIP calls, streams, copies and markers.

use crate::support::*;

fn by_id<'a>(calls: &'a [Value], id: &Value) -> &'a Value {
    calls.iter().find(|call| call["id"] == *id).unwrap()
}

#[test]
fn launches_have_their_stream_call_and_arguments() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 50_000);
        let printed = case
            .record("--gpu-count 2 --kernel-args all", "@streams.cpp")
            .ok()
            .out;
        let (launches, calls) = (case.launches_as_logged(), case.rows("calls"));
        let scales = named(&launches, "scale(float*, float, int)");
        assert_eq!(scales.len(), 2);
        for (gpu, (line, launch)) in printed.lines().zip(scales).enumerate() {
            let [stream, data, elapsed] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            assert_eq!(
                [
                    &launch["gpu"],
                    &launch["stream"],
                    &launch["grid"],
                    &launch["lds"]
                ],
                [
                    &json!(gpu),
                    &json!(stream),
                    &json!([1024, 2, 3]),
                    &json!(512)
                ]
            );
            assert_eq!(
                [&launch["args"]["arg1"], &launch["args"]["arg2"]],
                [&json!(0.1), &json!(1000)]
            );
            let pointer = &launch["pointers"]["arg0"];
            assert_eq!(
                [&pointer["address"], &pointer["offset"], &pointer["size"]],
                [&json!(data), &json!(64), &json!(8192)]
            );
            assert_eq!(
                by_id(&calls, &pointer["call"])["args"],
                json!({"ptr": data, "size": 8192})
            );
            let call = by_id(&calls, &launch["call"]);
            assert_eq!(
                [
                    &call["name"],
                    &call["args"]["function_address"],
                    &call["result"]
                ],
                [
                    &json!("hipLaunchKernel"),
                    &launch["name"],
                    &json!("hipSuccess")
                ]
            );
            assert!(
                calls
                    .iter()
                    .any(|inner| inner["parent"] == call["id"] && inner["api"] == "hsa")
            );
            assert!(
                elapsed.parse::<i64>().unwrap() >= 49_000,
                "the program's own timing gave {elapsed}"
            );
        }
        assert_eq!(named(&launches, "empty()")[0]["stream"], "0x0");
        assert_eq!(
            named(&calls, "hipMemcpyToSymbol")[0]["args"]["symbol"],
            "table"
        );
        case.hsatap("launches t")
            .ok()
            .says("arg0=#1+64, arg1=0.1, arg2=1000");
        case.hsatap("calls t")
            .ok()
            .says("hipMalloc(ptr=&0x")
            .says("kind=hipMemcpyHostToDevice) = hipSuccess");
    }
}

#[test]
fn structs_pass_by_value_and_per_thread_forms_are_traced() {
    for stack in STACKS {
        let case = Case::new(stack);
        assert_eq!(
            case.record("", "@by_value.cpp").ok().out,
            case.untraced("@by_value.cpp").ok().out
        );
        let calls = case.rows("calls --api hip --outermost");
        let first = |start: &str| {
            calls
                .iter()
                .find(|call| call["name"].as_str().unwrap().starts_with(start))
                .expect(start)
        };
        assert_eq!(
            first("hipCreateChannelDesc")["result"],
            json!({"x": 8, "y": 16, "z": 24, "w": 32, "f": "hipChannelFormatKindFloat"})
        );
        assert_eq!(
            first("hipMemset3D")["args"]["extent"],
            json!({"width": 100, "height": 20, "depth": 3})
        );
        assert_eq!(
            first("hipMemset3D")["args"]["pitchedDevPtr"],
            first("hipMalloc3D")["args"]["pitchedDevPtr"]
        );
        assert_eq!(
            first("hipLaunchKernel_spt")["args"]["dimBlocks"],
            json!({"x": 5, "y": 6, "z": 7})
        );
        assert!(
            first("hipGetDeviceProperties")["args"]
                .to_string()
                .contains("\"gcnArchName\":\"gfx90a")
        );
        assert_eq!(named(&case.rows("launches"), "empty()")[0]["stream"], "0x2");
    }
}

#[test]
fn every_function_that_hip_exports_is_wrapped() {
    let exports = |case: &Case, path: &str| {
        let listed = case
            .run(&format!(
                "nm -D --defined-only --without-symbol-versions {path}"
            ))
            .ok()
            .out;
        listed
            .lines()
            .filter_map(|line| Some(line.split_once(" T ")?.1.to_string()))
            .collect::<std::collections::BTreeSet<_>>()
    };
    for stack in STACKS {
        let case = Case::new(stack);
        let (ours, theirs) = (
            exports(&case, &case.library("")),
            exports(&case, "/usr/lib/x86_64-linux-gnu/libamdhip64.so"),
        );
        // The compiler's own helpers for half floats are no HIP functions.
        let missing: Vec<_> = theirs
            .difference(&ours)
            .filter(|name| !name.starts_with("__gnu_"))
            .collect();
        assert!(theirs.len() > 400 && missing.is_empty(), "{missing:?}");
        assert!(!ours.contains("rocprofiler_configure"));
        case.run(&format!("ldd {}", case.library("")))
            .ok()
            .never_says("libhsa-")
            .never_says("libamd");
    }
}

#[test]
fn graph_replays_are_tied_to_their_launches() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 5000);
        case.record("", "@graph.cpp 64 100 exit").ok();
        let (launches, replays) = (
            case.rows("launches"),
            case.rows("calls --name hipGraphLaunch"),
        );
        assert_eq!((launches.len(), replays.len()), (6400, 100));
        for (nodes, replay) in launches.chunks(64).zip(&replays) {
            assert!(nodes.iter().all(|node| node["call"] == replay["id"]
                && node["stream"] == replay["args"]["stream"]
                && node["name"] == "empty()"));
        }
        let unfinished = launches
            .iter()
            .filter(|launch| launch["end_ns"].is_null())
            .count();
        assert_eq!(
            case.summary()["processes"][0]["unfinished_kernels"],
            unfinished
        );
        case.check().code((unfinished > 0).into());
    }
}

#[test]
fn copies_have_their_direction_and_bytes() {
    let expected = [
        ("host_to_device", 70_000_001),
        ("device_to_host", 2_000_002),
        ("host_to_device", 3_000_000),
        ("device_to_host", 4_000_000),
        ("device_to_device", 500_000),
        ("device_to_device", 600_007),
        ("fill", 700_001),
        ("fill", 800_000),
        ("device_to_device", 90_000),
        ("host_to_device", 100_000),
        ("fill", 110_000),
        ("device_to_host", 1200),
    ];
    for stack in STACKS {
        let case = Case::new(stack);
        case.record("", "@copies.cpp").ok();
        let (copies, calls) = (
            case.rows("copies"),
            case.rows("calls --api hip --outermost --name hipMem"),
        );
        let found: Vec<_> = copies
            .iter()
            .map(|copy| (copy["direction"].as_str().unwrap(), int(&copy["bytes"])))
            .collect();
        assert_eq!(found, expected, "on {stack:?}");
        for (copy, call) in copies.iter().zip(&calls) {
            assert!(
                copy["call"] == call["id"]
                    && int(&call["start_ns"]) < int(&copy["start_ns"])
                    && int(&copy["start_ns"]) <= int(&copy["end_ns"]),
                "{copy}"
            );
        }
        assert!(
            ["dma", "kernel"]
                .iter()
                .all(|engine| copies.iter().any(|copy| copy["engine"] == *engine))
        );
        assert_eq!(case.summary()["processes"][0]["peak_memory"], 88 << 20);
        case.check().ok();
    }
}

#[test]
fn ranges_from_either_library_group_the_work() {
    for (stack, library) in [
        (A, "@sdk_roctx.c"),
        (B, "libroctx64.so"),
        (C, "libroctx64.so"),
        (C, "@sdk_roctx.c"),
    ] {
        let case = Case::new(stack);
        case.record("", &format!("@markers.cpp {library} ranges"))
            .ok();
        let summary = case.summary();
        let totals = summary["ranges"].as_array().unwrap().iter().map(|range| {
            (
                &range["name"].as_str().unwrap()[..4],
                int(&range["count"]),
                int(&range["launches"]),
            )
        });
        assert_eq!(
            totals.collect::<Vec<_>>(),
            [
                ("=cmd", 3, 6),
                ("step", 3, 3),
                ("whol", 1, 1),
                ("</sc", 1, 0)
            ]
        );
        assert!(
            case.rows("ranges")
                .iter()
                .all(|range| range["end_ns"].is_u64())
        );
        for view in ["summary t --by-range", "ranges t", "calls t --api roctx"] {
            case.hsatap(view)
                .ok()
                .says("</script>\\u{1b}[2J")
                .never_says("\x1b");
        }
        case.hsatap("ranges t --format csv")
            .ok()
            .says(",\"'=cmd|'</script>");
    }
}

#[test]
fn bad_pointers_get_the_runtimes_error_and_names_outlive_their_page() {
    for stack in STACKS {
        let (case, program) = (Case::new(stack), "@pointers.cpp @hsa_kernels.cl");
        assert_eq!(
            case.record("", program).ok().out,
            case.untraced(program).ok().out
        );
        let calls = case.rows("calls --api hip --outermost");
        assert_eq!(
            named(&calls, "hipModuleGetFunction")[0]["args"]["kname"],
            "nothing"
        );
        assert_eq!(
            named(&calls, "hipModuleLaunchKernel")[0]["args"]["f"],
            "nothing"
        );
        assert_eq!(
            named(&calls, "hipMalloc")[0]["args"],
            json!({"ptr": "0x0", "size": 16})
        );
        assert_eq!(case.rows("calls --failed --outermost").len(), 7);
    }
}

#[test]
fn dispatches_from_hips_own_thread_still_count() {
    let case = Case::new(B).with("AMD_DIRECT_DISPATCH", 0);
    case.record("", "@endings.cpp 50 return").ok();
    assert_eq!(case.launches_as_logged().len(), 50);
    case.check().ok();
}

#[test]
fn a_missing_target_is_explained() {
    for stack in STACKS {
        let case = Case::new(stack).on("gfx1030");
        assert!(!case.record("", "@mistakes.cpp live").status.success());
        case.hsatap("summary t")
            .ok()
            .says("has no code for GPU 0, which is gfx1030; it offers gfx900, gfx90a");
    }
}
