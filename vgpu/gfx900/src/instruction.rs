//! An instruction, before and after it is decoded.

use crate::wave::{LITERAL, Shared, Step, Wave};

/// The two words that an instruction starts with.
#[derive(Clone, Copy)]
pub(crate) struct Bits(pub u64);

impl Bits {
    /// Bits `low` to `high`, both included.
    pub fn at(self, high: u32, low: u32) -> u16 {
        (self.0 >> low & ((2 << (high - low)) - 1)) as u16
    }

    /// The same as a signed number.
    pub fn signed(self, high: u32, low: u32) -> i64 {
        (self.0 << (63 - high)) as i64 >> (63 - high + low)
    }

    pub fn is_set(self, bit: u32) -> bool {
        self.0 >> bit & 1 == 1
    }

    /// The constant that follows an instruction of one word.
    pub fn literal(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

type Run = Box<dyn Fn(&mut Wave, &mut Shared) -> Step>;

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

impl Instruction {
    pub(crate) fn new(
        name: impl Into<String>,
        len: u64,
        run: impl Fn(&mut Wave, &mut Shared) -> Step + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            len,
            vector_registers: Vec::new(),
            run: Box::new(run),
        }
    }

    /// One that needs only its wave, and never pauses it.
    pub(crate) fn on_wave(
        name: impl Into<String>,
        len: u64,
        run: impl Fn(&mut Wave) + 'static,
    ) -> Self {
        Self::new(name, len, move |wave, _| {
            run(wave);
            Ok(())
        })
    }

    /// One that has nothing to do here, such as a wait or the flush of a cache.
    pub(crate) fn without_effect(name: &str, len: u64) -> Self {
        Self::on_wave(name, len, |_| {})
    }

    /// Notes the vector registers that it names. `None` stands for a field that it does not use.
    pub(crate) fn naming(mut self, registers: impl IntoIterator<Item = Option<u16>>) -> Self {
        self.vector_registers = registers.into_iter().flatten().collect();
        self
    }

    /// The length of a one-word instruction with these operands.
    pub(crate) fn len_with(operands: &[u16]) -> u64 {
        if operands.contains(&LITERAL) { 8 } else { 4 }
    }
}
