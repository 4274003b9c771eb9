//! Parquet's two encodings that give numbers only the bits that they need.

use integer_encoding::VarInt;

/// Small numbers are packed in groups of this many.
const GROUP_LEN: usize = 8;
/// Differences come in blocks, each of which is a few miniblocks with a width of their own.
const BLOCK_LEN: usize = 256;
const MINIBLOCK_LEN: usize = 64;
const MINIBLOCK_COUNT: usize = BLOCK_LEN / MINIBLOCK_LEN;

/// Appends numbers of `width` bits as one run of the RLE/bit-packing hybrid. What repeats within
/// the run is left to the compressor.
///
/// A run begins with its length and a bit. That is 0 for one repeated number, and 1 for groups.
pub fn write_run<T: Copy + PartialEq + Into<u64>>(numbers: &[T], width: u32, out: &mut Vec<u8>) {
    let Some(&first) = numbers.first() else {
        return;
    };
    if numbers[1..] == numbers[..numbers.len() - 1] {
        write_varint(numbers.len() << 1, out);
        out.extend(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
        return;
    }
    let group_count = numbers.len().div_ceil(GROUP_LEN);
    write_varint(group_count << 1 | 1, out);
    let words = numbers.iter().map(|number| (*number).into());
    pack(words, width, group_count * GROUP_LEN, out);
}

/// Encodes integers as `DELTA_BINARY_PACKED`: the first, and then the differences between them.
///
/// It packs each block as soon as that is whole, while its integers are still in the cache.
#[derive(Default)]
pub struct Differences {
    count: usize,
    first: i64,
    latest: i64,
    blocks: Vec<u8>,
    /// Those that are too few for a block.
    unpacked: Vec<i64>,
}

impl Differences {
    pub fn extend(&mut self, mut integers: &[i64]) {
        let is_empty = self.count == 0;
        self.count += integers.len();
        if is_empty && let Some(&first) = integers.split_off_first() {
            self.first = first;
            self.latest = first;
        }
        let [next, later @ ..] = integers else {
            return;
        };
        self.unpacked.push(next.wrapping_sub(self.latest));
        let pairs = later.iter().zip(integers);
        self.unpacked
            .extend(pairs.map(|(own, previous)| own.wrapping_sub(*previous)));
        self.latest = *later.last().unwrap_or(next);

        let whole_len = self.unpacked.len() / BLOCK_LEN * BLOCK_LEN;
        for block in self.unpacked[..whole_len].chunks(BLOCK_LEN) {
            write_block(block, &mut self.blocks);
        }
        self.unpacked.drain(..whole_len);
    }

    /// How many integers it has.
    pub fn count(&self) -> usize {
        self.count
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        self.blocks.len()
    }

    pub fn encoded(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for number in [BLOCK_LEN, MINIBLOCK_COUNT, self.count] {
            write_varint(number, &mut out);
        }
        write_varint(self.first, &mut out);
        out.extend_from_slice(&self.blocks);
        if !self.unpacked.is_empty() {
            write_block(&self.unpacked, &mut out);
        }
        out
    }
}

/// A block has its least difference, the miniblocks' widths, and how far each is above the least.
fn write_block(differences: &[i64], out: &mut Vec<u8>) {
    let least = differences.iter().copied().min().unwrap_or(0);
    write_varint(least, out);
    let widths_at = out.len();
    out.extend([0; MINIBLOCK_COUNT]);

    for (index, miniblock) in differences.chunks(MINIBLOCK_LEN).enumerate() {
        let excesses = miniblock.iter().map(|own| own.wrapping_sub(least) as u64);
        let used_bits = excesses.clone().fold(0, |bits, excess| bits | excess);
        if let Some(highest_bit) = used_bits.checked_ilog2() {
            let width = highest_bit + 1;
            out[widths_at + index] = width as u8;
            pack(excesses, width, MINIBLOCK_LEN, out);
        }
    }
}

/// Appends `width` bits of each word, the lowest first, and then zeros up to `padded_count` words.
#[inline]
fn pack(words: impl Iterator<Item = u64>, width: u32, padded_count: usize, out: &mut Vec<u8>) {
    let end = out.len() + padded_count / 8 * width as usize;
    let mut waiting = 0u64;
    let mut waiting_bits = 0;
    for word in words {
        waiting |= word << waiting_bits;
        waiting_bits += width;
        if waiting_bits >= u64::BITS {
            out.extend_from_slice(&waiting.to_le_bytes());
            waiting_bits -= u64::BITS;
            waiting = word.unbounded_shr(width - waiting_bits);
        }
    }
    out.extend_from_slice(&waiting.to_le_bytes());
    out.resize(end, 0);
}

/// A signed number has its sign in its lowest bit.
fn write_varint(number: impl VarInt, out: &mut Vec<u8>) {
    let mut bytes = [0; 10];
    let len = number.encode_var(&mut bytes);
    out.extend_from_slice(&bytes[..len]);
}
