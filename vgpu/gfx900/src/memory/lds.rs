//! The DS encoding: instructions on LDS, and those that use its wiring to move values between lanes.

use super::access::Position::{HighHalf, LowHalf, Whole};
use super::access::{Access, Atomic, Place, Registers};
use crate::instruction::{Bits, Instruction};
use crate::wave::{LANES, LOW_WORD, Shared, Wave, lanes};

const SWIZZLE: u16 = 61;
const PERMUTE: u16 = 62;
const BACKWARD_PERMUTE: u16 = 63;

/// The vector registers that an instruction has fields for.
#[derive(Clone, Copy)]
struct Fields {
    address: u16,
    first_data: u16,
    second_data: u16,
    result: u16,
}

struct Operation {
    /// The mnemonic without its `ds_`.
    name: String,
    access: Access,
    has_result: bool,
    /// If it makes two accesses, how many elements each step of their offsets counts.
    pair_stride: Option<u64>,
}

impl Operation {
    fn plain(code: u16) -> Option<Self> {
        let (name, access, pair_stride) = match code {
            13 => ("write_b32", Access::store(4), None),
            14 => ("write2_b32", Access::store(4), Some(1)),
            15 => ("write2st64_b32", Access::store(4), Some(64)),
            30 => ("write_b8", Access::store(1), None),
            31 => ("write_b16", Access::store(2), None),
            54 => ("read_b32", Access::load(4), None),
            55 => ("read2_b32", Access::load(4), Some(1)),
            56 => ("read2st64_b32", Access::load(4), Some(64)),
            57 => ("read_i8", Access::signed_load_to(1, Whole), None),
            58 => ("read_u8", Access::load(1), None),
            59 => ("read_i16", Access::signed_load_to(2, Whole), None),
            60 => ("read_u16", Access::load(2), None),
            77 => ("write_b64", Access::store(8), None),
            78 => ("write2_b64", Access::store(8), Some(1)),
            79 => ("write2st64_b64", Access::store(8), Some(64)),
            84 => ("write_b8_d16_hi", Access::store_of_high_half(1), None),
            85 => ("write_b16_d16_hi", Access::store_of_high_half(2), None),
            86 => ("read_u8_d16", Access::load_to(1, LowHalf), None),
            87 => ("read_u8_d16_hi", Access::load_to(1, HighHalf), None),
            90 => ("read_u16_d16", Access::load_to(2, LowHalf), None),
            91 => ("read_u16_d16_hi", Access::load_to(2, HighHalf), None),
            118 => ("read_b64", Access::load(8), None),
            119 => ("read2_b64", Access::load(8), Some(1)),
            120 => ("read2st64_b64", Access::load(8), Some(64)),
            222 => ("write_b96", Access::store(12), None),
            223 => ("write_b128", Access::store(16), None),
            254 => ("read_b96", Access::load(12), None),
            255 => ("read_b128", Access::load(16), None),
            _ => return None,
        };
        Some(Self {
            name: name.into(),
            access,
            has_result: access.is_load(),
            pair_stride,
        })
    }

    fn atomic(code: u16) -> Option<Self> {
        let has_result = code & 32 != 0;
        let is_wide = code & 64 != 0;
        let (name, type_letter, operation) = match code & !(32 | 64) {
            0 => ("add", 'u', Atomic::Add),
            1 => ("sub", 'u', Atomic::Subtract),
            3 => ("inc", 'u', Atomic::Increment),
            4 => ("dec", 'u', Atomic::Decrement),
            5 => ("min", 'i', Atomic::SignedMin),
            6 => ("max", 'i', Atomic::SignedMax),
            7 => ("min", 'u', Atomic::UnsignedMin),
            8 => ("max", 'u', Atomic::UnsignedMax),
            9 => ("and", 'b', Atomic::And),
            10 => ("or", 'b', Atomic::Or),
            11 => ("xor", 'b', Atomic::Xor),
            13 if has_result => ("wrxchg", 'b', Atomic::Swap),
            16 => ("cmpst", 'b', Atomic::CompareSwap),
            21 if !is_wide => ("add", 'f', Atomic::FloatAdd),
            _ => return None,
        };
        let returning = if has_result { "_rtn" } else { "" };
        let width = if is_wide { 64 } else { 32 };
        Some(Self {
            name: format!("{name}{returning}_{type_letter}{width}"),
            access: Access::Atomic { operation, is_wide },
            has_result,
            pair_stride: None,
        })
    }

