//! `tensile create` and `tensile trim`, with real rocBLAS as the judge.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;

use crate::computing::{gfx900, verify_sgemms};
use crate::support::*;

const SGEMM: &str = "rocblas-bench -f gemm -r f32_r -i 1 -j 0";

fn example() -> String {
    fs::read_to_string(project().join("examples/logic/sgemm_nn.yaml")).unwrap()
}

fn create(case: &Case, logic: impl AsRef<[u8]>, words: &str) -> Ran {
    fs::write(case.path("logic.yaml"), logic).unwrap();
    case.run(&format!("hsatap tensile create logic.yaml {words}"))
}

fn files(case: &Case, folder: &str) -> BTreeMap<OsString, Vec<u8>> {
    let items = fs::read_dir(case.path(folder)).unwrap().map(Result::unwrap);
    items
        .filter(|item| item.path().is_file())
        .map(|item| (item.file_name(), fs::read(item.path()).unwrap()))
        .collect()
}

#[test]
fn rocblas_selects_generated_kernels_by_size() {
    let layouts = [
        (B, "gfx900", ""),
        (B, "gfx900", " --no-lazy --code-object-version 4"),
        (B, "gfx1100", ",gfx900 --merge-targets"),
        (C, "gfx90a", ":xnack+,gfx90a:xnack- --compress"),
    ];
    for (stack, gpu, flags) in layouts {
        let case = Case::new(stack)
            .on(gpu)
            .with("ROCBLAS_TENSILE_LIBPATH", "lib");
        create(
            &case,
            example(),
            &format!("-o lib --architecture {gpu}{flags}"),
        )
        .ok()
        .says("kernels/s");
        case.hsatap("tensile check lib").ok();
        for (m, n, k, tile) in [
            (30, 30, 60, "16x16x16"),
            (250, 260, 250, "64x64x16"),
            (1000, 30, 130, "128x32x8"),
        ] {
            case.record("--append", &format!("{SGEMM} -m {m} -n {n} -k {k}"))
                .ok();
            let row = case
                .rows("gemms")
                .into_iter()
                .find(|row| row["m"] == m)
                .unwrap()
                .to_string();
            assert!(
                row.contains(&format!("MT{tile}")) && row.contains("logic.yaml"),
                "{row}"
            );
        }
    }
}

