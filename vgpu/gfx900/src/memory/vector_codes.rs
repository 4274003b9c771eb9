//! The operations that buffer and flat instructions share.

use super::access::Position::{HighHalf, LowHalf, Whole};
use super::access::{Access, Atomic, Registers};

/// In the order of their codes, which start at 64 for words and at 96 for pairs of them.
const ATOMICS: [(&str, Atomic); 13] = [
    ("swap", Atomic::Swap),
    ("cmpswap", Atomic::CompareSwap),
    ("add", Atomic::Add),
    ("sub", Atomic::Subtract),
    ("smin", Atomic::SignedMin),
    ("umin", Atomic::UnsignedMin),
    ("smax", Atomic::SignedMax),
    ("umax", Atomic::UnsignedMax),
    ("and", Atomic::And),
    ("or", Atomic::Or),
    ("xor", Atomic::Xor),
    ("inc", Atomic::Increment),
    ("dec", Atomic::Decrement),
];

pub struct Operation {
    /// The mnemonic without its first word.
    pub name: String,
    pub access: Access,
}

impl Operation {
    pub fn of(code: u16) -> Option<Self> {
        let (name, access) = match code {
            16 => ("load_ubyte", Access::load(1)),
            17 => ("load_sbyte", Access::signed_load_to(1, Whole)),
            18 => ("load_ushort", Access::load(2)),
            19 => ("load_sshort", Access::signed_load_to(2, Whole)),
            20 => ("load_dword", Access::load(4)),
            21 => ("load_dwordx2", Access::load(8)),
            22 => ("load_dwordx3", Access::load(12)),
            23 => ("load_dwordx4", Access::load(16)),
            24 => ("store_byte", Access::store(1)),
            25 => ("store_byte_d16_hi", Access::store_of_high_half(1)),
            26 => ("store_short", Access::store(2)),
            27 => ("store_short_d16_hi", Access::store_of_high_half(2)),
            28 => ("store_dword", Access::store(4)),
            29 => ("store_dwordx2", Access::store(8)),
            30 => ("store_dwordx3", Access::store(12)),
            31 => ("store_dwordx4", Access::store(16)),
            32 => ("load_ubyte_d16", Access::load_to(1, LowHalf)),
            33 => ("load_ubyte_d16_hi", Access::load_to(1, HighHalf)),
            34 => ("load_sbyte_d16", Access::signed_load_to(1, LowHalf)),
            35 => ("load_sbyte_d16_hi", Access::signed_load_to(1, HighHalf)),
            36 => ("load_short_d16", Access::load_to(2, LowHalf)),
            37 => ("load_short_d16_hi", Access::load_to(2, HighHalf)),
            64..96 => return Self::atomic(code - 64, false),
            96..128 => return Self::atomic(code - 96, true),
            _ => return None,
        };
        let name = name.into();
        Some(Self { name, access })
    }

    fn atomic(index: u16, is_wide: bool) -> Option<Self> {
        let (name, operation) = *ATOMICS.get(usize::from(index))?;
        let suffix = if is_wide { "_x2" } else { "" };
        Some(Self {
            name: format!("atomic_{name}{suffix}"),
            access: Access::Atomic { operation, is_wide },
        })
    }

    /// Its registers. An atomic operation gives the old value only on request.
    pub fn registers(&self, data: u16, result: u16, wants_old_value: bool) -> Registers {
        let has_result = match self.access {
            Access::Load { .. } => true,
            Access::Store { .. } => false,
            Access::Atomic { .. } => wants_old_value,
        };
        Registers {
            data,
            expected: data + self.access.size() as u16 / 4,
            result: has_result.then_some(result),
        }
    }
}
