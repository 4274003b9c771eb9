//! `tensile trim`, with real rocBLAS and hipBLASLt as the judges.

use crate::support::*;

/// Trims a library to what one program uses, and runs that program again on the copy.
fn assert_trimmed_copy_serves(library: &str, program: &str) {
    for stack in [ROCM_6_4, ROCM_7_2] {
        let case = Case::new(stack);
        case.record("", program).ok();

        let search = format!("find /usr/lib -type d -path '*/{library}/*library' -print -quit");
        let folder = case.run(&search).ok().out;
        case.run(&format!(
            "hsatap tensile trim {} --used-by t -o small",
            folder.trim()
        ))
        .ok()
        .says("MiB of");
        case.hsatap("tensile check small").ok();

        let variable = format!("{}_TENSILE_LIBPATH", library.to_uppercase());
        let case = case.with(&variable, "small");
        case.untraced(program).ok();
        case.assert_same_dispatches();
    }
}

#[test]
fn rocblas_launches_the_same_kernels_from_a_trimmed_library() {
    assert_trimmed_copy_serves(
        "rocblas",
        "rocblas-bench -f gemm -r f16_r -m 300 -n 200 -k 100 -i 1",
    );
}

#[test]
fn hipblaslt_launches_the_same_kernels_from_a_trimmed_library() {
    assert_trimmed_copy_serves("hipblaslt", "hipblaslt-bench -m 512 -n 384 -k 256 -r f16_r");
}
