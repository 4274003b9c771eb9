//! `objects`, `gemms` and `tensile` know ROCm 10's GPUs, and code that is for a family of GPUs.

use std::fs;

use crate::library_creation::{create, example_logic};
use crate::support::*;

/// Where an ELF header has the byte that names the processor.
const PROCESSOR_OFFSET: usize = 48;

/// The kernel that `gemm_dispatch.cpp` launches, and its place among the example's solutions.
const KERNEL: &str = "Cijk_Ailk_Bljk_SB_MT64x64x16_SN";
const POSITION: i64 = 1;
const SHARD: &str = "TensileLibrary_Type_SS_Contraction_l_Ailk_Bljk_Cijk_Dijk_fallback";

/// The code for gfx1100 in this file, relabelled. No compiler to be had knows gfx1170 or gfx1171.
fn relabelled(path: impl AsRef<std::path::Path>, processor: u8) -> Vec<u8> {
    let mut code = fs::read(path).unwrap();
    code[PROCESSOR_OFFSET] = processor;
    code
}

#[test]
fn code_is_named_by_its_target_and_fits_only_the_right_gpus() {
    let case = Case::new(ROCM_7_2);
    for target in [
        "gfx1250",
        "gfx9-4-generic",
        "gfx11-generic",
        "gfx12-generic",
    ] {
        fs::copy(ROCM_7_2.build("hsa_kernels.cl", target), case.path(target)).unwrap();
    }
    let gfx1100 = ROCM_7_2.build("hsa_kernels.cl", "gfx1100");
    fs::write(case.path("gfx1170"), relabelled(&gfx1100, 0x5d)).unwrap();
    fs::write(case.path("gfx1171"), relabelled(&gfx1100, 0x5e)).unwrap();

    let files = "gfx1170 gfx1171 gfx1250 gfx9-4-generic gfx11-generic gfx12-generic";
    let list = |flags: &str| {
        case.hsatap(&format!("objects {files} {flags} --format json"))
            .ok()
            .rows()
    };
    let objects = list("");
    assert_eq!(objects.len(), 6);
    for row in objects {
        assert_eq!(row["target"], row["file"]);
    }

    let choices = [
        ("gfx1170", "gfx1170"),
        ("gfx1171", "gfx1171"),
        ("gfx1250", "gfx1250"),
        ("gfx950", "gfx9-4-generic"),
        ("gfx1151", "gfx11-generic"),
        ("gfx1201", "gfx12-generic"),
    ];
    for (gpu, target) in choices {
        let mut fitting = list(&format!("--gpu {gpu}"));
        fitting.retain(|row| !row["target"].is_null());
        assert_eq!(fitting.len(), 1, "{gpu}");
        assert_eq!(fitting[0]["target"], target);
    }
}

/// Launches a GEMM from the library `lib`, whose code is for `target`. Checks that `gemms` decodes
/// it and finds its solution, and that the library can be checked and trimmed.
fn assert_gemm_is_understood(case: &Case, target: &str) {
    case.hsatap("tensile check lib").ok().says("0 faults");
    case.hsatap(&format!("tensile list lib --target {target}"))
        .ok()
        .says(target);

    let code_file = format!("{SHARD}_{target}.hsaco");
    case.record(
        "",
        &format!("@gemm_dispatch.cpp lib/{code_file} {KERNEL}.kd"),
    )
    .ok();
    assert!(
        case.rows("objects")
            .iter()
            .any(|row| row["target"] == target)
    );

    let row = &case.rows("gemms --library lib")[0];
    assert_eq!(json!([row["m"], row["n"], row["k"]]), json!([100, 90, 80]));
    assert_eq!(row["solutions"], json!([POSITION + 1]));
    assert!(row["waves_per_simd"].as_f64() > Some(1.0), "{row}");

    case.hsatap("tensile trim lib --used-by t -o small").ok();
    case.hsatap("tensile check small").ok();
    assert!(case.path("small").join(code_file).is_file());
}

/// Makes the library `lib` for gfx1100, and then gives each of its files another target's name.
fn create_renamed(case: &Case, target: &str, flags: &str) {
    create(
        case,
        &example_logic(),
        &format!("-o lib --architecture gfx1100 {flags}"),
    )
    .ok();
    let items: Vec<_> = fs::read_dir(case.path("lib"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    for item in items {
        let name = item
            .file_name()
            .to_str()
            .unwrap()
            .replace("gfx1100", target);
        fs::rename(item.path(), case.path("lib").join(name)).unwrap();
    }
}

#[test]
fn a_gemm_on_gfx1250_is_understood() {
    let case = Case::new(ROCM_10).on("gfx1250");
    create(&case, &example_logic(), "-o lib --architecture gfx1250").ok();
    assert_gemm_is_understood(&case, "gfx1250");
}

#[test]
fn a_gemm_on_gfx1170_is_understood() {
    let case = Case::new(ROCM_10).on("gfx1170");
    create_renamed(&case, "gfx1170", "");
    case.hsatap("tensile check lib --wide")
        .code(1)
        .says("the code is for gfx1100, but the file is for gfx1170");

    for stem in [format!("{SHARD}_"), "Kernels.so-000-".into()] {
        let path = case.path(&format!("lib/{stem}gfx1170.hsaco"));
        fs::write(&path, relabelled(&path, 0x5d)).unwrap();
    }
    assert_gemm_is_understood(&case, "gfx1170");
}

#[test]
fn a_gemm_from_a_library_for_the_gpu_s_family_is_understood() {
    let case = Case::new(ROCM_10).on("gfx1151");
    // `tensile create` takes only GPUs, so its compiler is one that builds for the family instead.
    let script = r#"exec hipcc "${@/--offload-arch=gfx1100/--offload-arch=gfx11-generic}""#;
    fs::write(case.path("script"), format!("#!/bin/bash\n{script}\n")).unwrap();
    case.run("install script compiler").ok();

    create_renamed(&case, "gfx11-generic", "--compiler ./compiler");
    assert_gemm_is_understood(&case, "gfx11-generic");
}
