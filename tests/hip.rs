//! HIP calls, streams, copies and markers.

use std::collections::BTreeSet;

use crate::support::*;

fn by_id<'a>(calls: &'a [Value], id: &Value) -> &'a Value {
    calls.iter().find(|call| call["id"] == *id).unwrap()
}

/// Checks a launch of `streams.cpp` against the line that the program printed for it.
fn check_scale_launch(launch: &Value, printed: &str, calls: &[Value]) {
    let [stream, data, elapsed_ns] = printed.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{printed}");
    };
    assert_eq!(launch["stream"], stream);
    assert_eq!(launch["grid"], json!([1024, 2, 3]));
    assert_eq!(launch["lds"], 512);
    assert_eq!(launch["args"]["arg1"], 0.1);
    assert_eq!(launch["args"]["arg2"], 1000);

    let pointer = &launch["pointers"]["arg0"];
    assert_eq!(pointer["address"], data);
    assert_eq!(pointer["offset"], 64);
    assert_eq!(pointer["size"], 8192);
    let allocation = by_id(calls, &pointer["call"]);
    assert_eq!(allocation["args"], json!({"ptr": data, "size": 8192}));

    let call = by_id(calls, &launch["call"]);
    assert_eq!(call["name"], "hipLaunchKernel");
    assert_eq!(call["args"]["function_address"], launch["name"]);
    assert_eq!(call["result"], "hipSuccess");
    let is_inner_hsa_call = |inner: &Value| inner["parent"] == call["id"] && inner["api"] == "hsa";
    assert!(calls.iter().any(is_inner_hsa_call));

    let elapsed_ns: i64 = elapsed_ns.parse().unwrap();
    assert!(
        elapsed_ns >= 49_000,
        "the program's own timing gave {elapsed_ns}"
    );
}

#[test]
fn launches_have_their_stream_call_and_arguments() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 50_000);
        let ran = case
            .record("--gpu-count 2 --kernel-args all", "@streams.cpp")
            .ok();
        let launches = case.launches_as_logged();
        let calls = case.rows("calls");

        let scales = named(&launches, "scale(float*, float, int)");
        assert_eq!(scales.len(), 2);
        for (gpu, (printed, launch)) in ran.out.lines().zip(scales).enumerate() {
            assert_eq!(launch["gpu"], gpu);
            check_scale_launch(launch, printed, &calls);
        }
        assert_eq!(named(&launches, "empty()")[0]["stream"], "0x0");
        assert_eq!(
            named(&calls, "hipMemcpyToSymbol")[0]["args"]["symbol"],
            "table"
        );

        case.hsatap("launches t --wide")
            .ok()
            .says("arg0=#1+64, arg1=0.1, arg2=1000");
        let listing = case.hsatap("calls t --wide").ok().says("hipMalloc(ptr=&0x");
        listing.says("kind=hipMemcpyHostToDevice) = hipSuccess");
    }
}

