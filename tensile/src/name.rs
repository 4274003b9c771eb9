//! What the name of a Tensile kernel says.

use crate::data_type::{BF16, DataType, F32, F64, I32};
use crate::parameters;

/// The element types of a GEMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Types {
    /// Of A, as it is stored.
    pub a: DataType,
    /// Of B.
    pub b: DataType,
    /// Of C and D, unless the name leaves it open.
    pub d: Option<DataType>,
    /// Of alpha, beta and the sums.
    pub compute: DataType,
    /// What A and B are rounded to before they are multiplied, if not their own type.
    pub math: Option<DataType>,
}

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

/// A kernel that runs before or after the main one of a GEMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// Sets D to beta times C, for the main kernel to add to.
    BetaOnly,
    /// Prepares a workspace.
    Workspace,
    /// Sums a split-K workspace into D.
    PostGsu,
    /// Sums a bias gradient.
    Reduction,
}

impl Helper {
    /// The helper with this name.
    pub fn parse(symbol: &str) -> Option<Self> {
        let has = |word: &str| symbol.split('_').any(|token| token.starts_with(word));
        match symbol.split_once('_').unwrap_or((symbol, "")) {
            ("WSFlags", _) => Some(Self::Workspace),
            ("Dijk", _) if has("Reduction") => Some(Self::Reduction),
            ("Cijk", rest) if rest.starts_with('A') => None,
            ("Cijk", _) if has("PostGSU") => Some(Self::PostGsu),
            ("Cijk", _) => Some(if has("GA") {
                Self::Workspace
            } else {
                Self::BetaOnly
            }),
            _ => None,
        }
    }
}

fn codes(mut text: &str) -> Option<Vec<DataType>> {
    let mut all = Vec::new();
    while !text.is_empty() {
        let (ty, rest) = DataType::take_code(text)?;
        all.push(ty);
        text = rest;
    }
    Some(all)
}

fn is_flags(text: &str) -> bool {
    ["B", "H", "R", "Z", "Ic", "I", "Ic"]
        .iter()
        .fold(text, |rest, flag| rest.strip_prefix(flag).unwrap_or(rest))
        .is_empty()
}

/// `main` is one type for all, two inputs, or one or two inputs with the output and compute types.
fn types_of(
    main: &[DataType],
    stored: &[DataType],
    flags: &str,
    math: Option<DataType>,
) -> Option<Types> {
    let (&input, second, rest) = match main {
        [a] | [a, _, _] => (a, a, &main[1..]),
        [a, b] | [a, b, _, _] => (a, b, &main[2..]),
        _ => return None,
    };
    // The `N` of a mixed pair is written once, for both.
    let a = second
        .code
        .ends_with('N')
        .then(|| DataType::from_name(&format!("{}N", input.code)))
        .flatten()
        .unwrap_or(input);
    let (d, compute) = match (rest, a.code) {
        (&[d, compute], _) => (Some(d), compute),
        (_, "I8") => (None, I32),
        (_, "B8") => (Some(BF16), F32),
        _ if a.bits <= 8 => (None, F32),
        _ => (
            Some(a),
            if flags.contains('H') && a.bits < 32 {
                F32
            } else {
                a
            },
        ),
    };
    Some(match *stored {
        [stored_a, stored_b] => Types {
            a: stored_a,
            b: stored_b,
            d,
            compute,
            math: Some(a),
        },
        _ => Types {
            a,
            b: *second,
            d,
            compute,
            math,
        },
    })
}

