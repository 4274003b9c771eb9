//! What is decoded from the real libraries' launches is what was asked for.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::support::*;

/// The types of A and B, of C and D, and of the sums.
type Types = [&'static str; 3];

const ROCBLAS_TYPES: [Types; 10] = [
    ["f32"; 3],
    ["f64"; 3],
    ["f16"; 3],
    ["f16", "f16", "f32"],
    ["f16", "f32", "f32"],
    ["bf16", "bf16", "f32"],
    ["bf16", "f32", "f32"],
    ["f32_c"; 3],
    ["f64_c"; 3],
    ["i8", "i32", "i32"],
];
const HIPBLASLT_TYPES: [Types; 7] = [
    ["f16", "f16", "f32"],
    ["bf16", "bf16", "f32"],
    ["f16", "f32", "f32"],
    ["f32"; 3],
    ["f64"; 3],
    ["i8", "i32", "i32"],
    ["i8", "i8", "i32"],
];

/// A line for a sweep program, and what `gemms` should say of it. Each has its own `ldb`.
pub fn problem(
    random: &mut fastrand::Rng,
    number: u32,
    [a, d, compute]: Types,
    lite: bool,
) -> (String, Value) {
    let mut size = || match random.u8(..8) {
        0 => 1,
        1..4 => random.u32(2..200) | 1,
        4..6 => 64 * random.u32(1..40),
        _ => random.u32(200..3000),
    };
    let [mut m, mut n, mut k] = [size(), size(), size()];
    // Small outputs with long sums are what the libraries split K for.
    if number.is_multiple_of(4) {
        (m, n, k) = (m.min(256), n.min(128), 1024 * random.u32(4..60));
    }
    let [trans_a, trans_b] = [(); 2].map(|()| {
        random
            .choice(&['N', 'T', 'C'][..if a.ends_with("_c") { 3 } else { 2 }])
            .copied()
            .unwrap()
    });
    let batch = if random.u8(..3) == 0 {
        random.u32(2..6)
    } else {
        1
    };
    let (lda, ldb) = (
        if trans_a == 'N' { m } else { k } + random.u32(..3),
        if trans_b == 'N' { k } else { n } + number,
    );
    let (ldc, ldd) = if random.bool() {
        (m, m)
    } else {
        (m + random.u32(..9), m + random.u32(..9))
    };
    let [alpha, beta] = if compute == "i32" {
        [3.0, 2.0]
    } else {
        [[1.0, 0.0], [-1.5, 0.25], [2.0, 1.0]][random.usize(..3)]
    };
    let form = if random.u8(..4) > 0 {
        "plain"
    } else if lite {
        "bias"
    } else {
        "pointers"
    };
    let split = if lite && k > 2000 { random.u32(..6) } else { 0 };
    let scalar = |value: f64| {
        if a.ends_with("_c") {
            json!([value, 0.0])
        } else {
            json!(value)
        }
    };
    let line = format!(
        "{a} {d} {compute} {form} {trans_a} {trans_b} {m} {n} {k} {batch} {lda} {ldb} {ldc} {ldd} {alpha} {beta} {split}\n"
    );
    let expected = json!({
        "m": m, "n": n, "k": k, "batch": batch, "trans_a": trans_a, "trans_b": trans_b, "a_type": a, "b_type": a, "d_type": d, "compute_type": compute,
        "lda": lda, "ldb": ldb, "ldc": ldc, "ldd": ldd, "alpha": scalar(alpha), "beta": scalar(beta), "pointer_array": form == "pointers", "calls": 1,
        "bias": (form == "bias").then_some(d), "activation": (form == "bias").then_some("relu"), "unknown": null,
    });
    (line, expected)
}

/// Runs some problems, checks every decoded value, and returns the rows.
fn sweep(case: &Case, lite: bool, seed: u64, count: u32) -> Vec<Value> {
    let (mut random, types) = (
        fastrand::Rng::with_seed(seed),
        if lite {
            &HIPBLASLT_TYPES[..]
        } else {
            &ROCBLAS_TYPES
        },
    );
    let problems: Vec<_> = (0..count)
        .map(|number| {
            problem(
                &mut random,
                number,
                types[number as usize % types.len()],
                lite,
            )
        })
        .collect();
    fs::write(
        case.path("problems"),
        problems.iter().map(|(line, _)| &**line).collect::<String>(),
    )
    .unwrap();
    let program = if lite {
        "@hipblaslt_sweep.cpp"
    } else {
        "@rocblas_sweep.cpp"
    };
    let statuses_of = |mut command: Command| {
        run(command.stdin(fs::File::open(case.path("problems")).unwrap()))
            .ok()
            .out
    };
    let statuses = statuses_of(case.recorder("", program));
    // HIP 6.4 cannot find most of hipBLASLt's kernels, traced or not.
    let mostly_fails = lite && case.stack == B;
    if mostly_fails {
        assert_eq!(statuses, statuses_of(case.bare("", program)));
    }
    let rows = case
        .run("hsatap gemms t --format json")
        .ok()
        .never_says("found no solution")
        .rows();
    let mut matched = 0;
    for ((line, expected), _) in problems
        .iter()
        .zip(statuses.lines())
        .filter(|(_, status)| *status == "0")
    {
        let same = |row: &&Value| {
            expected
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| row[key] == *value)
        };
        // rocBLAS hands some shapes with a size of 1 to kernels of its own.
        let elsewhere = !lite && (expected["m"] == 1 || expected["n"] == 1 || expected["k"] == 1);
        let found = rows.iter().filter(same).count();
        assert!(
            found == 1 || elsewhere,
            "{line} is not in {:?}",
            rows.iter()
                .find(|row| row["ldb"] == expected["ldb"] && row["m"] == expected["m"])
        );
        matched += found;
    }
    let least = count as usize / if mostly_fails { 40 } else { 3 };
    assert!(
        matched == rows.len() && matched > least,
        "{matched} of {} rows match",
        rows.len()
    );
    let (launches, kernels) = (
        rows.iter().map(|row| int(&row["launches"])).sum::<i64>(),
        case.rows("launches --name Cijk_"),
    );
    assert_eq!(launches as usize, kernels.len());
    rows
}

