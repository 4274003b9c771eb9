//! What the name of a Tensile kernel says.
//!
//! ```text
//! Cijk_Ailk_Bjlk_HHS_BH_Bias_MT128x128x32_MI32x32x8x1_GSU4
//!      ───┬───── ─┬─ ─┬ ─┬── ─────┬────── ───────┬────────
//!    transposes types │ features tile       more settings
//!                   flags
//! ```

mod features;
mod foreign;
mod helper;
mod parameters;
mod roller;
mod types;

use self::types::{TypeWords, parse_codes};

pub use foreign::maker_of_gemm;
pub use helper::Helper;
pub use types::Types;

/// The name of a kernel that multiplies matrices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    /// `N`, `T` or `C` for A and for B.
    pub trans: [char; 2],
    /// Its types.
    pub types: Types,
    /// The letters after the types: `B` uses beta, `H` sums at a higher precision, and so on.
    pub flags: &'a str,
    /// The words between those and the tile, such as `GB` and `Bias`.
    pub features: Vec<&'a str>,
    /// The tile of a workgroup in M and N, and its step in K.
    pub tile: Option<[u32; 3]>,
    /// Its settings, abbreviated, from the tile on.
    pub parameters: Vec<(&'a str, &'a str)>,
}

impl<'a> Name<'a> {
    /// Parses the name of a GEMM's main kernel.
    pub fn parse(symbol: &'a str) -> Option<Self> {
        if let Some(name) = roller::parse(symbol) {
            return Some(name);
        }
        let symbol = symbol.strip_prefix("Custom_").unwrap_or(symbol);
        let (head, settings) = split_at_tile(symbol);
        let words: Vec<&str> = head.split('_').collect();

        let (trans, type_words) = match words[..] {
            ["Cijk", a, b, ref rest @ ..] => ([transpose_of_a(a)?, transpose_of_b(b)?], rest),
            // AMD's one hand-written kernel does not follow the pattern.
            ["DGEMM", _, "NN", ..] => (['N', 'N'], &["DB"][..]),
            _ => return None,
        };
        let TypeWords {
            types,
            flags,
            features,
        } = TypeWords::parse(type_words)?;

        let parameters = parameters::split(settings);
        let tile = parameters.first().and_then(|(_, sizes)| parse_tile(sizes));
        Some(Self {
            trans,
            types,
            flags,
            features,
            tile,
            parameters,
        })
    }

    /// The value of a setting.
    pub fn parameter(&self, key: &str) -> Option<&'a str> {
        let (_, value) = self
            .parameters
            .iter()
            .find(|(own_key, _)| *own_key == key)?;
        Some(value)
    }

    /// The value of a setting that is one number.
    pub fn number(&self, key: &str) -> Option<u32> {
        self.parameter(key)?.parse().ok()
    }

    /// Whether it has a feature.
    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(&feature)
    }

    /// Each setting with its value and what it means.
    pub fn explained(&self) -> impl Iterator<Item = (&'a str, String, Option<String>)> {
        // Names write `_` between the items of a list, and `n` for a minus sign.
        let readable = |value: &str| value.replace('_', ", ").replace('n', "-");
        self.parameters
            .iter()
            .map(move |(key, value)| (*key, readable(value), parameters::meaning(key)))
    }
}

/// The part of a name before its tile, and the part from `MT` on.
fn split_at_tile(symbol: &str) -> (&str, &str) {
    const MARK: &str = "_MT";
    for (at, _) in symbol.match_indices(MARK) {
        if symbol[at + MARK.len()..].starts_with(|letter: char| letter.is_ascii_digit()) {
            return (&symbol[..at], &symbol[at + 1..]);
        }
    }
    (symbol, "")
}

/// Parses three sizes such as `128x64x8`.
fn parse_tile(text: &str) -> Option<[u32; 3]> {
    let sizes: Option<Vec<u32>> = text.split('x').map(|size| size.parse().ok()).collect();
    let sizes: [u32; 3] = sizes?.try_into().ok()?;
    (!sizes.contains(&0)).then_some(sizes)
}

/// An operand lists its indices from the contiguous one: `i` and `j` are the rows and columns of D,
/// `l` is summed over, and `k` is the batch.
fn transpose_of_a(operand: &str) -> Option<char> {
    match operand {
        "Ailk" => Some('N'),
        "Alik" => Some('T'),
        "AlikC" => Some('C'),
        _ => None,
    }
}

