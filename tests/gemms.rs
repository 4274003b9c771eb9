//! What is decoded from the real libraries' launches is what was asked for.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;

use fastrand::Rng;

use crate::support::*;

/// The types of A and B, of C and D, and of the sums.
type Types = [&'static str; 3];

const ROCBLAS_TYPES: &[Types] = &[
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
const HIPBLASLT_TYPES: &[Types] = &[
    ["f16", "f16", "f32"],
    ["bf16", "bf16", "f32"],
    ["f16", "f32", "f32"],
    ["f32"; 3],
    ["f64"; 3],
    ["i8", "i32", "i32"],
    ["i8", "i8", "i32"],
];

#[derive(Clone, Copy, PartialEq)]
enum Blas {
    Rocblas,
    Hipblaslt,
}

/// A random problem.
struct Problem {
    /// The input for a sweep program.
    line: String,
    /// What `gemms` should say of it.
    expected: Value,
}

impl Problem {
    /// Each `number` gets its own padding of B, so that no two problems share a row.
    fn random(random: &mut Rng, number: u32, blas: Blas) -> Self {
        let all_types = match blas {
            Blas::Rocblas => ROCBLAS_TYPES,
            Blas::Hipblaslt => HIPBLASLT_TYPES,
        };
        let [a, d, compute] = all_types[number as usize % all_types.len()];
        let is_complex = a.ends_with("_c");

        let [mut m, mut n, mut k] = [(); 3].map(|()| random_size(random));
        // Small outputs with long sums are what the libraries split K for.
        if number.is_multiple_of(4) {
            m = m.min(256);
            n = n.min(128);
            k = 1024 * random.u32(4..60);
        }
        let transposes: &[char] = if is_complex {
            &['N', 'T', 'C']
        } else {
            &['N', 'T']
        };
        let trans_a = *random.choice(transposes).unwrap();
        let trans_b = *random.choice(transposes).unwrap();
        let batch = if random.u8(..3) == 0 {
            random.u32(2..6)
        } else {
            1
        };

        let lda = if trans_a == 'N' { m } else { k } + random.u32(..3);
        let ldb = if trans_b == 'N' { k } else { n } + number;
        let [ldc, ldd] = if random.bool() {
            [m, m]
        } else {
            [m + random.u32(..9), m + random.u32(..9)]
        };

        let [alpha, beta] = match compute {
            "i32" => [3.0, 2.0],
            _ => [[1.0, 0.0], [-1.5, 0.25], [2.0, 1.0]][random.usize(..3)],
        };
        let form = match blas {
            _ if random.u8(..4) > 0 => "plain",
            Blas::Rocblas => "pointers",
            Blas::Hipblaslt => "bias",
        };
        let split_k = if blas == Blas::Hipblaslt && k > 2000 {
            random.u32(..6)
        } else {
            0
        };

        let line = format!(
            "{a} {d} {compute} {form} {trans_a} {trans_b} {m} {n} {k} {batch} \
             {lda} {ldb} {ldc} {ldd} {alpha} {beta} {split_k}\n"
        );
        let scalar = |value: f64| {
            if is_complex {
                json!([value, 0.0])
            } else {
                json!(value)
            }
        };
        let expected = json!({
            "m": m, "n": n, "k": k, "batch": batch, "trans_a": trans_a, "trans_b": trans_b,
            "a_type": a, "b_type": a, "d_type": d, "compute_type": compute,
            "lda": lda, "ldb": ldb, "ldc": ldc, "ldd": ldd,
            "alpha": scalar(alpha), "beta": scalar(beta),
            "pointer_array": form == "pointers",
            "bias": (form == "bias").then_some(d),
            "activation": (form == "bias").then_some("relu"),
            "calls": 1, "unknown": null,
        });
        Self { line, expected }
    }

    fn is_in(&self, row: &Value) -> bool {
        let expected = self.expected.as_object().unwrap();
        expected.iter().all(|(key, value)| row[key] == *value)
    }

    fn has_a_size_of_one(&self) -> bool {
        ["m", "n", "k"].iter().any(|size| self.expected[size] == 1)
    }
}

/// Libraries have kernels of their own for sizes of 1, odd sizes, and multiples of their tiles.
fn random_size(random: &mut Rng) -> u32 {
    match random.u8(..8) {
        0 => 1,
        1..4 => random.u32(2..200) | 1,
        4..6 => 64 * random.u32(1..40),
        _ => random.u32(200..3000),
    }
}

/// Runs some problems, and says of each whether the library could solve it.
fn run_problems(case: &Case, blas: Blas, problems: &[Problem]) -> Vec<bool> {
    let input: String = problems.iter().map(|problem| &*problem.line).collect();
    fs::write(case.path("problems"), input).unwrap();
    let statuses_of = |mut command: Command| {
        command.stdin(File::open(case.path("problems")).unwrap());
        run(&mut command).ok().out
    };

    let program = match blas {
        Blas::Rocblas => "@rocblas_sweep.cpp",
        Blas::Hipblaslt => "@hipblaslt_sweep.cpp",
    };
    let statuses = statuses_of(case.recorder("", program));
    if mostly_fails(case, blas) {
        assert_eq!(statuses, statuses_of(case.bare("", program)));
    }
    statuses.lines().map(|status| status == "0").collect()
}

/// HIP 6.4 cannot find most of hipBLASLt's kernels, traced or not.
fn mostly_fails(case: &Case, blas: Blas) -> bool {
    blas == Blas::Hipblaslt && case.stack == ROCM_6_4
}

/// Runs `count` random problems, checks every decoded value, and returns the rows.
fn sweep(case: &Case, blas: Blas, seed: u64, count: u32) -> Vec<Value> {
    let mut random = Rng::with_seed(seed);
    let problems: Vec<Problem> = (0..count)
        .map(|number| Problem::random(&mut random, number, blas))
        .collect();
    let solved = run_problems(case, blas, &problems);
    let rows = case
        .run("hsatap gemms t --format json")
        .ok()
        .never_says("found no solution")
        .rows();

    let mut matched = 0;
    for (problem, is_solved) in problems.iter().zip(solved) {
        if !is_solved {
            continue;
        }
        let found = rows.iter().filter(|row| problem.is_in(row)).count();
        // rocBLAS hands some shapes with a size of 1 to kernels of its own.
        let may_be_absent = blas == Blas::Rocblas && problem.has_a_size_of_one();
        let nearest = rows
            .iter()
            .find(|row| row["ldb"] == problem.expected["ldb"]);
        assert!(
            found == 1 || may_be_absent,
            "{} is not {nearest:?}",
            problem.line
        );
        matched += found;
    }
    assert_eq!(
        matched,
        rows.len(),
        "some rows are of no problem that was run"
    );
    let least = count / if mostly_fails(case, blas) { 40 } else { 3 };
    assert!(
        matched > least as usize,
        "only {matched} problems were solved"
    );

    let launches: i64 = rows.iter().map(|row| int(&row["launches"])).sum();
    assert_eq!(launches as usize, case.rows("launches --name Cijk_").len());
    rows
}

/// The first small row of each kind.
fn varied_rows(rows: &[Value]) -> Vec<&Value> {
    let mut kinds = BTreeSet::new();
    let mut varied = Vec::new();
    for row in rows {
        let is_small = int(&row["m"]) + int(&row["n"]) + int(&row["k"]) < 20_000;
        let kind = ["a_type", "d_type", "pointer_array", "bias", "launches"]
            .map(|key| row[key].to_string());
        if is_small && kinds.insert(kind) {
            varied.push(row);
        }
    }
    varied
}

/// What a row's bench line says of its problem, as far as the tools can repeat it.
fn problem_in_bench_line(row: &Value) -> Vec<String> {
    let words = Vec::from_iter(row["bench"].as_str().unwrap_or_default().split(' '));
    let as_repeated = |pair: &[&str]| match pair[0] {
        // Several solutions can have one kernel, and `hipblaslt-bench` gives D the stride of C.
        "--solution_index" | "--stride_d" => String::new(),
        // It also reads these as f32.
        "--alpha" | "--beta" => pair[1].parse::<f32>().unwrap().to_string(),
        _ => pair[1].into(),
    };
    words.windows(2).map(as_repeated).collect()
}

/// Runs the bench line of a row, and expects the same kernel on the same problem.
pub fn assert_bench_line_repeats(case: &Case, row: &Value) {
    const KEYS: &str = "symbol m n k batch split_k bias activation gradient a_scale b_scale group";
    let line = row["bench"].as_str().unwrap();
    case.record("", &format!("{line} -i 1 -j 0")).ok();

    let is_the_same = |again: &Value| {
        let solutions = again["solutions"].as_array().unwrap();
        KEYS.split(' ').all(|key| again[key] == row[key])
            && solutions.contains(&row["solutions"][0])
            && problem_in_bench_line(again) == problem_in_bench_line(row)
    };
    let found = case.rows("gemms");
    assert!(found.iter().any(is_the_same), "{row} gave {found:?}");
}

/// On each stack and GPU, runs `count` problems and repeats some of them by their bench lines.
fn sweep_all(blas: Blas, machines: &[(Stack, &str)], count: u32, repeats: usize) {
    let mut with_helpers = 0;
    for (seed, &(stack, gpu)) in (0..).zip(machines) {
        let rows = sweep(&Case::new(stack).on(gpu), blas, seed, count);
        println!(
            "{} problems on {gpu} with ROCm {}",
            rows.len(),
            stack.name()
        );
        with_helpers += rows.iter().filter(|row| int(&row["launches"]) > 1).count();

        for row in varied_rows(&rows).into_iter().take(repeats) {
            assert_bench_line_repeats(&Case::new(stack).on(gpu), row);
        }
    }
    assert!(with_helpers > 0, "no problem needed helper kernels");
}

#[test]
fn rocblas_problems_decode_and_their_bench_lines_repeat_them() {
    if !is_full() {
        let machines = [(ROCM_6_4, "gfx900"), (ROCM_7_2, "gfx1201")];
        return sweep_all(Blas::Rocblas, &machines, 80, 1);
    }
    let machines = [
        (ROCM_6_4, "gfx900"),
        (ROCM_6_4, "gfx90a"),
        (ROCM_6_4, "gfx1100"),
        (ROCM_7_2, "gfx900"),
        (ROCM_7_2, "gfx90a"),
        (ROCM_7_2, "gfx1100"),
        (ROCM_7_2, "gfx1201"),
        (ROCM_7_2, "gfx942"),
    ];
    sweep_all(Blas::Rocblas, &machines, 300, 4);
}

#[test]
fn hipblaslt_problems_decode_and_their_bench_lines_repeat_them() {
    if !is_full() {
        return sweep_all(Blas::Hipblaslt, &[(ROCM_7_2, "gfx90a")], 42, 2);
    }
    let machines = [
        (ROCM_7_2, "gfx90a"),
        (ROCM_7_2, "gfx1100"),
        (ROCM_7_2, "gfx1201"),
        (ROCM_6_4, "gfx90a"),
        (ROCM_6_4, "gfx1100"),
        (ROCM_6_4, "gfx1201"),
    ];
    sweep_all(Blas::Hipblaslt, &machines, 200, 4);
}

#[test]
fn gemms_in_graphs_are_decoded_and_an_alpha_of_zero_leaves_k_unknown() {
    let case = Case::new(ROCM_7_2).on("gfx1201");
    case.record("", "@gemm_graph.cpp").ok();

    let mut rows = case.rows("gemms");
    rows.sort_by_key(|row| int(&row["m"]));
    let found: Value = rows
        .iter()
        .map(|row| json!([row["m"], row["k"], row["calls"]]))
        .collect();
    assert_eq!(found, json!([[100, 80, 1], [101, 80, 3], [102, null, 1]]));
}

#[test]
fn a_grouped_gemm_in_a_graph_is_not_given_the_sizes_that_were_uploaded_last() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@grouped_graph.cpp").ok();
    let mut found = Vec::new();
    for row in case.rows("gemms") {
        found.push((row["group"][0]["k"].as_u64(), int(&row["calls"])));
    }
    found.sort();
    assert_eq!(found, [(None, 1), (Some(64), 1), (Some(128), 1)]);
}

#[test]
fn a_grouped_gemm_has_its_sizes_if_the_host_passed_them() {
    let program = "hipblaslt-bench --grouped_gemm --api_method cpp -m 64 -m 300 -n 32 -k 64 -r f16_r -i 1 -j 0";
    let case = Case::new(ROCM_7_2);
    case.record("", program).ok();
    let row = &case.rows("gemms")[0];
    assert_eq!(
        row["group"],
        json!([{"m": 64, "n": 32, "k": 64, "batch": 1}, {"m": 300, "n": 32, "k": 64, "batch": 1}])
    );
    assert_eq!(row["unknown"], Value::Null);
    assert_bench_line_repeats(&Case::new(ROCM_7_2), row);

    let case = Case::new(ROCM_7_2);
    case.record("", &format!("{program} --use_user_args")).ok();
    let row = &case.rows("gemms")[0];
    assert_eq!(row["a_type"], "f16");
    assert_eq!([&row["m"], &row["group"], &row["bench"]], [&Value::Null; 3]);
    assert_eq!(
        row["unknown"],
        "a grouped GEMM keeps its sizes in device memory"
    );
    case.hsatap("gemms t")
        .ok()
        .says("were not decoded: Tensile");
}

#[test]
fn the_bench_line_of_each_epilogue_and_scale_launches_the_same_kernel() {
    let gradients = [
        "--gradient --use_e --activation_type gelu --bias_vector --bias_source d",
        "--gradient --bias_vector --bias_source b",
        "--gradient --bias_vector --bias_source a",
        "--gradient --use_e --activation_type gelu",
        "--use_e --activation_type gelu --bias_vector --scaleAlpha_vector",
    ];
    let of_fp8 = "--a_type f8_r --b_type bf8_r --scaleA 1 --scaleB 1";
    let mut runs = Vec::from(gradients.map(|flags| ("gfx90a", flags)));
    runs.push(("gfx1201", of_fp8));
    for (gpu, flags) in runs
        .into_iter()
        .take(if is_full() { usize::MAX } else { 2 })
    {
        let case = Case::new(ROCM_7_2).on(gpu);
        let program =
            format!("hipblaslt-bench -m 256 -n 192 -k 128 -r f16_r --transB T {flags} -i 1 -j 0");
        case.record("", &program).ok();
        let row = &case.rows("gemms")[0];
        assert_eq!(row["gradient"], flags.contains("--gradient"));
        assert_eq!(row["bias"] == "f16", flags.contains("--bias_vector"));
        assert_eq!(row["a_scale"] == "scalar", flags.contains("--scaleA "));
        assert_bench_line_repeats(&Case::new(ROCM_7_2).on(gpu), row);
    }
}

#[test]
fn the_time_of_kernels_that_only_look_like_gemms_is_given() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@foreign_gemm.hip").ok();
    let expected =
        "25.0% of GPU time is in kernels that look like GEMMs and were not decoded: Triton";
    case.hsatap("gemms t").ok().says(expected);
}

