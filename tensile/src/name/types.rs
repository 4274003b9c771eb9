//! The words of a kernel's name between its operands and its tile: types, flags and features.

use crate::data_type::{BF16, DataType, F32, I32};

/// The flags, in the order in which a name has them.
const FLAGS: [&str; 7] = ["B", "H", "R", "Z", "Ic", "I", "Ic"];
/// The features that stand between the types and the flags. All others follow the flags.
const MODES: [&str; 4] = ["MX", "MB", "STA", "STB"];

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

impl Types {
    /// Such as `f16`, or `f16>f32` where the output differs.
    pub fn label(&self) -> String {
        let mut label = self.a.name.to_string();
        if self.b != self.a {
            label += &format!("*{}", self.b.name);
        }
        if let Some(d) = self.d
            && d != self.a
        {
            label += &format!(">{}", d.name);
        }
        label
    }

    /// The codes are one input type or two, and then perhaps the output and compute types.
    fn from_codes(codes: &[DataType], flags: &str) -> Option<Self> {
        let mut types = match *codes {
            [input] | [input, _, _] => Self::implied_by(input, input, flags),
            [a, b] | [a, b, _, _] => Self::implied_by(a, b, flags),
            _ => return None,
        };
        if let [_, .., d, compute] = *codes {
            types.d = Some(d);
            types.compute = compute;
        }
        Some(types)
    }

    /// The types of a name that states only its inputs.
    fn implied_by(mut a: DataType, b: DataType, flags: &str) -> Self {
        // The `N` of a mixed pair such as `F8B8N` is written once, for both.
        if b.code.ends_with('N') {
            a = DataType::from_name(&format!("{}N", a.code)).unwrap_or(a);
        }
        let (d, compute) = match a.code {
            "I8" => (None, I32),
            "B8" => (Some(BF16), F32),
            _ if a.bits <= 8 => (None, F32),
            _ if flags.contains('H') && a.bits < 32 => (Some(a), F32),
            _ => (Some(a), a),
        };
        Self {
            a,
            b,
            d,
            compute,
            math: None,
        }
    }
}

/// What the words say.
pub struct TypeWords<'a> {
    pub types: Types,
    pub flags: &'a str,
    pub features: Vec<&'a str>,
}

impl<'a> TypeWords<'a> {
    pub fn parse(words: &[&'a str]) -> Option<Self> {
        let (first, rest) = words.split_first()?;

        // TensileLite may put the types that A and B are stored in before those that it works in.
        if let Some(&[stored_a, stored_b]) = parse_codes(first).as_deref()
            && let Some(parts) = Parts::with_flags_apart(rest)
        {
            let mut parsed = parts.interpret()?;
            parsed.types.math = Some(parsed.types.a);
            parsed.types.a = stored_a;
            parsed.types.b = stored_b;
            return Some(parsed);
        }

        let parts = Parts::with_flags_apart(words).or_else(|| Parts::with_flags_joined(words))?;
        parts.interpret()
    }
}

/// The words, sorted by their kind.
struct Parts<'a> {
    codes: Vec<DataType>,
    flags: &'a str,
    features: Vec<&'a str>,
}

impl<'a> Parts<'a> {
    /// Splits words such as `HHS_BH_Bias` or `S_MX_B`.
    fn with_flags_apart(words: &[&'a str]) -> Option<Self> {
        let (codes, rest) = words.split_first()?;
        let mode_count = rest.iter().take_while(|word| is_mode(word)).count();
        let (modes, rest) = rest.split_at(mode_count);
        let (flags, features) = match rest.split_first() {
            Some((flags, features)) if is_flags(flags) => (*flags, features),
            // A kernel with block scales may have no flag at all. Before any other mode, the flags
            // have run on from the type: `SB_MX` is a batched f32, and not f32 by bf16.
            _ if modes.iter().any(|word| is_block_scale(word)) => ("", rest),
            _ => return None,
        };
        Some(Self {
            codes: parse_codes(codes)?,
            flags,
            features: [modes, features].concat(),
        })
    }

    /// Splits words such as `SB_GB`, in which one type runs on into the flags.
    fn with_flags_joined(words: &[&'a str]) -> Option<Self> {
        let (first, features) = words.split_first()?;
        let (only_type, flags) = DataType::take_code(first)?;
        is_flags(flags).then(|| Self {
            codes: vec![only_type],
            flags,
            features: features.to_vec(),
        })
    }

    fn interpret(self) -> Option<TypeWords<'a>> {
        let mut types = Types::from_codes(&self.codes, self.flags)?;
        // A feature such as `MX` names the type that the inputs are rounded to.
        let mut features = self.features.iter();
        types.math = features.find_map(|word| DataType::from_name(word.strip_prefix('M')?));
        Some(TypeWords {
            types,
            flags: self.flags,
            features: self.features,
        })
    }
}

/// The types in a word that is nothing but their codes, such as `HHS`.
pub fn parse_codes(mut word: &str) -> Option<Vec<DataType>> {
    let mut types = Vec::new();
    while !word.is_empty() {
        let (ty, rest) = DataType::take_code(word)?;
        types.push(ty);
        word = rest;
    }
    Some(types)
}

fn is_mode(word: &str) -> bool {
    MODES.contains(&word) || is_block_scale(word)
}

/// Such as `MXAE8B32`.
fn is_block_scale(word: &str) -> bool {
    word.starts_with("MXA") || word.starts_with("MXB")
}

fn is_flags(mut word: &str) -> bool {
    for flag in FLAGS {
        word = word.strip_prefix(flag).unwrap_or(word);
    }
    word.is_empty()
}
