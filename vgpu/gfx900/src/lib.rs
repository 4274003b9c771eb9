//! An interpreter for gfx900's instruction set, with which the virtual GPU computes.
//!
//! Workgroups run one after another, and the waves of each take turns between barriers. Every
//! instruction takes effect at once, so there is nothing to wait for.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `launch` | Sets waves up as the hardware does, and runs a grid of them |
//! | `program` | Runs one wave, and keeps the instructions that it has decoded |
//! | `decode` | Tells an instruction's encoding |
//! | `scalar`, `vector`, `memory` | Turn the encodings of each kind into instructions |
//! | `instruction` | A decoded instruction: its name, and a closure that runs it |
//! | `wave` | A wave's registers |
//! | `lane`, `half` | The types of the values in a register |
//!
//! The numbers of operations and the places of fields are those of AMD's manual of the "Vega"
//! instruction set.
#![forbid(unsafe_code)]

mod decode;
mod half;
mod instruction;
mod lane;
mod launch;
mod memory;
mod program;
mod scalar;
mod vector;
mod wave;

pub use decode::decode;
pub use instruction::Instruction;
pub use launch::{Launch, run};

/// Where the addresses of LDS start for flat instructions. The driver must say the same.
pub const LDS_APERTURE: u64 = 1 << 48;
/// Where those of each work-item's scratch start.
pub const SCRATCH_APERTURE: u64 = 2 << 48;

/// The memory that the GPU can reach. Each method gives `None` for an address that it cannot.
pub trait Memory {
    /// Fills `bytes`.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()>;
    /// Stores `bytes`.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()>;
    /// Changes an integer of 4 or 8 bytes atomically, and returns what it was.
    fn update(&mut self, address: u64, size: usize, change: &dyn Fn(u64) -> u64) -> Option<u64>;
}

/// Why a kernel did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It touched this address, where there is no memory.
    Fault(u64),
    /// An instruction is not known.
    Unknown {
        /// How far it is from the kernel's entry.
        offset: i64,
        /// Its first two words.
        words: [u32; 2],
    },
    /// It ran `s_trap`, as `abort` and a failed `assert` do.
    Trap,
}