#[test]
fn generated_kernels_of_every_type_and_transpose_match_the_cpu() {
    let case = gfx900(B).with("ROCBLAS_TENSILE_LIBPATH", "lib");
    fs::create_dir(case.path("logic")).unwrap();
    let wide = "\n  ComputeDataType: S\n  HighPrecisionAccumulate: true";
    let kinds = [
        ("s", "S".to_string()),
        ("d", "D".into()),
        ("h", format!("H{wide}")),
        ("b", format!("B{wide}")),
        ("hhh", "H".into()),
        ("hss", format!("H{wide}\n  DestDataType: S")),
        ("bss", format!("B{wide}\n  DestDataType: S")),
        ("pointers", "S\n  StridedBatched: false".into()),
    ];
    let kinds = &kinds[..if is_full() { 8 } else { 4 }];
    for (index, (_, kind)) in kinds.iter().flat_map(|kind| [kind; 4]).enumerate() {
        let text = example()
            .replace("DataType: S", &format!("DataType: {kind}"))
            .replace("A: false", &format!("A: {}", index & 1 != 0))
            .replace("B: false", &format!("B: {}", index & 2 != 0));
        fs::write(case.path(&format!("logic/{index}.yaml")), text).unwrap();
    }
    case.run("hsatap tensile create logic -o lib --architecture gfx900")
        .ok()
        .says(&format!("{} kernels", 12 * kinds.len()));
    for (kind, _) in kinds {
        let problems = if is_full() { 60 } else { 12 };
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
    let case = Case::new(B).on("gfx1100");
    create(&case, example(), "-o first --architecture gfx900").ok();
    let resaved =
        format!("\u{feff}# mine\n{}", example().replace("\n  ", "\n      ")).replace('\n', "\r\n");
    fs::write(case.path("logic.yaml"), resaved).unwrap();
    case.untraced("hsatap tensile create logic.yaml -o second --architecture gfx900 -j 1")
        .ok();
    assert!(files(&case, "first") == files(&case, "second"));
    create(&case, example(), "-o first --architecture gfx900")
        .code(2)
        .says("first");
}

#[test]
fn every_layout_passes_the_check() {
    let case = Case::new(B);
    let layouts = [
        ("gfx90a:xnack+,gfx90a:xnack-", "gfx90a-xnack+"),
        ("gfx900,gfx1100 --merge-targets", "TensileLibrary.dat"),
        (
            "gfx942 --library-format yaml --library-version 9.8.7 --keep-build",
            "TensileLibrary_lazy_gfx942.yaml",
        ),
    ];
    for (index, (flags, file)) in layouts.into_iter().enumerate() {
        create(
            &case,
            example(),
            &format!("-o {index} --architecture {flags}"),
        )
        .ok();
        case.hsatap(&format!("tensile check {index}")).ok();
        let names = format!("{:?}", files(&case, &index.to_string()).keys());
        assert!(names.contains(file), "{names}");
    }
    case.run("sh -c 'rm 0/*fallback*xnack+*'").ok();
    case.hsatap("tensile check 0")
        .code(1)
        .says("it is the twin of");
    assert!(case.path("2/build").is_dir());
    assert!(
        fs::read_to_string(case.path("2/TensileLibrary_lazy_gfx942.yaml"))
            .unwrap()
            .contains("9.8.7")
    );
    create(
        &case,
        example(),
        "-o sources --architecture gfx900 --sources-only --compiler false",
    )
    .ok();
}

#[test]
fn only_the_wanted_logic_is_taken_and_each_target_gets_its_own() {
    let case = Case::new(B);
    let logic = |target: &str, kind: &str| {
        let solution = json!({"WorkGroup": [8, 8, 1], "ThreadTile": [2, 2], "DepthU": 16});
        json!({"ArchitectureName": target, "ProblemType": {"DataType": kind}, "Solutions": [solution]}).to_string()
    };
    for (folder, text) in [
        ("Single", logic("gfx900", "S")),
        ("Double", logic("gfx90a", "D")),
        ("Complex", logic("gfx900", "Z")),
        ("Experimental", logic("gfx900", "H")),
    ] {
        fs::create_dir(case.path(folder)).unwrap();
        fs::write(case.path(folder).join("logic.json"), text).unwrap();
    }
    let create = "hsatap tensile create Single Double Complex Experimental --architecture all --skip-unsupported";
    case.run(&format!(
        "{create} -o sources --experimental --sources-only"
    ))
    .ok()
    .says("3 solutions");
    case.run(&format!("{create} -o lib --merge-targets --no-lazy"))
        .ok()
        .says("skipped Complex/logic.json")
        .says("left out: 1");
    let rows = case.hsatap("tensile list lib --format json").ok().rows();
    let found = Vec::from_iter(rows.iter().map(|row| json!([row["target"], row["a_type"]])));
    assert_eq!(json!(found), json!([["gfx900", "f32"], ["gfx90a", "f64"]]));
    let index = int(&case
        .hsatap("tensile list lib --solutions --format json")
        .ok()
        .rows()[0]["library_index"]);
    case.hsatap(&format!("tensile list lib --index {}", -11 - index))
        .ok()
        .says("gemm NN");
}

#[test]
fn bad_logic_is_refused_and_leaves_nothing() {
    let case = Case::new(B);
    let for_gfx900 = example().replace("fallback", "gfx900");
    let with = |setting: &str| for_gfx900.replace("Index: 1,", &format!("Index: 1, {setting},"));
    let faults = [
        (
            with("KernelLanguage: Assembly, ISA: [0, 0, 0]"),
            "",
            "0,0,0",
        ),
        (
            with("KernelLanguage: Assembly, ISA: [9, 0, 10]"),
            "",
            "line 11",
        ),
        (example().replace("[2, 2],", "[2, 2,"), "", "line 10"),
        (example().replace("[1, 1.0]", "[7, 1.0]"), "", "line 16"),
        (
            example().replace("DataType: S", "DataType: Z"),
            "",
            "--skip-unsupported",
        ),
        (example(), "--compiler false", "false"),
        (example(), "--logic-filter nothing", "filter"),
    ];
    for (logic, flags, message) in faults {
        create(
            &case,
            logic,
            &format!("-o lib --architecture gfx900 {flags}"),
        )
        .code(2)
        .says(message);
        assert_eq!(fs::read_dir(case.path("")).unwrap().count(), 1);
    }
    create(
        &case,
        with("GlobalSplitU: 4"),
        "-o lib --architecture all --sources-only",
    )
    .ok()
    .says("GlobalSplitU");
}

#[test]
fn real_logic_of_both_dialects_makes_a_library() {
    let Some(logic) = data("tensile-logic") else {
        return;
    };
    let case = gfx900(B).with("ROCBLAS_TENSILE_LIBPATH", "lib");
    let create = format!(
        "hsatap tensile create {} --architecture all",
        logic.display()
    );
    case.run(&format!("{create} -o sources --sources-only"))
        .ok()
        .says("gfx900, gfx90a, gfx942");
    if is_full() {
        case.run(&format!("{create} -o lib")).ok();
        case.hsatap("tensile check lib").ok();
        case.record("", "@gemm_reference.cpp s 1").ok();
    }
}

#[test]
fn a_trimmed_library_launches_the_same_kernels() {
    let programs = [
        (
            "rocblas",
            "ROCBLAS_TENSILE_LIBPATH",
            "rocblas-bench -f gemm -r f16_r -m 300 -n 200 -k 100 -i 1",
        ),
        (
            "hipblaslt",
            "HIPBLASLT_TENSILE_LIBPATH",
            "hipblaslt-bench -m 512 -n 384 -k 256 -r f16_r",
        ),
    ];
    for (stack, (name, variable, program)) in [B, C]
        .into_iter()
        .flat_map(|stack| programs.map(|one| (stack, one)))
    {
        let case = Case::new(stack);
        case.record("", program).ok();
        let found = case
            .run(&format!(
                "find /usr/lib -type d -path '*/{name}/*library' -print -quit"
            ))
            .ok()
            .out;
        case.run(&format!(
            "hsatap tensile trim {} --used-by t -o small",
            found.trim()
        ))
        .ok()
        .says("MiB of");
        case.hsatap("tensile check small").ok();
        let case = case.with(variable, "small");
        case.untraced(program).ok();
        case.assert_same_dispatches();
    }
}
