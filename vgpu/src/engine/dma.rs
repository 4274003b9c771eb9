//! The packets of DMA queues, which AMD calls SDMA. They are made of 32-bit words.

use super::ring::Ring;
use super::{Gpu, Progress, dma_copy};
use crate::raw::Shared;
use crate::{clock, die};

const WORD_BYTES: usize = 4;

// The operations, in the first byte of a packet.
const NOP: u64 = 0;
const COPY: u64 = 1;
const FENCE: u64 = 5;
const TRAP: u64 = 6;
const POLL: u64 = 8;
const ATOMIC: u64 = 10;
const FILL: u64 = 11;
const TIMESTAMP: u64 = 13;
const CACHE_CONTROL: u64 = 17;

// The variants of operations, in the second byte.
const FENCE_64_BITS: u64 = 2;
const POLL_64_BITS: u64 = 5;

/// The words from some place in a packet onwards.
#[derive(Clone, Copy)]
pub struct Words<'a>(Shared<'a>);

impl Words<'_> {
    pub fn word(self, index: usize) -> u32 {
        self.0.read(index * WORD_BYTES)
    }

    /// An address or another 64-bit value, which takes two words.
    pub fn pair(self, index: usize) -> u64 {
        self.0.read(index * WORD_BYTES)
    }

    /// A field of `width` bits that starts at bit `low` of a word.
    pub fn field(self, index: usize, low: u32, width: u32) -> u64 {
        u64::from(self.word(index) >> low) & ((1 << width) - 1)
    }

    pub fn is_set(self, index: usize, bit: u32) -> bool {
        self.field(index, bit, 1) == 1
    }

    pub fn skip(self, count: usize) -> Self {
        let offset = count * WORD_BYTES;
        Self(self.0.part(offset, self.0.len().saturating_sub(offset)))
    }

    /// The variant of the operation, if these are the first words of a packet.
    pub fn variant(self) -> u64 {
        self.field(0, 8, 8)
    }
}

pub fn step(gpu: &Gpu, ring: &mut Ring) -> Progress {
    if !ring.has_packets() {
        return Progress::Idle;
    }
    let packet = Words(ring.rest(gpu, 1));
    let Some(word_count) = run(gpu, ring, packet) else {
        return Progress::Idle;
    };
    ring.advance(gpu, (word_count * WORD_BYTES) as u64);
    Progress::Busy
}

/// Runs a packet and returns its length in words, or `None` if it has to wait.
fn run(gpu: &Gpu, ring: &Ring, packet: Words) -> Option<usize> {
    // Most packets name an address right after their header.
    let target = |len| gpu.reach(packet.pair(1), len);

    match (packet.field(0, 0, 8), packet.variant()) {
        (NOP, _) => Some(1 + packet.field(0, 16, 14) as usize),
        (COPY, _) => dma_copy::run(gpu, ring, packet),
        (FENCE, FENCE_64_BITS) => {
            target(8).store(0, packet.pair(3));
            Some(5)
        }
        (FENCE, _) => {
            target(4).store(0, packet.word(3));
            Some(4)
        }
        (TRAP, _) => {
            gpu.events.interrupt(packet.field(1, 0, 28) as u32);
            Some(2)
        }
        (POLL, POLL_64_BITS) => {
            let value = target(8).load::<u64>(0) & packet.pair(5);
            compares(packet.field(0, 28, 3), value, packet.pair(3)).then_some(8)
        }
        // The form that polls a register is how the runtime flushes a cache.
        (POLL, _) if !packet.is_set(0, 31) => Some(6),
        (POLL, _) => {
            let value = target(4).load::<u32>(0) & packet.word(4);
            compares(packet.field(0, 28, 3), value.into(), packet.word(3).into()).then_some(6)
        }
        // The runtime's only atomic operation is a 64-bit add.
        (ATOMIC, _) => {
            target(8).add(0, packet.pair(3) as i64);
            Some(8)
        }
        // The runtime fills only with words.
        (FILL, _) => {
            let word_count = packet.field(4, 0, 30) / WORD_BYTES as u64 + 1;
            let filled = target(word_count * WORD_BYTES as u64);
            for offset in (0..filled.len()).step_by(WORD_BYTES) {
                filled.write(offset, packet.word(3));
            }
            Some(5)
        }
        (TIMESTAMP, _) => {
            target(8).store(0, gpu.config.clock.ticks_at(clock::now()));
            Some(3)
        }
        (CACHE_CONTROL, _) if gpu.config.model.is_gfx1250_or_later() => Some(6),
        (CACHE_CONTROL, _) => Some(5),
        _ => unsupported(packet),
    }
}

/// Whether a polled value stands to the reference as a packet's function asks.
pub fn compares(function: u64, value: u64, reference: u64) -> bool {
    match function {
        1 => value < reference,
        2 => value <= reference,
        3 => value == reference,
        4 => value != reference,
        5 => value >= reference,
        6 => value > reference,
        _ => true,
    }
}

pub fn unsupported(packet: Words) -> ! {
    die(format!("unsupported DMA packet {:#x}", packet.word(0)))
}

#[cfg(test)]
mod tests {
    use super::super::fixture::{DATA, Fixture, READ_POINTER};

    const FLAG: u32 = DATA as u32;
    const RESULT: u32 = FLAG + 8;

    #[test]
    fn a_poll_holds_the_queue_until_the_masked_word_is_equal() {
        let mut fixture = Fixture::dma("gfx90a");
        fixture.submit([0xb000_0008, FLAG, 0, 0x34, 0xff, 0]);
        fixture.submit([0x0005, RESULT, 0, 9]);

        fixture.run();
        assert_eq!(fixture.read::<u64>(READ_POINTER), 0);

        fixture.write(FLAG.into(), 0x1234u32);
        fixture.run();
        assert_eq!(fixture.read::<u32>(RESULT.into()), 9);
        assert_eq!(fixture.read::<u64>(READ_POINTER), 40);
    }

    #[test]
    fn the_wide_poll_and_fence_use_all_64_bits() {
        let mut fixture = Fixture::dma("gfx1250");
        fixture.write(FLAG.into(), 1u64 << 32);
        fixture.submit([0x3000_0508, FLAG, 0, 0, 0, !0, !0, 0]);
        fixture.submit([0x0205, RESULT, 0, 2, 1]);

        fixture.run();
        assert_eq!(fixture.read::<u64>(RESULT.into()), 0);

        fixture.write(FLAG.into(), 0u64);
        fixture.run();
        assert_eq!(fixture.read::<u64>(RESULT.into()), 0x1_0000_0002);
    }

    #[test]
    fn a_fill_writes_its_words_and_no_more() {
        let mut fixture = Fixture::dma("gfx90a");
        fixture.submit([0x8000_000b, FLAG, 0, 7, 8]);

        fixture.run();
        assert_eq!(fixture.read::<[u32; 4]>(DATA), [7, 7, 7, 0]);
    }
}
