//! Tells an instruction's encoding, operation and length.

use crate::wave::{LITERAL, Shared, Step, Wave};
use crate::{access, lds, scalar, vector};

/// A decoded instruction.
pub struct Instruction {
    /// Its mnemonic, without a suffix for its encoding.
    pub name: String,
    /// Its length in bytes.
    pub len: u64,
    /// The first number of each range of vector registers that it names, in the assembler's order.
    pub vector_registers: Vec<u16>,
    pub(crate) run: Run,
}

pub(crate) type Run = Box<dyn Fn(&mut Wave, &mut Shared) -> Step>;

/// The two words that an instruction starts with.
#[derive(Clone, Copy)]
pub(crate) struct Bits(pub u64);

impl Bits {
    /// Bits `low` to `high`, both included.
    pub fn at(self, high: u32, low: u32) -> u16 {
        (self.0 >> low & ((2 << (high - low)) - 1)) as u16
    }

    pub fn is_set(self, bit: u32) -> bool {
        self.0 >> bit & 1 == 1
    }

    pub fn signed(self, high: u32, low: u32) -> i64 {
        (self.0 << (63 - high)) as i64 >> (63 - high + low)
    }

    pub fn literal(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

impl Instruction {
    pub(crate) fn new(
        name: impl Into<String>,
        len: u64,
        run: impl Fn(&mut Wave, &mut Shared) -> Step + 'static,
    ) -> Option<Self> {
        Some(Self {
            name: name.into(),
            len,
            vector_registers: Vec::new(),
            run: Box::new(run),
        })
    }

    /// The length of a one-word instruction with these operands.
    pub(crate) fn len_with(operands: &[u16]) -> u64 {
        if operands.contains(&LITERAL) { 8 } else { 4 }
    }
}

/// Decodes the instruction that starts with these words, if it is known.
pub fn decode([first, second]: [u32; 2]) -> Option<Instruction> {
    let bits = Bits(u64::from(first) | u64::from(second) << 32);
    match (first >> 23, first >> 26) {
        (0x17d, _) => scalar::unary(bits),
        (0x17e, _) => scalar::compare(bits),
        (0x17f, _) => scalar::control(bits),
        (0x160..0x180, _) => scalar::immediate(bits),
        (0x100..0x160, _) => scalar::binary(bits),
        (0x1a7, _) => vector::packed(bits),
        (_, ..0x20) => vector::short(bits),
        (_, 0x30) => access::scalar(bits),
        (_, 0x34) => vector::long(bits),
        (_, 0x36) => lds::decode(bits),
        (_, 0x37) => access::flat(bits),
        (_, 0x38) => access::buffer(bits),
        _ => None,
    }
}
