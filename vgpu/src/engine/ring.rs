//! The ring of packets of one queue, and the GPU's place in it.

use std::sync::atomic::AtomicU64;

use super::Gpu;
use crate::raw::Shared;

/// Where the runtime put a queue's memory. The addresses are the GPU's.
#[derive(Clone, Copy)]
pub struct RingLayout {
    pub address: u64,
    /// This is never 0.
    pub bytes: u64,
    /// The size of the metadata ring that follows the packets, or 0.
    pub metadata_bytes: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
}

/// Positions count packets in a compute queue, and bytes in a DMA queue. They never wrap.
pub struct Ring {
    /// The index of the GPU that the queue is on.
    pub gpu: u32,
    pub queue_id: u32,
    pub layout: RingLayout,
    pub doorbell: &'static AtomicU64,
    /// The position of the next packet.
    pub position: u64,
    /// The position up to which the doorbell has announced packets.
    announced: u64,
}

impl Ring {
    pub fn new(gpu: u32, queue_id: u32, layout: RingLayout, doorbell: &'static AtomicU64) -> Self {
        Self {
            gpu,
            queue_id,
            layout,
            doorbell,
            position: 0,
            announced: 0,
        }
    }

    /// Takes note of the packets that have been written, up to the position `limit`.
    pub(super) fn announce(&mut self, gpu: &Gpu, limit: u64) {
        let written: u64 = gpu.reach(self.layout.write_pointer, 8).load(0);
        self.announced = self.announced.max(written.min(limit));
    }

    pub fn has_packets(&self) -> bool {
        self.position < self.announced
    }

    /// The offset of the next packet in the ring. `unit_bytes` is the size of what positions count.
    pub fn offset(&self, unit_bytes: u64) -> u64 {
        self.position * unit_bytes % self.layout.bytes
    }

    /// The bytes from the next packet to the end of the ring, which no packet crosses.
    pub(super) fn rest<'a>(&self, gpu: &'a Gpu, unit_bytes: u64) -> Shared<'a> {
        let offset = self.offset(unit_bytes);
        gpu.reach(self.layout.address + offset, self.layout.bytes - offset)
    }

    /// Moves past a packet, and lets the runtime use its place again.
    pub fn advance(&mut self, gpu: &Gpu, by: u64) {
        self.position += by;
        gpu.reach(self.layout.read_pointer, 8)
            .store(0, self.position);
    }
}
