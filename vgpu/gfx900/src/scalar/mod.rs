//! Scalar instructions, and those that control a wave.

mod ops;

use ops::Op;

use crate::instruction::{Bits, Instruction};
use crate::lane::Type;
use crate::wave::{EXEC, M0, Pause, VCC, Wave};
use crate::{LDS_APERTURE, SCRATCH_APERTURE};

/// The hardware register that has the top bits of both apertures, and what it holds.
const MEMORY_BASES: u16 = 15;
const MEMORY_BASES_VALUE: u64 = LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48;

// The codes of some operations that other instructions are made from.
const MOV_B32: u16 = 0;
const CMOV_B32: u16 = 2;
const ADD_I32: u16 = 2;
const AND_B64: u16 = 13;
const MUL_I32: u16 = 36;

fn arithmetic(op: Op, to: u16, operands: [u16; 2], literal: u32) -> Instruction {
    Instruction::on_wave(op.name, Instruction::len_with(&operands), move |wave| {
        let a = wave.uniform(operands[0], op.operands[0], literal);
        let b = wave.uniform(operands[1], op.operands[1], literal);
        let result = (op.run)(a, b, &mut wave.scc);
        wave.set(to, result, op.result.is_wide());
    })
}

/// The SOP2 encoding.
pub fn binary(bits: Bits) -> Option<Instruction> {
    let op = ops::binary(bits.at(29, 23))?;
    let operands = [bits.at(7, 0), bits.at(15, 8)];
    Some(arithmetic(op, bits.at(22, 16), operands, bits.literal()))
}

/// The SOP1 encoding.
pub fn unary(bits: Bits) -> Option<Instruction> {
    let code = bits.at(15, 8);
    let to = bits.at(22, 16);
    let from = bits.at(7, 0);
    let len = Instruction::len_with(&[from]);
    let source = move |wave: &Wave| wave.uniform(from, Type::Bits64, bits.literal());
    Some(match code {
        28 => Instruction::on_wave("s_getpc_b64", 4, move |wave| wave.set(to, wave.pc, true)),
        29 => Instruction::on_wave("s_setpc_b64", len, move |wave| wave.pc = source(wave)),
        30 => Instruction::on_wave("s_swappc_b64", len, move |wave| {
            let return_address = wave.pc;
            wave.pc = source(wave);
            wave.set(to, return_address, true);
        }),
        // These are in the order of the 64-bit logical operations, which take every other code.
        32..=39 => {
            let op = ops::binary(AND_B64 + 2 * (code - 32))?;
            Instruction::on_wave(op.name.replace("_b64", "_saveexec_b64"), len, move |wave| {
                let old = wave.exec();
                let new = (op.run)(source(wave), old, &mut wave.scc);
                wave.set(to, old, true);
                wave.set(EXEC, new, true);
            })
        }
        _ => arithmetic(ops::unary(code)?, to, [from, to], bits.literal()),
    })
}

/// A comparison of two words. There are six of signed words, and then six of unsigned ones.
#[derive(Clone, Copy)]
struct Relation(u16);

impl Relation {
    fn is_signed(self) -> bool {
        self.0 < 6
    }

    fn name(self) -> String {
        let word = ["eq", "lg", "gt", "ge", "lt", "le"][usize::from(self.0 % 6)];
        let ty = if self.is_signed() { "i32" } else { "u32" };
        format!("{word}_{ty}")
    }

    fn holds(self, a: u64, b: u64) -> bool {
        let order = if self.is_signed() {
            (a as i32).cmp(&(b as i32))
        } else {
            (a as u32).cmp(&(b as u32))
        };
        match self.0 % 6 {
            0 => order.is_eq(),
            1 => order.is_ne(),
            2 => order.is_gt(),
            3 => order.is_ge(),
            4 => order.is_lt(),
            _ => order.is_le(),
        }
    }
}

/// An instruction that sets `SCC` from a test of its two operands.
fn test(
    name: &str,
    bits: Bits,
    ty: Type,
    holds: impl Fn(u64, u64) -> bool + 'static,
) -> Instruction {
    let operands = [bits.at(7, 0), bits.at(15, 8)];
    Instruction::on_wave(name, Instruction::len_with(&operands), move |wave| {
        let [a, b] = operands.map(|operand| wave.uniform(operand, ty, bits.literal()));
        wave.scc = holds(a, b);
    })
}

/// The SOPC encoding.
pub fn compare(bits: Bits) -> Option<Instruction> {
    Some(match bits.at(22, 16) {
        code @ 0..12 => {
            let relation = Relation(code);
            let name = format!("s_cmp_{}", relation.name());
            test(&name, bits, Type::Bits32, move |a, b| relation.holds(a, b))
        }
        code @ 12..=15 => {
            let wanted = u64::from(code & 1);
            let width = if code < 14 { 32 } else { 64 };
            let name = format!("s_bitcmp{wanted}_b{width}");
            test(&name, bits, Type::Bits64, move |a, b| {
                a >> (b % width) & 1 == wanted
            })
        }
        17 => start_indexing(bits),
        18 => test("s_cmp_eq_u64", bits, Type::Bits64, |a, b| a == b),
        19 => test("s_cmp_lg_u64", bits, Type::Bits64, |a, b| a != b),
        _ => return None,
    })
}

