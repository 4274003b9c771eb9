//! The packets of DMA queues (SDMA, gfx9 and later).

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crate::device::Device;
use crate::events::Change;
use crate::queues::{Queue, Step};
use crate::raw::Shared;
use crate::{clock, config, die};

const NOP: u64 = 0;
const COPY: u64 = 1;
const FENCE: u64 = 5;
const TRAP: u64 = 6;
const POLL: u64 = 8;
const ATOMIC: u64 = 10;
const FILL: u64 = 11;
const TIMESTAMP: u64 = 13;
const CACHE: u64 = 17;
const COPY_LINEAR: u64 = 0;
const COPY_RECT: u64 = 4;

pub fn step(device: &Device, queue: &mut Queue) -> Step {
    let Some(words) = queue
        .next_packet(1)
        .and_then(|at| Packet { device, at }.run())
    else {
        return Step::Idle;
    };
    queue.advance(4 * words);
    Step::Busy
}

struct Packet<'a> {
    device: &'a Device,
    at: Shared,
}

impl Packet<'_> {
    fn bits(&self, word: u64, low: u32, width: u32) -> u64 {
        u64::from(self.at.at(4 * word).read::<u32>()) >> low & ((1 << width) - 1)
    }

    fn pair(&self, word: u64) -> u64 {
        self.at.at(4 * word).read()
    }

    fn operand(&self, word: u64, len: u64) -> Shared {
        self.device.reach(self.pair(word), len)
    }

    /// Runs the packet and returns its length in words, or `None` if it has to wait.
    fn run(&self) -> Option<u64> {
        Some(match (self.bits(0, 0, 8), self.bits(0, 8, 8)) {
            (NOP, _) => 1 + self.bits(0, 16, 14),
            (COPY, COPY_LINEAR) => {
                let len = self.bits(1, 0, 30) + 1;
                self.operand(5, len).copy_from(self.operand(3, len), len);
                7
            }
            (COPY, COPY_RECT) => {
                self.copy_rect();
                13
            }
            (FENCE, _) => {
                self.operand(1, 4)
                    .u32()
                    .store(self.bits(3, 0, 32) as u32, Release);
                4
            }
            (TRAP, _) => {
                // ROCr also sends traps that name no event.
                let _ = self
                    .device
                    .events
                    .change(self.bits(1, 0, 28) as u32, Change::Set);
                2
            }
            // ROCr polls memory only for equality. The register form flushes a cache.
            (POLL, _) => {
                let value = || u64::from(self.operand(1, 4).u32().load(Acquire));
                let met = self.bits(0, 31, 1) == 0
                    || value() & self.bits(4, 0, 32) == self.bits(3, 0, 32);
                met.then_some(6)?
            }
            // Always a 64-bit add.
            (ATOMIC, _) => {
                self.operand(1, 8).u64().fetch_add(self.pair(3), SeqCst);
                8
            }
            // Always of 32-bit elements.
            (FILL, _) => {
                let count = self.bits(4, 0, 30) / 4 + 1;
                let (to, value) = (self.operand(1, 4 * count), self.bits(3, 0, 32) as u32);
                (0..count).for_each(|index| to.at(4 * index).write(value));
                5
            }
            (TIMESTAMP, _) => {
                self.operand(1, 8)
                    .u64()
                    .store(clock::ticks(clock::now()), Release);
                3
            }
            (CACHE, _) => 5,
            _ => die(format!("unsupported DMA packet {:#x}", self.bits(0, 0, 32))),
        })
    }

    fn copy_rect(&self) {
        let gfx12 = config::get().model.version >= 120_000;
        let (pitch_low, z_width) = if gfx12 { (16, 14) } else { (13, 11) };
        let element_log2 = self.bits(0, 29, 3);
        let len = (self.bits(11, 0, 16) + 1) << element_log2;
        // Five words describe each side.
        let row = |side: u64, y: u64, z: u64| {
            let pitch = self.bits(side + 3, pitch_low, 32 - pitch_low) + 1;
            let slice = self.bits(side + 4, 0, 32) + 1;
            let (y, z) = (
                y + self.bits(side + 2, 16, 16),
                z + self.bits(side + 3, 0, z_width),
            );
            let offset = (z * slice + y * pitch + self.bits(side + 2, 0, 16)) << element_log2;
            self.device.reach(self.pair(side) + offset, len)
        };
        for z in 0..=self.bits(12, 0, 14) {
            for y in 0..=self.bits(11, 16, 16) {
                row(6, y, z).copy_from(row(1, y, z), len);
            }
        }
    }
}
