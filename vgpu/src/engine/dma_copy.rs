//! The DMA packets that move bytes.
//!
//! A linear copy has a header, and then a body: the length less one, parameters, the source, and
//! one or more destinations. On gfx1250, the header can also ask for a wait before the body, and for
//! a signal after it.

use super::dma::{self, Words};
use super::ring::Ring;
use super::{Gpu, log};

// The variants of the copy operation.
const LINEAR: u64 = 0;
const RECTANGLE: u64 = 4;
const SWAP: u64 = 9;
const MULTICAST: u64 = 10;

// The bits of the header. An indirect address is that of a pointer, which the engine follows.
const INDIRECT_SOURCE_BIT: u32 = 20;
const INDIRECT_DESTINATION_BIT: u32 = 21;
const BROADCAST_BIT: u32 = 27;
const WAIT_BIT: u32 = 30;
const SIGNAL_BIT: u32 = 31;

const WAIT_WORDS: usize = 7;
const SIGNAL_WORDS: usize = 5;
const RECTANGLE_WORDS: usize = 13;
/// The one operation that the runtime signals with.
const SIGNAL_SUBTRACT: u64 = 0x70;

// The places of words in a body.
const SOURCE_WORD: usize = 2;
const FIRST_DESTINATION_WORD: usize = 4;

/// Runs a copy packet and returns its length in words, or `None` if it has to wait.
pub fn run(gpu: &Gpu, ring: &Ring, packet: Words) -> Option<usize> {
    if packet.variant() == RECTANGLE {
        copy_rectangle(gpu, ring, packet);
        return Some(RECTANGLE_WORDS);
    }
    let asks_for = |bit| gpu.config.model.is_gfx1250_or_later() && packet.is_set(0, bit);
    let mut word_count = 1;

    if asks_for(WAIT_BIT) {
        if !is_wait_over(gpu, packet.skip(word_count)) {
            return None;
        }
        word_count += WAIT_WORDS;
    }

    let body = Body {
        words: packet.skip(word_count),
        has_indirect_source: asks_for(INDIRECT_SOURCE_BIT),
        has_indirect_destination: asks_for(INDIRECT_DESTINATION_BIT),
    };
    word_count += match packet.variant() {
        LINEAR if packet.is_set(0, BROADCAST_BIT) => body.copy(gpu, ring, "broadcast", 2),
        LINEAR => body.copy(gpu, ring, "linear", 1),
        MULTICAST => {
            let destination_count = body.words.field(1, 0, 10) as usize + 1;
            body.copy(gpu, ring, "multicast", destination_count)
        }
        SWAP => body.swap(gpu, ring),
        _ => dma::unsupported(packet),
    };

    if asks_for(SIGNAL_BIT) {
        let signal = packet.skip(word_count);
        if signal.field(0, 0, 7) != SIGNAL_SUBTRACT {
            dma::unsupported(packet);
        }
        let amount = signal.pair(3) as i64;
        gpu.reach(signal.pair(1), 8).add(0, amount.wrapping_neg());
        word_count += SIGNAL_WORDS;
    }
    Some(word_count)
}

/// A wait has a function, an address, a reference and a mask.
fn is_wait_over(gpu: &Gpu, wait: Words) -> bool {
    let value = gpu.reach(wait.pair(1), 8).load::<u64>(0) & wait.pair(5);
    dma::compares(wait.field(0, 0, 3), value, wait.pair(3))
}

/// The body of a linear copy. Its methods run it, and return its length in words.
struct Body<'a> {
    words: Words<'a>,
    has_indirect_source: bool,
    has_indirect_destination: bool,
}

impl Body<'_> {
    fn len(&self) -> u64 {
        self.words.field(0, 0, 30) + 1
    }

    fn address(&self, gpu: &Gpu, word: usize, is_indirect: bool) -> u64 {
        let address = self.words.pair(word);
        if is_indirect {
            gpu.reach(address, 8).read(0)
        } else {
            address
        }
    }

    fn copy(&self, gpu: &Gpu, ring: &Ring, kind: &str, destination_count: usize) -> usize {
        let source = self.address(gpu, SOURCE_WORD, self.has_indirect_source);
        let end_word = FIRST_DESTINATION_WORD + 2 * destination_count;

        for word in (FIRST_DESTINATION_WORD..end_word).step_by(2) {
            let destination = self.address(gpu, word, self.has_indirect_destination);
            gpu.copy(source, destination, self.len());
            log::copy(gpu, ring, kind, source, destination, self.len());
        }
        end_word
    }

    fn swap(&self, gpu: &Gpu, ring: &Ring) -> usize {
        let first = self.words.pair(SOURCE_WORD);
        let second = self.words.pair(FIRST_DESTINATION_WORD);

        let mut saved = vec![0; self.len() as usize];
        gpu.reach(second, self.len()).read_bytes(&mut saved);
        gpu.copy(first, second, self.len());
        gpu.reach(first, self.len()).write_bytes(&saved);

        log::copy(gpu, ring, "swap", first, second, self.len());
        FIRST_DESTINATION_WORD + 2
    }
}

/// The source or the destination of a rectangular copy. Strides are in bytes.
struct Surface {
    /// The address of the first byte that is copied.
    start: u64,
    row_stride: u64,
    slice_stride: u64,
}

