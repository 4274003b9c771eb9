//! The FLAT encoding: flat, global and scratch instructions, which take an address from registers.

use super::access::Place;
use super::vector_codes::Operation;
use crate::instruction::{Bits, Instruction};
use crate::wave::{LOW_WORD, Shared, Wave, lanes};
use crate::{LDS_APERTURE, SCRATCH_APERTURE};

const NO_REGISTER: u16 = 127;

#[derive(Clone, Copy, PartialEq)]
enum Segment {
    /// The address itself says which memory is meant.
    Flat,
    Scratch,
    Global,
}

/// How a lane's address is made.
struct Addressing {
    segment: Segment,
    scalar_base: Option<u16>,
    /// The vector register with the address, or with an offset from the base.
    register: u16,
    offset: i64,
}

impl Addressing {
    fn place(&self, wave: &Wave, lane: usize) -> Place {
        let own = |is_wide| wave.lane(self.register, lane, is_wide);
        let start = match (self.segment, self.scalar_base) {
            (Segment::Scratch, Some(base)) => wave.scalar(base),
            (Segment::Scratch, None) => own(false),
            (_, Some(base)) => wave.pair(base).wrapping_add(own(false)),
            (_, None) => own(true),
        };
        let address = start.wrapping_add_signed(self.offset);
        let aperture = address & !LOW_WORD;
        match (self.segment, aperture) {
            (Segment::Scratch, _) | (Segment::Flat, SCRATCH_APERTURE) => {
                Place::Scratch(address & LOW_WORD)
            }
            (Segment::Flat, LDS_APERTURE) => Place::Lds(address & LOW_WORD),
            _ => Place::Global {
                address,
                room: usize::MAX,
            },
        }
    }
}

pub fn decode(bits: Bits) -> Option<Instruction> {
    let (prefix, segment) = match bits.at(15, 14) {
        0 => ("flat", Segment::Flat),
        1 => ("scratch", Segment::Scratch),
        2 => ("global", Segment::Global),
        _ => return None,
    };
    let is_flat = segment == Segment::Flat;
    let base = bits.at(54, 48);
    let addressing = Addressing {
        segment,
        scalar_base: (!is_flat && base != NO_REGISTER).then_some(base),
        register: bits.at(39, 32),
        offset: if is_flat {
            bits.at(11, 0).into()
        } else {
            bits.signed(12, 0)
        },
    };

    let operation = Operation::of(bits.at(24, 18))?;
    let access = operation.access;
    let registers = operation.registers(bits.at(47, 40), bits.at(63, 56), bits.is_set(16));
    let has_only_base = segment == Segment::Scratch && addressing.scalar_base.is_some();
    let named = [
        registers.result,
        (!has_only_base).then_some(addressing.register),
        (!access.is_load()).then_some(registers.data),
    ];

    let run = move |wave: &mut Wave, shared: &mut Shared| {
        for lane in lanes(wave.exec()) {
            let place = addressing.place(wave, lane);
            access.apply(wave, shared, lane, place, registers)?;
        }
        Ok(())
    };
    Some(Instruction::new(format!("{prefix}_{}", operation.name), 8, run).naming(named))
}
