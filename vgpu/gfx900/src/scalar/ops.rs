//! What each scalar operation computes.

use crate::lane::{Lane, Type};

#[derive(Clone, Copy)]
pub struct Op {
    pub name: &'static str,
    pub result: Type,
    pub operands: [Type; 2],
    /// Makes the result from both operands. It may read and set `SCC`.
    pub run: fn(u64, u64, &mut bool) -> u64,
}

/// Picks an operation by its code. Each line has a code and then what looks like a function. After
/// `=>`, `nonzero` says that `SCC` becomes whether the result is.
macro_rules! ops {
    (
        $code:expr, $scc:ident;
        $($number:literal $name:ident($a:tt: $ta:ty, $b:tt: $tb:ty) -> $out:ty $body:block
            $(=> $nonzero:ident)?)*
    ) => {
        match $code {
            $($number => Some(Op {
                name: stringify!($name),
                result: <$out>::TYPE,
                operands: [<$ta>::TYPE, <$tb>::TYPE],
                run: |a, b, #[allow(unused_variables)] $scc| {
                    let $a = <$ta>::from_raw(a);
                    let $b = <$tb>::from_raw(b);
                    let result: $out = $body;
                    $(
                        let $nonzero = result != 0;
                        *$scc = $nonzero;
                    )?
                    result.to_raw()
                },
            }),)*
            _ => None,
        }
    };
}

/// Puts the flag that comes with a result into `SCC`.
fn with_scc<T>((result, flag): (T, bool), scc: &mut bool) -> T {
    *scc = flag;
    result
}

/// A field of a value of `bits` bits. `selector` has the field's offset, and above that its width.
fn field(value: i128, selector: u32, bits: u32, is_signed: bool) -> u64 {
    let width = (selector >> 16 & 127).min(bits);
    if width == 0 {
        return 0;
    }
    let offset = selector & (bits - 1);
    let unused = i128::BITS - width;
    let at_top = value >> offset << unused;
    if is_signed {
        (at_top >> unused) as u64
    } else {
        (at_top as u128 >> unused) as u64
    }
}

fn shift_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    Lane::from_raw((u64::from(a) << shift) + u64::from(b))
}

/// The operations of the SOP2 encoding.
#[rustfmt::skip]
pub fn binary(code: u16) -> Option<Op> {
    ops! { code, scc;
        0 s_add_u32(a: u32, b: u32) -> u32 { with_scc(a.overflowing_add(b), scc) }
        1 s_sub_u32(a: u32, b: u32) -> u32 { with_scc(a.overflowing_sub(b), scc) }
        2 s_add_i32(a: i32, b: i32) -> i32 { with_scc(a.overflowing_add(b), scc) }
        3 s_sub_i32(a: i32, b: i32) -> i32 { with_scc(a.overflowing_sub(b), scc) }
        4 s_addc_u32(a: u32, b: u32) -> u32 { with_scc(Lane::from_raw(a.to_raw() + b.to_raw() + scc.to_raw()), scc) }
        5 s_subb_u32(a: u32, b: u32) -> u32 { with_scc(Lane::from_raw(a.to_raw().wrapping_sub(b.to_raw() + scc.to_raw())), scc) }
        6 s_min_i32(a: i32, b: i32) -> i32 { with_scc((a.min(b), a < b), scc) }
        7 s_min_u32(a: u32, b: u32) -> u32 { with_scc((a.min(b), a < b), scc) }
        8 s_max_i32(a: i32, b: i32) -> i32 { with_scc((a.max(b), a > b), scc) }
        9 s_max_u32(a: u32, b: u32) -> u32 { with_scc((a.max(b), a > b), scc) }
        10 s_cselect_b32(a: u32, b: u32) -> u32 { if *scc { a } else { b } }
        11 s_cselect_b64(a: u64, b: u64) -> u64 { if *scc { a } else { b } }
        12 s_and_b32(a: u32, b: u32) -> u32 { a & b } => nonzero
        13 s_and_b64(a: u64, b: u64) -> u64 { a & b } => nonzero
        14 s_or_b32(a: u32, b: u32) -> u32 { a | b } => nonzero
        15 s_or_b64(a: u64, b: u64) -> u64 { a | b } => nonzero
        16 s_xor_b32(a: u32, b: u32) -> u32 { a ^ b } => nonzero
        17 s_xor_b64(a: u64, b: u64) -> u64 { a ^ b } => nonzero
        18 s_andn2_b32(a: u32, b: u32) -> u32 { a & !b } => nonzero
        19 s_andn2_b64(a: u64, b: u64) -> u64 { a & !b } => nonzero
        20 s_orn2_b32(a: u32, b: u32) -> u32 { a | !b } => nonzero
        21 s_orn2_b64(a: u64, b: u64) -> u64 { a | !b } => nonzero
        22 s_nand_b32(a: u32, b: u32) -> u32 { !(a & b) } => nonzero
        23 s_nand_b64(a: u64, b: u64) -> u64 { !(a & b) } => nonzero
        24 s_nor_b32(a: u32, b: u32) -> u32 { !(a | b) } => nonzero
        25 s_nor_b64(a: u64, b: u64) -> u64 { !(a | b) } => nonzero
        26 s_xnor_b32(a: u32, b: u32) -> u32 { !(a ^ b) } => nonzero
        27 s_xnor_b64(a: u64, b: u64) -> u64 { !(a ^ b) } => nonzero
        28 s_lshl_b32(a: u32, b: u32) -> u32 { a.wrapping_shl(b) } => nonzero
        29 s_lshl_b64(a: u64, b: u32) -> u64 { a.wrapping_shl(b) } => nonzero
        30 s_lshr_b32(a: u32, b: u32) -> u32 { a.wrapping_shr(b) } => nonzero
        31 s_lshr_b64(a: u64, b: u32) -> u64 { a.wrapping_shr(b) } => nonzero
        32 s_ashr_i32(a: i32, b: u32) -> i32 { a.wrapping_shr(b) } => nonzero
        33 s_ashr_i64(a: i64, b: u32) -> i64 { a.wrapping_shr(b) } => nonzero
        34 s_bfm_b32(a: u32, b: u32) -> u32 { (1u32.wrapping_shl(a) - 1).wrapping_shl(b) }
        35 s_bfm_b64(a: u32, b: u32) -> u64 { (1u64.wrapping_shl(a) - 1).wrapping_shl(b) }
        36 s_mul_i32(a: u32, b: u32) -> u32 { a.wrapping_mul(b) }
        37 s_bfe_u32(a: u32, b: u32) -> u32 { field(a.into(), b, 32, false) as u32 } => nonzero
        38 s_bfe_i32(a: i32, b: u32) -> u32 { field(a.into(), b, 32, true) as u32 } => nonzero
        39 s_bfe_u64(a: u64, b: u32) -> u64 { field(a.into(), b, 64, false) } => nonzero
        40 s_bfe_i64(a: i64, b: u32) -> u64 { field(a.into(), b, 64, true) } => nonzero
        42 s_absdiff_i32(a: i32, b: i32) -> i32 { a.wrapping_sub(b).wrapping_abs() } => nonzero
        44 s_mul_hi_u32(a: u32, b: u32) -> u32 { ((a.to_raw() * b.to_raw()) >> 32) as u32 }
        45 s_mul_hi_i32(a: i32, b: i32) -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 }
        46 s_lshl1_add_u32(a: u32, b: u32) -> u32 { with_scc(shift_add(a, 1, b), scc) }
        47 s_lshl2_add_u32(a: u32, b: u32) -> u32 { with_scc(shift_add(a, 2, b), scc) }
        48 s_lshl3_add_u32(a: u32, b: u32) -> u32 { with_scc(shift_add(a, 3, b), scc) }
        49 s_lshl4_add_u32(a: u32, b: u32) -> u32 { with_scc(shift_add(a, 4, b), scc) }
        50 s_pack_ll_b32_b16(a: u32, b: u32) -> u32 { a & 0xffff | b << 16 }
        51 s_pack_lh_b32_b16(a: u32, b: u32) -> u32 { a & 0xffff | b & !0xffff }
        52 s_pack_hh_b32_b16(a: u32, b: u32) -> u32 { a >> 16 | b & !0xffff }
    }
}

