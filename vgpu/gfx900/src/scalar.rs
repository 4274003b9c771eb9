//! Scalar instructions, and those that control a wave.

use crate::decode::{Bits, Instruction};
use crate::lane::{Lane, Type};
use crate::wave::{EXEC, M0, Pause, VCC, Wave};
use crate::{LDS_APERTURE, SCRATCH_APERTURE};

const MEMORY_BASES: u16 = 15;

/// A name, the types of the result and both operands, and the result from those and `SCC`.
type Op = (&'static str, [Type; 3], fn(u64, u64, &mut bool) -> u64);

/// After `=>`, `nonzero` says that `SCC` becomes whether the result is.
macro_rules! ops {
    ($code:expr, $scc:ident; $($number:literal $name:ident($a:tt: $ta:ty, $b:tt: $tb:ty) -> $out:ty $body:block $(=> $nonzero:ident)?)*) => {
        match $code {
            $($number => {
                let op: Op = (stringify!($name), [<$out>::TYPE, <$ta>::TYPE, <$tb>::TYPE], |a, b, $scc| {
                    let ($a, $b, _) = (<$ta>::take(a), <$tb>::take(b), &$scc);
                    let result: $out = $body;
                    $(let $nonzero = result != 0; *$scc = $nonzero;)?
                    result.give()
                });
                Some(op)
            })*
            _ => None,
        }
    };
}

fn carried<T>((result, carry): (T, bool), scc: &mut bool) -> T {
    *scc = carry;
    result
}

/// The bits of `value` that `which` selects, from a width of `bits`.
fn field(value: i128, which: u32, bits: u32, is_signed: bool) -> u64 {
    let (unused, shifted) = (
        128 - (which >> 16 & 127).min(bits),
        value >> (which & (bits - 1)),
    );
    match unused {
        128 => 0,
        _ if is_signed => (shifted << unused >> unused) as u64,
        _ => ((shifted as u128) << unused >> unused) as u64,
    }
}

fn shift_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    <(u32, bool)>::take((u64::from(a) << shift) + u64::from(b))
}

#[rustfmt::skip]
fn binary_op(code: u16) -> Option<Op> {
    ops! { code, scc;
        0 s_add_u32(a: u32, b: u32) -> u32 { carried(a.overflowing_add(b), scc) }
        1 s_sub_u32(a: u32, b: u32) -> u32 { carried(a.overflowing_sub(b), scc) }
        2 s_add_i32(a: i32, b: i32) -> i32 { carried(a.overflowing_add(b), scc) }
        3 s_sub_i32(a: i32, b: i32) -> i32 { carried(a.overflowing_sub(b), scc) }
        4 s_addc_u32(a: u32, b: u32) -> u32 { carried(Lane::take(a.give() + b.give() + scc.give()), scc) }
        5 s_subb_u32(a: u32, b: u32) -> u32 { carried(Lane::take(a.give().wrapping_sub(b.give() + scc.give())), scc) }
        6 s_min_i32(a: i32, b: i32) -> i32 { carried((a.min(b), a < b), scc) }
        7 s_min_u32(a: u32, b: u32) -> u32 { carried((a.min(b), a < b), scc) }
        8 s_max_i32(a: i32, b: i32) -> i32 { carried((a.max(b), a > b), scc) }
        9 s_max_u32(a: u32, b: u32) -> u32 { carried((a.max(b), a > b), scc) }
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
        44 s_mul_hi_u32(a: u32, b: u32) -> u32 { ((a.give() * b.give()) >> 32) as u32 }
        45 s_mul_hi_i32(a: i32, b: i32) -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 }
        46 s_lshl1_add_u32(a: u32, b: u32) -> u32 { carried(shift_add(a, 1, b), scc) }
        47 s_lshl2_add_u32(a: u32, b: u32) -> u32 { carried(shift_add(a, 2, b), scc) }
        48 s_lshl3_add_u32(a: u32, b: u32) -> u32 { carried(shift_add(a, 3, b), scc) }
        49 s_lshl4_add_u32(a: u32, b: u32) -> u32 { carried(shift_add(a, 4, b), scc) }
        50 s_pack_ll_b32_b16(a: u32, b: u32) -> u32 { a & 0xffff | b << 16 }
        51 s_pack_lh_b32_b16(a: u32, b: u32) -> u32 { a & 0xffff | b & !0xffff }
        52 s_pack_hh_b32_b16(a: u32, b: u32) -> u32 { a >> 16 | b & !0xffff }
    }
}