/// Runs the bench lines of some rows, and expects the same kernel on the same problem.
fn repeat(stack: Stack, gpu: &str, rows: &[Value], count: usize) {
    let mut kinds = BTreeSet::new();
    let is_small = |row: &&Value| {
        ["m", "n", "k"]
            .iter()
            .map(|size| int(&row[size]))
            .sum::<i64>()
            < 20_000
    };
    let varied = rows.iter().filter(is_small).filter(|row| {
        kinds.insert(
            ["a_type", "d_type", "pointer_array", "bias", "launches"]
                .map(|key| row[key].to_string()),
        )
    });
    for row in varied.take(count) {
        let again = Case::new(stack).on(gpu);
        again
            .record("", &format!("{} -i 1 -j 0", row["bench"].as_str().unwrap()))
            .ok();
        let found = again.run("hsatap gemms t --format json").ok().rows();
        let keys = [
            "symbol",
            "m",
            "n",
            "k",
            "batch",
            "lda",
            "ldb",
            "ldd",
            "alpha",
            "beta",
            "split_k",
            "bias",
            "activation",
        ];
        assert!(
            found.iter().any(
                |found| keys.map(|key| &found[key]) == keys.map(|key| &row[key])
                    && found["solutions"]
                        .as_array()
                        .unwrap()
                        .contains(&row["solutions"][0])
            ),
            "{row} gave {found:?}"
        );
    }
}

fn sweep_all(targets: &[(Stack, &str, bool)], count: u32, repeats: usize) {
    let (mut total, mut split) = (0, 0);
    for (seed, &(stack, gpu, lite)) in targets.iter().enumerate() {
        let rows = sweep(&Case::new(stack).on(gpu), lite, seed as u64, count);
        println!("{} problems on {gpu} with ROCm {}", rows.len(), stack.0);
        (total, split) = (
            total + rows.len(),
            split + rows.iter().filter(|row| int(&row["launches"]) > 1).count(),
        );
        repeat(stack, gpu, &rows, repeats);
    }
    println!("{total} problems decoded, {split} of them with helper kernels");
    assert!(split > 0);
}

