//! `tensile create` for hipBLASLt, with real hipBLASLt as the judge.

use std::fs::{self, File};

use crate::computing::gfx900;
use crate::gemms::assert_bench_line_repeats;
use crate::support::*;

const HALF: &str = "DataType: H, HighPrecisionAccumulate: true";
const FORWARD: &str = "UseBias: 1, Activation: true";
const SCALED: &str = "UseScaleAB: Scalar";

/// One kind of problem.
struct Kind {
    /// The parts of its problem type.
    settings: &'static [&'static str],
    /// What `hipblaslt_reference.cpp` asks of it.
    requests: &'static [&'static str],
}

const KINDS: [Kind; 17] = [
    Kind {
        settings: &[HALF, FORWARD, "UseScaleAlphaVec: 1"],
        requests: &[
            "f16 f16 f16 batch",
            "f16 f16 f16 relu+bias alphas batch",
            "f16 f16 f16 gelu+bias",
            "f16 f16 f16 swish+bias",
            "f16 f16 f16 clamp+bias",
        ],
    },
    Kind {
        settings: &[HALF, FORWARD, "UseE: true"],
        requests: &["f16 f16 f16 gelu+aux+bias batch"],
    },
    Kind {
        settings: &[HALF, FORWARD, "UseE: true, Gradient: true, BiasSrc: D"],
        requests: &["f16 f16 f16 slope", "f16 f16 f16 slope+sum_d"],
    },
    Kind {
        settings: &[HALF, "UseBias: 1, Gradient: true, BiasSrc: A"],
        requests: &["f16 f16 f16 sum_a"],
    },
    Kind {
        settings: &[HALF, "UseBias: 1, Gradient: true, BiasSrc: B"],
        requests: &["f16 f16 f16 sum_b"],
    },
    Kind {
        settings: &[HALF, FORWARD, "GroupedGemm: true"],
        requests: &[
            "f16 f16 f16 group relu+bias",
            "f16 f16 f16 group own_table relu+bias",
        ],
    },
    Kind {
        settings: &["DataType: F8, DestDataType: H", FORWARD, SCALED],
        requests: &["f8 f8 f16 scales gelu+bias"],
    },
    Kind {
        settings: &["DataType: F8, DestDataType: B, UseBias: 1, UseScaleAB: Vector"],
        requests: &["f8 f8 bf16 vectors bias"],
    },
    Kind {
        settings: &[
            "DataType: 13, DestDataType: 11, UseScaleCD: true, OutputAmaxD: true",
            FORWARD,
            SCALED,
        ],
        requests: &["f8_fnuz bf8_fnuz f8_fnuz scales output_scales amax relu+bias"],
    },
    Kind {
        settings: &["DataType: B8, UseScaleCD: true", SCALED],
        requests: &["bf8 bf8 bf8 scales output_scales"],
    },
    Kind {
        settings: &[HALF, "DataTypeA: F8N", SCALED],
        requests: &["f8_fnuz f16 f16 scales as_f16"],
    },
    Kind {
        settings: &[
            "DataType: F8N, DataTypeA: H, DataTypeB: H, DestDataType: H",
            SCALED,
        ],
        requests: &["f16 f16 f16 scales as_f8_fnuz"],
    },
    Kind {
        settings: &["DataType: B, DataTypeA: H, DataTypeB: H, DestDataType: H"],
        requests: &["f16 f16 f16 as_bf16"],
    },
    Kind {
        settings: &["DataType: I8, Activation: true, UseScaleAlphaVec: 1"],
        requests: &["i8 i8 i32 relu alphas"],
    },
    Kind {
        settings: &["DataType: I8, DestDataType: I8"],
        requests: &["i8 i8 i8"],
    },
    Kind {
        settings: &["DataType: S, F32XdlMathOp: X"],
        requests: &["f32 f32 f32 xf32"],
    },
    Kind {
        settings: &["DataType: D"],
        requests: &["f64 f64 f64"],
    },
];

