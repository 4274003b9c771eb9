//! What the features in a name say of a kernel's scales and its epilogue.

use super::{Name, roller};
use crate::data_type::DataType;

impl Name<'_> {
    /// Whether rocRoller generated it, and not Tensile.
    pub fn is_roller(&self) -> bool {
        self.features.first() == Some(&roller::MARK)
    }

    /// For A and B, how many elements along K share one scale, if they are scaled by blocks (MX).
    pub fn scale_blocks(&self) -> [Option<u32>; 2] {
        ['A', 'B'].map(|matrix| {
            if self.is_roller() {
                return roller::scale_block(&self.features, matrix);
            }
            // Such as `MXAE8B32`: the matrix, the type of its scales, and the block.
            let mark = format!("MX{matrix}");
            let mut words = self.features.iter();
            let rest = words.find_map(|word| word.strip_prefix(&mark))?;
            rest.rsplit('B').next()?.parse().ok()
        })
    }

    /// Whether it computes a gradient.
    pub fn is_gradient(&self) -> bool {
        self.has_word_from("Grad") || self.summed_into_bias().is_some()
    }

    /// In a gradient with a bias, the matrix that is summed into it: `A`, `B` or `D`.
    pub fn summed_into_bias(&self) -> Option<char> {
        let mut words = self.features.iter();
        if let Some(matrix) = words.find_map(|word| word.strip_prefix("BiasSrc")) {
            return matrix.parse().ok();
        }
        // The letter follows the bias's types, if any. `B` and `D` are types too, but a kernel that
        // adds a bias has an activation, and one that sums A or B has none.
        if self.has_activation() && !self.has_word_from("Grad") {
            return None;
        }
        let after_bias = self.features.iter().skip_while(|word| **word != "Bias");
        let letters = after_bias
            .skip(1)
            .take(2)
            .filter_map(|word| word.parse().ok());
        letters
            .filter(|letter| matches!(letter, 'A' | 'B' | 'D'))
            .last()
    }

    /// The type of the auxiliary matrix, which holds the values before the activation.
    pub fn aux_type(&self) -> Option<DataType> {
        self.features.iter().find_map(|word| {
            let code = word.strip_prefix("Aux").or(word.strip_prefix("Grad"))?;
            DataType::from_name(code)
        })
    }

    /// The word `A` for an activation is followed by a type, and the matrix `A` is not.
    fn has_activation(&self) -> bool {
        let is_activation =
            |pair: &[&str]| pair[0] == "A" && DataType::from_name(pair[1]).is_some();
        self.has("HA") || self.features.windows(2).any(is_activation)
    }

    fn has_word_from(&self, start: &str) -> bool {
        self.features.iter().any(|word| word.starts_with(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_with<T>(words: &str, read: impl Fn(&Name) -> T) -> T {
        read(&Name::parse(&format!("Cijk_Alik_Bljk_{words}_UserArgs_MT64x64x256")).unwrap())
    }

    #[test]
    fn block_scales_are_read_in_each_spelling() {
        let read = |name: &Name| (name.types.label(), name.scale_blocks());
        let both = [Some(32); 2];
        assert_eq!(
            name_with("F8BS_MXAE8B32_MXBE8B32_BH_Bias_HA_S_SAB_SAV", read),
            ("f8>bf16".into(), both)
        );
        assert_eq!(
            name_with("F6BS_MXAE8B32_MXBE8B32_STA_STB_H", read),
            ("f6>bf16".into(), both)
        );
        assert_eq!(
            name_with("F4F6SS_MXA16", read),
            ("f4*f6>f32".into(), [Some(16), None])
        );
        assert_eq!(name_with("S_MX_B", read), ("f32".into(), [None; 2]));

        let roller = |symbol| read(&Name::parse(symbol).unwrap());
        assert_eq!(
            roller(
                "RR_GEMM_TN_FP8_FP4_Half_Half_Float_SA_BE8M0_32_SB_BE8M0_32_SK_WGT_256x128x128_UR_2"
            ),
            ("f8*f4>f16".into(), both)
        );
        assert_eq!(
            roller("RR_GEMM_NT_BF6_BF8_Float_Float_Float_SA_B_SB_S_WGT_64x64x128"),
            ("bf6*bf8>f32".into(), [Some(32), None])
        );
    }

    #[test]
    fn the_matrix_of_a_bias_gradient_is_told_from_a_type_and_an_activation() {
        let cases = [
            ("Bias_A_SAV", Some('A')),
            ("Bias_SH_B_SAV", Some('B')),
            ("Bias_D_GradH_HA_S_SAV", Some('D')),
            ("BiasSH_BiasSrcD_GradH_HAS", Some('D')),
            ("Bias_B_HA_S_SAV", None),
            ("Bias_A_S_SAV", None),
        ];
        for (words, matrix) in cases {
            let found = name_with(&format!("HHS_BH_{words}"), |name| name.summed_into_bias());
            assert_eq!(found, matrix, "{words}");
        }
    }
}
