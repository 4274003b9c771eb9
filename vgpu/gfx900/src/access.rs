//! Scalar, buffer, flat, global and scratch accesses.

use crate::decode::{Bits, Instruction};
use crate::lane::Type;
use crate::wave::{LANES, M0, Pause, Shared, Step, Wave, lanes};
use crate::{LDS_APERTURE, SCRATCH_APERTURE};

const NO_REGISTER: u16 = 127;

/// From the old value, the operand and the value to compare with, each as wide as the last says.
pub type Change = fn(u64, u64, u64, bool) -> u64;

/// Which half of a register a short value is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Half {
    Neither,
    Low,
    High,
}

/// What is done at each lane's address.
#[derive(Clone, Copy)]
pub enum Access {
    /// The bytes, and whether their sign is extended.
    Load(usize, bool, Half),
    Store(usize, Half),
    /// Whether it is on 64 bits.
    Atomic(bool, Change),
}

/// The atomic operations, in the order of their codes.
pub const ATOMICS: [(&str, Change); 13] = [
    ("swap", |_, new, _, _| new),
    (
        "cmpswap",
        |old, new, expected, _| if old == expected { new } else { old },
    ),
    ("add", |old, by, _, _| old.wrapping_add(by)),
    ("sub", |old, by, _, _| old.wrapping_sub(by)),
    ("smin", |old, new, _, wide| {
        if signed(new, wide) < signed(old, wide) {
            new
        } else {
            old
        }
    }),
    ("umin", |old, new, _, _| old.min(new)),
    ("smax", |old, new, _, wide| {
        if signed(new, wide) > signed(old, wide) {
            new
        } else {
            old
        }
    }),
    ("umax", |old, new, _, _| old.max(new)),
    ("and", |old, by, _, _| old & by),
    ("or", |old, by, _, _| old | by),
    ("xor", |old, by, _, _| old ^ by),
    (
        "inc",
        |old, most, _, _| if old >= most { 0 } else { old + 1 },
    ),
    ("dec", |old, most, _, _| {
        if old == 0 || old > most {
            most
        } else {
            old - 1
        }
    }),
];

fn signed(bits: u64, is_wide: bool) -> i64 {
    if is_wide {
        bits as i64
    } else {
        (bits as i32).into()
    }
}

/// The operations that buffer and flat instructions share.
fn access_of(code: u16) -> Option<(String, Access)> {
    let (half, place) = (
        if code & 1 == 1 { Half::High } else { Half::Low },
        usize::from(code),
    );
    let (words, high) = (
        ["dword", "dwordx2", "dwordx3", "dwordx4"][place % 4],
        if code & 1 == 1 { "_hi" } else { "" },
    );
    Some(match code {
        16..20 => (
            format!(
                "load_{}",
                ["ubyte", "sbyte", "ushort", "sshort"][place - 16]
            ),
            Access::Load(place / 2 - 7, code & 1 == 1, Half::Neither),
        ),
        20..24 => (
            format!("load_{words}"),
            Access::Load(4 * (place - 19), false, Half::Neither),
        ),
        24..28 => (
            format!(
                "store_{}{}",
                ["byte", "short"][place / 2 - 12],
                high.replace("_hi", "_d16_hi")
            ),
            Access::Store(place / 2 - 11, half),
        ),
        28..32 => (
            format!("store_{words}"),
            Access::Store(4 * (place - 27), Half::Neither),
        ),
        32..38 => (
            format!(
                "load_{}_d16{high}",
                ["ubyte", "sbyte", "short"][place / 2 - 16]
            ),
            Access::Load(1 + place / 36, place / 2 == 17, half),
        ),
        64..128 => {
            let (name, change) = ATOMICS.get(place % 32)?;
            (
                format!("atomic_{name}{}", if code >= 96 { "_x2" } else { "" }),
                Access::Atomic(code >= 96, *change),
            )
        }
        _ => return None,
    })
}

