//! The `unsafe` code that the rest of the crate stands on, behind safe interfaces.

mod backing;
mod bus;
mod memory;
pub mod os;
mod shared;

pub use backing::Backing;
pub use bus::ReadHandler;
pub use memory::{Allocation, Memory, VRAM_BYTES};
pub use shared::Shared;
