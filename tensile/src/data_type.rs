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

/// Single precision, of whose fraction only 10 bits are multiplied.
pub const XF32: DataType = ty("xf32", "X", "XFloat32", 32);

/// The first types of [`ALL`] are in the order in which both dialects number them.
const NUMBERED: usize = 9;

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
    XF32,
    ty("f8", "F8", "Float8", 8),
    ty("bf8", "B8", "BFloat8", 8),
    ty("f8_fnuz", "F8N", "Float8_fnuz", 8),
    ty("bf8_fnuz", "B8N", "BFloat8_fnuz", 8),
    ty("f6", "F6", "Float6", 6),
    ty("bf6", "B6", "BFloat6", 6),
    ty("f4", "F4", "Float4", 4),
];

impl DataType {
    /// The type with the longest code that starts `text`, and the rest.
    pub fn take_code(text: &str) -> Option<(Self, &str)> {
        let found = ALL
            .into_iter()
            .filter(|ty| text.starts_with(ty.code))
            .max_by_key(|ty| ty.code.len())?;
        Some((found, &text[found.code.len()..]))
    }

    /// The type with this number. From 9 up the two dialects differ, so those are unknown.
    pub fn from_number(number: u64) -> Option<Self> {
        ALL[..NUMBERED].get(number as usize).copied()
    }

    /// The type with this code, record name or name of ours.
    pub fn from_name(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("single") {
            return Some(F32);
        }
        ALL.into_iter().find(|ty| {
            let names = [ty.record, ty.code, ty.name];
            names.iter().any(|own| own.eq_ignore_ascii_case(name))
        })
    }

    /// The types of A and B that one name stands for, such as `H`, `F8B8` or `Float8BFloat8_fnuz`.
    pub(crate) fn pair_from_name(name: &str) -> Option<[Self; 2]> {
        let name = name.trim();
        if let Some(both) = Self::from_name(name) {
            return Some([both; 2]);
        }
        let mixed = [13, 14, 17, 18].map(|number| Numbers::CURRENT_LITE.pair(number));
        mixed.into_iter().flatten().find(|[a, b]| {
            // The mark of FNUZ is written once, for both.
            let as_codes = [a.code.trim_end_matches('N'), b.code].concat();
            let as_records = [a.record.trim_end_matches("_fnuz"), b.record].concat();
            as_codes.eq_ignore_ascii_case(name) || as_records.eq_ignore_ascii_case(name)
        })
    }

    /// Whether it holds whole numbers.
    pub fn is_integer(self) -> bool {
        self.name.starts_with('i')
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
        let parts = match self.code {
            "S" | "X" => [read_f32(bytes)?, 0.0],
            "D" => [read_f64(bytes)?, 0.0],
            "C" => [read_f32(bytes)?, read_f32(&bytes[4..])?],
            "Z" => [read_f64(bytes)?, read_f64(&bytes[8..])?],
            "I" => [i32::from_le_bytes(*bytes.first_chunk()?).into(), 0.0],
            "H" => [read_f16(bytes)?, 0.0],
            "B" => [read_bf16(bytes)?, 0.0],
            _ => return None,
        };
        Some(parts)
    }
}

/// How logic files number their types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Numbers {
    Tensile,
    /// Old files have one set of numbers for FP8, which means the kind that their GPU has.
    Lite {
        has_standard_fp8: bool,
    },
}

impl Numbers {
    const CURRENT_LITE: Self = Self::Lite {
        has_standard_fp8: false,
    };

    /// The types of A and B that a number stands for.
    pub fn pair(self, number: u32) -> Option<[DataType; 2]> {
        const FNUZ: [&str; 4] = ["F8N F8N", "B8N B8N", "F8N B8N", "B8N F8N"];
        const STANDARD: [&str; 4] = ["F8 F8", "B8 B8", "F8 B8", "B8 F8"];

        let number = number as usize;
        let codes = match (self, number) {
            _ if number < NUMBERED => return Some([ALL[number]; 2]),
            (Self::Tensile, 9) | (Self::Lite { .. }, 10) => "X X",
            (Self::Tensile, 10..14) => FNUZ[number - 10],
            (Self::Lite { has_standard_fp8 }, 11..15) if has_standard_fp8 => STANDARD[number - 11],
            (Self::Lite { .. }, 11..15) => FNUZ[number - 11],
            (Self::Lite { .. }, 15..19) => STANDARD[number - 15],
            (Self::Lite { .. }, 19..22) => ["F6 F6", "B6 B6", "F4 F4"][number - 19],
            _ => return None,
        };
        let (a, b) = codes.split_once(' ')?;
        Some([DataType::from_name(a)?, DataType::from_name(b)?])
    }
}

fn read_f64(bytes: &[u8]) -> Option<f64> {
    Some(f64::from_le_bytes(*bytes.first_chunk()?))
}

fn read_f32(bytes: &[u8]) -> Option<f64> {
    // Going through text keeps 0.1f from becoming 0.10000000149.
    let value = f32::from_le_bytes(*bytes.first_chunk()?);
    value.to_string().parse().ok()
}

/// A bf16 is the top half of an f32.
fn read_bf16(bytes: &[u8]) -> Option<f64> {
    let [low, high] = *bytes.first_chunk()?;
    Some(f32::from_le_bytes([0, 0, low, high]).into())
}

/// An f16 has a sign, 5 bits of exponent and 10 of fraction.
fn read_f16(bytes: &[u8]) -> Option<f64> {
    let bits = u16::from_le_bytes(*bytes.first_chunk()?);
    let exponent = i32::from(bits >> 10 & 31);
    let fraction = f64::from(bits & 1023);

    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    let is_negative = bits >> 15 == 1;
    Some(if is_negative { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_read_in_their_own_type() {
        assert_eq!(BF16.read(&[0xc0, 0x3f]), Some([1.5, 0.0]));
        assert_eq!(F16.read(&[1, 0]), Some([2f64.powi(-24), 0.0]));
        assert_eq!(I32.read(&[0xff; 4]), Some([-1.0, 0.0]));

        let complex = DataType::from_name("ComplexFloat").unwrap();
        let bytes = [0.1f32, -2.0].map(f32::to_le_bytes).concat();
        assert_eq!(complex.read(&bytes), Some([0.1, -2.0]));
        assert_eq!(complex.read(&bytes[..7]), None);
    }
}
