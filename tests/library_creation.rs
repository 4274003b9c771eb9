//! `tensile create`, with real rocBLAS as the judge.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;

use crate::computing::{gfx900, norm_error, verify_sgemms};
use crate::support::*;

const SGEMM: &str = "rocblas-bench -f gemm -r f32_r -i 1 -j 0";

/// Fallback logic with three solutions, for f32 with no transposes.
pub fn example_logic() -> String {
    fs::read_to_string(project().join("examples/logic/sgemm_nn.yaml")).unwrap()
}

/// Runs `tensile create` on one logic file with this text.
pub fn create(case: &Case, logic: &str, flags: &str) -> Ran {
    fs::write(case.path("logic.yaml"), logic).unwrap();
    case.run(&format!("hsatap tensile create logic.yaml {flags}"))
}

fn contents_of(case: &Case, folder: &str) -> BTreeMap<OsString, Vec<u8>> {
    let items = fs::read_dir(case.path(folder)).unwrap().map(Result::unwrap);
    items
        .map(|item| (item.file_name(), fs::read(item.path()).unwrap()))
        .collect()
}

#[test]
fn rocblas_selects_generated_kernels_by_size() {
    let layouts = [
        (ROCM_6_4, "gfx900", "gfx900"),
        (
            ROCM_6_4,
            "gfx900",
            "gfx900 --no-lazy --code-object-version 4",
        ),
        (ROCM_6_4, "gfx1100", "gfx1100,gfx900 --merge-targets"),
        (ROCM_7_2, "gfx90a", "gfx90a:xnack+,gfx90a:xnack- --compress"),
    ];
    let tiles_by_size = [
        ([30, 30, 60], "MT16x16x16"),
        ([250, 260, 250], "MT64x64x16"),
        ([1000, 30, 130], "MT128x32x8"),
    ];

    for (stack, gpu, flags) in layouts {
        let case = Case::new(stack)
            .on(gpu)
            .with("ROCBLAS_TENSILE_LIBPATH", "lib");
        create(
            &case,
            &example_logic(),
            &format!("-o lib --architecture {flags}"),
        )
        .ok()
        .says("kernels/s");
        case.hsatap("tensile check lib").ok();

        for ([m, n, k], tile) in tiles_by_size {
            case.record("--append", &format!("{SGEMM} -m {m} -n {n} -k {k}"))
                .ok();
            let rows = case.rows("gemms");
            let row = rows.iter().find(|row| row["m"] == m).unwrap().to_string();
            assert!(row.contains(tile), "{row}");
            assert!(row.contains("logic.yaml"), "{row}");
        }
    }
}

#[test]
fn generated_kernels_of_every_type_and_transpose_match_the_cpu() {
    const SUMS_IN_F32: &str = "ComputeDataType: S\n  HighPrecisionAccumulate: true";
    // What `gemm_reference.cpp` calls each kind, and the lines of its problem type.
    let all_kinds: [(&str, &[&str]); 8] = [
        ("s", &["DataType: S"]),
        ("d", &["DataType: D"]),
        ("h", &["DataType: H", SUMS_IN_F32]),
        ("b", &["DataType: B", SUMS_IN_F32]),
        ("hhh", &["DataType: H"]),
        ("hss", &["DataType: H", SUMS_IN_F32, "DestDataType: S"]),
        ("bss", &["DataType: B", SUMS_IN_F32, "DestDataType: S"]),
        ("pointers", &["DataType: S", "StridedBatched: false"]),
    ];
    let kinds = &all_kinds[..if is_full() { 8 } else { 4 }];

    let case = gfx900(ROCM_6_4).with("ROCBLAS_TENSILE_LIBPATH", "lib");
    fs::create_dir(case.path("logic")).unwrap();
    for (kind, lines) in kinds {
        for [a, b] in [[false, false], [true, false], [false, true], [true, true]] {
            let logic = example_logic()
                .replace("DataType: S", &lines.join("\n  "))
                .replace("A: false", &format!("A: {a}"))
                .replace("B: false", &format!("B: {b}"));
            fs::write(case.path(&format!("logic/{kind}-{a}-{b}.yaml")), logic).unwrap();
        }
    }
    case.run("hsatap tensile create logic -o lib --architecture gfx900")
        .ok()
        .says(&format!("{} kernels", 12 * kinds.len()));

    let problems = if is_full() { 60 } else { 12 };
    for (kind, _) in kinds {
        case.record(
            "--append",
            &format!("@gemm_reference.cpp {kind} {problems}"),
        )
        .ok();
    }
    verify_sgemms(&case);
}

