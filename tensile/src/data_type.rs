//! The element types of matrices, under their several names.

/// An element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DataType {
    /// Our name for it, such as `f16`.
    pub name: &'static str,
    /// Its letters in a kernel's name.
    pub code: &'static str,
    /// Its name in a solution record.
    pub record: &'static str,
    /// Its size.
    pub bits: u32,
}

const fn ty(name: &'static str, code: &'static str, record: &'static str, bits: u32) -> DataType {
    DataType {
        name,
        code,
        record,
        bits,
    }
}

/// Single precision.
pub const F32: DataType = ty("f32", "S", "Float", 32);
/// Double precision.
pub const F64: DataType = ty("f64", "D", "Double", 64);
/// Half precision.
pub const F16: DataType = ty("f16", "H", "Half", 16);
/// Brain floating point.
pub const BF16: DataType = ty("bf16", "B", "BFloat16", 16);
/// 32-bit integers.
pub const I32: DataType = ty("i32", "I", "Int32", 32);

/// The first nine are in the order in which logic files number them.
const ALL: [DataType; 17] = [
    F32,
    F64,
    ty("f32_c", "C", "ComplexFloat", 64),
    ty("f64_c", "Z", "ComplexDouble", 128),
    F16,
    ty("i8x4", "4xi8", "Int8x4", 32),
    I32,
    BF16,
    ty("i8", "I8", "Int8", 8),
    ty("xf32", "X", "XFloat32", 32),
    ty("f8", "F8", "Float8", 8),
    ty("bf8", "B8", "BFloat8", 8),
    ty("f8_fnuz", "F8N", "Float8_fnuz", 8),
    ty("bf8_fnuz", "B8N", "BFloat8_fnuz", 8),
    ty("f6", "F6", "Float6", 6),
    ty("bf6", "B6", "BFloat6", 6),
    ty("f4", "F4", "Float4", 4),
];

impl DataType {
    /// The type whose code starts `text`, and the rest.
    pub fn take_code(text: &str) -> Option<(Self, &str)> {
        let found = ALL
            .into_iter()
            .filter(|ty| text.starts_with(ty.code))
            .max_by_key(|ty| ty.code.len())?;
        Some((found, &text[found.code.len()..]))
    }

    /// The type with this number. From 9 up the two dialects differ, so those are unknown.
    pub fn from_number(number: u64) -> Option<Self> {
        ALL[..9].get(number as usize).copied()
    }

    /// The type with this code, record name or name of ours.
    pub fn from_name(name: &str) -> Option<Self> {
        let names = |ty: &Self| {
            [ty.record, ty.code, ty.name]
                .iter()
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        ALL.into_iter()
            .find(names)
            .or(name.eq_ignore_ascii_case("single").then_some(F32))
    }

    /// Whether it has two parts.
    pub fn is_complex(self) -> bool {
        self.name.ends_with("_c")
    }

    /// Its name in the bench tools.
    pub fn bench_name(self) -> String {
        if self.is_complex() {
            self.name.into()
        } else {
            format!("{}_r", self.name.trim_end_matches("x4"))
        }
    }

    /// The real and imaginary parts of the scalar at the start of some bytes.
    pub fn read(self, bytes: &[u8]) -> Option<[f64; 2]> {
        // Going through text keeps 0.1f from becoming 0.10000000149.
        let shortest = |value: f32| value.to_string().parse::<f64>().ok();
        let single = |at: usize| shortest(f32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let double = |at: usize| Some(f64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let short = || Some(u16::from_le_bytes(*bytes.first_chunk()?));
        Some(match self.code {
            "S" | "X" => [single(0)?, 0.0],
            "D" => [double(0)?, 0.0],
            "C" => [single(0)?, single(4)?],
            "Z" => [double(0)?, double(8)?],
            "I" => [i32::from_le_bytes(*bytes.first_chunk()?).into(), 0.0],
            "H" => [from_half(short()?), 0.0],
            "B" => [f32::from_bits(u32::from(short()?) << 16).into(), 0.0],
            _ => return None,
        })
    }
}

fn from_half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let size = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}