#[test]
fn rocblas_problems_decode_and_their_bench_lines_repeat_them() {
    let quick = [
        (B, "gfx900", false),
        (C, "gfx1201", false),
        (C, "gfx942", false),
    ];
    let full = [B, C]
        .into_iter()
        .flat_map(|stack| ["gfx900", "gfx90a", "gfx1100"].map(|gpu| (stack, gpu, false)));
    if is_full() {
        sweep_all(
            &full.chain(quick[1..].iter().copied()).collect::<Vec<_>>(),
            300,
            4,
        )
    } else {
        sweep_all(&quick[..2], 80, 1)
    }
}

#[test]
fn hipblaslt_problems_decode_and_their_bench_lines_repeat_them() {
    let full = [
        (C, "gfx90a", true),
        (C, "gfx1100", true),
        (C, "gfx1201", true),
        (B, "gfx90a", true),
        (B, "gfx1100", true),
        (B, "gfx1201", true),
    ];
    if is_full() {
        sweep_all(&full, 200, 4)
    } else {
        sweep_all(&full[..1], 42, 2)
    }
}

#[test]
fn gemms_in_graphs_are_decoded_and_an_alpha_of_zero_leaves_k_unknown() {
    let case = Case::new(C).on("gfx1201");
    case.record("", "@gemm_graph.cpp").ok();
    let mut rows = case.rows("gemms");
    rows.sort_by_key(|row| int(&row["m"]));
    let found = Vec::from_iter(
        rows.iter()
            .map(|row| json!([row["m"], row["k"], row["calls"]])),
    );
    assert_eq!(
        json!(found),
        json!([[100, 80, 1], [101, 80, 3], [102, null, 1]])
    );
}

#[test]
fn what_cannot_be_decoded_is_unknown_with_the_reason() {
    let case = Case::new(C);
    case.record("", "hipblaslt-bench --grouped_gemm --api_method cpp -m 64 -m 128 -n 32 -k 64 -r f16_r -i 1 -j 0").ok();
    let row = &case.rows("gemms")[0];
    assert!(
        row["m"].is_null()
            && row["bench"].is_null()
            && row["a_type"] == "f16"
            && row["unknown"].as_str().unwrap().contains("grouped")
    );

    let case = Case::new(C).on("gfx1201");
    case.record(
        "--kernel-args none",
        "rocblas-bench -f gemm -r f64_r -m 100 -n 90 -k 80 -i 1 -j 0",
    )
    .ok();
    case.hsatap("gemms t")
        .ok()
        .says("unknown: the kernel's arguments were not recorded");
}

#[test]
fn a_trace_from_another_machine_has_sizes_and_takes_a_library() {
    let case = Case::new(C).with("HSATAP_VGPU_KERNEL_NS", 100_000);
    case.record("", "hipblaslt-bench -m 500 -n 384 -k 256 -r f16_r")
        .ok();
    let row = &case
        .hsatap("gemms t --format json")
        .ok()
        .says("give the Tensile library with --library")
        .rows()[0];
    assert_eq!(
        [
            &row["m"],
            &row["calls"],
            &row["solutions"],
            &row["compute_units"]
        ],
        [&json!(500), &json!(12), &Value::Null, &json!(104)]
    );
    assert!(
        (row["tflops"].as_f64().unwrap() - 2.0 * 500.0 * 384.0 * 256.0 / 1e8).abs() < 0.01
            && row["edge_waste"].as_f64() > Some(0.0)
    );
    let library = C
        .path("usr/lib/x86_64-linux-gnu/hipblaslt")
        .display()
        .to_string();
    let index = case.rows(&format!("gemms --library {library}"))[0]["solutions"][0].clone();
    let listed = case
        .hsatap(&format!(
            "tensile list {library} --target gfx90a --index {index} --format json"
        ))
        .ok()
        .rows();
    assert_eq!((listed.len(), &listed[0]["symbol"]), (1, &row["symbol"]));
    case.hsatap("gemms t --full-names")
        .ok()
        .says("tile of each workgroup")
        .says(row["symbol"].as_str().unwrap());
    case.hsatap("gemms t --yaml")
        .ok()
        .says("- { function: matmul, M: 500, N: 384, K: 256, transA: 'N'");
    case.hsatap("gemms t --library t")
        .code(2)
        .says("t: not a Tensile library");
}
