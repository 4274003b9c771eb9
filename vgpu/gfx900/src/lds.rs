//! Instructions on LDS, and those that use its wiring to move values between lanes.

use crate::access::{ATOMICS, Access, Change, Half, Place, Registers};
use crate::decode::{Bits, Instruction};
use crate::wave::{LANES, Shared, Wave, lanes};

/// An atomic's name, and whether it compares.
fn atomic(code: u16) -> Option<(String, Access, bool)> {
    let (is_wide, returns) = (code & 64 != 0, code & 32 != 0);
    let shared = |place: usize| ATOMICS[place].1;
    let (name, kind, change): (_, _, Change) = match code & 31 {
        0 => ("add", 'u', shared(2)),
        1 => ("sub", 'u', shared(3)),
        3 => ("inc", 'u', shared(11)),
        4 => ("dec", 'u', shared(12)),
        5 => ("min", 'i', shared(4)),
        6 => ("max", 'i', shared(6)),
        7 => ("min", 'u', shared(5)),
        8 => ("max", 'u', shared(7)),
        9 => ("and", 'b', shared(8)),
        10 => ("or", 'b', shared(9)),
        11 => ("xor", 'b', shared(10)),
        13 if returns => ("wrxchg", 'b', shared(0)),
        16 => ("cmpst", 'b', shared(1)),
        21 if !is_wide => ("add", 'f', |old, by, _, _| {
            (f32::from_bits(old as u32) + f32::from_bits(by as u32))
                .to_bits()
                .into()
        }),
        _ => return None,
    };
    let name = format!(
        "{name}{}_{kind}{}",
        if returns { "_rtn" } else { "" },
        if is_wide { 64 } else { 32 }
    );
    (code < 128).then_some((name, Access::Atomic(is_wide, change), code & 31 == 16))
}

/// A plain read or write, and for a pair of them how many elements each offset counts.
fn plain(code: u16) -> Option<(&'static str, Access, Option<u64>)> {
    let (read, write) = (
        |len| Access::Load(len, false, Half::Neither),
        |len| Access::Store(len, Half::Neither),
    );
    Some(match code {
        13 => ("write_b32", write(4), None),
        14 => ("write2_b32", write(4), Some(1)),
        15 => ("write2st64_b32", write(4), Some(64)),
        30 => ("write_b8", write(1), None),
        31 => ("write_b16", write(2), None),
        54 => ("read_b32", read(4), None),
        55 => ("read2_b32", read(4), Some(1)),
        56 => ("read2st64_b32", read(4), Some(64)),
        57 => ("read_i8", Access::Load(1, true, Half::Neither), None),
        58 => ("read_u8", read(1), None),
        59 => ("read_i16", Access::Load(2, true, Half::Neither), None),
        60 => ("read_u16", read(2), None),
        77 => ("write_b64", write(8), None),
        78 => ("write2_b64", write(8), Some(1)),
        79 => ("write2st64_b64", write(8), Some(64)),
        84 => ("write_b8_d16_hi", Access::Store(1, Half::High), None),
        85 => ("write_b16_d16_hi", Access::Store(2, Half::High), None),
        86 => ("read_u8_d16", Access::Load(1, false, Half::Low), None),
        87 => ("read_u8_d16_hi", Access::Load(1, false, Half::High), None),
        90 => ("read_u16_d16", Access::Load(2, false, Half::Low), None),
        91 => ("read_u16_d16_hi", Access::Load(2, false, Half::High), None),
        118 => ("read_b64", read(8), None),
        119 => ("read2_b64", read(8), Some(1)),
        120 => ("read2st64_b64", read(8), Some(64)),
        222 => ("write_b96", write(12), None),
        223 => ("write_b128", write(16), None),
        254 => ("read_b96", read(12), None),
        255 => ("read_b128", read(16), None),
        _ => return None,
    })
}

fn between_lanes(code: u16, offset: usize, [address, data, to]: [u16; 3]) -> Option<Instruction> {
    let run = move |wave: &mut Wave, _: &mut Shared| {
        let (exec, mut results) = (wave.exec(), [0; LANES]);
        for lane in lanes(exec) {
            let other = match code {
                61 if offset >> 15 == 1 => lane & !3 | offset >> (2 * (lane & 3)) & 3,
                61 => lane & 32 | (lane & offset | offset >> 5) & 31 ^ offset >> 10 & 31,
                _ => (wave.lane(address, lane, false) as usize + offset) / 4 % LANES,
            };
            match code {
                62 => results[other] = wave.lane(data, lane, false),
                _ => {
                    results[lane] = wave.lane(if code == 61 { address } else { data }, other, false)
                        * (exec >> other & 1)
                }
            }
        }
        lanes(exec).for_each(|lane| wave.set_lane(to, lane, results[lane], false));
        Ok(())
    };
    let instruction = Instruction::new(
        ["ds_swizzle_b32", "ds_permute_b32", "ds_bpermute_b32"][usize::from(code - 61)],
        8,
        run,
    )?;
    Some(Instruction {
        vector_registers: [to, address, data][..if code == 61 { 2 } else { 3 }].into(),
        ..instruction
    })
}

pub fn decode(bits: Bits) -> Option<Instruction> {
    let (code, [address, first, second, to]) = (
        Some(bits.at(24, 17)).filter(|_| !bits.is_set(16))?,
        [32, 40, 48, 56].map(|at| bits.at(at + 7, at)),
    );
    if let 61..=63 = code {
        return between_lanes(code, bits.at(15, 0).into(), [address, first, to]);
    }
    let (name, access, pair, compares) = match plain(code) {
        Some((name, access, pair)) => (name.into(), access, pair, false),
        None => atomic(code).map(|(name, access, compares)| (name, access, None, compares))?,
    };
    let (is_load, words) = (matches!(access, Access::Load(..)), access.size() as u16 / 4);
    let result = (is_load || name.contains("_rtn")).then_some(to);
    let own = Registers {
        data: if compares { second } else { first },
        expected: first,
        result,
    };
    let parts = match pair.map(|step| step * access.size() as u64) {
        None => vec![(u64::from(bits.at(15, 0)), own)],
        Some(step) => vec![
            (step * u64::from(bits.at(7, 0)), own),
            (
                step * u64::from(bits.at(15, 8)),
                Registers {
                    data: second,
                    result: Some(to + words),
                    ..own
                },
            ),
        ],
    };
    let run = move |wave: &mut Wave, shared: &mut Shared| {
        lanes(wave.exec()).try_for_each(|lane| {
            let start = wave.lane(address, lane, false);
            parts.iter().try_for_each(|(offset, registers)| {
                access.apply(
                    wave,
                    shared,
                    lane,
                    Place::Lds((start + offset) & 0xffff_ffff),
                    *registers,
                )
            })
        })
    };
    let named = [
        result,
        Some(address),
        (!is_load).then_some(first),
        (!is_load && (pair.is_some() || compares)).then_some(second),
    ];
    Some(Instruction {
        vector_registers: named.into_iter().flatten().collect(),
        ..Instruction::new(format!("ds_{name}"), 8, run)?
    })
}
