//! The SMEM encoding: loads into scalar registers, and the clocks.

use std::time::UNIX_EPOCH;

use crate::instruction::{Bits, Instruction};
use crate::wave::{Pause, Wave};

const NS_PER_TICK: u128 = 10;

pub fn decode(bits: Bits) -> Option<Instruction> {
    Some(match bits.at(25, 18) {
        0 => load("s_load_dword", 1, bits),
        1 => load("s_load_dwordx2", 2, bits),
        2 => load("s_load_dwordx4", 4, bits),
        3 => load("s_load_dwordx8", 8, bits),
        4 => load("s_load_dwordx16", 16, bits),
        32 => Instruction::without_effect("s_dcache_inv", 8),
        33 => Instruction::without_effect("s_dcache_wb", 8),
        36 => read_clock("s_memtime", bits),
        37 => read_clock("s_memrealtime", bits),
        _ => return None,
    })
}

fn address_of(wave: &Wave, bits: Bits) -> u64 {
    let has_constant = bits.is_set(17);
    let has_extra_register = bits.is_set(14);
    let constant = if has_constant { bits.signed(52, 32) } else { 0 };
    let offset = if has_extra_register {
        wave.scalar(bits.at(63, 57))
    } else if has_constant {
        0
    } else {
        // The constant's field names a register instead.
        wave.scalar(bits.at(38, 32))
    };
    let base = wave.pair(2 * bits.at(5, 0));
    base.wrapping_add_signed(constant).wrapping_add(offset) & !3
}

fn load(name: &str, word_count: usize, bits: Bits) -> Instruction {
    let first_register = bits.at(12, 6);
    Instruction::new(name, 8, move |wave, shared| {
        let address = address_of(wave, bits);
        let words = &mut [[0; 4]; 16][..word_count];
        let outcome = shared.memory.read(address, words.as_flattened_mut());
        outcome.ok_or(Pause::Fault(address))?;
        for (register, word) in (first_register..).zip(words) {
            wave.set(register, u32::from_le_bytes(*word).into(), false);
        }
        Ok(())
    })
}

fn read_clock(name: &str, bits: Bits) -> Instruction {
    Instruction::on_wave(name, 8, move |wave| {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        wave.set(bits.at(12, 6), (now.as_nanos() / NS_PER_TICK) as u64, true);
    })
}
