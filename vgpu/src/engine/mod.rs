//! What the GPU does with the packets on a queue.
//!
//! | Module | Its job |
//! |---|---|
//! | `aql` | Compute queues: the order of packets, barriers, and completion |
//! | `kernel`, `compute`, `symbols` | One kernel: its time and faults, its interpreter, and its name |
//! | `imitated`, `collective` | HIP's small copies and RCCL's kernels, on a target that only times |
//! | `dma`, `dma_copy` | DMA queues |
//! | `packets`, `signal` | The layouts of a compute queue's packets, and of a signal |
//! | `ring`, `log` | A queue's memory, and the record of what was on it |

mod aql;
mod collective;
mod compute;
mod dma;
mod dma_copy;
#[cfg(test)]
mod fixture;
mod imitated;
mod kernel;
mod log;
mod packets;
mod ring;
mod signal;
mod symbols;

pub use aql::ComputeQueue;
pub use ring::{Ring, RingLayout};

use crate::config::Config;
use crate::die;
use crate::events::Events;
use crate::lock::Held;
use crate::raw::{Memory, Shared};

/// The outcome of one look at a queue. Nothing blocks, so that one thread can serve all queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Idle,
    /// Something was done, or soon will be.
    Busy,
}

/// What a packet can act on.
pub struct Gpu<'a> {
    pub config: &'a Config,
    pub events: &'a Events,
    pub memory: Held<'a, Memory>,
}

impl Gpu<'_> {
    /// The `len` bytes at an address that a packet names. A stray one stops the process.
    #[inline]
    fn reach(&self, address: u64, len: u64) -> Shared<'_> {
        let found = self.memory.reach(address, len);
        found.unwrap_or_else(|| die(format!("access to {len} unmapped bytes at {address:#x}")))
    }

    fn copy(&self, source: u64, destination: u64, len: u64) {
        self.reach(destination, len)
            .copy_from(self.reach(source, len));
    }
}

/// The part of the GPU that runs one queue.
pub enum Engine {
    Compute(ComputeQueue),
    Dma,
}

impl Engine {
    /// Takes note of new packets. As on hardware, only a doorbell does this.
    pub fn hear_doorbell(&self, gpu: &Gpu, ring: &mut Ring, doorbell: u64) {
        let limit = match self {
            // The doorbell of a compute queue holds the index of the last packet.
            Self::Compute(_) if gpu.config.has_exact_doorbell => doorbell.saturating_add(1),
            _ => u64::MAX,
        };
        ring.announce(gpu, limit);
    }

    /// Does what can be done at once, which is at most one packet.
    pub fn step(&mut self, gpu: &mut Gpu, ring: &mut Ring) -> Progress {
        match self {
            Self::Compute(queue) => queue.step(gpu, ring),
            Self::Dma => dma::step(gpu, ring),
        }
    }

    pub fn has_running_kernels(&self) -> bool {
        matches!(self, Self::Compute(queue) if queue.has_running_kernels())
    }
}