/// Makes a library of all the kinds, and has the case use it.
fn with_library(case: Case, gpu: &str) -> Case {
    fs::create_dir(case.path("logic")).unwrap();
    for (number, kind) in KINDS.iter().enumerate() {
        let logic = format!(
            "ArchitectureName: fallback\n\
             ProblemType: {{{}}}\n\
             Solutions: [{{WorkGroup: [8, 8, 1], ThreadTile: [4, 2], DepthU: 16}}]\n",
            kind.settings.join(", ")
        );
        fs::write(case.path(&format!("logic/{number}.yaml")), logic).unwrap();
    }
    case.run(&format!(
        "hsatap tensile create logic -o lib --architecture {gpu} --for hipblaslt"
    ))
    .ok()
    .says("HIPBLASLT_TENSILE_LIBPATH=lib");
    let library = case.path("lib");
    case.with("HIPBLASLT_TENSILE_LIBPATH", library.display())
}

fn run_requests(case: &Case) -> Ran {
    let requests = KINDS.iter().flat_map(|kind| kind.requests);
    let input = String::from_iter(requests.map(|request| format!("{request}\n")));
    fs::write(case.path("requests"), input).unwrap();
    let mut recorder = case.recorder("", "@hipblaslt_reference.cpp");
    run(recorder.stdin(File::open(case.path("requests")).unwrap()))
}

#[test]
fn every_type_and_epilogue_matches_the_cpu_and_is_decoded() {
    let case = with_library(gfx900(ROCM_7_2), "gfx900");
    run_requests(&case).ok().says("f64 f64 f64: 0 wrong");

    let rows = case.rows("gemms");
    let with = |expected: Value| {
        let pairs = expected.as_object().unwrap();
        rows.iter()
            .filter(|row| pairs.iter().all(|(key, value)| row[key] == *value))
            .count()
    };
    // Each request is run on two problems.
    assert_eq!(
        with(json!({"a_type": "f8", "d_type": "f16", "a_scale": "scalar"})),
        2
    );
    assert_eq!(
        with(json!({"a_type": "f8", "d_type": "bf16", "b_scale": "vector"})),
        2
    );
    assert_eq!(with(json!({"a_type": "f8_fnuz", "b_type": "bf8_fnuz"})), 2);
    assert_eq!(with(json!({"gradient": true, "bias": "f16"})), 6);
    assert_eq!(
        with(json!({"unknown": "a grouped GEMM keeps its sizes in device memory"})),
        1
    );
    assert_eq!(with(json!({"m": null, "unknown": null})), 1);
    assert_eq!(with(json!({"solutions": null})), 0);
}

#[test]
fn the_bench_line_of_every_type_and_epilogue_repeats_it() {
    let case = with_library(Case::new(ROCM_7_2).on("gfx90a"), "gfx90a");
    // This GPU computes nothing, so the results are wrong.
    run_requests(&case).code(1).says("f64 f64 f64: ");

    let mut rows = case.rows("gemms");
    rows.retain(|row| row["unknown"].is_null());
    rows.sort_by_key(|row| ["symbol", "activation", "bias"].map(|key| row[key].to_string()));
    rows.dedup_by_key(|row| ["symbol", "activation", "bias"].map(|key| row[key].to_string()));
    assert!(rows.len() > KINDS.len(), "{rows:?}");
    for row in rows.iter().step_by(if is_full() { 1 } else { 5 }) {
        fs::remove_dir_all(case.path("t")).unwrap();
        assert_bench_line_repeats(&case, row);
    }
}

#[test]
fn the_logic_decides_whom_a_library_is_for_and_the_other_refuses_it_by_name() {
    let case = Case::new(ROCM_7_2);
    let create = |problem: &str, flags: &str| {
        let logic = format!(
            "{{ArchitectureName: gfx942, ProblemType: {{{problem}}}, \
             Solutions: [{{WorkGroup: [8, 8, 1], ThreadTile: [2, 2], DepthU: 16}}]}}"
        );
        fs::write(case.path("logic.yaml"), logic).unwrap();
        case.run(&format!(
            "hsatap tensile create logic.yaml -o lib --architecture all {flags}"
        ))
    };
    let biased = "DataType: S, UseBias: 1";
    create(biased, "--for rocblas")
        .code(2)
        .says("a bias, which rocBLAS cannot ask for");
    create("DataType: S, Activation: true", "--for rocblas")
        .code(2)
        .says("an activation");
    create("DataType: C", "--for hipblaslt")
        .code(2)
        .says("complex types");
    create("DataType: 21, UseBias: 1, MXBlockA: 32", "")
        .code(2)
        .says("MXBlockA");
    create(biased, "--no-lazy")
        .code(2)
        .says("only a library with shards");
    create(biased, "").ok().says("hipBLASLt loads it");
}
