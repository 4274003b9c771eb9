//! From a trace to an override file, and back to a trace that shows its effect.

use std::fs;

use crate::library_creation::{create, example_logic};
use crate::support::*;

const ROCBLAS_GEMM: &str = "rocblas-bench -f gemm -r f32_r -m 250 -n 260 -k 240 -i 2 -j 0";
const HIPBLASLT_GEMM: &str = "hipblaslt-bench -r f32_r -m 250 -n 260 -k 240 -i 2 -j 0";
/// The kernel that the example's logic chooses for that problem.
const DEFAULT_TILE: &str = "MT64x64x16";
const TUNE: &str = "hsatap tensile tune t -o chosen.csv --iterations 1";

/// A case with the example's three kernels.
fn with_library(stack: Stack, blas: &str) -> Case {
    let case = Case::new(stack).on("gfx90a");
    create(
        &case,
        &example_logic(),
        &format!("-o lib --architecture gfx90a --for {blas}"),
    )
    .ok();
    case.with(&format!("{}_TENSILE_LIBPATH", blas.to_uppercase()), "lib")
}

/// Traces a program, makes the kernel that it ran far slower than all others, tunes, and traces it
/// again with the override.
fn close_the_loop(case: Case, program: &str, variable: &str, flags: &str) {
    case.record("", program).ok();
    let default = case.rows("gemms").remove(0);
    fs::remove_dir_all(case.path("t")).unwrap();
    let slow = format!("{}=400000000", default["symbol"].as_str().unwrap());
    let case = case.with("HSATAP_VGPU_KERNEL_NS_BY_NAME", slow);
    case.record("", program).ok();

    let tuned = case.untraced(&format!("{TUNE} {flags}")).ok();
    tuned.says(" with solution ").says(&format!("{variable}=/"));
    case.untraced(TUNE).code(2).says("already exists");

    // With its times kept, a run needs no budget.
    let first = fs::read(case.path("chosen.csv")).unwrap();
    fs::remove_file(case.path("chosen.csv")).unwrap();
    case.untraced(&format!("{TUNE} {flags} --budget 0"))
        .ok()
        .never_says("ran out");
    assert_eq!(fs::read(case.path("chosen.csv")).unwrap(), first);

    fs::rename(case.path("t"), case.path("before")).unwrap();
    let case = case.with(variable, "chosen.csv");
    case.record("", program).ok();
    let rows = case
        .hsatap("gemms t --format json")
        .ok()
        .never_says("warning")
        .rows();
    assert_eq!(rows.len(), 1);
    assert_ne!(rows[0]["symbol"], default["symbol"]);
    let changes = case.hsatap("diff before t --format json").ok();
    changes.says(rows[0]["symbol"].as_str().unwrap());
}

#[test]
fn rocblas_runs_what_tuning_chose() {
    let stacks: &[Stack] = if is_full() {
        &[ROCM_7_2, ROCM_6_4]
    } else {
        &[ROCM_7_2]
    };
    for stack in stacks {
        let case = with_library(*stack, "rocblas");
        close_the_loop(
            case,
            ROCBLAS_GEMM,
            "ROCBLAS_TENSILE_GEMM_OVERRIDE_PATH",
            "--candidates 2",
        );
    }
}

#[test]
fn hipblaslt_runs_what_tuning_chose() {
    let variable = "HIPBLASLT_TUNING_OVERRIDE_FILE";
    if is_full() {
        close_the_loop(
            with_library(ROCM_7_2, "hipblaslt"),
            HIPBLASLT_GEMM,
            variable,
            "",
        );
    }
    close_the_loop(
        Case::new(ROCM_7_2).on("gfx90a"),
        HIPBLASLT_GEMM,
        variable,
        "--candidates 3",
    );
}

#[test]
fn with_no_time_or_no_tool_no_file_is_written() {
    let case = with_library(ROCM_7_2, "rocblas");
    case.record("", ROCBLAS_GEMM).ok();
    case.untraced(&format!("{TUNE} --budget 0"))
        .ok()
        .says("ran out")
        .says("tried 0 of 3");
    case.hsatap("tensile tune t -o chosen.csv")
        .code(2)
        .says("rocblas-bench: cannot run it");
    assert!(!case.path("chosen.csv").exists());
}

#[test]
fn an_override_that_took_no_effect_is_named() {
    let variable = "HIPBLASLT_TUNING_OVERRIDE_FILE";
    let case = with_library(ROCM_7_2, "hipblaslt").with(variable, "mine.csv");
    let warnings_with = |text: Option<String>| {
        if let Some(text) = text {
            fs::write(case.path("mine.csv"), text).unwrap();
        }
        case.record("", HIPBLASLT_GEMM).ok();
        // What counts is the file as it was.
        fs::write(case.path("mine.csv"), "").unwrap();
        let ran = case.hsatap("gemms t --full-names").ok().says(DEFAULT_TILE);
        fs::remove_dir_all(case.path("t")).unwrap();
        ran
    };
    let file = |revision: &str, m: u32| {
        Some(format!(
            "Git Version: {revision}\n\
             transA,transB,batch_count,m,n,k,a_type,b_type,c_type,compute_type,solution_index\n\
             N,N,1,{m},260,240,f32_r,f32_r,f32_r,f32_r,2\n"
        ))
    };
    warnings_with(None).says("mine.csv: it cannot be read");
    warnings_with(file("", 251)).says("no row of it is for a GEMM that ran");
    warnings_with(file("another", 250)).says("line 3 did not take effect on NN f32 250x260x240");
}

#[test]
fn problems_are_handed_to_tuners_with_their_calls_and_judged_by_the_peaks() {
    let case = with_library(ROCM_7_2, "hipblaslt").with("HSATAP_VGPU_KERNEL_NS", 1_000_000);
    // The first has the more time, and the second the more to save.
    case.record(
        "--append",
        "hipblaslt-bench -r f32_r -m 1000 -n 1000 -k 250 -i 3 -j 0",
    )
    .ok();
    case.record("--append", HIPBLASLT_GEMM).ok();

    let peaks = "--peak f32=1,memory=1000";
    let rows = case.rows(&format!("gemms {peaks}"));
    let calls = int(&rows[0]["calls"]);
    assert_eq!(rows[0]["m"], 1000);
    assert_eq!(rows[0]["roofline_limit"], "compute");
    assert!((rows[0]["roofline_share"].as_f64().unwrap() - 0.5).abs() < 0.001);
    assert!(int(&rows[0]["roofline_saving_ns"]).abs_diff(calls * 500_000) < 1000);
    case.hsatap(&format!("gemms t {peaks} --top 1 --columns m"))
        .ok()
        .says("250")
        .never_says("1000")
        .says("mean nothing on the virtual GPU");

    let yaml = case.hsatap("gemms t --to hipblaslt-yaml --top 1").ok().out;
    assert_eq!(yaml.lines().count(), 1);
    assert!(yaml.starts_with("- { function: matmul, M: 1000,"), "{yaml}");
    assert!(
        yaml.ends_with(&format!("call_count: {calls} }}\n")),
        "{yaml}"
    );
    assert_eq!(
        case.hsatap("gemms t --to tunableop").ok().out,
        "GemmTunableOp_float_NN,nn_1000_1000_250_ld_1000_250_1000\n\
         GemmTunableOp_float_NN,nn_250_260_240_ld_250_240_250\n"
    );
    case.hsatap("gemms t --to rocblas-yaml")
        .code(2)
        .says("2 problems of the other BLAS library");
}