/// The operations of the SOP1 encoding. The second operand is the destination's old value.
#[rustfmt::skip]
pub fn unary(code: u16) -> Option<Op> {
    ops! { code, scc;
        0 s_mov_b32(a: u32, _: u32) -> u32 { a }
        1 s_mov_b64(a: u64, _: u32) -> u64 { a }
        2 s_cmov_b32(a: u32, old: u32) -> u32 { if *scc { a } else { old } }
        3 s_cmov_b64(a: u64, old: u64) -> u64 { if *scc { a } else { old } }
        4 s_not_b32(a: u32, _: u32) -> u32 { !a } => nonzero
        5 s_not_b64(a: u64, _: u32) -> u64 { !a } => nonzero
        8 s_brev_b32(a: u32, _: u32) -> u32 { a.reverse_bits() }
        9 s_brev_b64(a: u64, _: u32) -> u64 { a.reverse_bits() }
        12 s_bcnt1_i32_b32(a: u32, _: u32) -> u32 { a.count_ones() } => nonzero
        13 s_bcnt1_i32_b64(a: u64, _: u32) -> u32 { a.count_ones() } => nonzero
        16 s_ff1_i32_b32(a: u32, _: u32) -> u32 { if a == 0 { !0 } else { a.trailing_zeros() } }
        17 s_ff1_i32_b64(a: u64, _: u32) -> u32 { if a == 0 { !0 } else { a.trailing_zeros() } }
        18 s_flbit_i32_b32(a: u32, _: u32) -> u32 { if a == 0 { !0 } else { a.leading_zeros() } }
        19 s_flbit_i32_b64(a: u64, _: u32) -> u32 { if a == 0 { !0 } else { a.leading_zeros() } }
        20 s_flbit_i32(a: i32, _: u32) -> u32 { if a ^ a >> 31 == 0 { !0 } else { (a ^ a >> 31).leading_zeros() } }
        22 s_sext_i32_i8(a: u32, _: u32) -> i32 { (a as i8).into() }
        23 s_sext_i32_i16(a: i16, _: u32) -> i32 { a.into() }
        24 s_bitset0_b32(a: u32, old: u32) -> u32 { old & !1u32.wrapping_shl(a) }
        25 s_bitset0_b64(a: u32, old: u64) -> u64 { old & !1u64.wrapping_shl(a) }
        26 s_bitset1_b32(a: u32, old: u32) -> u32 { old | 1u32.wrapping_shl(a) }
        27 s_bitset1_b64(a: u32, old: u64) -> u64 { old | 1u64.wrapping_shl(a) }
        48 s_abs_i32(a: i32, _: u32) -> i32 { a.wrapping_abs() } => nonzero
    }
}