    fn compares(&self) -> bool {
        matches!(self.access, Access::Atomic { operation, .. } if operation == Atomic::CompareSwap)
    }

    /// What each lane does: one access, or a pair of them.
    fn steps(&self, bits: Bits, fields: Fields) -> Vec<LaneStep> {
        let registers = Registers {
            data: if self.compares() {
                fields.second_data
            } else {
                fields.first_data
            },
            expected: fields.first_data,
            result: self.has_result.then_some(fields.result),
        };
        let Some(stride) = self.pair_stride else {
            let offset = bits.at(15, 0).into();
            return vec![LaneStep { offset, registers }];
        };

        let size = self.access.size() as u64;
        let first = LaneStep {
            offset: u64::from(bits.at(7, 0)) * stride * size,
            registers,
        };
        let second = LaneStep {
            offset: u64::from(bits.at(15, 8)) * stride * size,
            registers: Registers {
                data: fields.second_data,
                result: Some(fields.result + size as u16 / 4),
                ..registers
            },
        };
        vec![first, second]
    }
}

/// One access, at an offset from the lane's address.
struct LaneStep {
    offset: u64,
    registers: Registers,
}

pub fn decode(bits: Bits) -> Option<Instruction> {
    let is_for_gds = bits.is_set(16);
    if is_for_gds {
        return None;
    }
    let code = bits.at(24, 17);
    let fields = Fields {
        address: bits.at(39, 32),
        first_data: bits.at(47, 40),
        second_data: bits.at(55, 48),
        result: bits.at(63, 56),
    };
    if let SWIZZLE | PERMUTE | BACKWARD_PERMUTE = code {
        return Some(between_lanes(code, bits.at(15, 0).into(), fields));
    }

    let operation = Operation::plain(code).or_else(|| Operation::atomic(code))?;
    let access = operation.access;
    let steps = operation.steps(bits, fields);
    let has_two_values = operation.pair_stride.is_some() || operation.compares();
    let named = [
        operation.has_result.then_some(fields.result),
        Some(fields.address),
        (!access.is_load()).then_some(fields.first_data),
        (!access.is_load() && has_two_values).then_some(fields.second_data),
    ];

    let run = move |wave: &mut Wave, shared: &mut Shared| {
        for lane in lanes(wave.exec()) {
            let address = wave.lane(fields.address, lane, false);
            for step in &steps {
                let place = Place::Lds((address + step.offset) & LOW_WORD);
                access.apply(wave, shared, lane, place, step.registers)?;
            }
        }
        Ok(())
    };
    Some(Instruction::new(format!("ds_{}", operation.name), 8, run).naming(named))
}

/// The lane that a swizzle has a lane read from.
fn swizzled(pattern: usize, lane: usize) -> usize {
    let is_within_four = pattern >> 15 == 1;
    if is_within_four {
        return lane & !3 | pattern >> (2 * (lane & 3)) & 3;
    }
    let [and_mask, or_mask, xor_mask] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    lane & 32 | ((lane & and_mask | or_mask) ^ xor_mask)
}

fn between_lanes(code: u16, offset: usize, fields: Fields) -> Instruction {
    let run = move |wave: &mut Wave| {
        let exec = wave.exec();
        // A lane that is not active reads as 0.
        let read = |register, lane: usize| wave.lane(register, lane, false) * (exec >> lane & 1);
        let addressed = |lane| (read(fields.address, lane) as usize + offset) / 4 % LANES;

        let mut results = [0; LANES];
        for lane in lanes(exec) {
            match code {
                // It has its value in the address's field.
                SWIZZLE => results[lane] = read(fields.address, swizzled(offset, lane)),
                PERMUTE => results[addressed(lane)] = read(fields.first_data, lane),
                _ => results[lane] = read(fields.first_data, addressed(lane)),
            }
        }
        for lane in lanes(exec) {
            wave.set_lane(fields.result, lane, results[lane], false);
        }
    };
    let name = match code {
        SWIZZLE => "ds_swizzle_b32",
        PERMUTE => "ds_permute_b32",
        _ => "ds_bpermute_b32",
    };
    let data = (code != SWIZZLE).then_some(fields.first_data);
    Instruction::on_wave(name, 8, run).naming([Some(fields.result), Some(fields.address), data])
}
