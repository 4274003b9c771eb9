//! One lane's load, store or atomic operation, in global memory, LDS or scratch.

use crate::SCRATCH_APERTURE;
use crate::wave::{LANES, Pause, Shared, Step, Wave};

/// Where in a register a value of one or two bytes is.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    Whole,
    LowHalf,
    HighHalf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Atomic {
    Swap,
    CompareSwap,
    Add,
    Subtract,
    SignedMin,
    UnsignedMin,
    SignedMax,
    UnsignedMax,
    And,
    Or,
    Xor,
    /// Counts up, and goes from the operand to 0.
    Increment,
    /// Counts down, and goes from 0 to the operand.
    Decrement,
    FloatAdd,
}

impl Atomic {
    /// The new value in memory.
    fn apply(self, old: u64, operand: u64, expected: u64, is_wide: bool) -> u64 {
        let signed = |bits: &u64| {
            if is_wide {
                *bits as i64
            } else {
                (*bits as i32).into()
            }
        };
        let float = |bits: u64| f32::from_bits(bits as u32);
        match self {
            Self::Swap => operand,
            Self::CompareSwap if old == expected => operand,
            Self::CompareSwap => old,
            Self::Add => old.wrapping_add(operand),
            Self::Subtract => old.wrapping_sub(operand),
            Self::SignedMin => std::cmp::min_by_key(old, operand, signed),
            Self::UnsignedMin => old.min(operand),
            Self::SignedMax => std::cmp::max_by_key(old, operand, signed),
            Self::UnsignedMax => old.max(operand),
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
            Self::Increment if old >= operand => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > operand => operand,
            Self::Decrement => old - 1,
            Self::FloatAdd => (float(old) + float(operand)).to_bits().into(),
        }
    }
}

/// What is done at each lane's address. Lengths are in bytes.
#[derive(Clone, Copy)]
pub enum Access {
    Load {
        len: usize,
        is_signed: bool,
        position: Position,
    },
    Store {
        len: usize,
        position: Position,
    },
    Atomic {
        operation: Atomic,
        is_wide: bool,
    },
}

/// One lane's address.
#[derive(Clone, Copy)]
pub enum Place {
    Global {
        address: u64,
        /// How many bytes are within a buffer's bounds. The others read as 0 and are not written.
        room: usize,
    },
    Lds(u64),
    Scratch(u64),
}

/// The vector registers of an access.
#[derive(Clone, Copy)]
pub struct Registers {
    /// What is stored, or the operand of an atomic operation.
    pub data: u16,
    /// What a compare-and-swap compares with.
    pub expected: u16,
    /// Where what was in memory goes.
    pub result: Option<u16>,
}

/// Bytes of LDS. Past its end there are none, so they read as 0 and are not written.
fn lds_bytes(lds: &mut [u8], offset: u64, len: usize) -> &mut [u8] {
    bytes_at(lds, offset, len).unwrap_or_default()
}

fn scratch_bytes(
    wave: &mut Wave,
    lane: usize,
    offset: u64,
    len: usize,
) -> Result<&mut [u8], Pause> {
    let lane_len = wave.scratch.len() / LANES;
    let own = &mut wave.scratch[lane * lane_len..][..lane_len];
    bytes_at(own, offset, len).ok_or(Pause::Fault(SCRATCH_APERTURE.wrapping_add(offset)))
}

fn bytes_at(bytes: &mut [u8], offset: u64, len: usize) -> Option<&mut [u8]> {
    bytes.get_mut(offset as usize..)?.get_mut(..len)
}

impl Place {
    /// Reads up to 16 bytes. The rest of the result is 0.
    pub fn load(
        self,
        wave: &mut Wave,
        shared: &mut Shared,
        lane: usize,
        len: usize,
    ) -> Result<[u8; 16], Pause> {
        let mut bytes = [0; 16];
        match self {
            Self::Global { room: 0, .. } => {}
            Self::Global { address, room } => {
                let outcome = shared.memory.read(address, &mut bytes[..len.min(room)]);
                outcome.ok_or(Pause::Fault(address))?;
            }
            Self::Lds(offset) => {
                let found = lds_bytes(&mut shared.lds, offset, len);
                bytes[..found.len()].copy_from_slice(found);
            }
            Self::Scratch(offset) => {
                bytes[..len].copy_from_slice(scratch_bytes(wave, lane, offset, len)?);
            }
        }
        Ok(bytes)
    }