/// One lane's address.
#[derive(Clone, Copy)]
pub enum Place {
    /// How many bytes from it are within a buffer's bounds. The others read as 0 and are not written.
    Global(u64, usize),
    Lds(u64),
    Scratch(u64),
}

/// The registers of an access: what it stores or changes with, what it compares with, and what it loads.
#[derive(Clone, Copy)]
pub struct Registers {
    pub data: u16,
    pub expected: u16,
    pub result: Option<u16>,
}

/// The bytes of LDS or scratch at a place. LDS past its end reads as 0 and is not written.
fn local<'a>(
    wave: &'a mut Wave,
    lds: &'a mut [u8],
    lane: usize,
    place: Place,
    len: usize,
) -> Result<&'a mut [u8], Pause> {
    let within =
        |bytes: &'a mut [u8], offset: u64| bytes.get_mut(offset as usize..)?.get_mut(..len);
    match place {
        Place::Scratch(offset) => {
            let each = wave.scratch.len() / LANES;
            within(&mut wave.scratch[lane * each..][..each], offset)
                .ok_or(Pause::Fault(SCRATCH_APERTURE.wrapping_add(offset)))
        }
        Place::Lds(offset) | Place::Global(offset, _) => {
            Ok(within(lds, offset).unwrap_or_default())
        }
    }
}

fn load(
    wave: &mut Wave,
    shared: &mut Shared,
    lane: usize,
    place: Place,
    len: usize,
) -> Result<[u8; 16], Pause> {
    let mut bytes = [0; 16];
    match place {
        Place::Global(_, 0) => {}
        Place::Global(address, valid) => shared
            .memory
            .read(address, &mut bytes[..len.min(valid)])
            .ok_or(Pause::Fault(address))?,
        _ => local(wave, &mut shared.lds, lane, place, len)
            .map(|found| bytes[..found.len()].copy_from_slice(found))?,
    }
    Ok(bytes)
}

fn store(wave: &mut Wave, shared: &mut Shared, lane: usize, place: Place, bytes: &[u8]) -> Step {
    match place {
        Place::Global(_, 0) => Ok(()),
        Place::Global(address, valid) => shared
            .memory
            .write(address, &bytes[..bytes.len().min(valid)])
            .ok_or(Pause::Fault(address)),
        _ => local(wave, &mut shared.lds, lane, place, bytes.len())
            .map(|found| found.copy_from_slice(&bytes[..found.len()])),
    }
}

impl Access {
    pub fn size(self) -> usize {
        match self {
            Self::Load(len, ..) | Self::Store(len, _) => len,
            Self::Atomic(is_wide, _) => 4 << usize::from(is_wide),
        }
    }

    #[inline]
    pub fn apply(
        self,
        wave: &mut Wave,
        shared: &mut Shared,
        lane: usize,
        place: Place,
        registers: Registers,
    ) -> Step {
        match self {
            Self::Load(len, is_signed, half) => {
                let (bytes, to) = (
                    load(wave, shared, lane, place, len)?,
                    usize::from(registers.result.unwrap_or(0)),
                );
                for (place, word) in bytes.as_chunks().0.iter().take(len.div_ceil(4)).enumerate() {
                    let (word, unused, old) = (
                        u32::from_le_bytes(*word),
                        32 - 8 * len.min(4),
                        &mut wave.vector(to + place)[lane],
                    );
                    let word = if is_signed {
                        ((word << unused) as i32 >> unused) as u32
                    } else {
                        word
                    };
                    *old = [
                        word,
                        *old & !0xffff | word & 0xffff,
                        *old & 0xffff | word << 16,
                    ][half as usize];
                }
            }
            Self::Store(len, half) => {
                let words = [0, 1, 2, 3].map(|place| {
                    ((wave.lane(registers.data + place, lane, false)
                        >> if half == Half::High { 16 } else { 0 }) as u32)
                        .to_le_bytes()
                });
                store(wave, shared, lane, place, &words.as_flattened()[..len])?;
            }
            Self::Atomic(is_wide, change) => {
                let [operand, expected] = [registers.data, registers.expected]
                    .map(|register| wave.lane(register, lane, is_wide));
                let (len, change) = (self.size(), |old| change(old, operand, expected, is_wide));
                let old = match place {
                    Place::Global(address, 1..) => shared
                        .memory
                        .update(address, len, &change)
                        .ok_or(Pause::Fault(address))?,
                    _ => {
                        let old = u128::from_le_bytes(load(wave, shared, lane, place, len)?) as u64;
                        store(wave, shared, lane, place, &change(old).to_le_bytes()[..len])
                            .map(|()| old)?
                    }
                };
                registers
                    .result
                    .inspect(|to| wave.set_lane(*to, lane, old, is_wide));
            }
        }
        Ok(())
    }

