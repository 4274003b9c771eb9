//! The `unsafe` code that the rest of the crate stands on, behind safe interfaces.

mod memory;
pub mod os;
mod shared;

pub use memory::{Allocation, Memory, VRAM_BYTES};
pub use shared::Shared;
