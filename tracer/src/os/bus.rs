//! Reads memory that may be a GPU's, where each load is a round trip over the bus.

use std::arch::asm;
use std::arch::x86_64::{__m256i, _mm_lfence, _mm_mfence};

/// The bytes of the widest load that every host of an AMD GPU has.
pub const BLOCK: u64 = 32;

pub type Block = [u64; BLOCK as usize / 8];

/// Gives `take` each block from `start` up to `end`, in order.
///
/// # Safety
/// `start` must be a multiple of [`BLOCK`], and the blocks must be readable.
#[inline]
pub unsafe fn read_blocks(start: u64, end: u64, take: impl FnMut(Block)) {
    let addresses = (start..end).step_by(BLOCK as usize);
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the caller's promise, and the processor has the instructions.
        unsafe { stream(addresses, take) };
    } else {
        // SAFETY: the caller's promise.
        let read = |address| unsafe { (address as *const Block).read_volatile() };
        addresses.map(read).for_each(take);
    }
}

/// A streaming load of write-combined memory fetches a whole cache line, and serves the next load from that.
///
/// # Safety
/// Each address must be that of a readable block.
#[target_feature(enable = "avx2")]
unsafe fn stream(addresses: impl Iterator<Item = u64>, mut take: impl FnMut(Block)) {
    // Streaming loads are not ordered with other accesses, and a line that was fetched earlier may be stale.
    _mm_mfence();
    for address in addresses {
        let block: __m256i;
        // SAFETY: the caller's promise.
        unsafe {
            asm!(
                "vmovntdqa {block}, [{address}]",
                block = out(ymm_reg) block,
                address = in(reg) address,
                options(readonly, nostack, preserves_flags),
            );
        }
        // SAFETY: both are 32 bytes of integers.
        take(unsafe { std::mem::transmute::<__m256i, Block>(block) });
    }
    _mm_lfence();
}

/// Appends the `len` bytes at an address as words, the last of which is padded with zeroes.
///
/// # Safety
/// The address must be a multiple of 8, and the pages of the bytes must be readable.
pub unsafe fn copy_words(address: u64, len: usize, words: &mut Vec<u64>) {
    let start = address - address % BLOCK;
    let mut unwanted = (address - start) as usize / 8;
    let end = words.len() + len.div_ceil(8);
    let take = |block: Block| words.extend_from_slice(&block[std::mem::take(&mut unwanted)..]);
    // SAFETY: each block has one of the bytes, and no block crosses a page.
    unsafe { read_blocks(start, address + len as u64, take) };

    words.truncate(end);
    if !len.is_multiple_of(8)
        && let Some(last) = words.last_mut()
    {
        *last &= (1 << (len % 8 * 8)) - 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_words_is_copied_and_its_last_is_padded() {
        #[repr(align(32))]
        struct Aligned([u8; 128]);
        let bytes = Aligned(std::array::from_fn(|place| place as u8 + 1));

        for offset in (0..64).step_by(8) {
            for len in 1..=64 {
                let wanted = &bytes.0[offset..offset + len];
                let mut words = Vec::new();
                // SAFETY: the range and the blocks around it are in the array.
                unsafe { copy_words(wanted.as_ptr() as u64, len, &mut words) };

                let mut padded = wanted.to_vec();
                padded.resize(len.next_multiple_of(8), 0);
                let copied = words.iter().flat_map(|word| word.to_le_bytes());
                assert_eq!(Vec::from_iter(copied), padded, "{len} at {offset}");
            }
        }
    }
}