    /// The registers of a buffer or flat instruction. An atomic gives the old value only on request.
    fn registers(self, data: u16, result: u16, returns: bool) -> Registers {
        let has_result =
            matches!(self, Self::Load(..)) || returns && matches!(self, Self::Atomic(..));
        Registers {
            data,
            expected: data + self.size() as u16 / 4,
            result: has_result.then_some(result),
        }
    }
}

pub fn flat(bits: Bits) -> Option<Instruction> {
    let ((name, access), segment) = (access_of(bits.at(24, 18))?, bits.at(15, 14));
    let (address, base) = (
        bits.at(39, 32),
        Some(bits.at(54, 48)).filter(|base| *base != NO_REGISTER && segment != 0),
    );
    let (registers, offset) = (
        access.registers(bits.at(47, 40), bits.at(63, 56), bits.is_set(16)),
        if segment == 0 {
            bits.at(11, 0).into()
        } else {
            bits.signed(12, 0)
        },
    );
    let run = move |wave: &mut Wave, shared: &mut Shared| {
        lanes(wave.exec()).try_for_each(|lane| {
            let start = match (segment, base) {
                (1, Some(base)) => wave.uniform(base, Type::Bits32, 0),
                (_, Some(base)) => wave
                    .pair(base)
                    .wrapping_add(wave.lane(address, lane, false)),
                (_, None) => wave.lane(address, lane, segment != 1),
            };
            let (at, low) = (
                start.wrapping_add_signed(offset),
                start.wrapping_add_signed(offset) & 0xffff_ffff,
            );
            let place = match (segment, at - low) {
                (1, _) | (0, SCRATCH_APERTURE) => Place::Scratch(low),
                (0, LDS_APERTURE) => Place::Lds(low),
                _ => Place::Global(at, usize::MAX),
            };
            access.apply(wave, shared, lane, place, registers)
        })
    };
    let named = [
        registers.result,
        (segment != 1 || base.is_none()).then_some(address),
        (!matches!(access, Access::Load(..))).then_some(registers.data),
    ];
    let instruction = Instruction::new(
        format!(
            "{}_{name}",
            ["flat", "scratch", "global"].get(usize::from(segment))?
        ),
        8,
        run,
    )?;
    Some(Instruction {
        vector_registers: named.into_iter().flatten().collect(),
        ..instruction
    })
}