#[test]
fn the_bytes_depend_on_neither_the_gpu_nor_the_editor() {
    let case = Case::new(ROCM_6_4).on("gfx1100");
    create(&case, &example_logic(), "-o first --architecture gfx900").ok();

    let indented = example_logic().replace("\n  ", "\n      ");
    let resaved = format!("\u{feff}```yaml\n# mine\n{indented}```\n")
        .replace('\n', "\r\n")
        .replace("DepthU: ", "depthu:\u{a0}");
    fs::write(case.path("logic.yaml"), resaved).unwrap();
    case.untraced(
        "hsatap tensile create logic.yaml -o second --architecture gfx900 -j 1 --no-cache",
    )
    .ok();
    assert!(contents_of(&case, "first") == contents_of(&case, "second"));

    create(&case, &example_logic(), "-o first --architecture gfx900")
        .code(2)
        .says("first");
}

#[test]
fn every_layout_passes_the_check() {
    let case = Case::new(ROCM_6_4);
    let create_and_check = |folder: &str, flags: &str| {
        create(
            &case,
            &example_logic(),
            &format!("-o {folder} --architecture {flags}"),
        )
        .ok();
        case.hsatap(&format!("tensile check {folder}")).ok();
    };

    create_and_check("merged", "gfx900,gfx1100 --merge-targets");
    assert!(case.path("merged/TensileLibrary.dat").is_file());

    create_and_check(
        "yaml",
        "gfx942 --library-format yaml --library-version 9.8.7 --keep-build",
    );
    let master = fs::read_to_string(case.path("yaml/TensileLibrary_lazy_gfx942.yaml")).unwrap();
    assert!(master.contains("9.8.7"));
    assert!(case.path("yaml/build").is_dir());

    create_and_check("xnack", "gfx90a:xnack+,gfx90a:xnack-");
    case.run("sh -c 'rm xnack/*fallback_gfx90a-xnack+*'").ok();
    case.hsatap("tensile check xnack")
        .code(1)
        .says("it is the twin of");
}

#[test]
fn sources_alone_need_no_compiler() {
    let case = Case::new(ROCM_6_4);
    let flags = "-o sources --architecture gfx900 --sources-only --compiler false";
    create(&case, &example_logic(), flags).ok();
    assert!(case.path("sources/Kernels.so-000-gfx900.hip").is_file());
}

#[test]
fn only_the_wanted_logic_is_taken_and_each_target_gets_its_own() {
    let case = Case::new(ROCM_6_4);
    let folders = [
        ("Single", "gfx900", "S"),
        ("Double", "gfx90a", "D"),
        ("Packed", "gfx900", "4xi8"),
        ("Experimental", "gfx900", "H"),
    ];
    for (folder, target, data_type) in folders {
        let logic = json!({
            "ArchitectureName": target,
            "ProblemType": {"DataType": data_type},
            "Solutions": [{"WorkGroup": [8, 8, 1], "ThreadTile": [2, 2], "DepthU": 16}],
        });
        fs::create_dir(case.path(folder)).unwrap();
        fs::write(case.path(folder).join("logic.json"), logic.to_string()).unwrap();
    }

    let create = "hsatap tensile create Single Double Packed Experimental --architecture all --skip-unsupported";
    case.run(&format!(
        "{create} -o sources --experimental --sources-only"
    ))
    .ok()
    .says("3 solutions");
    case.run(&format!("{create} -o lib --merge-targets --no-lazy"))
        .ok()
        .says("skipped Packed/logic.json")
        .says("left out: 1");

    let kinds = case.hsatap("tensile list lib --format json").ok().rows();
    let found: Value = kinds
        .iter()
        .map(|row| json!([row["target"], row["a_type"]]))
        .collect();
    assert_eq!(found, json!([["gfx900", "f32"], ["gfx90a", "f64"]]));

    // A solution is also found by the negative number that newer versions of rocBLAS give it.
    let solutions = case
        .hsatap("tensile list lib --solutions --format json")
        .ok()
        .rows();
    let number = -11 - int(&solutions[0]["library_index"]);
    case.hsatap(&format!("tensile list lib --index {number}"))
        .ok()
        .says("gemm NN");
}

