//! Runs one wave at a time, and keeps the instructions that it has decoded.

use std::collections::HashMap;

use crate::decode::decode;
use crate::instruction::Instruction;
use crate::wave::{Pause, Shared, Wave};
use crate::{Memory, Stop};

/// How many instructions a wave runs before the others get to, in case it spins on one of them.
const INSTRUCTIONS_IN_A_ROW: usize = 1 << 16;
/// Instructions this near the entry are found by their place, and the others by a map.
const NEAR_BYTES: u64 = 1 << 20;

pub struct Program {
    entry: u64,
    /// By the number of words from the entry.
    near: Vec<Option<Instruction>>,
    /// By their addresses.
    far: HashMap<u64, Option<Instruction>>,
}

impl Program {
    pub fn new(entry: u64) -> Self {
        Self {
            entry,
            near: Vec::new(),
            far: HashMap::new(),
        }
    }

    /// Runs a wave until it has to pause, or has had its share.
    pub fn run(&mut self, wave: &mut Wave, shared: &mut Shared) -> Result<Pause, Stop> {
        for _ in 0..INSTRUCTIONS_IN_A_ROW {
            let instruction = self.instruction_at(wave.pc, shared.memory)?;
            // A branch counts from the next instruction.
            wave.pc += instruction.len;
            if let Err(pause) = (instruction.run)(wave, shared) {
                return Ok(pause);
            }
        }
        Ok(Pause::Yield)
    }

    #[inline]
    fn instruction_at(&mut self, pc: u64, memory: &mut dyn Memory) -> Result<&Instruction, Stop> {
        let offset = pc.wrapping_sub(self.entry);
        let slot = if offset < NEAR_BYTES {
            let index = offset as usize / 4;
            if index >= self.near.len() {
                self.near.resize_with(index + 1, || None);
            }
            &mut self.near[index]
        } else {
            self.far.entry(pc).or_default()
        };
        match slot {
            Some(instruction) => Ok(instruction),
            None => {
                let words = read_words(memory, pc)?;
                let offset = offset as i64;
                Ok(slot.insert(decode(words).ok_or(Stop::Unknown { offset, words })?))
            }
        }
    }
}

fn read_words(memory: &mut dyn Memory, pc: u64) -> Result<[u32; 2], Stop> {
    let mut bytes = [[0; 4]; 2];
    memory.read(pc, &mut bytes[0]).ok_or(Stop::Fault(pc))?;
    // The last instruction in memory has no second word.
    let _ = memory.read(pc + 4, &mut bytes[1]);
    Ok(bytes.map(u32::from_le_bytes))
}