fn transpose_of_b(operand: &str) -> Option<char> {
    match operand {
        "Bljk" => Some('N'),
        "Bjlk" => Some('T'),
        "BjlkC" => Some('C'),
        _ => None,
    }
}

/// The short form of a Tensile kernel's name, such as `gemm NT f16 128x128x32`.
pub fn short(symbol: &str) -> Option<String> {
    if let Some(name) = Name::parse(symbol) {
        let [a, b] = name.trans;
        let mut text = format!("gemm {a}{b} {}", name.types.label());
        if let Some([m, n, k]) = name.tile {
            text += &format!(" {m}x{n}x{k}");
        }
        return Some(text);
    }

    let mut text = format!("gemm {}", Helper::parse(symbol)?.label());
    // A helper's second word is its types, of which the output's is the last.
    let types = symbol.split('_').nth(1).and_then(parse_codes);
    if let Some(output) = types.unwrap_or_default().last() {
        text += &format!(" {}", output.name);
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_dialects_get_short_forms() {
        let cases = [
            (
                "Cijk_Ailk_Bjlk_HHS_BH_MT128x128x32_MI32x32x8x1_SE_K1",
                "gemm NT f16 128x128x32",
            ),
            (
                "Cijk_Alik_Bljk_SB_GB_MT064x064x08_SN",
                "gemm TN f32 64x64x8",
            ),
            ("Cijk_AlikC_BjlkC_ZB_MT16x16x4_SN", "gemm CC f64_c 16x16x4"),
            (
                "Cijk_Ailk_Bljk_S_MX_B_Bias_HA_S_MT8x8x8_SN",
                "gemm NN f32 8x8x8",
            ),
            ("Cijk_Ailk_Bljk_HH_BHS_BH_Bias_MT8x8x8", "gemm NN f16 8x8x8"),
            ("Cijk_Ailk_Bljk_F8B8S_BH_MT8x8x8", "gemm NN f8>bf8 8x8x8"),
            (
                "Cijk_Ailk_Bljk_F8B8SS_BH_MT8x8x8",
                "gemm NN f8*bf8>f32 8x8x8",
            ),
            (
                "DGEMM_Aldebaran_NN_MT128x128x16_MI16x16x4x1_GRVW2",
                "gemm NN f64 128x128x16",
            ),
            ("Cijk_SH_BiasS_PostGSU8_VW4", "gemm split-K sum f16"),
        ];
        for (symbol, expected) in cases {
            assert_eq!(short(symbol).as_deref(), Some(expected));
        }
        for other in [
            "",
            "Cijk_A",
            "Cijk_Ailk_Bljk",
            "Cijk_Ailk_Bljk_é_MT1é",
            "_Z4axpyPf",
        ] {
            assert_eq!(short(other), None, "{other}");
        }
    }

    #[test]
    fn flags_that_run_on_from_a_type_are_not_types_before_a_mode() {
        let cases = [
            ("SB_MX", "f32", Some("xf32")),
            ("SB_MX_GB", "f32", Some("xf32")),
            ("SB_MB", "f32", Some("bf16")),
            ("HBH_STA", "f16", None),
        ];
        for (words, label, math) in cases {
            let symbol = format!("Cijk_Ailk_Bljk_{words}_MT128x128x32_MI32x32x4x1_SN");
            let types = Name::parse(&symbol).unwrap().types;
            assert_eq!(types.label(), label, "{words}");
            assert_eq!(types.math.map(|ty| ty.name), math, "{words}");
        }
    }

    #[test]
    fn lists_and_letters_stay_with_their_keys() {
        let name = Name::parse(
            "Cijk_Ailk_Bljk_SB_MT8x8x8_SN_1LDSB0_AF0EM2_GSU4_GSUAMB_LWPMn1_WG16_16_1_ISA90a",
        )
        .unwrap();
        let found = ["1LDSB", "AF0EM", "GSU", "GSUA", "LWPM", "WG", "ISA"]
            .map(|key| name.parameter(key).unwrap());
        assert_eq!(found, ["0", "2", "4", "MB", "n1", "16_16_1", "90a"]);
    }
}
