//! Tells by its name whether a kernel that is not decoded is a GEMM all the same.

/// A name that has one of these, in any letter case, is taken for a GEMM's.
const MARKS: [&str; 9] = [
    "gemm",
    "matmul",
    "cijk_a",
    "wvsplitk",
    "fmoe",
    "fused_moe_kernel",
    "_mm_",
    "_bmm_",
    "_addmm_",
];

/// What marks each maker's names. The first that fits counts.
const MAKERS: [(&str, &[&str]); 6] = [
    ("AITER", &["aiter", "f4gemm", "fmoe"]),
    ("Composable Kernel", &["_zn2ck", "ck_tile", "ck::"]),
    ("Tensile", &["cijk_"]),
    ("rocRoller", &["rr_gemm", "rrgemm"]),
    ("rocBLAS", &["rocblas"]),
    (
        "Triton",
        &["triton", "matmul_kernel", "fused_moe_kernel", "_gemm_a"],
    ),
];

/// Who probably made a kernel whose name looks like a GEMM's, or `other`.
pub fn maker_of_gemm(symbol: &str) -> Option<&'static str> {
    let name = symbol.to_lowercase();
    let has_any = |marks: &[&str]| marks.iter().any(|mark| name.contains(mark));
    // PyTorch's compiler also names a kernel that only follows a product after it.
    let is_pointwise = ["triton_poi", "triton_red", "triton_per"];
    if !has_any(&MARKS) || has_any(&is_pointwise) {
        return None;
    }
    let found = MAKERS.iter().find(|(_, marks)| has_any(marks));
    Some(found.map_or("other", |(maker, _)| maker))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gemms_of_other_makers_are_told_from_other_kernels() {
        let cases = [
            (
                "_ZN5aiter42f4gemm_bf16_per1x32Fp4_BpreShuffle_256x256E",
                Some("AITER"),
            ),
            (
                "_ZN2ck27kernel_gemm_xdl_cshuffle_v3INS_28GridwiseGemm",
                Some("Composable Kernel"),
            ),
            ("triton_tem_fused_addmm_3", Some("Triton")),
            ("matmul_kernel", Some("Triton")),
            ("my_sgemm", Some("other")),
            ("triton_poi_fused_addmm_relu_3", None),
            ("ncclDevKernel_Generic_comm_1", None),
        ];
        for (symbol, maker) in cases {
            assert_eq!(maker_of_gemm(symbol), maker, "{symbol}");
        }
    }
}
