//! The MUBUF encoding: accesses to a buffer that four scalar registers describe.

use super::access::Place;
use super::vector_codes::Operation;
use crate::instruction::{Bits, Instruction};
use crate::wave::{LANES, LOW_WORD, M0, Shared, Wave, lanes};

/// The longest access, in bytes.
const LONGEST: u64 = 16;

/// A buffer resource, with the instruction's scalar offset into it.
struct Buffer {
    base: u64,
    stride: u64,
    /// How many records it has, or bytes if its stride is 0.
    size: u64,
    is_scratch: bool,
    scalar_offset: u64,
}

impl Buffer {
    fn read(wave: &Wave, bits: Bits) -> Self {
        let first_register = 4 * bits.at(52, 48);
        let words = wave.pair(first_register);
        Self {
            base: words & ((1 << 48) - 1),
            stride: words >> 48 & 0x3fff,
            size: wave.scalar(first_register + 2),
            is_scratch: words >> 63 == 1,
            scalar_offset: wave.scalar(bits.at(63, 56)),
        }
    }

    fn place(&self, index: u64, offset: u64, len: usize) -> Place {
        let start = self.base + self.scalar_offset;
        if self.is_scratch {
            // Scratch is interleaved, so a wave's offset counts each lane's bytes 64 times.
            return Place::Scratch(start / LANES as u64 + offset);
        }
        let room = if self.stride == 0 {
            self.size.saturating_sub(offset + self.scalar_offset)
        } else if index < self.size {
            LONGEST
        } else {
            0
        };
        Place::Global {
            address: start + index * self.stride + offset,
            // Bounds are checked for each word, and not for each byte.
            room: (room.min(LONGEST) as usize).next_multiple_of(len.min(4)),
        }
    }
}

pub fn decode(bits: Bits) -> Option<Instruction> {
    let operation = match bits.at(24, 18) {
        62 => return Some(Instruction::without_effect("buffer_wbinvl1", 8)),
        63 => return Some(Instruction::without_effect("buffer_wbinvl1_vol", 8)),
        code => Operation::of(code)?,
    };
    let access = operation.access;
    let data = bits.at(47, 40);
    let registers = operation.registers(data, data, bits.is_set(14));
    let loads_to_lds = bits.is_set(16);

    // If there are both, the register of the index comes first.
    let address = bits.at(39, 32);
    let has_index = bits.is_set(13);
    let index_register = has_index.then_some(address);
    let offset_register = bits.is_set(12).then_some(address + u16::from(has_index));
    let fixed_offset = u64::from(bits.at(11, 0));

    let run = move |wave: &mut Wave, shared: &mut Shared| {
        let buffer = Buffer::read(wave, bits);
        for lane in lanes(wave.exec()) {
            let value_in = |register| wave.lane(register, lane, false);
            let index = index_register.map_or(0, value_in);
            let offset = (fixed_offset + offset_register.map_or(0, value_in)) & LOW_WORD;
            let place = buffer.place(index, offset, access.size());

            if loads_to_lds {
                let bytes = place.load(wave, shared, lane, access.size())?;
                let lds_offset = (wave.pair(M0) & 0xffff) + fixed_offset + 4 * lane as u64;
                Place::Lds(lds_offset).store(wave, shared, lane, &bytes[..4])?;
            } else {
                access.apply(wave, shared, lane, place, registers)?;
            }
        }
        Ok(())
    };
    let named = [
        (!loads_to_lds).then_some(data),
        index_register.or(offset_register),
    ];
    Some(Instruction::new(format!("buffer_{}", operation.name), 8, run).naming(named))
}