#[test]
fn structs_pass_by_value_and_per_thread_forms_are_traced() {
    for stack in STACKS {
        let case = Case::new(stack);
        let traced = case.record("", "@by_value.cpp").ok();
        assert_eq!(traced.out, case.untraced("@by_value.cpp").ok().out);

        let calls = case.rows("calls --api hip --outermost");
        let first = |prefix: &str| {
            let has_prefix = |call: &&Value| call["name"].as_str().unwrap().starts_with(prefix);
            calls.iter().find(has_prefix).expect(prefix)
        };
        let channel = json!({"x": 8, "y": 16, "z": 24, "w": 32, "f": "hipChannelFormatKindFloat"});
        assert_eq!(first("hipCreateChannelDesc")["result"], channel);

        let fill = &first("hipMemset3D")["args"];
        assert_eq!(
            fill["extent"],
            json!({"width": 100, "height": 20, "depth": 3})
        );
        assert_eq!(
            fill["pitchedDevPtr"],
            first("hipMalloc3D")["args"]["pitchedDevPtr"]
        );

        let launch = &first("hipLaunchKernel_spt")["args"];
        assert_eq!(launch["dimBlocks"], json!({"x": 5, "y": 6, "z": 7}));
        assert_eq!(named(&case.rows("launches"), "empty()")[0]["stream"], "0x2");

        let properties = first("hipGetDeviceProperties")["args"].to_string();
        assert!(properties.contains(r#""gcnArchName":"gfx90a"#));
    }
}

fn exported_functions(case: &Case, library: &str) -> BTreeSet<String> {
    let listing = case
        .run(&format!(
            "nm -D --defined-only --without-symbol-versions {library}"
        ))
        .ok();
    let functions = listing
        .out
        .lines()
        .filter_map(|line| line.split_once(" T "));
    functions.map(|(_, name)| name.to_owned()).collect()
}

#[test]
fn every_function_that_hip_exports_is_wrapped() {
    for stack in STACKS {
        let case = Case::new(stack);
        let ours = exported_functions(&case, &case.library(""));
        let mut theirs = exported_functions(&case, "/usr/lib/x86_64-linux-gnu/libamdhip64.so");
        // The compiler's own helpers for half floats are no HIP functions.
        theirs.retain(|name| !name.starts_with("__gnu_"));
        assert!(theirs.len() > 400);
        let missing: Vec<_> = theirs.difference(&ours).collect();
        assert!(missing.is_empty(), "{missing:?}");

        assert!(!ours.contains("rocprofiler_configure"));
        let dependencies = case.run(&format!("ldd {}", case.library(""))).ok();
        dependencies.never_says("libhsa-").never_says("libamd");
    }
}

#[test]
fn graph_replays_are_tied_to_their_launches() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_KERNEL_NS", 5000);
        case.record("", "@graph.cpp 64 100 exit").ok();
        let launches = case.rows("launches");
        let replays = case.rows("calls --name hipGraphLaunch");
        assert_eq!(launches.len(), 6400);
        assert_eq!(replays.len(), 100);
        for (nodes, replay) in launches.chunks(64).zip(&replays) {
            for node in nodes {
                assert_eq!(node["call"], replay["id"]);
                assert_eq!(node["stream"], replay["args"]["stream"]);
                assert_eq!(node["name"], "empty()");
            }
        }

        // The program exits without waiting, so how far the GPU got varies.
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
        let copies = case.rows("copies");
        let calls = case.rows("calls --api hip --outermost --name hipMem");

        let mut found = Vec::new();
        for copy in &copies {
            found.push((copy["direction"].as_str().unwrap(), int(&copy["bytes"])));
        }
        assert_eq!(found, expected, "on {stack:?}");
        for (copy, call) in copies.iter().zip(&calls) {
            assert_eq!(copy["call"], call["id"]);
            assert!(int(&call["start_ns"]) < int(&copy["start_ns"]), "{copy}");
            assert!(int(&copy["start_ns"]) <= int(&copy["end_ns"]), "{copy}");
        }
        for engine in ["dma", "kernel"] {
            assert!(
                copies.iter().any(|copy| copy["engine"] == engine),
                "{engine}"
            );
        }
        assert_eq!(case.summary()["processes"][0]["peak_memory"], 88 << 20);
        case.check().ok();
    }
}

#[test]
fn ranges_from_either_library_group_the_work() {
    let libraries = [
        (ROCM_5_2, "@sdk_roctx.c"),
        (ROCM_6_4, "libroctx64.so"),
        (ROCM_7_2, "libroctx64.so"),
        (ROCM_7_2, "@sdk_roctx.c"),
    ];
    // The start of each name, how often the range came, and how many launches it had.
    let expected = [
        ("=cmd", 3, 6),
        ("step", 3, 3),
        ("whol", 1, 1),
        ("</sc", 1, 0),
    ];
    for (stack, library) in libraries {
        let case = Case::new(stack);
        case.record("", &format!("@markers.cpp {library} ranges"))
            .ok();

        let summary = case.summary();
        let mut totals = Vec::new();
        for range in summary["ranges"].as_array().unwrap() {
            let name = range["name"].as_str().unwrap();
            totals.push((&name[..4], int(&range["count"]), int(&range["launches"])));
        }
        assert_eq!(totals, expected);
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
    let program = "@pointers.cpp @hsa_kernels.cl";
    for stack in STACKS {
        let case = Case::new(stack);
        let traced = case.record("", program).ok();
        assert_eq!(traced.out, case.untraced(program).ok().out);

        let calls = case.rows("calls --api hip --outermost");
        let args_of = |function| &named(&calls, function)[0]["args"];
        assert_eq!(args_of("hipModuleGetFunction")["kname"], "nothing");
        assert_eq!(args_of("hipModuleLaunchKernel")["f"], "nothing");
        assert_eq!(*args_of("hipMalloc"), json!({"ptr": "0x0", "size": 16}));
        assert_eq!(case.rows("calls --failed --outermost").len(), 7);
    }
}

#[test]
fn dispatches_from_hips_own_thread_still_count() {
    let case = Case::new(ROCM_6_4).with("AMD_DIRECT_DISPATCH", 0);
    case.record("", "@endings.cpp 50 return").ok();
    assert_eq!(case.launches_as_logged().len(), 50);
    case.check().ok();
}

#[test]
fn a_missing_target_is_explained() {
    for stack in STACKS {
        let case = Case::new(stack).on("gfx1030");
        assert!(!case.record("", "@mistakes.cpp live").status.success());
        let summary = case.hsatap("summary t").ok();
        summary.says("has no code for GPU 03:00.0, which is gfx1030; it offers gfx900, gfx90a");
    }
}