/// The example as logic for gfx900, with one more setting in its second solution.
fn example_with(setting: &str) -> String {
    let logic = example_logic().replace("fallback", "gfx900");
    logic.replace("Index: 1,", &format!("Index: 1, {setting},"))
}

#[test]
fn bad_logic_is_refused_and_leaves_nothing() {
    let case = Case::new(ROCM_6_4);
    let assert_refused = |logic: &str, flags: &str, message: &str| {
        create(
            &case,
            logic,
            &format!("-o lib --architecture gfx900 {flags}"),
        )
        .code(2)
        .says(message);
        let files = fs::read_dir(case.path("")).unwrap().count();
        assert_eq!(files, 1, "there is more than the logic file");
    };

    let example = example_logic();
    let faults = [
        (
            example_with("KernelLanguage: Assembly, ISA: [0, 0, 0]"),
            "0,0,0",
        ),
        (
            example.replace("\n  Data", "\n\tData"),
            "line 6 is indented with a tab",
        ),
        (example.replace("[2, 2],", "[2, 2,"), "line 10"),
        (example.replace("[1, 1.0]", "[7, 1.0]"), "line 16"),
        (
            example.replace("DataType: S", "DataType: 4xi8"),
            "--skip-unsupported",
        ),
    ];
    for (logic, message) in faults {
        assert_refused(&logic, "", message);
    }
    assert_refused(&example, "--compiler false", "false: it failed on");
    assert_refused(&example, "--logic-filter nothing", "filter");
}

#[test]
fn a_setting_that_is_not_honoured_is_named() {
    let case = Case::new(ROCM_6_4);
    let logic = example_with("GlobalSplitU: 4");
    create(&case, &logic, "-o lib --architecture all --sources-only")
        .ok()
        .says("not honoured, in 1 of the solutions: split-K (GlobalSplitU)");
}

#[test]
fn a_stale_isa_gets_a_warning_and_the_file_decides() {
    let case = Case::new(ROCM_6_4);
    let logic = example_with("KernelLanguage: Assembly, ISA: [9, 0, 10]");
    create(&case, &logic, "-o lib --architecture all --sources-only")
        .ok()
        .says("solutions with the ISA of gfx90a are built for gfx900");
}

#[test]
fn what_real_files_have_gives_the_same_library_as_the_clean_one() {
    let case = Case::new(ROCM_6_4);
    let clean = example_logic();
    let variants = [
        clean.clone(),
        clean.replace(": fallback", ": gfx000"),
        clean.replace("Index: 1", "Index: 0"),
        clean.replace("Index: ", "Index: 5"),
    ];
    for (number, logic) in variants.iter().enumerate() {
        create(&case, logic, &format!("-o {number} --architecture gfx900")).ok();
        assert!(contents_of(&case, &number.to_string()) == contents_of(&case, "0"));
    }
}