    pub fn store(self, wave: &mut Wave, shared: &mut Shared, lane: usize, bytes: &[u8]) -> Step {
        let len = bytes.len();
        match self {
            Self::Global { room: 0, .. } => {}
            Self::Global { address, room } => {
                let outcome = shared.memory.write(address, &bytes[..len.min(room)]);
                outcome.ok_or(Pause::Fault(address))?;
            }
            Self::Lds(offset) => {
                let found = lds_bytes(&mut shared.lds, offset, len);
                found.copy_from_slice(&bytes[..found.len()]);
            }
            Self::Scratch(offset) => scratch_bytes(wave, lane, offset, len)?.copy_from_slice(bytes),
        }
        Ok(())
    }
}

impl Access {
    /// A load of whole registers, or of an unsigned value into one.
    pub fn load(len: usize) -> Self {
        Self::load_to(len, Position::Whole)
    }

    pub fn load_to(len: usize, position: Position) -> Self {
        Self::Load {
            len,
            is_signed: false,
            position,
        }
    }

    pub fn signed_load_to(len: usize, position: Position) -> Self {
        Self::Load {
            len,
            is_signed: true,
            position,
        }
    }

    pub fn store(len: usize) -> Self {
        Self::Store {
            len,
            position: Position::Whole,
        }
    }

    pub fn store_of_high_half(len: usize) -> Self {
        Self::Store {
            len,
            position: Position::HighHalf,
        }
    }

    pub fn is_load(self) -> bool {
        matches!(self, Self::Load { .. })
    }

    /// How many bytes it touches.
    pub fn size(self) -> usize {
        match self {
            Self::Load { len, .. } | Self::Store { len, .. } => len,
            Self::Atomic { is_wide: true, .. } => 8,
            Self::Atomic { is_wide: false, .. } => 4,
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
            Self::Load {
                len,
                is_signed,
                position,
            } => {
                let bytes = place.load(wave, shared, lane, len)?;
                let (words, _) = bytes.as_chunks();
                let first_register = usize::from(registers.result.unwrap_or(0));
                for (index, word) in words[..len.div_ceil(4)].iter().enumerate() {
                    let mut word = u32::from_le_bytes(*word);
                    if is_signed {
                        let unused = 32 - 8 * len;
                        word = ((word << unused) as i32 >> unused) as u32;
                    }
                    let register = &mut wave.vector(first_register + index)[lane];
                    *register = match position {
                        Position::Whole => word,
                        Position::LowHalf => *register & !0xffff | word & 0xffff,
                        Position::HighHalf => *register & 0xffff | word << 16,
                    };
                }
            }
            Self::Store { len, position } => {
                let shift = if position == Position::HighHalf {
                    16
                } else {
                    0
                };
                let words = [0, 1, 2, 3].map(|index| {
                    let word = wave.lane(registers.data + index, lane, false) as u32;
                    (word >> shift).to_le_bytes()
                });
                place.store(wave, shared, lane, &words.as_flattened()[..len])?;
            }
            Self::Atomic { operation, is_wide } => {
                let len = self.size();
                let operand = wave.lane(registers.data, lane, is_wide);
                let expected = wave.lane(registers.expected, lane, is_wide);
                let change = |old| operation.apply(old, operand, expected, is_wide);
                // Only global memory is shared with anything that runs at the same time.
                let old = if let Place::Global { address, room: 1.. } = place {
                    let old = shared.memory.update(address, len, &change);
                    old.ok_or(Pause::Fault(address))?
                } else {
                    let old = u128::from_le_bytes(place.load(wave, shared, lane, len)?) as u64;
                    place.store(wave, shared, lane, &change(old).to_le_bytes()[..len])?;
                    old
                };
                if let Some(result) = registers.result {
                    wave.set_lane(result, lane, old, is_wide);
                }
            }
        }
        Ok(())
    }
}