/// `M0` gets the index in its low byte, and from bit 12 which operands that is added to.
fn start_indexing(bits: Bits) -> Instruction {
    let from = bits.at(7, 0);
    let indexed_operands = u64::from(bits.at(11, 8));
    Instruction::on_wave(
        "s_set_gpr_idx_on",
        Instruction::len_with(&[from]),
        move |wave| {
            let index = wave.uniform(from, Type::Bits32, bits.literal()) & 0xff;
            let other_bits = wave.pair(M0) & !0xf0ff;
            wave.set(M0, other_bits | indexed_operands << 12 | index, false);
            wave.indexed = true;
        },
    )
}

/// The SOPK encoding, which has a constant of 16 bits.
pub fn immediate(bits: Bits) -> Option<Instruction> {
    let register = bits.at(22, 16);
    let signed = bits.signed(15, 0) as u64;
    let with_constant = |name: &str, op: Op| {
        Instruction::on_wave(name, 4, move |wave| {
            let result = (op.run)(signed, wave.pair(register), &mut wave.scc);
            wave.set(register, result, false);
        })
    };
    Some(match bits.at(27, 23) {
        0 => with_constant("s_movk_i32", ops::unary(MOV_B32)?),
        1 => with_constant("s_cmovk_i32", ops::unary(CMOV_B32)?),
        code @ 2..14 => {
            let relation = Relation(code - 2);
            let unsigned = bits.at(15, 0).into();
            let constant = if relation.is_signed() {
                signed
            } else {
                unsigned
            };
            Instruction::on_wave(format!("s_cmpk_{}", relation.name()), 4, move |wave| {
                wave.scc = relation.holds(wave.pair(register), constant);
            })
        }
        14 => with_constant("s_addk_i32", ops::binary(ADD_I32)?),
        15 => with_constant("s_mulk_i32", ops::binary(MUL_I32)?),
        17 => {
            let value = hardware_register_field(bits);
            Instruction::on_wave("s_getreg_b32", 4, move |wave| {
                wave.set(register, value, false)
            })
        }
        // Kernels set only the modes for denormals, which are always kept here.
        18 => Instruction::without_effect("s_setreg_b32", 4),
        20 => Instruction::without_effect("s_setreg_imm32_b32", 8),
        _ => return None,
    })
}

/// Every hardware register but one reads as 0.
fn hardware_register_field(bits: Bits) -> u64 {
    if bits.at(5, 0) != MEMORY_BASES {
        return 0;
    }
    let offset = bits.at(10, 6);
    let width = bits.at(15, 11) + 1;
    MEMORY_BASES_VALUE >> offset & ((1 << width) - 1)
}

/// The SOPP encoding.
pub fn control(bits: Bits) -> Option<Instruction> {
    let distance = 4 * bits.signed(15, 0);
    let branch = |name: &str, is_taken: fn(&Wave) -> bool| {
        Instruction::on_wave(name, 4, move |wave| {
            if is_taken(wave) {
                wave.pc = wave.pc.wrapping_add_signed(distance);
            }
        })
    };
    let pause = |name: &str, why: Pause| Instruction::new(name, 4, move |_, _| Err(why));
    let nothing = |name: &str| Instruction::without_effect(name, 4);
    Some(match bits.at(22, 16) {
        0 => nothing("s_nop"),
        1 => pause("s_endpgm", Pause::End),
        2 => branch("s_branch", |_| true),
        3 => nothing("s_wakeup"),
        4 => branch("s_cbranch_scc0", |wave| !wave.scc),
        5 => branch("s_cbranch_scc1", |wave| wave.scc),
        6 => branch("s_cbranch_vccz", |wave| wave.pair(VCC) == 0),
        7 => branch("s_cbranch_vccnz", |wave| wave.pair(VCC) != 0),
        8 => branch("s_cbranch_execz", |wave| wave.exec() == 0),
        9 => branch("s_cbranch_execnz", |wave| wave.exec() != 0),
        10 => pause("s_barrier", Pause::Barrier),
        12 => nothing("s_waitcnt"),
        14 => pause("s_sleep", Pause::Yield),
        15 => nothing("s_setprio"),
        18 => pause("s_trap", Pause::Trap),
        19 => nothing("s_icache_inv"),
        28 => Instruction::on_wave("s_set_gpr_idx_off", 4, |wave| wave.indexed = false),
        _ => return None,
    })
}
