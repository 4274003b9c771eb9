//! Every way in which the tracer gets into a program, and what it says where it cannot.

use crate::support::*;

#[test]
fn bare_preloading_gives_the_same_trace() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_LOG", "log");
        run(&mut case.bare(&case.library(""), "@endings.cpp 5 return")).ok();
        assert_eq!(case.launches_as_logged().len(), 5);
        assert_eq!(case.count("hipLaunchKernel"), 5);
        case.check().ok();
    }
}

#[test]
fn the_tools_variable_alone_gives_hsa_and_dispatches() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_LOG", "log");
        let mut command = case.bare("", "@endings.cpp 5 return");
        run(command.env("HSA_TOOLS_LIB", case.library(""))).ok();
        assert_eq!(case.launches_as_logged().len(), 5);
        assert_eq!(case.count("hsa_queue_create"), 1);
        case.check().ok().says("HIP calls are not traced");
    }
}

#[test]
fn a_private_copy_of_hip_is_traced_and_dlsym_tells_no_lies() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.run("cp -L /usr/lib/x86_64-linux-gnu/libamdhip64.so libprivate_hip.so")
            .ok();
        let program = "@late_open.c ./libprivate_hip.so";
        let traced = case
            .record("", program)
            .ok()
            .says("runtimes 1")
            .says("others 1");
        assert_eq!(traced.out, case.untraced(program).ok().out);

        assert_eq!(case.count("hipMalloc"), 1);
        assert_eq!(case.count("hipFree"), 1);
        let check = case.check().ok();
        check
            .says("/libprivate_hip.so (dlsym)")
            .never_says("libamdhip64");
    }
}

/// Records a program that allocates this many bytes and frees them, and returns its HIP calls.
fn calls_of_one_allocation(stack: Stack, program: &str, size: u64) -> Vec<Value> {
    let case = Case::new(stack);
    case.record("", program).ok();
    let calls = case.rows("calls --api hip");
    let allocation = &named(&calls, "hipMalloc")[0]["args"];
    assert_eq!(allocation["size"], size);
    assert_eq!(
        named(&calls, "hipFree")[0]["args"]["ptr"],
        allocation["ptr"]
    );
    calls
}

#[test]
fn ctypes_and_hip_get_proc_address_give_traced_functions() {
    for stack in STACKS {
        let calls = calls_of_one_allocation(stack, "python3 @through_ctypes.py", 4321);
        assert!(named(&calls, "hipGetProcAddress").is_empty());

        let calls = calls_of_one_allocation(stack, "@late_open.c libamdhip64.so look-up", 12345);
        // ROCm 5.2 does not have the function, and the program then uses `dlsym`.
        let look_ups = usize::from(stack != ROCM_5_2);
        assert_eq!(named(&calls, "hipGetProcAddress").len(), look_ups);
    }
}

#[test]
fn another_preloaded_library_works_before_or_after_us() {
    for stack in STACKS {
        for comes_first in [false, true] {
            let case = Case::new(stack);
            let mut libraries = [case.library(""), case.built("interposer.c")];
            if comes_first {
                libraries.reverse();
            }
            let mut command = case.bare(&libraries.join(" "), "@mistakes.cpp live");
            run(&mut command).ok().says("interposed 4194304");
            assert_eq!(case.rows("calls --name hipMalloc").len(), 1);
            case.check().ok();
        }
    }
}

#[test]
fn another_hsa_tool_works_beside_us() {
    for stack in STACKS {
        let case = Case::new(stack);
        let mut command = case.recorder("", "@endings.cpp 20 return");
        let ran = run(command.env("HSA_TOOLS_LIB", case.built("other_tool.cpp"))).ok();
        assert_eq!(ran.out.matches("the other tool saw a dispatch").count(), 20);

        let launches = case.launches_as_logged();
        assert!(launches.iter().all(|launch| launch["call"].is_u64()));
        case.check().ok();
    }
}

