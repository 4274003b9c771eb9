//! hsatap as a host of plugins, and as a tool of rocprofiler-sdk.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use crate::support::*;

fn rust_example() -> String {
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/rust-plugin");
    run(Command::new(env!("CARGO")).current_dir(project()).args([
        "build",
        "-q",
        "-p",
        "allocation-tracker",
        "--target-dir",
        target,
    ]))
    .ok();
    format!("{target}/debug/liballocation_tracker.so")
}

#[test]
fn the_three_examples_run_together_with_or_without_a_trace() {
    let tracker = rust_example();
    for (stack, flag) in [(A, ""), (B, "--no-trace"), (C, "")] {
        let case = Case::new(stack).with("HSATAP_PLUGINS", &tracker);
        let ran = case
            .record(
                &format!("{flag} --plugin @call_printer.c --plugin @kernel_timer.cpp"),
                "@mistakes.cpp live",
            )
            .ok();
        let ran = ran
            .says(" ns  hipMalloc(ptr=&0x")
            .says(", size=4194304) = hipSuccess")
            .says("numBlocks={x=1, y=2, z=3}")
            .says("deviceName=\"_Z5emptyv\"");
        ran.says("2 launches, 20 us: _Z5emptyv")
            .says("peak: 4194304 bytes")
            .says("never freed: 4194304 bytes at 0x");
        assert_eq!(case.path("t").exists(), flag.is_empty());
        if flag.is_empty() {
            assert_eq!(case.launches_as_logged().len(), 3);
            case.check().ok();
        }
    }
}

#[test]
fn plugins_need_no_record_and_follow_a_fork() {
    let case = Case::new(C);
    let mut command = case.command(&format!(
        "env 'LD_PRELOAD={} {}' @forks.cpp first",
        case.library(""),
        case.library("--virtual-gpu")
    ));
    run(command.env("HSATAP_PLUGINS", case.built("kernel_timer.cpp")))
        .ok()
        .says("1 launches")
        .says("2 launches")
        .says("3 launches");
    assert_eq!(fs::read_dir(case.path("")).unwrap().count(), 0);
}

#[test]
fn every_part_of_the_api_works_and_callbacks_can_call_back_in() {
    for (stack, flags) in [(A, "--no-trace"), (B, "--paused"), (C, "")] {
        let case = Case::new(stack);
        let ran = case
            .record(
                &format!("{flags} --plugin @probe_plugin.cpp"),
                "timeout 60 @streams.cpp",
            )
            .ok();
        let ran = ran
            .says("faults 0 balanced 1 window 0")
            .says("accounted 1 dropped 1")
            .says("nested 401")
            .says("streamed hsa_queue_create(agent=0x");
        let ran = ran
            .says("agent gfx90a")
            .says("\nload ")
            .says("kernel _Z5emptyv")
            .says("host _Z5scalePffi")
            .says("host table");
        let ran = ran
            .says("completed hipMalloc 0 1")
            .says("copy 65536")
            .says("argument event hipEvent_t 8")
            .says("argument result hipError_t 4");
        let lines = |start: &str| {
            ran.out
                .lines()
                .filter_map(|line| line.strip_prefix(start))
                .map(|rest| rest.split_whitespace().collect())
                .collect::<Vec<Vec<&str>>>()
        };
        let (dispatches, launches) = (lines("dispatch "), lines("launch "));
        assert_eq!(lines("flushed "), [["0", &dispatches.len().to_string()]]);
        assert_eq!(launches.len(), 2);
        for launch in launches {
            assert!(
                launch[3] == "0"
                    && dispatches
                        .iter()
                        .any(|dispatch| dispatch[..3] == launch[..3]),
                "{launch:?} in {dispatches:?}"
            );
        }
        for (dispatch, logged) in dispatches.iter().zip(case.dispatches("log")) {
            assert!(
                logged["name"].starts_with(dispatch[3])
                    && dispatch[4]
                        .parse::<u64>()
                        .unwrap()
                        .abs_diff(logged["start_ns"].parse().unwrap())
                        <= 1000
            );
        }
    }
}

#[test]
fn a_plugin_that_cannot_be_used_is_refused_by_name_before_the_program_starts() {
    let case = Case::new(C).with("FROM_THE_FUTURE", 1);
    let cases = [
        (
            "./absent.so".into(),
            "absent.so: cannot open shared object file",
        ),
        (
            case.built("sdk_roctx.c"),
            "sdk_roctx: it does not export hsatap_configure",
        ),
        (
            case.built("probe_plugin.cpp"),
            "probe_plugin: it needs plugin API version 42; this hsatap has version 1",
        ),
    ];
    for (plugin, cause) in cases {
        case.record(&format!("--plugin {plugin}"), "echo started")
            .code(2)
            .says(cause)
            .never_says("started");
        run(case
            .bare(&case.library(""), "echo started")
            .env("HSATAP_PLUGINS", plugin))
        .code(2)
        .says(cause)
        .never_says("started");
        assert!(!case.path("t").exists());
    }
}