#[test]
fn without_kernel_arguments_the_problem_is_unknown() {
    let case = Case::new(ROCM_7_2).on("gfx1201");
    let program = "rocblas-bench -f gemm -r f64_r -m 100 -n 90 -k 80 -i 1 -j 0";
    case.record("--kernel-args none", program).ok();
    case.hsatap("gemms t")
        .ok()
        .says("unknown: the kernel's arguments were not recorded");
}

#[test]
fn a_trace_from_another_machine_has_its_solutions_or_takes_a_library() {
    let case = Case::new(ROCM_7_2).with("HSATAP_VGPU_KERNEL_NS", 100_000);
    case.record("", "hipblaslt-bench -m 500 -n 384 -k 256 -r f16_r")
        .ok();

    // `hsatap` runs outside the stack here, where the library's path leads nowhere.
    let kept = case.rows("gemms").remove(0);
    fs::write(case.path("t/solutions"), "damaged").unwrap();
    case.hsatap("gemms t").ok().says("warning: t/solutions");
    fs::remove_file(case.path("t/solutions")).unwrap();

    let listed = case.hsatap("gemms t --format json").ok();
    let row = &listed
        .says("give the Tensile library with --library")
        .rows()[0];
    assert_eq!(row["m"], 500);
    assert_eq!(row["calls"], 12);
    assert_eq!(row["solutions"], Value::Null);
    assert_eq!(row["compute_units"], 104);
    assert!(row["edge_waste"].as_f64() > Some(0.0));
    let expected_tflops = 2.0 * 500.0 * 384.0 * 256.0 / 1e8;
    assert!((row["tflops"].as_f64().unwrap() - expected_tflops).abs() < 0.01);

    let library = ROCM_7_2.path("usr/lib/x86_64-linux-gnu/hipblaslt");
    let library = library.display();
    let index = &case.rows(&format!("gemms --library {library}"))[0]["solutions"][0];
    assert_eq!(kept["solutions"][0], *index);
    let command = format!("tensile list {library} --target gfx90a --index {index} --format json");
    let solutions = case.hsatap(&command).ok().rows();
    assert_eq!(solutions.len(), 1);
    assert_eq!(solutions[0]["symbol"], row["symbol"]);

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
