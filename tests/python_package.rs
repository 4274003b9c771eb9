//! `import hsatap`: reading a trace, and marking a program's phases.

use std::fs;

use crate::support::*;

/// A trace with something in every listing.
fn mixed() -> Case {
    let case = Case::new(ROCM_6_4).with_our_package();
    for program in [
        "python3 @marked.py @kernels.hip",
        "@gemm_graph.cpp",
        "@copies.cpp",
        "@careless.cpp",
    ] {
        case.record("--append --stacks", program);
    }
    case
}

#[track_caller]
fn assert_scene_passes(case: &Case, scene: &str) {
    assert_eq!(consume(case, "use_package.py", &[HSATAP, scene]), scene);
}

#[test]
fn every_listing_equals_the_command_s_and_opens_in_pandas_polars_and_duckdb() {
    let case = mixed();
    assert_scene_passes(&case, "listings");
    assert_scene_passes(&case, "consumers");

    let example = project().join("examples/plot_kernels.py");
    run(consumers_python(&case).arg(example).args(["t", "plot.png"])).ok();
    let picture = fs::read(case.path("plot.png")).unwrap();
    assert!(picture.starts_with(b"\x89PNG"));
}

#[test]
fn exceptions_name_the_cause() {
    let case = Case::new(ROCM_7_2).with_our_package();
    case.record("", "@graph_nodes.cpp updated").ok();
    assert_scene_passes(&case, "errors");
}

#[test]
fn reading_takes_bounded_memory_and_lets_python_go_on() {
    let case = Case::new(ROCM_7_2).with_our_package();
    case.record("--quiet", "@overhead.cpp hsa 1 1500000").ok();
    assert_scene_passes(&case, "streaming");
}

#[test]
fn markers_name_the_program_s_phases() {
    let pythons = ["3.9", "3.14t"].into_iter().filter_map(python);
    for python in pythons.chain(["python3".into()]) {
        // This stack has no ROCTx.
        let case = Case::new(ROCM_5_2).with_our_package();
        let program = format!("{python} @marked.py @kernels.hip");
        assert_eq!(case.record("", &program).ok().out, "traced\n");

        let launches = case.rows("launches --name empty");
        let ranges = Value::from_iter(launches.iter().map(|launch| launch["range"].clone()));
        let expected = json!(["step", "decorated", "decorated", "around a pause", null]);
        assert_eq!(ranges, expected);

        let ranges = case.rows("ranges");
        assert!(ranges.iter().all(|range| range["end_ns"].is_i64()));
        for name in ["raises", "odd \\udc80 é", "generator", "stream"] {
            assert_eq!(named(&ranges, name).len(), 1, "{name}");
        }
        let times =
            |name: &str| ["start_ns", "end_ns"].map(|key| int(&named(&ranges, name)[0][key]));
        let [first_start, first_end] = times("first");
        let [second_start, second_end] = times("second");
        assert!([first_start, second_start, first_end, second_end].is_sorted());
    }
}

#[test]
fn untraced_the_markers_need_no_rocm() {
    let case = Case::new(ROCM_7_2).with_our_package();
    let ran = run(consumers_python(&case).arg(case.built("marked.py")));
    assert_eq!(ran.ok().out, "untraced\n");
}
