//! What each vector operation computes in one lane. Codes are those of the long encoding.

use std::cmp::Ordering;

use crate::half::Half;
use crate::lane::{Lane, Type};
use crate::wave::{LANES, Values};

/// Makes every lane's result from its operands.
pub type Compute = fn(&[Values; 3], &mut Values);

#[derive(Clone, Copy)]
pub struct Op {
    pub name: &'static str,
    pub result: Type,
    pub operands: &'static [Type],
    pub run: Compute,
}

/// Picks an operation by its code. Each line has a code, and then what looks like a function of one
/// lane.
macro_rules! ops {
    ($code:expr; $($number:pat => $name:ident($($operand:tt: $ty:ty),*) -> $out:ty $body:block)*) => {
        Some(match $code {
            $($number => Op {
                name: stringify!($name),
                result: <$out>::TYPE,
                operands: &[$(<$ty>::TYPE),*],
                run: |operands, results| for lane in 0..LANES {
                    let mut each = operands.iter();
                    $(let $operand = <$ty>::from_raw(each.next().map_or(0, |values| values[lane]));)*
                    let result: $out = $body;
                    results[lane] = result.to_raw();
                },
            },)*
            _ => return None,
        })
    };
}

/// A result and its carry.
type Carried = (u32, bool);

fn u24(value: u32) -> u64 {
    (value & 0xff_ffff).into()
}

fn i24(value: i32) -> i64 {
    (value << 8 >> 8).into()
}

/// Splits a float into a fraction of at least a half, and an exponent.
fn frexp(value: f64) -> (f64, i32) {
    const EXPONENT_BITS: u64 = 2047 << 52;
    /// The biased exponent of the numbers from a half up to 1.
    const HALF_EXPONENT: u64 = 1022;

    let boost = if value.is_subnormal() { 64 } else { 0 };
    let normal = value * 2f64.powi(boost);
    if !normal.is_normal() {
        return (value, 0);
    }
    let biased_exponent = (normal.to_bits() & EXPONENT_BITS) >> 52;
    let fraction = f64::from_bits(normal.to_bits() & !EXPONENT_BITS | HALF_EXPONENT << 52);
    (
        fraction,
        biased_exponent as i32 - HALF_EXPONENT as i32 - boost,
    )
}

/// The power of two may be too large for an `f64` though the result is not, so it comes in thirds.
fn ldexp(value: f64, exponent: i32) -> f64 {
    let exponent = exponent.clamp(-3000, 3000);
    let third = exponent / 3;
    value * 2f64.powi(third) * 2f64.powi(third) * 2f64.powi(exponent - 2 * third)
}

