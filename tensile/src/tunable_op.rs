//! Writes a problem as a line of the file of untuned GEMMs that PyTorch's TunableOp reads.

use crate::data_type::DataType;
use crate::gemm::Problem;
use crate::name::Name;

/// Our name for each type, and TunableOp's.
const TYPE_NAMES: [(&str, &str); 11] = [
    ("f32", "float"),
    ("f64", "double"),
    ("xf32", "tf32"),
    ("f16", "Half"),
    ("bf16", "BFloat16"),
    ("f32_c", "c10::complex<float>"),
    ("f64_c", "c10::complex<double>"),
    ("f8", "Float8_e4m3fn"),
    ("bf8", "Float8_e5m2"),
    ("f8_fnuz", "Float8_e4m3fnuz"),
    ("bf8_fnuz", "Float8_e5m2fnuz"),
];

fn torch_name(ty: DataType) -> Option<&'static str> {
    let (_, name) = TYPE_NAMES.iter().find(|(own, _)| *own == ty.name)?;
    Some(name)
}

/// The type that PyTorch calls so, with or without the namespace `c10`.
pub fn type_named(name: &str) -> Option<DataType> {
    let is_same =
        |other: &str| other.trim_start_matches("c10::") == name.trim_start_matches("c10::");
    let (own, _) = TYPE_NAMES.iter().find(|(_, pytorchs)| is_same(pytorchs))?;
    DataType::from_name(own)
}

/// The operator and its sizes, or `None` if TunableOp has no operator for the problem.
pub fn line(problem: &Problem, name: &Name) -> Option<String> {
    let Problem {
        m,
        n,
        batch,
        types,
        epilogue,
        ..
    } = problem;
    let is_foreign = problem.pointer_array
        || problem.trans.contains(&'C')
        || epilogue.aux
        || name.is_gradient()
        || name.scale_blocks() != [None; 2];
    if is_foreign {
        return None;
    }

    let transposes = String::from_iter(problem.trans);
    let sizes = format!("{}_{m}_{n}_{}", transposes.to_lowercase(), problem.k?);
    let [lda, ldb, ldd] = [
        problem.leading(0)?,
        problem.leading(1)?,
        problem.leading(3)?,
    ];
    let leading = format!("ld_{lda}_{ldb}_{ldd}");
    let output = types.d?;

    if types.a.bits == 8 && *batch == 1 {
        let all = [
            torch_name(types.a)?,
            torch_name(types.b)?,
            torch_name(output)?,
        ]
        .join("_");
        let by_rows = u32::from(name.has("SABV"));
        let bias = epilogue.bias.map_or(Some("None"), torch_name)?;
        return Some(format!(
            "ScaledGemmTunableOp_{all}_{transposes},{sizes}_{leading}_rw_{by_rows}_bias_{bias}"
        ));
    }
    if types.b != types.a || output != types.a {
        return None;
    }
    let ty = torch_name(types.math.unwrap_or(types.a))?;
    match (batch, epilogue.bias) {
        (1, None) => Some(format!("GemmTunableOp_{ty}_{transposes},{sizes}_{leading}")),
        (1, Some(_)) => Some(format!(
            "GemmAndBiasTunableOp_{ty}_{transposes},{sizes}_{leading}"
        )),
        (_, None) => Some(format!(
            "GemmStridedBatchedTunableOp_{ty}_{transposes},{sizes}_B_{batch}_{leading}"
        )),
        (_, Some(_)) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::samples::Launch;

    fn line_of(symbol: &str, batch: u32) -> Option<String> {
        let problem = Launch::assembly()
            .changed("SizesFree2", batch)
            .problem(symbol);
        line(&problem.unwrap(), &Name::parse(symbol).unwrap())
    }

    #[test]
    fn each_operator_has_its_form() {
        let half = "Cijk_Ailk_Bjlk_HHS_BH_MT64x32x8";
        assert_eq!(
            line_of(half, 1).unwrap(),
            "GemmTunableOp_Half_NT,nt_100_90_80_ld_101_92_104"
        );
        assert_eq!(
            line_of(half, 2).unwrap(),
            "GemmStridedBatchedTunableOp_Half_NT,nt_100_90_80_B_2_ld_101_92_104"
        );
        assert_eq!(
            line_of("Cijk_Ailk_Bjlk_F8NBS_BH_SABV_MT64x32x8", 1).unwrap(),
            "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e4m3fnuz_BFloat16_NT,\
             nt_100_90_80_ld_101_92_104_rw_1_bias_None"
        );
        assert_eq!(line_of("Cijk_Ailk_Bjlk_HSS_BH_MT64x32x8", 1), None);
    }
}
