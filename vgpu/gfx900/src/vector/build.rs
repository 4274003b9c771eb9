//! Makes an instruction from an operation's code and a form. Codes are those of the long encoding.

use super::form::{Form, Source, Usage};
use super::ops;
use crate::instruction::Instruction;
use crate::lane::Type;
use crate::wave::{EXEC, LANES, VECTOR, Values, Wave};

/// Every code below this is a comparison.
pub const FIRST_ARITHMETIC: u16 = 0x100;
const MAD_U64_U32: u16 = 0x1e8;

/// A condition has a bit for each of less, equal, greater and unordered. These are their names.
const FLOAT_CONDITIONS: [&str; 16] = [
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];
const INTEGER_CONDITIONS: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];

/// Whether an operation has a scalar destination too, which in the long encoding is where others
/// have modifiers.
pub fn writes_mask(code: u16) -> bool {
    matches!(code, 0x119..=0x11e | 0x1e0 | 0x1e1 | 0x1e8 | 0x1e9)
}

pub fn build(code: u16, mut form: Form) -> Option<Instruction> {
    if code < FIRST_ARITHMETIC {
        return comparison(code, form);
    }
    let Some(mut op) = ops::arithmetic(code) else {
        return across_lanes(code, form);
    };
    let mut named_sources = op.operands.len();
    // These add to their destination.
    if op.name.starts_with("v_mac_") {
        form.sources[2] = Source::plain(VECTOR + form.to);
        named_sources -= 1;
    }
    if form.clamp && !op.result.is_float() {
        op = ops::saturating(code)?;
        form.clamp = false;
    }

    let run = move |form: &Form, wave: &mut Wave| {
        let results = form.compute(wave, &op);
        let carries = if code == MAD_U64_U32 {
            let addends = form.sources[2].values(wave, Type::Bits64, 0, 0);
            mask_of(|lane| results.values[lane] < addends[lane])
        } else if op.result == Type::Carried {
            mask_of(|lane| results.values[lane] >> 32 != 0)
        } else {
            0
        };
        form.store(wave, op.result, results.values, results.active);
        if writes_mask(code) {
            wave.set(form.mask_to, carries & results.active, true);
        }
    };
    Some(form.instruction(op.name, Usage::to_vector(named_sources), run))
}

#[inline]
fn mask_of(is_set: impl Fn(usize) -> bool) -> u64 {
    let mut mask = 0;
    for lane in 0..LANES {
        mask |= u64::from(is_set(lane)) << lane;
    }
    mask
}

/// The parts of a comparison's code.
struct Comparison {
    op_code: u16,
    condition: u16,
    /// It is `None` in a test of a float's class.
    condition_name: Option<&'static str>,
    sets_exec: bool,
}

impl Comparison {
    fn of(code: u16) -> Self {
        let names: &[&str] = match code {
            ..0x20 => {
                return Self {
                    op_code: code & !1,
                    condition: 1,
                    condition_name: None,
                    sets_exec: code & 1 != 0,
                };
            }
            0x20..0x80 => &FLOAT_CONDITIONS,
            _ => &INTEGER_CONDITIONS,
        };
        const SETS_EXEC: u16 = 16;
        let condition = code % names.len() as u16;
        Self {
            op_code: (code - condition) & !SETS_EXEC,
            condition,
            condition_name: Some(names[usize::from(condition)]),
            sets_exec: code & SETS_EXEC != 0,
        }
    }
}

fn comparison(code: u16, form: Form) -> Option<Instruction> {
    let comparison = Comparison::of(code);
    let op = ops::comparison(comparison.op_code)?;
    let prefix = if comparison.sets_exec {
        "v_cmpx"
    } else {
        "v_cmp"
    };
    let name = match comparison.condition_name {
        Some(condition) => format!("{prefix}_{condition}_{}", op.name),
        None => format!("{prefix}_{}", op.name),
    };

    let run = move |form: &Form, wave: &mut Wave| {
        let relations = form.compute(wave, &op);
        let holds = |lane| relations.values[lane] & u64::from(comparison.condition) != 0;
        let mask = mask_of(holds) & relations.active;
        wave.set(form.mask_to, mask, true);
        if comparison.sets_exec {
            wave.set(EXEC, mask, true);
        }
    };
    Some(form.instruction(name, Usage::to_scalar(2), run))
}

fn uniform_source(form: &Form, wave: &Wave, place: usize) -> u64 {
    wave.uniform(form.sources[place].operand, Type::Bits32, form.literal)
}

fn source(form: &Form, wave: &Wave, place: usize) -> Values {
    form.sources[place].values(wave, Type::Bits32, form.literal, 0)
}

/// The instructions that move values between lanes and scalar registers, or need the lane's number.
fn across_lanes(code: u16, form: Form) -> Option<Instruction> {
    Some(match code {
        0x140 => Instruction::without_effect("v_nop", form.len),
        0x142 => form.instruction("v_readfirstlane_b32", Usage::to_scalar(1), |form, wave| {
            let lane = wave.exec().trailing_zeros() as usize % LANES;
            wave.set(form.to, source(form, wave, 0)[lane], false);
        }),
        0x289 => form.instruction("v_readlane_b32", Usage::to_scalar(1), |form, wave| {
            let lane = uniform_source(form, wave, 1) as usize % LANES;
            wave.set(form.to, source(form, wave, 0)[lane], false);
        }),
        0x28a => form.instruction("v_writelane_b32", Usage::to_vector(0), |form, wave| {
            let lane = uniform_source(form, wave, 1) as usize % LANES;
            wave.set_lane(form.to, lane, uniform_source(form, wave, 0), false);
        }),
        0x28c => count_lower_bits("v_mbcnt_lo_u32_b32", 0, form),
        0x28d => count_lower_bits("v_mbcnt_hi_u32_b32", 32, form),
        _ => return None,
    })
}

/// Each lane counts the bits for lower lanes in a mask, whose first bit is that of `first_lane`.
fn count_lower_bits(name: &str, first_lane: u32, form: Form) -> Instruction {
    form.instruction(name, Usage::to_vector(2), move |form, wave| {
        let masks = source(form, wave, 0);
        let addends = source(form, wave, 1);
        let counts = std::array::from_fn(|lane| {
            let lower_bits = masks[lane] << first_lane & ((1 << lane) - 1);
            addends[lane] + u64::from(lower_bits.count_ones())
        });
        form.store(wave, Type::Bits32, counts, wave.exec());
    })
}