impl<'a> Name<'a> {
    /// Parses the name of a GEMM's main kernel.
    pub fn parse(symbol: &'a str) -> Option<Self> {
        let symbol = symbol.strip_prefix("Custom_").unwrap_or(symbol);
        let is_tile =
            |(at, _): &(usize, &str)| symbol[at + 3..].starts_with(|c: char| c.is_ascii_digit());
        let (head, tail) = symbol
            .match_indices("_MT")
            .find(is_tile)
            .map_or((symbol, ""), |(at, _)| (&symbol[..at], &symbol[at + 1..]));
        let parameters = parameters::split(tail);
        let tile = parameters.first().and_then(|(_, sizes)| {
            sizes
                .split('x')
                .map(|n| n.parse().ok())
                .collect::<Option<Vec<u32>>>()
        });
        let tile = tile
            .and_then(|sizes| sizes.try_into().ok())
            .filter(|sizes: &[u32; 3]| !sizes.contains(&0));
        let tokens: Vec<&str> = head.split('_').collect();
        let (trans, rest) = match tokens[..] {
            // AMD's one hand-written kernel.
            ["DGEMM", _, "NN", ..] => {
                let types = types_of(&[F64], &[], "", None)?;
                return Some(Self {
                    trans: ['N'; 2],
                    types,
                    flags: "B",
                    features: Vec::new(),
                    tile,
                    parameters,
                });
            }
            ["Cijk", a, b, ref rest @ ..] => {
                let a = ["Ailk", "Alik", "AlikC"]
                    .iter()
                    .position(|form| *form == a)?;
                let b = ["Bljk", "Bjlk", "BjlkC"]
                    .iter()
                    .position(|form| *form == b)?;
                ([a, b].map(|place| ['N', 'T', 'C'][place]), rest)
            }
            _ => return None,
        };
        let is_mode = |token: &&&str| ["MX", "MB", "STA", "STB"].contains(token);
        // The place of the flags, if the types are at `at` and stand apart from them.
        let flags_after = |at: usize| {
            let place = at + 1 + rest.get(at + 1..)?.iter().take_while(is_mode).count();
            (codes(rest[at]).is_some() && is_flags(rest.get(place)?)).then_some(place)
        };
        let stored = codes(rest.first()?)
            .filter(|codes| codes.len() == 2 && flags_after(1).is_some())
            .unwrap_or_default();
        let at = usize::from(!stored.is_empty());
        let (main, flags, end) = match flags_after(at) {
            Some(place) => (codes(rest[at])?, rest[place], place),
            None => DataType::take_code(rest[0])
                .filter(|(_, flags)| is_flags(flags))
                .map(|(ty, flags)| (vec![ty], flags, 0))?,
        };
        let features: Vec<&str> = rest[..end]
            .iter()
            .filter(is_mode)
            .chain(&rest[end + 1..])
            .copied()
            .collect();
        let math = features
            .iter()
            .find_map(|word| DataType::from_name(word.strip_prefix('M')?));
        Some(Self {
            trans,
            types: types_of(&main, &stored, flags, math)?,
            flags,
            features,
            tile,
            parameters,
        })
    }

    /// The value of a setting.
    pub fn parameter(&self, key: &str) -> Option<&'a str> {
        self.parameters
            .iter()
            .find(|found| found.0 == key)
            .map(|found| found.1)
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
        let readable = |value: &str| value.replace('_', ", ").replace('n', "-");
        self.parameters
            .iter()
            .map(move |(key, value)| (*key, readable(value), parameters::meaning(key)))
    }
}

impl Types {
    /// Such as `f16`, or `f16>f32` where the output differs.
    pub fn label(&self) -> String {
        let b = Some(self.b)
            .filter(|b| *b != self.a)
            .map(|b| format!("*{}", b.name));
        let d = self
            .d
            .filter(|d| *d != self.a)
            .map(|d| format!(">{}", d.name));
        [self.a.name, &b.unwrap_or_default(), &d.unwrap_or_default()].concat()
    }
}

/// The short form of a Tensile kernel's name, such as `gemm NT f16 128x128x32`.
pub fn short(symbol: &str) -> Option<String> {
    if let Some(Name {
        trans: [a, b],
        types,
        tile,
        ..
    }) = Name::parse(symbol)
    {
        let tile = tile
            .map(|[m, n, k]| format!(" {m}x{n}x{k}"))
            .unwrap_or_default();
        return Some(format!("gemm {a}{b} {}{tile}", types.label()));
    }
    let job = match Helper::parse(symbol)? {
        Helper::BetaOnly => "beta-only",
        Helper::Workspace => "workspace",
        Helper::PostGsu => "split-K sum",
        Helper::Reduction => "bias sum",
    };
    let ty = symbol
        .split('_')
        .nth(1)
        .and_then(codes)
        .and_then(|codes| codes.last().copied());
    Some(
        format!("gemm {job} {}", ty.map_or("", |ty| ty.name))
            .trim_end()
            .into(),
    )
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
