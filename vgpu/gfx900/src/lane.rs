//! The types of the values that a lane computes with.

use crate::half::Half;

/// How an operand's bits are taken, which decides its width, its constants and its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bits32,
    Bits64,
    F16,
    F32,
    F64,
    /// One bit of a pair of scalar registers, for each lane.
    Mask,
    /// A 32-bit result, with a carry above it.
    Carried,
}

impl Type {
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Bits64 | Self::F64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The sign bit of a float. Selects treat plain words as floats too.
    pub fn sign(self) -> u64 {
        match self {
            Self::F16 => 1 << 15,
            Self::Bits64 | Self::F64 => 1 << 63,
            _ => 1 << 31,
        }
    }
}

/// A value that an operation takes or gives. Between operations, every value is raw bits in a `u64`.
pub trait Lane {
    const TYPE: Type;
    fn from_raw(bits: u64) -> Self;
    fn to_raw(self) -> u64;
}

/// Each line has a type, how operands of it are taken, and its conversions from and to raw bits.
macro_rules! lanes {
    ($($ty:ty, $kind:ident, |$bits:ident| $from_raw:expr, |$value:ident| $to_raw:expr;)*) => {$(
        impl Lane for $ty {
            const TYPE: Type = Type::$kind;

            #[inline(always)]
            fn from_raw($bits: u64) -> Self { $from_raw }

            #[inline(always)]
            fn to_raw(self) -> u64 { let $value = self; $to_raw }
        }
    )*};
}
lanes! {
    u16, Bits32, |bits| bits as u16, |value| value.into();
    i16, Bits32, |bits| bits as i16, |value| (value as u16).into();
    u32, Bits32, |bits| bits as u32, |value| value.into();
    i32, Bits32, |bits| bits as i32, |value| (value as u32).into();
    u64, Bits64, |bits| bits, |value| value;
    i64, Bits64, |bits| bits as i64, |value| value as u64;
    Half, F16, |bits| Half::from_bits(bits as u16), |value| value.to_bits().into();
    f32, F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64, F64, |bits| f64::from_bits(bits), |value| value.to_bits();
    bool, Mask, |bits| bits != 0, |value| value.into();
    (u32, bool), Carried, |bits| (bits as u32, bits >> 32 != 0), |value| u64::from(value.0) | u64::from(value.1) << 32;
}