#[test]
fn solutions_take_from_the_default_what_they_do_not_give() {
    let case = Case::new(ROCM_6_4);
    let default = json!({"WorkGroup": [8, 8, 1], "ThreadTile": [2, 2], "DepthU": 16});
    let solutions = json!([{}, {"DepthU": 4, "ThreadTile": [4, 2]}]);
    let problem = json!({"DataType": 0});
    let as_list = json!([
        {},
        "",
        "gfx900",
        [],
        problem,
        solutions,
        [],
        null,
        null,
        null,
        "",
        "",
        default
    ]);
    let as_map = json!({"ArchitectureName": "gfx900", "ProblemType": problem, "Solutions": solutions, "DefaultSolution": default});

    for (folder, logic) in [("list", as_list), ("map", as_map)] {
        create(
            &case,
            &logic.to_string(),
            &format!("-o {folder} --architecture all"),
        )
        .ok();
        let listed = case
            .hsatap(&format!("tensile list {folder} --solutions"))
            .ok();
        listed.says("16x16x16").says("32x16x4");
    }
}

#[test]
fn only_a_kernel_that_changed_is_compiled_again() {
    let case = Case::new(ROCM_6_4);
    let cache = case.path("cache");
    let case = case
        .with("XDG_CACHE_HOME", cache.display())
        .with("HSATAP_ROCM_ROOTS", ROCM_6_4.path("..").display());
    create(&case, &example_logic(), "-o first --architecture gfx900")
        .ok()
        .never_says("cache");
    let changed = example_logic().replace("DepthU: 8", "DepthU: 4");
    create(&case, &changed, "-o second --architecture gfx900")
        .ok()
        .says("2 from the cache");
}

#[test]
fn generated_complex_and_integer_kernels_match_the_cpu() {
    let case = gfx900(ROCM_6_4).with("ROCBLAS_TENSILE_LIBPATH", "lib");
    let kinds = [
        (
            "DataType: C, TransposeA: true, ComplexConjugateA: true",
            "gemm -r f32_c --transposeA C --alphai 2 --betai 1",
        ),
        (
            "DataType: Z, TransposeB: true, ComplexConjugateB: true",
            "gemm -r f64_c --transposeB C --alphai 2 --betai 1",
        ),
        (
            "DataType: I8, TransposeA: true",
            "gemm_ex -r i32_r --a_type i8_r --b_type i8_r --transposeA T",
        ),
    ];
    fs::create_dir(case.path("logic")).unwrap();
    for (number, (problem, _)) in kinds.iter().enumerate() {
        let solution = "{WorkGroup: [8, 8, 1], ThreadTile: [4, 2], DepthU: 16}";
        let logic = format!(
            "{{ArchitectureName: gfx900, ProblemType: {{{problem}}}, Solutions: [{solution}]}}"
        );
        fs::write(case.path(&format!("logic/{number}.yaml")), logic).unwrap();
    }
    case.run("hsatap tensile create logic -o lib --architecture all")
        .ok();

    for (_, flags) in kinds {
        let line = format!("rocblas-bench -f {flags} -m 45 -n 37 -k 29 --beta 2 -v 1 -i 1 -j 0");
        let printed = case.record("--append", &line).ok().out;
        assert!(norm_error(&printed) < 1e-6, "{line}:\n{printed}");
    }
    assert_eq!(case.rows("gemms").len(), kinds.len());
}

#[test]
fn real_logic_of_both_dialects_makes_a_library() {
    let Some(logic) = data("tensile-logic") else {
        return;
    };
    let case = gfx900(ROCM_6_4).with("ROCBLAS_TENSILE_LIBPATH", "lib");
    // The stack may not see the folder of the data, but it sees that of the case.
    run(case.host("cp").arg("-r").arg(logic).arg("logic")).ok();

    let create = "hsatap tensile create logic --architecture all";
    case.run(&format!("{create} -o lite --sources-only --for hipblaslt"))
        .ok()
        .says("gfx900, gfx90a, gfx942");
    case.run(&format!("{create} -o lib"))
        .code(2)
        .says("a bias, which rocBLAS cannot ask for");
    let create = format!("{create} --skip-unsupported");
    case.run(&format!("{create} -o sources --sources-only"))
        .ok()
        .says("gfx900, gfx90a (");

    if is_full() {
        case.run(&format!("{create} -o lib")).ok();
        case.hsatap("tensile check lib").ok();
        case.record("", "@gemm_reference.cpp s 1").ok();
    }
}