pub fn buffer(bits: Bits) -> Option<Instruction> {
    if let code @ (62 | 63) = bits.at(24, 18) {
        return Instruction::new(
            if code == 62 {
                "buffer_wbinvl1"
            } else {
                "buffer_wbinvl1_vol"
            },
            8,
            |_, _| Ok(()),
        );
    }
    let ((name, access), [has_offset, has_index, to_lds]) = (
        access_of(bits.at(24, 18))?,
        [12, 13, 16].map(|bit| bits.is_set(bit)),
    );
    let (address, data, resource, fixed) = (
        bits.at(39, 32),
        bits.at(47, 40),
        4 * bits.at(52, 48),
        u64::from(bits.at(11, 0)),
    );
    let (registers, len) = (access.registers(data, data, bits.is_set(14)), access.size());
    let run = move |wave: &mut Wave, shared: &mut Shared| {
        let (first, records, extra) = (
            wave.pair(resource),
            wave.uniform(resource + 2, Type::Bits32, 0),
            wave.uniform(bits.at(63, 56), Type::Bits32, 0),
        );
        let (base, stride, is_scratch) = (
            first & ((1 << 48) - 1),
            first >> 48 & 0x3fff,
            first >> 63 == 1,
        );
        lanes(wave.exec()).try_for_each(|lane| {
            let index = if has_index {
                wave.lane(address, lane, false)
            } else {
                0
            };
            let offset = (fixed
                + if has_offset {
                    wave.lane(address + u16::from(has_index), lane, false)
                } else {
                    0
                })
                & 0xffff_ffff;
            let room = if stride == 0 {
                records.saturating_sub(offset + extra)
            } else if index < records {
                u64::MAX
            } else {
                0
            };
            // Scratch is interleaved, so a wave's offset counts each lane's bytes 64 times. Bounds hold for each word.
            let place = match is_scratch {
                true => Place::Scratch(offset + (base + extra) / LANES as u64),
                false => Place::Global(
                    base + extra + offset + index * stride,
                    (room.min(16) as usize).next_multiple_of(len.min(4)),
                ),
            };
            if !to_lds {
                return access.apply(wave, shared, lane, place, registers);
            }
            let (bytes, to) = (
                load(wave, shared, lane, place, len)?,
                (wave.pair(M0) & 0xffff) + fixed + 4 * lane as u64,
            );
            store(wave, shared, lane, Place::Lds(to), &bytes[..4])
        })
    };
    let vector_registers = [
        (!to_lds).then_some(data),
        (has_offset || has_index).then_some(address),
    ]
    .into_iter()
    .flatten()
    .collect();
    Some(Instruction {
        vector_registers,
        ..Instruction::new(format!("buffer_{name}"), 8, run)?
    })
}

pub fn scalar(bits: Bits) -> Option<Instruction> {
    let (code, to) = (bits.at(25, 18), bits.at(12, 6));
    match code {
        0..5 => Instruction::new(
            format!(
                "s_load_dword{}",
                ["", "x2", "x4", "x8", "x16"][usize::from(code)]
            ),
            8,
            move |wave, shared| {
                let register = |number| wave.uniform(number, Type::Bits32, 0);
                let own = if bits.is_set(17) {
                    bits.signed(52, 32) as u64
                } else if bits.is_set(14) {
                    0
                } else {
                    register(bits.at(38, 32))
                };
                let address = wave.pair(2 * bits.at(5, 0)).wrapping_add(own).wrapping_add(
                    if bits.is_set(14) {
                        register(bits.at(63, 57))
                    } else {
                        0
                    },
                ) & !3;
                let bytes = &mut [0; 64][..4 << code];
                shared
                    .memory
                    .read(address, bytes)
                    .ok_or(Pause::Fault(address))?;
                (to..)
                    .zip(bytes.as_chunks().0)
                    .for_each(|(to, word)| wave.set(to, u32::from_le_bytes(*word).into(), false));
                Ok(())
            },
        ),
        32 | 33 => Instruction::new(
            if code == 32 {
                "s_dcache_inv"
            } else {
                "s_dcache_wb"
            },
            8,
            |_, _| Ok(()),
        ),
        36 | 37 => Instruction::new(
            if code == 36 {
                "s_memtime"
            } else {
                "s_memrealtime"
            },
            8,
            move |wave, _| {
                wave.set(
                    to,
                    std::time::UNIX_EPOCH
                        .elapsed()
                        .map_or(0, |time| time.as_nanos() / 10) as u64,
                    true,
                );
                Ok(())
            },
        ),
        _ => None,
    }
}