impl Surface {
    /// Reads the five words that describe it, which count in elements.
    fn read(words: Words, element_bytes: u64, generation: u32) -> Self {
        let (pitch_low_bit, z_width) = match generation {
            12.. => (16, 14),
            _ => (13, 11),
        };
        let row_stride = (words.field(3, pitch_low_bit, 32 - pitch_low_bit) + 1) * element_bytes;
        let slice_stride = (u64::from(words.word(4)) + 1) * element_bytes;

        let x = words.field(2, 0, 16);
        let y = words.field(2, 16, 16);
        let z = words.field(3, 0, z_width);
        Self {
            start: words.pair(0) + z * slice_stride + y * row_stride + x * element_bytes,
            row_stride,
            slice_stride,
        }
    }

    fn row(&self, slice: u64, row: u64) -> u64 {
        self.start + slice * self.slice_stride + row * self.row_stride
    }
}

fn copy_rectangle(gpu: &Gpu, ring: &Ring, packet: Words) {
    let generation = gpu.config.model.generation();
    let element_bytes = 1 << packet.field(0, 29, 3);
    let source = Surface::read(packet.skip(1), element_bytes, generation);
    let destination = Surface::read(packet.skip(6), element_bytes, generation);
    let row_bytes = (packet.field(11, 0, 16) + 1) * element_bytes;
    let rows = packet.field(11, 16, 16) + 1;
    let slices = packet.field(12, 0, 14) + 1;

    for slice in 0..slices {
        for row in 0..rows {
            let from = source.row(slice, row);
            gpu.copy(from, destination.row(slice, row), row_bytes);
        }
    }
    let bytes = row_bytes * rows * slices;
    log::copy(
        gpu,
        ring,
        "rectangle",
        source.start,
        destination.start,
        bytes,
    );
}

#[cfg(test)]
mod tests {
    use super::super::fixture::{DATA, Fixture, READ_POINTER};

    // Four buffers of eight bytes.
    const SOURCE: u32 = DATA as u32;
    const FIRST: u32 = SOURCE + 8;
    const SECOND: u32 = SOURCE + 16;
    const THIRD: u32 = SOURCE + 24;
    const SIGNAL: u32 = SOURCE + 64;
    const DEPENDENCY: u32 = SOURCE + 72;
    const POINTER: u32 = SOURCE + 80;

    fn fixture(target: &str) -> Fixture {
        let fixture = Fixture::dma(target);
        fixture.write(DATA, *b"abcdefgh11111111222222223333333.");
        fixture
    }

    fn buffers(fixture: &Fixture) -> String {
        String::from_utf8(fixture.read::<[u8; 32]>(DATA).into()).unwrap()
    }

    #[test]
    fn a_broadcast_has_two_destinations() {
        let mut fixture = fixture("gfx942");
        fixture.submit([0x0800_0001, 2, 0, SOURCE, 0, FIRST, 0, THIRD, 0]);

        fixture.run();
        assert_eq!(buffers(&fixture), "abcdefghabc1111122222222abc3333.");
        assert_eq!(fixture.read::<u64>(READ_POINTER), 36);
    }

    #[test]
    fn a_multicast_has_as_many_destinations_as_it_says() {
        let mut fixture = fixture("gfx1250");
        fixture.submit([0x0a01, 0, 2, SOURCE, 0, FIRST, 0, SECOND, 0, THIRD, 0]);

        fixture.run();
        assert_eq!(buffers(&fixture), "abcdefgha1111111a2222222a333333.");
    }

    #[test]
    fn a_swap_changes_both_sides() {
        let mut fixture = fixture("gfx942");
        fixture.submit([0x0901, 3, 0, SOURCE, 0, SECOND, 0]);

        fixture.run();
        assert_eq!(buffers(&fixture), "2222efgh11111111abcd22223333333.");
    }

    #[test]
    fn a_rectangle_skips_the_rest_of_each_row() {
        let mut fixture = fixture("gfx90a");
        let source_pitch = 3 << 13;
        let destination_pitch = 7 << 13;
        let two_by_two = 1 << 16 | 1;
        fixture.submit([0x0401, SOURCE, 0, 1, source_pitch, 0]);
        fixture.submit([FIRST, 0, 0, destination_pitch, 0, two_by_two, 0]);

        fixture.run();
        assert_eq!(buffers(&fixture), "abcdefghbc111111fg2222223333333.");
    }

    #[test]
    fn an_indirect_copy_follows_its_pointer_after_its_wait_and_then_signals() {
        let mut fixture = fixture("gfx1250");
        fixture.write(SIGNAL.into(), 5u64);
        fixture.write(DEPENDENCY.into(), 1u64);
        fixture.submit(0xc020_0001u32);
        fixture.submit([3, DEPENDENCY, 0, 0, 0, !0, !0]);
        fixture.submit([1, 0, SOURCE, 0, POINTER, 0]);
        fixture.submit([0x70, SIGNAL, 0, 1, 0]);

        fixture.run();
        assert_eq!(fixture.read::<u64>(SIGNAL.into()), 5);

        fixture.write(POINTER.into(), u64::from(SECOND));
        fixture.write(DEPENDENCY.into(), 0u64);
        fixture.run();
        assert_eq!(buffers(&fixture), "abcdefgh11111111ab2222223333333.");
        assert_eq!(fixture.read::<u64>(SIGNAL.into()), 4);
        assert_eq!(fixture.read::<u64>(READ_POINTER), 76);
    }
}