#[test]
fn a_runtime_that_never_loads_the_tool_is_reported() {
    let case = Case::new(ROCM_5_2);
    let program = "env HSA_TOOLS_LIB=/no/such/libhsatap.so @endings.cpp 7 return";
    case.record("", program)
        .ok()
        .says("7 launches, 0 dispatches");
    case.check()
        .code(1)
        .says("never called the tracer's entry point");
}

/// Asserts that the tracer gave a warning before the program went on from its start.
#[track_caller]
fn assert_warns_at_once(ran: &Ran, warning: &str) {
    let (before, _) = ran.err.split_once("the program goes on\n").unwrap();
    assert!(before.contains(warning), "{}", ran.err);
}

#[test]
fn a_longer_table_has_its_known_slots_traced_and_the_rest_reported_at_once() {
    let case = Case::new(ROCM_7_2);
    let ran = case.record("", "@small_runtime.cpp longer").ok();
    assert_warns_at_once(
        &ran,
        "amd_ext table has 200 slots, of which only the first 94 are traced",
    );
    ran.says("106 slots are untouched")
        .says("the runtime got 42");

    let calls = case.rows("calls");
    assert_eq!(calls[0]["args"], json!({"signal": "0x1", "value": 42}));
    case.check()
        .code(1)
        .says("106 slots of the amd_ext table untraced");
}

#[test]
fn a_table_of_an_unknown_version_is_left_alone_and_reported_at_once() {
    let case = Case::new(ROCM_7_2);
    let ran = case.record("", "@small_runtime.cpp newer").ok();
    assert_warns_at_once(&ran, "major version 40");
    ran.says("200 slots are untouched");

    assert_eq!(case.count("hsa_signal_add_relaxed"), 1);
    case.check().code(1).says("major version 40");
}

#[test]
fn a_queue_that_was_made_in_an_unknown_way_is_reported_at_its_first_doorbell() {
    let case = Case::new(ROCM_5_2);
    let libraries = format!("{} {}", case.built("future_queue.cpp"), case.library(""));
    let mut command = case.bare(&libraries, "@queues.cpp overlapping @hsa_kernels.cl");
    let warning = "it was made in a way that this hsatap does not follow";
    run(command.env("HSA_TOOLS_LIB", &libraries))
        .ok()
        .says(warning);
    case.check().code(1).says(warning);
}

#[test]
fn record_needs_no_virtual_gpu_of_its_own() {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_LOG", "log");
    run(&mut case.bare("", "hsatap record -o t -- @endings.cpp 3 return")).ok();
    assert_eq!(case.launches_as_logged().len(), 3);
}

#[test]
fn a_second_private_hip_keeps_its_own_calls() {
    let case = Case::new(ROCM_6_4);
    let script = [
        "import ctypes, sys",
        r#"ctypes.CDLL("libamdhip64.so").hipFree(None)"#,
        "print(ctypes.CDLL(sys.argv[1]).version())",
    ];
    let program = format!("python3 -c '{}' @second_hip.c", script.join("\n"));
    assert_eq!(case.record("", &program).ok().out, "42\n");
    assert_eq!(case.count("hipFree"), 1);
    case.check().code(1).says("a second hip library");
}

#[test]
fn the_rocprofiler_tool_shakes_hands_with_both_layouts_and_writes_the_same_trace() {
    for (stack, version) in [(ROCM_6_4, 6), (ROCM_7_2, 7)] {
        let case = Case::new(stack).with("HSATAP_VGPU_LOG", "log");
        let mut command = case.bare("", &format!("@sdk_stand_in.cpp {version}"));
        command.env("ROCP_TOOL_LIBRARIES", case.library("--rocprofiler"));
        run(&mut command).ok().says("hsatap 77 24 32 0");

        let launches = case.launches_as_logged();
        let calls = case.rows("calls --api hip,roctx");
        assert_eq!(
            named(&calls, "hipLaunchKernel")[0]["id"],
            launches[0]["call"]
        );
        assert_eq!(named(&calls, "hipMalloc")[0]["args"]["size"], 777);
        assert_eq!(named(&calls, "hipGetDevicePropertiesR0600").len(), 1);
        assert_eq!(case.rows("ranges")[0]["name"], "through the table");
        case.check().ok().says("(rocprofiler-sdk)");
    }
}
