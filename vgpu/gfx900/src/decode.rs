//! Tells an instruction's encoding from its top bits.

use crate::instruction::{Bits, Instruction};
use crate::{memory, scalar, vector};

/// Decodes the instruction that starts with these words, if it is known.
pub fn decode([first, second]: [u32; 2]) -> Option<Instruction> {
    let bits = Bits(u64::from(first) | u64::from(second) << 32);
    let top_nine = first >> 23;
    let top_six = first >> 26;
    match (top_nine, top_six) {
        (0x17d, _) => scalar::unary(bits),
        (0x17e, _) => scalar::compare(bits),
        (0x17f, _) => scalar::control(bits),
        (0x160..0x180, _) => scalar::immediate(bits),
        (0x100..0x160, _) => scalar::binary(bits),
        (0x1a7, _) => vector::packed(bits),
        (_, ..0x20) => vector::short(bits),
        (_, 0x30) => memory::scalar::decode(bits),
        (_, 0x34) => vector::long(bits),
        (_, 0x36) => memory::lds::decode(bits),
        (_, 0x37) => memory::flat::decode(bits),
        (_, 0x38) => memory::buffer::decode(bits),
        _ => None,
    }
}
