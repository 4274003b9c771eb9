//! Every way in which the tracer gets into a program.

use crate::support::*;

#[test]
fn bare_preloading_gives_the_same_trace() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_LOG", "log");
        run(&mut case.bare(&case.library(""), "@endings.cpp 5 return")).ok();
        assert_eq!(
            (
                case.launches_as_logged().len(),
                case.count("hipLaunchKernel")
            ),
            (5, 5)
        );
        case.check().ok();
    }
}

#[test]
fn the_tools_variable_alone_gives_hsa_and_dispatches() {
    for stack in STACKS {
        let case = Case::new(stack).with("HSATAP_VGPU_LOG", "log");
        run(case
            .bare("", "@endings.cpp 5 return")
            .env("HSA_TOOLS_LIB", case.library("")))
        .ok();
        assert_eq!(
            (
                case.launches_as_logged().len(),
                case.count("hsa_queue_create")
            ),
            (5, 1)
        );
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
        assert_eq!(
            case.record("", program)
                .ok()
                .says("runtimes 1")
                .says("others 1")
                .out,
            case.untraced(program).ok().out
        );
        assert_eq!((case.count("hipMalloc"), case.count("hipFree")), (1, 1));
        case.check()
            .ok()
            .says("/libprivate_hip.so (dlsym)")
            .never_says("libamdhip64");
    }
}

#[test]
fn ctypes_and_hip_get_proc_address_give_traced_functions() {
    for stack in STACKS {
        for (program, size) in [
            ("python3 @through_ctypes.py", 4321),
            ("@late_open.c libamdhip64.so look-up", 12345),
        ] {
            let case = Case::new(stack);
            case.record("", program).ok();
            let calls = case.rows("calls --api hip");
            assert_eq!(named(&calls, "hipMalloc")[0]["args"]["size"], size);
            assert_eq!(
                named(&calls, "hipFree")[0]["args"]["ptr"],
                named(&calls, "hipMalloc")[0]["args"]["ptr"]
            );
            assert_eq!(
                named(&calls, "hipGetProcAddress").len(),
                usize::from(stack != A && size == 12345)
            );
        }
    }
}

#[test]
fn another_preloaded_library_works_before_or_after_us() {
    for stack in STACKS {
        for order in [[0, 1], [1, 0]] {
            let case = Case::new(stack);
            let libraries = [case.library(""), case.built("interposer.c")];
            run(&mut case.bare(
                &order.map(|place| &*libraries[place]).join(" "),
                "@mistakes.cpp live",
            ))
            .ok()
            .says("interposed 4194304");
            assert_eq!(case.rows("calls --name hipMalloc").len(), 1);
            case.check().ok();
        }
    }
}

#[test]
fn another_hsa_tool_works_beside_us() {
    for stack in STACKS {
        let case = Case::new(stack);
        let ran = run(case
            .recorder("", "@endings.cpp 20 return")
            .env("HSA_TOOLS_LIB", case.built("other_tool.cpp")))
        .ok();
        assert_eq!(ran.out.matches("the other tool saw a dispatch").count(), 20);
        assert!(
            case.launches_as_logged()
                .iter()
                .all(|launch| launch["call"].is_u64())
        );
    }
}

#[test]
fn a_runtime_that_never_loads_the_tool_is_reported() {
    let case = Case::new(A);
    case.record(
        "",
        &format!(
            "env -u HSA_TOOLS_LIB HSA_TOOLS_LIB=/no/such/{} @endings.cpp 7 return",
            "libhsatap.so"
        ),
    )
    .ok()
    .says("7 launches, 0 dispatches");
    case.check()
        .code(1)
        .says("never called the tracer's entry point");
}

#[test]
fn tables_that_come_through_rocprofiler_register_are_traced_and_passed_on() {
    let case = Case::new(C);
    case.record("", "@small_runtime.cpp register")
        .ok()
        .says("the SDK got the hsa table")
        .says("status 0")
        .says("the runtime got 42");
    assert_eq!(
        case.rows("calls")[0]["args"],
        json!({"signal": "0x1", "value": 42})
    );
    case.check().says("(rocprofiler-register)");
}

#[test]
fn longer_tables_are_counted_and_unknown_ones_left_alone() {
    for (how, untouched, report) in [
        (
            "longer",
            "untouched 1 0",
            "3 slots of the amd_ext table untraced",
        ),
        ("newer", "untouched 1 1", "major version 40"),
    ] {
        let case = Case::new(C);
        case.record("", &format!("@small_runtime.cpp {how}"))
            .ok()
            .says(untouched);
        assert_eq!(case.count("hsa_signal_add_relaxed"), 1);
        case.check().code(1).says(report);
    }
}

#[test]
fn record_needs_no_virtual_gpu_of_its_own() {
    let case = Case::new(C).with("HSATAP_VGPU_LOG", "log");
    run(&mut case.bare("", "hsatap record -o t -- @endings.cpp 3 return")).ok();
    assert_eq!(case.launches_as_logged().len(), 3);
}

#[test]
fn a_second_private_hip_keeps_its_own_calls() {
    let case = Case::new(B);
    let script = "import ctypes, sys\nctypes.CDLL(\"libamdhip64.so\").hipFree(None)\nprint(ctypes.CDLL(sys.argv[1]).version())";
    let ran = case
        .record("", &format!("python3 -c '{script}' @second_hip.c"))
        .ok();
    assert_eq!((&*ran.out, case.count("hipFree")), ("42\n", 1));
    case.check().code(1).says("a second hip library");
}