/// Each byte of `selectors` picks a byte of the two words, the sign of one of their halves, or a
/// constant.
fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = (high.to_raw() << 32 | low.to_raw()).to_le_bytes();
    let select = |selector: u8| match usize::from(selector) {
        place @ 0..8 => bytes[place],
        place @ 8..12 => (bytes[2 * (place - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 255,
    };
    u32::from_le_bytes(selectors.to_le_bytes().map(select))
}

/// A bit for each of less, equal, greater and unordered.
fn relation<T: PartialOrd>(a: T, b: T) -> u32 {
    match a.partial_cmp(&b) {
        Some(Ordering::Less) => 1,
        Some(Ordering::Equal) => 2,
        Some(Ordering::Greater) => 4,
        None => 8,
    }
}

/// All ones if the float is of a class in the mask. That has two bits for NaNs, and then one for
/// each class from minus infinity to infinity.
fn class(value: f64, least_normal: f64, mask: u32) -> u32 {
    let steps_from_zero = match value.abs() {
        0.0 => 0,
        magnitude if magnitude < least_normal => 1,
        magnitude if magnitude.is_finite() => 2,
        _ => 3,
    };
    let bits = if value.is_nan() {
        0b11
    } else if value.is_sign_negative() {
        1 << (5 - steps_from_zero)
    } else {
        1 << (6 + steps_from_zero)
    };
    if mask & bits != 0 { !0 } else { 0 }
}

/// A comparison, by its code without the condition and the bit that also writes `EXEC`.
#[rustfmt::skip]
pub fn comparison(code: u16) -> Option<Op> {
    ops! { code;
        0x10 => class_f32(a: f32, b: u32) -> u32 { class(a.into(), f32::MIN_POSITIVE.into(), b) }
        0x12 => class_f64(a: f64, b: u32) -> u32 { class(a, f64::MIN_POSITIVE, b) }
        0x14 => class_f16(a: Half, b: u32) -> u32 { class(a.0, 1.0 / 16384.0, b) }
        0x20 => f16(a: Half, b: Half) -> u32 { relation(a.0, b.0) }
        0x40 => f32(a: f32, b: f32) -> u32 { relation(a, b) }
        0x60 => f64(a: f64, b: f64) -> u32 { relation(a, b) }
        0xa0 => i16(a: i16, b: i16) -> u32 { relation(a, b) }
        0xa8 => u16(a: u16, b: u16) -> u32 { relation(a, b) }
        0xc0 => i32(a: i32, b: i32) -> u32 { relation(a, b) }
        0xc8 => u32(a: u32, b: u32) -> u32 { relation(a, b) }
        0xe0 => i64(a: i64, b: i64) -> u32 { relation(a, b) }
        0xe8 => u64(a: u64, b: u64) -> u32 { relation(a, b) }
    }
}

/// Division is a fixed sequence that ends in `div_fixup`, which here just divides.
#[rustfmt::skip]
pub fn arithmetic(code: u16) -> Option<Op> {
    use std::f32::consts::TAU;
    ops! { code;
        0x100 => v_cndmask_b32(a: u32, b: u32, c: bool) -> u32 { if c { b } else { a } }
        0x101 => v_add_f32(a: f32, b: f32) -> f32 { a + b }
        0x102 => v_sub_f32(a: f32, b: f32) -> f32 { a - b }
        0x103 => v_subrev_f32(a: f32, b: f32) -> f32 { b - a }
        0x105 => v_mul_f32(a: f32, b: f32) -> f32 { a * b }
        0x106 => v_mul_i32_i24(a: i32, b: i32) -> i32 { (i24(a) * i24(b)) as i32 }
        0x107 => v_mul_hi_i32_i24(a: i32, b: i32) -> i32 { ((i24(a) * i24(b)) >> 32) as i32 }
        0x108 => v_mul_u32_u24(a: u32, b: u32) -> u32 { (u24(a) * u24(b)) as u32 }
        0x109 => v_mul_hi_u32_u24(a: u32, b: u32) -> u32 { ((u24(a) * u24(b)) >> 32) as u32 }
        0x10a => v_min_f32(a: f32, b: f32) -> f32 { a.min(b) }
        0x10b => v_max_f32(a: f32, b: f32) -> f32 { a.max(b) }
        0x10c => v_min_i32(a: i32, b: i32) -> i32 { a.min(b) }
        0x10d => v_max_i32(a: i32, b: i32) -> i32 { a.max(b) }
        0x10e => v_min_u32(a: u32, b: u32) -> u32 { a.min(b) }
        0x10f => v_max_u32(a: u32, b: u32) -> u32 { a.max(b) }
        0x110 => v_lshrrev_b32(a: u32, b: u32) -> u32 { b.wrapping_shr(a) }
        0x111 => v_ashrrev_i32(a: u32, b: i32) -> i32 { b.wrapping_shr(a) }
        0x112 => v_lshlrev_b32(a: u32, b: u32) -> u32 { b.wrapping_shl(a) }
        0x113 => v_and_b32(a: u32, b: u32) -> u32 { a & b }
        0x114 => v_or_b32(a: u32, b: u32) -> u32 { a | b }
        0x115 => v_xor_b32(a: u32, b: u32) -> u32 { a ^ b }
        0x116 => v_mac_f32(a: f32, b: f32, c: f32) -> f32 { a * b + c }
        0x117 => v_madmk_f32(a: f32, b: f32, k: f32) -> f32 { a * k + b }
        0x118 => v_madak_f32(a: f32, b: f32, k: f32) -> f32 { a * b + k }
        0x119 => v_add_co_u32(a: u32, b: u32) -> Carried { a.overflowing_add(b) }
        0x11a => v_sub_co_u32(a: u32, b: u32) -> Carried { a.overflowing_sub(b) }
        0x11b => v_subrev_co_u32(a: u32, b: u32) -> Carried { b.overflowing_sub(a) }
        0x11c => v_addc_co_u32(a: u32, b: u32, c: bool) -> Carried { Lane::from_raw(a.to_raw() + b.to_raw() + c.to_raw()) }
        0x11d => v_subb_co_u32(a: u32, b: u32, c: bool) -> Carried { Lane::from_raw(a.to_raw().wrapping_sub(b.to_raw() + c.to_raw())) }
        0x11e => v_subbrev_co_u32(a: u32, b: u32, c: bool) -> Carried { Lane::from_raw(b.to_raw().wrapping_sub(a.to_raw() + c.to_raw())) }
        0x11f => v_add_f16(a: Half, b: Half) -> Half { Half(a.0 + b.0) }
        0x120 => v_sub_f16(a: Half, b: Half) -> Half { Half(a.0 - b.0) }
        0x121 => v_subrev_f16(a: Half, b: Half) -> Half { Half(b.0 - a.0) }
        0x122 => v_mul_f16(a: Half, b: Half) -> Half { Half(a.0 * b.0) }
        0x123 => v_mac_f16(a: Half, b: Half, c: Half) -> Half { Half(a.0 * b.0 + c.0) }
        0x126 => v_add_u16(a: u16, b: u16) -> u16 { a.wrapping_add(b) }
        0x127 => v_sub_u16(a: u16, b: u16) -> u16 { a.wrapping_sub(b) }
        0x128 => v_subrev_u16(a: u16, b: u16) -> u16 { b.wrapping_sub(a) }
        0x129 => v_mul_lo_u16(a: u16, b: u16) -> u16 { a.wrapping_mul(b) }
        0x12a => v_lshlrev_b16(a: u32, b: u16) -> u16 { b.wrapping_shl(a) }
        0x12b => v_lshrrev_b16(a: u32, b: u16) -> u16 { b.wrapping_shr(a) }
        0x12c => v_ashrrev_i16(a: u32, b: i16) -> i16 { b.wrapping_shr(a) }
        0x12d => v_max_f16(a: Half, b: Half) -> Half { Half(a.0.max(b.0)) }
        0x12e => v_min_f16(a: Half, b: Half) -> Half { Half(a.0.min(b.0)) }
        0x12f => v_max_u16(a: u16, b: u16) -> u16 { a.max(b) }
        0x130 => v_max_i16(a: i16, b: i16) -> i16 { a.max(b) }
        0x131 => v_min_u16(a: u16, b: u16) -> u16 { a.min(b) }
        0x132 => v_min_i16(a: i16, b: i16) -> i16 { a.min(b) }
        0x134 => v_add_u32(a: u32, b: u32) -> u32 { a.wrapping_add(b) }
        0x135 => v_sub_u32(a: u32, b: u32) -> u32 { a.wrapping_sub(b) }
        0x136 => v_subrev_u32(a: u32, b: u32) -> u32 { b.wrapping_sub(a) }
        0x141 => v_mov_b32(a: u32) -> u32 { a }
        0x143 => v_cvt_i32_f64(a: f64) -> i32 { a as i32 }
        0x144 => v_cvt_f64_i32(a: i32) -> f64 { a.into() }
        0x145 => v_cvt_f32_i32(a: i32) -> f32 { a as f32 }
        0x146 => v_cvt_f32_u32(a: u32) -> f32 { a as f32 }
        0x147 => v_cvt_u32_f32(a: f32) -> u32 { a as u32 }
        0x148 => v_cvt_i32_f32(a: f32) -> i32 { a as i32 }
        0x14a => v_cvt_f16_f32(a: f32) -> Half { Half(a.into()) }
        0x14b => v_cvt_f32_f16(a: Half) -> f32 { a.0 as f32 }
        0x14f => v_cvt_f32_f64(a: f64) -> f32 { a as f32 }
        0x150 => v_cvt_f64_f32(a: f32) -> f64 { a.into() }
        0x151 => v_cvt_f32_ubyte0(a: u32) -> f32 { a.to_le_bytes()[0].into() }
        0x152 => v_cvt_f32_ubyte1(a: u32) -> f32 { a.to_le_bytes()[1].into() }
        0x153 => v_cvt_f32_ubyte2(a: u32) -> f32 { a.to_le_bytes()[2].into() }
        0x154 => v_cvt_f32_ubyte3(a: u32) -> f32 { a.to_le_bytes()[3].into() }
        0x155 => v_cvt_u32_f64(a: f64) -> u32 { a as u32 }
        0x156 => v_cvt_f64_u32(a: u32) -> f64 { a.into() }
        0x157 => v_trunc_f64(a: f64) -> f64 { a.trunc() }
        0x158 => v_ceil_f64(a: f64) -> f64 { a.ceil() }
        0x159 => v_rndne_f64(a: f64) -> f64 { a.round_ties_even() }
        0x15a => v_floor_f64(a: f64) -> f64 { a.floor() }
        0x15b => v_fract_f32(a: f32) -> f32 { (a - a.floor()).clamp(0.0, 1f32.next_down()) }
        0x15c => v_trunc_f32(a: f32) -> f32 { a.trunc() }
        0x15d => v_ceil_f32(a: f32) -> f32 { a.ceil() }
        0x15e => v_rndne_f32(a: f32) -> f32 { a.round_ties_even() }
        0x15f => v_floor_f32(a: f32) -> f32 { a.floor() }
        0x160 => v_exp_f32(a: f32) -> f32 { a.exp2() }
        0x161 => v_log_f32(a: f32) -> f32 { a.log2() }
        0x162 => v_rcp_f32(a: f32) -> f32 { a.recip() }
        0x163 => v_rcp_iflag_f32(a: f32) -> f32 { a.recip() }
        0x164 => v_rsq_f32(a: f32) -> f32 { a.sqrt().recip() }
        0x165 => v_rcp_f64(a: f64) -> f64 { a.recip() }
        0x166 => v_rsq_f64(a: f64) -> f64 { a.sqrt().recip() }
        0x167 => v_sqrt_f32(a: f32) -> f32 { a.sqrt() }
        0x168 => v_sqrt_f64(a: f64) -> f64 { a.sqrt() }
        0x169 => v_sin_f32(a: f32) -> f32 { (a * TAU).sin() }
        0x16a => v_cos_f32(a: f32) -> f32 { (a * TAU).cos() }
        0x16b => v_not_b32(a: u32) -> u32 { !a }
        0x16c => v_bfrev_b32(a: u32) -> u32 { a.reverse_bits() }
        0x16d => v_ffbh_u32(a: u32) -> u32 { if a == 0 { !0 } else { a.leading_zeros() } }
        0x16e => v_ffbl_b32(a: u32) -> u32 { if a == 0 { !0 } else { a.trailing_zeros() } }
        0x16f => v_ffbh_i32(a: i32) -> u32 { if a ^ a >> 31 == 0 { !0 } else { (a ^ a >> 31).leading_zeros() } }
        0x170 => v_frexp_exp_i32_f64(a: f64) -> i32 { frexp(a).1 }
        0x171 => v_frexp_mant_f64(a: f64) -> f64 { frexp(a).0 }
        0x172 => v_fract_f64(a: f64) -> f64 { (a - a.floor()).clamp(0.0, 1f64.next_down()) }
        0x173 => v_frexp_exp_i32_f32(a: f32) -> i32 { frexp(a.into()).1 }
        0x174 => v_frexp_mant_f32(a: f32) -> f32 { frexp(a.into()).0 as f32 }
        0x179 => v_cvt_f16_u16(a: u16) -> Half { Half(a.into()) }
        0x17a => v_cvt_f16_i16(a: i16) -> Half { Half(a.into()) }
        0x17b => v_cvt_u16_f16(a: Half) -> u16 { a.0 as u16 }
        0x17c => v_cvt_i16_f16(a: Half) -> i16 { a.0 as i16 }
        0x17d => v_rcp_f16(a: Half) -> Half { Half(a.0.recip()) }
        0x1c1 => v_mad_f32(a: f32, b: f32, c: f32) -> f32 { a * b + c }
        0x1c2 => v_mad_i32_i24(a: i32, b: i32, c: i32) -> i32 { (i24(a) * i24(b) + i64::from(c)) as i32 }
        0x1c3 => v_mad_u32_u24(a: u32, b: u32, c: u32) -> u32 { (u24(a) * u24(b) + c.to_raw()) as u32 }
        0x1c8 => v_bfe_u32(a: u32, b: u32, c: u32) -> u32 { a.wrapping_shr(b) & (1u32.wrapping_shl(c) - 1) }
        0x1c9 => v_bfe_i32(a: i32, b: u32, c: u32) -> i32 { if c & 31 == 0 { 0 } else { a.wrapping_shr(b) << (32 - (c & 31)) >> (32 - (c & 31)) } }
        0x1ca => v_bfi_b32(a: u32, b: u32, c: u32) -> u32 { a & b | !a & c }
        0x1cb => v_fma_f32(a: f32, b: f32, c: f32) -> f32 { a.mul_add(b, c) }
        0x1cc => v_fma_f64(a: f64, b: f64, c: f64) -> f64 { a.mul_add(b, c) }
        0x1ce => v_alignbit_b32(a: u32, b: u32, c: u32) -> u32 { ((a.to_raw() << 32 | b.to_raw()) >> (c & 31)) as u32 }
        0x1cf => v_alignbyte_b32(a: u32, b: u32, c: u32) -> u32 { ((a.to_raw() << 32 | b.to_raw()) >> (8 * (c & 3))) as u32 }
        0x1d0 => v_min3_f32(a: f32, b: f32, c: f32) -> f32 { a.min(b).min(c) }
        0x1d1 => v_min3_i32(a: i32, b: i32, c: i32) -> i32 { a.min(b).min(c) }
        0x1d2 => v_min3_u32(a: u32, b: u32, c: u32) -> u32 { a.min(b).min(c) }
        0x1d3 => v_max3_f32(a: f32, b: f32, c: f32) -> f32 { a.max(b).max(c) }
        0x1d4 => v_max3_i32(a: i32, b: i32, c: i32) -> i32 { a.max(b).max(c) }
        0x1d5 => v_max3_u32(a: u32, b: u32, c: u32) -> u32 { a.max(b).max(c) }
        0x1d6 => v_med3_f32(a: f32, b: f32, c: f32) -> f32 { a.min(b).max(a.max(b).min(c)) }
        0x1d7 => v_med3_i32(a: i32, b: i32, c: i32) -> i32 { a.min(b).max(a.max(b).min(c)) }
        0x1d8 => v_med3_u32(a: u32, b: u32, c: u32) -> u32 { a.min(b).max(a.max(b).min(c)) }
        0x1dc => v_sad_u32(a: u32, b: u32, c: u32) -> u32 { a.abs_diff(b).wrapping_add(c) }
        0x1de => v_div_fixup_f32(_: f32, b: f32, c: f32) -> f32 { c / b }
        0x1df => v_div_fixup_f64(_: f64, b: f64, c: f64) -> f64 { c / b }
        0x1e0 => v_div_scale_f32(a: f32, _: f32, _: f32) -> f32 { a }
        0x1e1 => v_div_scale_f64(a: f64, _: f64, _: f64) -> f64 { a }
        0x1e2 => v_div_fmas_f32(a: f32, b: f32, c: f32) -> f32 { a.mul_add(b, c) }
        0x1e3 => v_div_fmas_f64(a: f64, b: f64, c: f64) -> f64 { a.mul_add(b, c) }
        0x1e8 => v_mad_u64_u32(a: u32, b: u32, c: u64) -> u64 { (a.to_raw() * b.to_raw()).wrapping_add(c) }
        0x1e9 => v_mad_i64_i32(a: i32, b: i32, c: i64) -> i64 { (i64::from(a) * i64::from(b)).wrapping_add(c) }
        0x1eb => v_mad_legacy_u16(a: u16, b: u16, c: u16) -> u16 { a.wrapping_mul(b).wrapping_add(c) }
        0x1ed => v_perm_b32(a: u32, b: u32, c: u32) -> u32 { permute(a, b, c) }
        0x1f1 => v_mad_u32_u16(a: u16, b: u16, c: u32) -> u32 { (u32::from(a) * u32::from(b)).wrapping_add(c) }
        0x1f3 => v_xad_u32(a: u32, b: u32, c: u32) -> u32 { (a ^ b).wrapping_add(c) }
        0x1fd => v_lshl_add_u32(a: u32, b: u32, c: u32) -> u32 { a.wrapping_shl(b).wrapping_add(c) }
        0x1fe => v_add_lshl_u32(a: u32, b: u32, c: u32) -> u32 { a.wrapping_add(b).wrapping_shl(c) }
        0x1ff => v_add3_u32(a: u32, b: u32, c: u32) -> u32 { a.wrapping_add(b).wrapping_add(c) }
        0x200 => v_lshl_or_b32(a: u32, b: u32, c: u32) -> u32 { a.wrapping_shl(b) | c }
        0x201 => v_and_or_b32(a: u32, b: u32, c: u32) -> u32 { a & b | c }
        0x202 => v_or3_b32(a: u32, b: u32, c: u32) -> u32 { a | b | c }
        0x203 => v_mad_f16(a: Half, b: Half, c: Half) -> Half { Half(a.0 * b.0 + c.0) }
        0x204 => v_mad_u16(a: u16, b: u16, c: u16) -> u16 { a.wrapping_mul(b).wrapping_add(c) }
        0x206 => v_fma_f16(a: Half, b: Half, c: Half) -> Half { Half(a.0.mul_add(b.0, c.0)) }
        0x207 => v_div_fixup_f16(_: Half, b: Half, c: Half) -> Half { Half(c.0 / b.0) }
        0x280 => v_add_f64(a: f64, b: f64) -> f64 { a + b }
        0x281 => v_mul_f64(a: f64, b: f64) -> f64 { a * b }
        0x282 => v_min_f64(a: f64, b: f64) -> f64 { a.min(b) }
        0x283 => v_max_f64(a: f64, b: f64) -> f64 { a.max(b) }
        0x284 => v_ldexp_f64(a: f64, b: i32) -> f64 { ldexp(a, b) }
        0x285 => v_mul_lo_u32(a: u32, b: u32) -> u32 { a.wrapping_mul(b) }
        0x286 => v_mul_hi_u32(a: u32, b: u32) -> u32 { ((a.to_raw() * b.to_raw()) >> 32) as u32 }
        0x287 => v_mul_hi_i32(a: i32, b: i32) -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 }
        0x288 => v_ldexp_f32(a: f32, b: i32) -> f32 { ldexp(a.into(), b) as f32 }
        0x28b => v_bcnt_u32_b32(a: u32, b: u32) -> u32 { a.count_ones().wrapping_add(b) }
        0x28f => v_lshlrev_b64(a: u32, b: u64) -> u64 { b.wrapping_shl(a) }
        0x290 => v_lshrrev_b64(a: u32, b: u64) -> u64 { b.wrapping_shr(a) }
        0x291 => v_ashrrev_i64(a: u32, b: i64) -> i64 { b.wrapping_shr(a) }
        0x293 => v_bfm_b32(a: u32, b: u32) -> u32 { (1u32.wrapping_shl(a) - 1).wrapping_shl(b) }
        0x29c => v_add_i32(a: i32, b: i32) -> i32 { a.wrapping_add(b) }
        0x29d => v_sub_i32(a: i32, b: i32) -> i32 { a.wrapping_sub(b) }
        0x2a0 => v_pack_b32_f16(a: Half, b: Half) -> u32 { (a.to_raw() | b.to_raw() << 16) as u32 }
    }
}

/// What `clamp` makes of the unsigned sums and differences.
#[rustfmt::skip]
pub fn saturating(code: u16) -> Option<Op> {
    ops! { code;
        0x134 => v_add_u32(a: u32, b: u32) -> u32 { a.saturating_add(b) }
        0x135 => v_sub_u32(a: u32, b: u32) -> u32 { a.saturating_sub(b) }
    }
}

/// An operation on both halves of a register, as what it does to each. Codes are those of VOP3P.
#[rustfmt::skip]
pub fn packed(code: u16) -> Option<Op> {
    ops! { code;
        1 => v_pk_mul_lo_u16(a: u16, b: u16) -> u16 { a.wrapping_mul(b) }
        2 => v_pk_add_i16(a: u16, b: u16) -> u16 { a.wrapping_add(b) }
        3 => v_pk_sub_i16(a: u16, b: u16) -> u16 { a.wrapping_sub(b) }
        4 => v_pk_lshlrev_b16(a: u32, b: u16) -> u16 { b.wrapping_shl(a) }
        5 => v_pk_lshrrev_b16(a: u32, b: u16) -> u16 { b.wrapping_shr(a) }
        6 => v_pk_ashrrev_i16(a: u32, b: i16) -> i16 { b.wrapping_shr(a) }
        9 => v_pk_mad_u16(a: u16, b: u16, c: u16) -> u16 { a.wrapping_mul(b).wrapping_add(c) }
        10 => v_pk_add_u16(a: u16, b: u16) -> u16 { a.wrapping_add(b) }
        11 => v_pk_sub_u16(a: u16, b: u16) -> u16 { a.wrapping_sub(b) }
        14 => v_pk_fma_f16(a: Half, b: Half, c: Half) -> Half { Half(a.0.mul_add(b.0, c.0)) }
        15 => v_pk_add_f16(a: Half, b: Half) -> Half { Half(a.0 + b.0) }
        16 => v_pk_mul_f16(a: Half, b: Half) -> Half { Half(a.0 * b.0) }
        17 => v_pk_min_f16(a: Half, b: Half) -> Half { Half(a.0.min(b.0)) }
        18 => v_pk_max_f16(a: Half, b: Half) -> Half { Half(a.0.max(b.0)) }
    }
}