/// The second operand is the destination's old value.
#[rustfmt::skip]
fn unary_op(code: u16) -> Option<Op> {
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

/// An instruction that needs only its wave.
fn simple(
    name: impl Into<String>,
    len: u64,
    run: impl Fn(&mut Wave) + 'static,
) -> Option<Instruction> {
    Instruction::new(name, len, move |wave, _| {
        run(wave);
        Ok(())
    })
}

fn arithmetic(
    (name, [out, ta, tb], run): Op,
    to: u16,
    [a, b]: [u16; 2],
    bits: Bits,
) -> Option<Instruction> {
    simple(name, Instruction::len_with(&[a, b]), move |wave| {
        let result = run(
            wave.uniform(a, ta, bits.literal()),
            wave.uniform(b, tb, bits.literal()),
            &mut wave.scc,
        );
        wave.set(to, result, out.is_wide());
    })
}

pub fn binary(bits: Bits) -> Option<Instruction> {
    arithmetic(
        binary_op(bits.at(29, 23))?,
        bits.at(22, 16),
        [bits.at(7, 0), bits.at(15, 8)],
        bits,
    )
}

pub fn unary(bits: Bits) -> Option<Instruction> {
    let (code, to, from) = (bits.at(15, 8), bits.at(22, 16), bits.at(7, 0));
    let (len, source) = (Instruction::len_with(&[from]), move |wave: &Wave| {
        wave.uniform(from, Type::Bits64, bits.literal())
    });
    match code {
        28 => simple("s_getpc_b64", 4, move |wave| wave.set(to, wave.pc, true)),
        29 => simple("s_setpc_b64", len, move |wave| wave.pc = source(wave)),
        30 => simple("s_swappc_b64", len, move |wave| {
            let back = wave.pc;
            wave.pc = source(wave);
            wave.set(to, back, true);
        }),
        32..=39 => {
            let (name, _, combine) = binary_op(13 + 2 * (code - 32))?;
            simple(name.replace("_b64", "_saveexec_b64"), len, move |wave| {
                let (old, new) = (
                    wave.exec(),
                    combine(source(wave), wave.exec(), &mut wave.scc),
                );
                wave.set(to, old, true);
                wave.set(EXEC, new, true);
            })
        }
        _ => arithmetic(unary_op(code)?, to, [from, to], bits),
    }
}

/// The six relations, first of signed words and then of unsigned ones.
fn relation(code: u16) -> (String, impl Fn(u64, u64) -> bool) {
    let name = format!(
        "{}_{}32",
        ["eq", "lg", "gt", "ge", "lt", "le"][usize::from(code % 6)],
        if code < 6 { 'i' } else { 'u' }
    );
    (name, move |a, b| {
        let [a, b] = [a, b].map(|bits| {
            if code < 6 {
                i64::from(bits as i32)
            } else {
                (bits as u32).into()
            }
        });
        [a == b, a != b, a > b, a >= b, a < b, a <= b][usize::from(code % 6)]
    })
}

pub fn compare(bits: Bits) -> Option<Instruction> {
    let (code, a, b) = (bits.at(22, 16), bits.at(7, 0), bits.at(15, 8));
    let test = |name: String, ty: Type, test: Box<dyn Fn(u64, u64) -> bool>| {
        simple(name, Instruction::len_with(&[a, b]), move |wave| {
            wave.scc = test(
                wave.uniform(a, ty, bits.literal()),
                wave.uniform(b, ty, bits.literal()),
            )
        })
    };
    match code {
        0..12 => test(
            format!("s_cmp_{}", relation(code).0),
            Type::Bits32,
            Box::new(relation(code).1),
        ),
        12..=15 => {
            let (wanted, width) = (u64::from(code & 1), if code < 14 { 32 } else { 64 });
            test(
                format!("s_bitcmp{wanted}_b{width}"),
                Type::Bits64,
                Box::new(move |a, b| a >> (b % width) & 1 == wanted),
            )
        }
        17 => simple(
            "s_set_gpr_idx_on",
            Instruction::len_with(&[a]),
            move |wave| {
                let index = wave.uniform(a, Type::Bits32, bits.literal()) & 0xff;
                wave.set(
                    M0,
                    wave.pair(M0) & !0xf0ff | index | u64::from(b & 15) << 12,
                    false,
                );
                wave.indexed = true;
            },
        ),
        18 => test("s_cmp_eq_u64".into(), Type::Bits64, Box::new(|a, b| a == b)),
        19 => test("s_cmp_lg_u64".into(), Type::Bits64, Box::new(|a, b| a != b)),
        _ => None,
    }
}

pub fn immediate(bits: Bits) -> Option<Instruction> {
    let (code, to, signed) = (bits.at(27, 23), bits.at(22, 16), bits.signed(15, 0) as u64);
    let with = |name: &str, op: Op| {
        simple(name, 4, move |wave| {
            let result = op.2(signed, wave.pair(to), &mut wave.scc);
            wave.set(to, result, false);
        })
    };
    match code {
        0 => with("s_movk_i32", unary_op(0)?),
        1 => with("s_cmovk_i32", unary_op(2)?),
        2..14 => {
            let ((name, test), constant) = (
                relation(code - 2),
                if code < 8 {
                    signed
                } else {
                    bits.at(15, 0).into()
                },
            );
            simple(format!("s_cmpk_{name}"), 4, move |wave| {
                wave.scc = test(wave.pair(to), constant)
            })
        }
        14 => with("s_addk_i32", binary_op(2)?),
        15 => with("s_mulk_i32", binary_op(36)?),
        17 => simple("s_getreg_b32", 4, move |wave| {
            let whole = if bits.at(5, 0) == MEMORY_BASES {
                LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48
            } else {
                0
            };
            wave.set(
                to,
                whole >> bits.at(10, 6) & ((2 << bits.at(15, 11)) - 1),
                false,
            );
        }),
        // Kernels set only the modes for denormals, which are always kept here.
        18 => simple("s_setreg_b32", 4, |_| {}),
        20 => simple("s_setreg_imm32_b32", 8, |_| {}),
        _ => None,
    }
}

pub fn control(bits: Bits) -> Option<Instruction> {
    let branch = |name: &str, taken: fn(&Wave) -> bool| {
        simple(name, 4, move |wave| {
            wave.pc = wave.pc.wrapping_add_signed(if taken(wave) {
                4 * bits.signed(15, 0)
            } else {
                0
            })
        })
    };
    let (pause, nothing) = (
        |name: &str, why: fn() -> Pause| Instruction::new(name, 4, move |_, _| Err(why())),
        |name: &str| simple(name, 4, |_| {}),
    );
    match bits.at(22, 16) {
        0 => nothing("s_nop"),
        1 => pause("s_endpgm", || Pause::End),
        2 => branch("s_branch", |_| true),
        3 => nothing("s_wakeup"),
        4 => branch("s_cbranch_scc0", |wave| !wave.scc),
        5 => branch("s_cbranch_scc1", |wave| wave.scc),
        6 => branch("s_cbranch_vccz", |wave| wave.pair(VCC) == 0),
        7 => branch("s_cbranch_vccnz", |wave| wave.pair(VCC) != 0),
        8 => branch("s_cbranch_execz", |wave| wave.exec() == 0),
        9 => branch("s_cbranch_execnz", |wave| wave.exec() != 0),
        10 => pause("s_barrier", || Pause::Barrier),
        12 => nothing("s_waitcnt"),
        14 => pause("s_sleep", || Pause::Yield),
        15 => nothing("s_setprio"),
        18 => pause("s_trap", || Pause::Trap),
        19 => nothing("s_icache_inv"),
        28 => simple("s_set_gpr_idx_off", 4, |wave| wave.indexed = false),
        _ => None,
    }
}