/// The generator's table has the offsets that the tracer's structs are held to when it is compiled.
fn layout_assertions() -> String {
    use hsatap_format::ops::ApiId;
    use hsatap_plugin::abi::{self, ApiData};
    let mut out = String::from(
        "#include <assert.h>\n#include <hsatap.h>\n#include <hsatap/hsa_api.h>\n#include <hsatap/hip_api.h>\n#include <hsatap/roctx_api.h>\n",
    );
    let mut equal = |left: String, right: usize| {
        writeln!(out, "static_assert({left} == {right}, \"\");").unwrap()
    };
    let table = fs::read_to_string(project().join("tracer/generated/arguments.txt")).unwrap();
    for (op, fields) in table
        .lines()
        .filter_map(|line| line.strip_prefix("function ")?.split_once(';'))
    {
        let Some(id) = ApiId::from_number(op.parse().unwrap()) else {
            continue;
        };
        let (api, name) = (id.domain().name(), id.name());
        equal(format!("{}_API_ID_{name}", api.to_uppercase()), id as usize);
        for field in fields
            .split(';')
            .rev()
            .skip(1)
            .map(|field| field.split(['|', ':']).collect::<Vec<_>>())
        {
            let number = |place: usize| field[place].parse::<usize>().unwrap();
            equal(
                format!("offsetof({api}_api_data_t, args.{name}.{})", field[0]),
                std::mem::offset_of!(ApiData, args) + number(2),
            );
            equal(
                format!("sizeof((({api}_api_data_t*)0)->args.{name}.{})", field[0]),
                number(4),
            );
        }
    }
    macro_rules! same {
        ($($c:literal $rust:ty: $($field:ident)*;)*) => {$(
            equal(format!("sizeof({})", $c), size_of::<$rust>());
            $(equal(format!("offsetof({}, {})", $c, stringify!($field)), std::mem::offset_of!($rust, $field));)*
        )*};
    }
    same! {
        "hsa_api_data_t" ApiData: correlation_id phase args phase_data;
        "hip_api_data_t" ApiData: correlation_id phase args phase_data;
        "roctx_api_data_t" ApiData: correlation_id phase args phase_data;
        "hsatap_call_t" abi::Call: domain function phase correlation_id external_id word data depth signature;
        "hsatap_argument_t" abi::Argument: kind name value value_size has_output output;
        "hsatap_record_t" abi::Record: domain correlation_id external_id start_ns end_ns function thread_id result stream agent kernel_id queue_id grid workgroup lds scratch source_agent source destination bytes;
        "hsatap_event_t" abi::Event: kind id object_id agent address bytes name;
        "hsatap_plugin_t" abi::Plugin: api_version initialize finalize data;
        "hsatap_api_t" abi::Api: create_context start_context stop_context add_call_callback add_event_callback add_buffer flush_buffer dropped_records
            push_external_id pop_external_id function_name function_id kernel_name iterate_arguments format_call now_ns;
    }
    equal(
        "offsetof(hsa_api_data_t, hsa_status_t_retval)".into(),
        std::mem::offset_of!(ApiData, result),
    );
    // These are promised, so they are written out.
    for (name, value) in [
        ("sizeof(hsa_api_data_t)", 440),
        ("HSA_API_ID_NUMBER", 1024),
        ("HSA_API_ID_DISPATCH", 1023),
        ("HSA_API_ID_hsa_queue_create", 7),
        ("HIP_API_ID_hipMalloc", 1309),
    ] {
        equal(name.into(), value);
    }
    out
}

#[test]
fn the_headers_compile_on_every_rocm_with_the_layout_of_the_rust_structs() {
    for stack in STACKS {
        let case = Case::new(stack);
        case.hsatap("headers include").ok();
        fs::write(case.path("layout.c"), layout_assertions()).unwrap();
        for compiler in ["gcc -std=c11", "g++ -std=c++17 -x c++"] {
            case.run(&format!("{compiler} -Wall -Wextra -Werror -fsyntax-only -D__HIP_PLATFORM_AMD__ -Iinclude layout.c")).ok();
        }
    }
}

#[test]
fn the_rocprofiler_tool_shakes_hands_with_both_layouts_and_writes_the_same_trace() {
    for (stack, version) in [(B, 6), (C, 7)] {
        let case = Case::new(stack).with("HSATAP_VGPU_LOG", "log");
        let (tool, program) = (
            case.library("--rocprofiler"),
            case.built("sdk_stand_in.cpp"),
        );
        run(case
            .bare("", &format!("{program} {version}"))
            .env("ROCP_TOOL_LIBRARIES", tool))
        .ok()
        .says("hsatap 77 24 32 0");
        let (launches, calls) = (
            case.launches_as_logged(),
            case.rows("calls --api hip,roctx"),
        );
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
